//! The eight leaks are ended, and their neighbours live, however the NodeManager's web port is guarded.

use std::fs;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lab::hadoop::{Cluster, ROOT};
use lab::kerberos::{FOLDER, YARN_KEYTAB};
use lab::process::{self, Signal, is_alive, wait_until};
use lab::sandbox::YREAP;
use lab::yreap::Run;
use lab::{Account, Container, Pid, Sandbox};
use yreap::collect::rest::Inquiry;
use yreap::facts::{Answer, Rest};

use crate::direct::{Direct, id, story};
use crate::eight_leaks::{EightLeaks, RECOVERY};

lab::cases![with_the_port_open, with_kerberos_and_https, with_the_kdc_stopped];

fn end_all(cluster: &Cluster, staged: &EightLeaks) {
    let run = cluster.sandbox.yreap("kill --orphans --yes");
    assert!(staged.healthy.is_whole() && staged.recovered.is_whole() && is_alive(cluster.node_manager));
    assert_eq!(staged.surviving(), [""; 0]);
    assert!(staged.leaks.iter().all(|leak| leak.container.living().is_empty()));
    run.exits(0);
    let report = cluster.sandbox.report();
    assert_eq!([report.verdict(staged.healthy.jvm), report.verdict(staged.recovered.jvm)], ["running - held"; 2]);
}

/// A new JVM on a busy machine can take longer over its first requests than a scan allows.
fn warm_up(cluster: &Cluster, container: &Container) {
    wait_until("the NodeManager to answer in time", || {
        let direct = Direct::to(cluster.node_manager);
        !direct.ask(Inquiry { wants_live_config: true, ..direct.inquiry(container) }).answers.is_empty()
    });
}

fn refusal(direct: &Direct, inquiry: Inquiry) -> String {
    match direct.ask(inquiry).rest {
        Rest::Refused(why) => why.to_string(),
        other => panic!("{other:?}"),
    }
}

fn with_the_port_open(sandbox: &Sandbox) {
    let mut cluster = Cluster::start(sandbox, &[RECOVERY]);
    let began = Timestamp::now();
    let staged = EightLeaks::stage(&mut cluster);

    let direct = Direct::to(cluster.node_manager);
    let story_of = |container: &Container| story(&direct.log(container, began).unwrap(), began);
    for leak in &staged.leaks {
        let told = story_of(&leak.container);
        assert!(leak.logged.iter().all(|event| told.contains(event)), "{}: {told}", leak.name);
        // Hadoop 2 stays in KILLING for as long as a child holds the pipe that it reads the wrapper's output from.
        assert!(told.contains("DONE") || cluster.is_hadoop_2(), "{}: {told}", leak.name);
    }
    assert!(story_of(&staged.healthy).ends_with("RUNNING"));
    assert!(story_of(&staged.recovered).contains("Recovering") && story_of(&staged.recovered).ends_with("RUNNING"));

    warm_up(&cluster, &staged.healthy);
    end_all(&cluster, &staged);
}

fn with_kerberos_and_https(sandbox: &Sandbox) {
    let mut cluster = Cluster::start_secured(sandbox, &[RECOVERY]);
    let healthy = cluster.submit("");
    warm_up(&cluster, &healthy);
    a_healthy_node_needs_no_ticket(&cluster, &healthy);
    one_login_serves_many_questions(&cluster, &healthy);
    only_the_node_managers_rights_are_used(&cluster, &healthy);
    the_port_is_found_where_the_files_say_http(&cluster, &healthy);

    let staged = EightLeaks::stage(&mut cluster);
    warm_up(&cluster, &healthy);
    let Run { stdout, stderr, .. } = sandbox.yreap(&format!("explain {}", staged.leaks[3].survivor));
    // Every Kerberos token begins with `YII` in base 64.
    assert!(!["hadoop.auth", "YII"].iter().any(|secret| stdout.contains(secret) || stderr.contains(secret)));
    from_another_mount_namespace(staged.leaks[3].survivor);
    end_all(&cluster, &staged);
    let files = ["/tmp", FOLDER].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
    assert!(!files.map(|file| file.file_name()).any(|name| name.to_string_lossy().starts_with("krb5cc")));
}

fn kdc_requests(cluster: &Cluster) -> usize {
    cluster.kdc.as_ref().unwrap().requests()
}

fn a_healthy_node_needs_no_ticket(cluster: &Cluster, healthy: &Container) {
    let (sandbox, before) = (cluster.sandbox, kdc_requests(cluster));
    let report = sandbox.report();
    assert_eq!((report.verdict(healthy.jvm).as_str(), report.gaps()), ("running - held", vec![]));
    sandbox.yreap("--report --format nagios").exits(0);
    sandbox.yreap(&format!("explain --local-only {}", cluster.node_manager)).exits(0).says("is up, with 1 container");
    sandbox.yreap("check empty").exits(1).says(&healthy.id);
    sandbox.yreap("kill --orphans --yes").exits(0).says("nothing to end");
    let direct = Direct::to(cluster.node_manager);
    assert!(refusal(&direct, Inquiry { local_only: true, ..direct.inquiry(healthy) }).contains("--local-only"));
    assert_eq!(kdc_requests(cluster), before);
}

