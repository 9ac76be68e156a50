//! A real NodeManager's configuration and log are read as it means them.

use std::fs;

use jiff::Timestamp;
use lab::Sandbox;
use lab::hadoop::{Cluster, ROOT};
use lab::process::{is_alive, wait_for, wait_for_exit, wait_until};
use lab::worker::{outlast_kill_window, site_xml};
use yreap::collect::rest::Inquiry;

use crate::direct::{Direct, story};

lab::cases![the_files_agree_with_the_conf_page_until_they_are_edited, a_rolled_log_in_another_zone_with_a_forged_line];

const DELAY: &str = "yarn.nodemanager.sleep-delay-before-sigkill.ms";

fn edit(file: &str, from: &str, to: &str) {
    let path = format!("{ROOT}/conf/{file}");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
}

fn the_files_agree_with_the_conf_page_until_they_are_edited(sandbox: &Sandbox) {
    let shuffle = [
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.nodemanager.aux-services.mapreduce_shuffle.class", "org.apache.hadoop.mapred.ShuffleHandler"),
    ];
    let mut cluster = Cluster::start(sandbox, &shuffle);
    sandbox.kill(cluster.node_manager);
    fs::write(format!("{ROOT}/conf/mapred-site.xml"), site_xml(&[(DELAY, "600000")])).unwrap();
    let policy = "<property><name>yarn.http.policy</name><value>HTTPS_ONLY</value></property>";
    edit("core-site.xml", "</configuration>", &format!("{policy}</configuration>"));
    edit("yarn-site.xml", "${hadoop.tmp.dir}/b", "file://${hadoop.tmp.dir}/b");
    if !cluster.is_hadoop_2() {
        let memory = "<property><name>yarn.nodemanager.resource.memory-mb</name><value>8192</value></property>";
        edit("yarn-site.xml", "</configuration>", &format!("<properties>{memory}</properties></configuration>"));
    }
    cluster.start_node_manager();
    let application = cluster.submit("blocked-hook");

    let direct = Direct::to(cluster.node_manager);
    let on_disk = direct.config();
    assert_eq!((on_disk.kill_delay_ms, on_disk.web_port, on_disk.rpc_port), (Some(600_000), Some(8042), Some(8041)));
    assert_eq!(on_disk.local_dirs, ["a", "b"].map(|disk| format!("{ROOT}/tmp/{disk}")));
    let live = || {
        let ask = || direct.ask(Inquiry { wants_live_config: true, ..direct.inquiry(&application) }).live_config;
        wait_for("the /conf page", ask)
    };
    assert_eq!(live(), on_disk);

    edit("mapred-site.xml", "600000", "250");
    assert_eq!((direct.config().may_be_stale, direct.config().kill_delay_ms), (true, None));
    assert_eq!(live(), on_disk);
    cluster.kill_application(&application);
    wait_for_exit(application.session);
    outlast_kill_window();
    outlast_kill_window();
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    assert!(is_alive(application.jvm));
}

fn a_rolled_log_in_another_zone_with_a_forged_line(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[]);
    sandbox.kill(cluster.node_manager);
    cluster.node_manager_options = "-Duser.timezone=Asia/Kolkata -Dhadoop.log.maxfilesize=8KB";
    // The earlier lines are in the host's zone.
    fs::remove_file(format!("{ROOT}/nodemanager.log")).unwrap();
    cluster.start_node_manager();
    let began = Timestamp::now();
    let (victim, leaked) = (cluster.submit(""), cluster.submit(""));
    cluster.leak(&leaked);

    let forged = format!(
        "$(TZ=Asia/Kolkata date '+%F %T,%3N') INFO org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerImpl: \
         Container {} transitioned from RUNNING to PAUSED",
        victim.id
    );
    let script = format!("{ROOT}/signs/forge.sh");
    let prints = format!("printf '\\n%s\\n' \"{forged}\"");
    fs::write(&script, format!("{prints} >&2\n{prints} >/proc/$1/fd/2\n")).unwrap();
    let forger = cluster.submit_script(&format!("{{}}; sh {script} $PPID; exit 1"), "");
    sandbox.kill(forger.jvm);
    cluster.wait_for_clean_up(&forger);
    let all_files = || {
        let paths = fs::read_dir(ROOT).unwrap().flatten().map(|entry| entry.path());
        let logs = paths.filter(|path| path.to_string_lossy().contains("nodemanager.log"));
        logs.map(|path| fs::read_to_string(path).unwrap_or_default()).collect::<String>()
    };
    assert!(all_files().lines().any(|line| line.ends_with("to PAUSED") && line.matches(" INFO ").count() == 1));
    assert!(!cluster.log().contains(&format!("{} transitioned from NEW", victim.id)), "the log has not rolled");

    let direct = Direct::to(cluster.node_manager);
    let victims = direct.log(&victim, began).unwrap();
    assert!(story(&victims, began).ends_with("RUNNING"), "{victims:#?}");
    wait_until("the failure to be read from the log", || {
        story(&direct.log(&leaked, began).unwrap(), began).contains("RUNNING ExitCode(137) EXITED_WITH_FAILURE")
    });
}
