//! The real dockerd and runC, under the stand-in NodeManager and `container-executor`.

use lab::Sandbox;

use crate::image_cases::{self, Stage};

lab::cases![
    docker_after_a_clean_exit,
    docker_with_only_its_mounts_to_show,
    docker_without_its_wrapper,
    runc_unmounts_after_a_kill,
    runc_without_its_wrapper,
    runc_while_it_unmounts,
    no_container_is_missed_as_the_node_manager_exits,
];

fn with_runc(sandbox: &Sandbox) -> Stage<'_> {
    Stage { sandbox, cgroups: sandbox.real_cgroups(), is_real: true }
}

fn with_docker(sandbox: &Sandbox) -> Stage<'_> {
    let stage = with_runc(sandbox);
    sandbox.start_docker(&stage.cgroups);
    stage
}

fn docker_after_a_clean_exit(sandbox: &Sandbox) {
    image_cases::docker_after_a_clean_exit(&with_docker(sandbox));
}

fn docker_with_only_its_mounts_to_show(sandbox: &Sandbox) {
    image_cases::docker_with_only_its_mounts_to_show(&with_docker(sandbox));
}

fn docker_without_its_wrapper(sandbox: &Sandbox) {
    image_cases::docker_without_its_wrapper(&with_docker(sandbox));
}

fn runc_unmounts_after_a_kill(sandbox: &Sandbox) {
    image_cases::runc_unmounts_after_a_kill(&with_runc(sandbox));
}

fn runc_without_its_wrapper(sandbox: &Sandbox) {
    image_cases::runc_without_its_wrapper(&with_runc(sandbox));
}

fn runc_while_it_unmounts(sandbox: &Sandbox) {
    image_cases::runc_while_it_unmounts(&with_runc(sandbox));
}

fn no_container_is_missed_as_the_node_manager_exits(sandbox: &Sandbox) {
    image_cases::no_container_is_missed_as_the_node_manager_exits(&with_docker(sandbox));
}
