//! What jobs can put in /proc and in their files.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lab::process::{Signal, shell, succeed};
use lab::sandbox::{BIN, YREAP};
use lab::worker::outlast_kill_window;
use lab::yreap::{Run, items};
use lab::{Account, Job, Sandbox, Worker};

lab::cases![
    hostile_text_stays_text,
    secrets_reach_no_output,
    megabytes_of_arguments_and_environment,
    anything_in_a_pid_files_place,
    anything_in_a_jvms_outputs_place,
    containers_that_come_and_go_raise_no_alarm,
    few_file_descriptors,
];

/// Everything that yreap prints or logs about this orphan, which it ends last.
fn every_output(sandbox: &Sandbox, id: &str) -> Vec<String> {
    let log = sandbox.system_log();
    let mut terminal = sandbox.terminal(&format!("exec {YREAP}"), 200, 50);
    terminal.expect("Command: ");
    let mut outputs = vec![terminal.text()];
    terminal.press("x", "y to kill");
    outputs.push(terminal.text());
    let formats = ["json", "text", "nagios", "prometheus"].map(|format| format!("--report --format {format}"));
    let others =
        [format!("explain {id}"), "kill --orphans --dry-run --json".to_owned(), "kill --orphans --yes".to_owned()];
    outputs.extend(
        formats.iter().chain(&others).map(|arguments| sandbox.yreap(arguments)).map(|run| run.stdout + &run.stderr),
    );
    let logged = log.take();
    assert!(logged.len() == 2 && logged.iter().all(|line| !line.contains('\n')));
    outputs.extend(logged);
    outputs
}