fn one_login_serves_many_questions(cluster: &Cluster, healthy: &Container) {
    let (direct, before) = (Direct::to(cluster.node_manager), kdc_requests(cluster));
    let running = Answer::State("RUNNING".into());
    assert_eq!(direct.ask(direct.inquiry(healthy)).answers[&id(healthy)], running);
    let after_login = kdc_requests(cluster);
    assert!(after_login > before);
    let replies = direct.ask(Inquiry { wants_live_config: true, ..direct.inquiry(healthy) });
    assert_eq!((&replies.answers[&id(healthy)], replies.granted_mb[&id(healthy)]), (&running, 256));
    assert_eq!(replies.live_config, Some(direct.config()));
    assert_eq!(kdc_requests(cluster), after_login);
}

fn only_the_node_managers_rights_are_used(cluster: &Cluster, healthy: &Container) {
    let (direct, before) = (Direct::to(cluster.node_manager), kdc_requests(cluster));
    std::os::unix::fs::chown(YARN_KEYTAB, Some(Account::ROOT.uid), None).unwrap();
    assert!(refusal(&direct, direct.inquiry(healthy)).contains("Permission denied"));
    std::os::unix::fs::chown(YARN_KEYTAB, Some(Account::YARN.uid), None).unwrap();

    // This account cannot see whose socket it is.
    let mut stranger = cluster.sandbox.yreap_as(Account::STRANGER, &format!("--report --conf-dir {ROOT}/conf"));
    assert!(!Run::of(&mut stranger).report().gaps().is_empty());
    assert_eq!(kdc_requests(cluster), before);
}

fn the_port_is_found_where_the_files_say_http(cluster: &Cluster, healthy: &Container) {
    let direct = Direct::to(cluster.node_manager);
    let config = yreap::facts::Config { https_only: false, web_port: Some(8042), ..direct.config() };
    let replies = direct.ask(Inquiry { config: Some(config), ..direct.inquiry(healthy) });
    assert_eq!((replies.rest, replies.answers.len()), (Rest::Answering { port: 8044 }, 1));
}

/// As when the NodeManager runs in an image: the keytab is only at its path for it, and the host may have no Kerberos.
fn from_another_mount_namespace(missed: Pid) {
    let report_after = |mounts: &str| {
        let script = format!("exec unshare --mount sh -ec '{mounts}; exec {YREAP} --report'");
        Run::of(&mut process::shell(&script, Account::ROOT))
    };
    let without_keys = report_after(&format!("mount -t tmpfs none {FOLDER}")).report();
    assert_eq!((without_keys.verdict(missed).as_str(), without_keys.gaps()), ("orphaned kill_missed lost", vec![]));
    let hide_library = "for file in /usr/lib/*/libgssapi_krb5.so.2; do mount --bind /dev/null $file; done";
    report_after(hide_library).exits(0).says("this host has no libgssapi_krb5.so.2");
}

fn with_the_kdc_stopped(sandbox: &Sandbox) {
    let mut cluster = Cluster::start_secured(sandbox, &[RECOVERY]);
    let staged = EightLeaks::stage(&mut cluster);
    warm_up(&cluster, &staged.healthy);
    let kdc = cluster.kdc.as_ref().unwrap().pid;

    // Left to itself, the library waits about half a minute for a KDC that takes requests and answers none.
    sandbox.signal(kdc, Signal::STOP);
    let (direct, began) = (Direct::to(cluster.node_manager), Instant::now());
    assert!(refusal(&direct, direct.inquiry(&staged.healthy)).contains("in time"));
    sandbox.report();
    assert!(began.elapsed() < Duration::from_secs(20));
    let is_helper =
        |pid| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(b"yreap-kerberos"));
    wait_until("the logins to be gone", || !process::all().any(|stat| is_helper(stat.pid)));

    sandbox.kill(kdc);
    let direct = Direct::to(cluster.node_manager);
    assert!(refusal(&direct, direct.inquiry(&staged.healthy)).contains("Cannot contact any KDC"));
    if !cluster.is_hadoop_2() {
        return end_all(&cluster, &staged);
    }
    // It keeps the work dir of a missed kill, so nothing bears out the log's word on those.
    sandbox.yreap("kill --orphans --yes");
    assert_eq!(staged.surviving(), ["missed kill", "missed kill after recovery"]);
    assert!(staged.healthy.is_whole() && staged.recovered.is_whole());
    assert_eq!(sandbox.report().gaps(), ["nodemanager_unreachable"]);
}