fn hostile_text_stays_text(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let hostile = r"$'\e[2J\e]0;x\a\nFORGED|\xe2\x80\xae\xc2\x9b\xb1\xbe'";
    let helper =
        format!("ln -s {BIN}/service $'a) R 1 (\\n\\e\\xff'; (exec -a {hostile} ./a\\)* {hostile} -Dlab.tag=named) &");
    let job = Job {
        submitter: "数据\x1b[31m\n|$(id)\u{202e}".into(),
        main: format!("{hostile} {hostile}"),
        helpers: vec![helper],
        ..Job::new(1, 1)
    };
    let orphan =
        worker.orphan(Job { exports: format!("export LOG_DIRS=/{hostile}/{}/{}", job.application, job.id), ..job });
    outlast_kill_window();
    let report = sandbox.report();
    assert_eq!(
        [orphan.jvm, orphan.helpers["named"]].map(|pid| report.verdict(pid)),
        ["orphaned session_killed lost"; 2]
    );
    assert_eq!(report.of(orphan.jvm)["user"], r"数据\u{1b}[31m\n|$(id)\u{202e}");

    for output in every_output(sandbox, &orphan.id) {
        assert!(!output.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{output}");
        assert!(output.lines().all(|line| !line.starts_with("FORGED")), "{output}");
        assert!(
            output.split('`').skip(1).step_by(2).all(|command| !command.starts_with('y') || !command.contains('$')),
            "{output}"
        );
    }
}

fn secrets_reach_no_output(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let job = Job {
        options: "-Ddb.password=hunter2 '-Dinnocent=two hunter2'".into(),
        main: "a.Main -D fs.s3a.secret.key=hunter2 --password hunter2 https://etl:hunter2@db/x 'jdbc:x://db?password=hunter2' hunter2 -a hunter2 user/hunter2".into(),
        exports: "export AWS_SECRET_ACCESS_KEY=hunter2".into(),
        ..Job::new(1, 1)
    };
    // A title, a first argument, the kernel's name for a process, and shell text.
    let job = job
        .helper("titled", r#"perl -e '@a = @ARGV; $0 = "hunter2 idle"; fork or exec @a; sleep 900' {} &"#, "")
        .helper("renamed", "(exec -a hunter2 {}) &", "")
        .helper("linked", &format!("ln -s {BIN}/service hunter2; ./hunter2 -Dlab.tag=linked &"), "")
        .helper("piped", "sh -c 'echo hunter2 | {}' &", "");
    let orphan = worker.launch(job);
    // The session process repeats it all in one `bash -c` argument.
    assert!(
        !sandbox
            .yreap(&format!("explain {}", orphan.session))
            .exits(0)
            .says("bash -c '")
            .says("--password ****")
            .stdout
            .contains("hunter2")
    );
    worker.leak(&orphan);
    outlast_kill_window();
    let outputs = every_output(sandbox, &orphan.id);
    assert!(outputs.iter().any(|output| output.contains("**** (perl)")));
    assert!(outputs[0].contains("-Ddb.password=****") && outputs.iter().all(|output| !output.contains("hunter2")));
}

fn megabytes_of_arguments_and_environment(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    // 2.4 MB of each, with the main class and YARN's variables at the far end.
    let prefix = "ulimit -s unlimited; x=$(head -c 120000 /dev/zero | tr '\\0' x); \
                  for i in {1..20}; do big+=(-Dk$i=$x); vars+=(A$i=$x); done; mapfile -t own < <(env); env -i \"${vars[@]}\" \"${own[@]}\"";
    let orphan = worker.orphan(Job { options: "\"${big[@]}\"".into(), ..Job::new(1, 1).prefixed(prefix) });
    outlast_kill_window();
    let capped = |arguments: &str| {
        Run::of(&mut shell(&format!("ulimit -d 65536; ulimit -t 10; {YREAP} {arguments}"), Account::ROOT))
    };
    let report = capped("--report").report();
    assert_eq!(
        (report.verdict(orphan.jvm).as_str(), &report.of(orphan.jvm)["framework"]),
        ("orphaned session_killed lost", &"MapReduce".into())
    );
    assert!(capped(&format!("explain {}", orphan.id)).exits(0).says("MRAppMaster").stdout.len() < 20_000);
}

fn anything_in_a_pid_files_place(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let bystander = sandbox.start_actor(&mut shell(&format!("exec {BIN}/service"), Account::YARN));
    let replacements = [
        ": >$f".to_owned(),
        "echo 'root:hunter2 -1 0 99999999999' >$f".to_owned(),
        "echo -1 >$f".to_owned(),
        "echo 1 >$f".to_owned(),
        format!("echo {bystander} >$f"),
        format!("echo {} >$f", worker.pid),
        "truncate -s 1T $f".to_owned(),
        "mkfifo $f".to_owned(),
        "mkdir $f".to_owned(),
        "ln -s /dev/zero $f".to_owned(),
        "echo 2 >$f; touch -d '9999-12-31' $f".to_owned(),
    ];
    let replace = |container: &lab::Container, script: &str| {
        succeed(shell(&format!("rm $f; {script}"), Account::YARN).env("f", &container.pid_file))
    };
    let broken: Vec<_> = (replacements.iter().enumerate())
        .map(|(index, script)| {
            let container = worker.launch(Job::new(1, index + 1));
            replace(&container, script);
            container
        })
        .collect();
    let untidy = worker.launch(Job::new(2, 1));
    replace(&untidy, &format!(r"printf 'note\r\n {} \r\n' >$f", untidy.session));
    worker.set_rest_mode("kerberos");

    let run = sandbox.yreap("--report");
    assert!(!run.stdout.contains("hunter2"));
    let report = run.report();
    assert!(broken.iter().all(|container| report.verdict(container.jvm) == "degraded pid_file_missing unknown"));
    assert_eq!((report.verdict(untidy.jvm).as_str(), report.sign(bystander)), ("running - held", "none"));
}

/// No real JVM is needed to see that a dump is not waited for, or read from just anything.
fn anything_in_a_jvms_outputs_place(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let cases = [
        ("quit=1", "mkfifo $out; exec 9<>$out;", "not a regular file"),
        ("quit=1", "ln -s /dev/zero $out;", "not a regular file"),
        ("quit=1", "", "printed none in time"),
        ("", "", "does not handle SIGQUIT"),
    ];
    for (index, (acting, prepare, _)) in cases.iter().enumerate() {
        let orphan = worker.orphan(
            Job::new(1, index + 1)
                .acting(&format!("term=ignore {acting}"))
                .prefixed(&format!("out=$LOG_DIRS/stdout; {prepare}")),
        );
        if prepare.is_empty() {
            fs::File::options().write(true).open(orphan.log_dir.join("stdout")).unwrap().set_len(1 << 40).unwrap();
        }
    }
    outlast_kill_window();
    let outcome = sandbox.yreap("kill --orphans --yes --grace 0 --thread-dump /run/lab/dumps --json").exits(0).json();
    assert_eq!(items(&outcome["containers"]).len(), cases.len());
    for (entry, (.., error)) in items(&outcome["containers"]).iter().zip(cases) {
        assert!(
            entry["thread_dumps"][0]["error"].as_str().unwrap().contains(error)
                && entry["processes"][0]["outcome"] == "killed",
            "{entry}"
        );
    }
    assert_eq!(fs::read_dir("/run/lab/dumps").unwrap().count(), 0);
}

fn containers_that_come_and_go_raise_no_alarm(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    sandbox.daemon(&mut shell("while :; do setsid -w true; done", Account::ROOT));
    let is_done = AtomicBool::new(false);
    let alarms: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for sequence in (1..).take_while(|_| !is_done.load(Relaxed)) {
                let container = worker.launch(Job::new(1, sequence).acting("term=ignore megabytes=20 threads=8"));
                worker.signal_group(&container, Signal::TERM);
                worker.clean_up(&container);
                sandbox.signal(-container.session, Signal::KILL);
            }
        });
        let checks = (0..300).map(|_| sandbox.yreap_as(Account::ROOT, "--report --format nagios").output().unwrap());
        let alarms = checks
            .filter(|check| !check.status.success())
            .map(|check| String::from_utf8_lossy(&check.stdout).into_owned())
            .collect();
        is_done.store(true, Relaxed);
        alarms
    });
    assert_eq!(alarms, [""; 0]);
    assert!(!worker.requests().is_empty(), "no check met a container on its way in or out");
}

fn few_file_descriptors(sandbox: &Sandbox) {
    let worker = Worker::new(sandbox);
    let orphan = worker.orphan(Job::new(1, 1).under(lab::Executor::NoSetsid).acting("children=400"));
    outlast_kill_window();
    let limited = |arguments: &str| Run::of(&mut shell(&format!("ulimit -n 32; {YREAP} {arguments}"), Account::ROOT));
    let report = limited("--report").report();
    assert_eq!((items(&report.of(orphan.jvm)["processes"]).len(), report.gaps()), (401, vec![]));
    limited("kill --orphans --yes").exits(0);
    assert_eq!(sandbox.report().containers().len(), 0);
}
