//! The playbook, over ssh on loopback, against two staged workers and one that is down.

use std::fs;

use lab::process::{is_alive, shell, succeed, wait_until};
use lab::sandbox::{CACHE, cache_outside};
use lab::yreap::Run;
use lab::{Account, Job, Sandbox, Site, Worker};

use crate::{OVERLAY, built, in_repository};

lab::cases![the_playbook];

/// A host of its own: the worker's processes and files, its own name, and its own copy of the system to install into.
fn host<'a>(sandbox: &'a Sandbox, name: &'static str, port: u16) -> Worker<'a> {
    let worker = Worker::start(sandbox, Site { name, in_image: true, ..Site::default() });
    let sshd = format!(
        "{CACHE}/debs/usr/sbin/sshd -D -f /dev/null -h /run/lab/key -o ListenAddress=127.0.0.1:{port} -o PidFile=none \
         -o StrictModes=no -o AuthorizedKeysFile=/run/lab/key.pub -E /run/lab/sshd.log"
    );
    let inside = lab::job::quoted(&format!("hostname {name}; {OVERLAY}; exec {sshd}"));
    sandbox.daemon(&mut shell(
        &format!("nsenter -t {} --pid --mount unshare --uts bash -c {inside}", worker.pid),
        Account::ROOT,
    ));
    wait_until("sshd to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    worker
}

fn the_playbook(sandbox: &Sandbox) {
    let prepare = "ssh-keygen -q -t ed25519 -N '' -f /run/lab/key && mkdir /run/sshd && echo sshd:x:989:989::/:/bin/false >>/etc/passwd";
    succeed(&mut shell(prepare, Account::ROOT));
    let (calm, leaky) = (host(sandbox, "calm", 2201), host(sandbox, "leaky", 2202));
    let healthy = calm.launch(Job::new(1, 1));
    let orphan = leaky.orphan(Job::new(2, 1));
    let inventory = "[yarn_workers]\ncalm ansible_port=2201\nleaky ansible_port=2202\ndown ansible_port=2203\n\
                     [yarn_workers:vars]\nansible_host=127.0.0.1\nansible_user=root\nansible_python_interpreter=/usr/bin/python3\n\
                     ansible_ssh_private_key_file=/run/lab/key\nansible_ssh_transfer_method=piped\n\
                     ansible_ssh_common_args='-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'\n";
    let folder = sandbox.folder("control");
    fs::write(folder.join("inventory"), inventory).unwrap();
    fs::create_dir(folder.join("reports")).unwrap();
    fs::copy(in_repository("fixtures/reports/v1.json"), folder.join("reports/down.json")).unwrap();

    // The number of changed tasks on calm and leaky.
    let play = |options: &str| {
        let (program, playbook) =
            (cache_outside().join("venv/bin/ansible-playbook"), in_repository("packaging/ansible/yreap.yml"));
        let script = format!(
            "LANG=C.UTF-8 {} -i inventory {} -e yreap_package={} {options}",
            program.display(),
            playbook.display(),
            built(".deb")
        );
        let recap = Run::of(shell(&script, Account::ROOT).current_dir(&folder)).exits(4).stdout;
        assert!(recap.contains("\"No report from: down\""));
        let count = |host: &str, what: &str| {
            let line = recap.lines().rfind(|line| line.starts_with(&format!("{host} "))).unwrap();
            line.split_whitespace().find_map(|field| field.strip_prefix(what)).unwrap().parse::<u32>().unwrap()
        };
        assert_eq!([count("down", "unreachable="), count("calm", "failed="), count("leaky", "failed=")], [1, 0, 0]);
        [count("calm", "changed="), count("leaky", "changed=")]
    };
    let merged = |format: &str| {
        Run::of(
            shell(&format!("{} --format {format} --from reports/*.json", lab::sandbox::YREAP), Account::ROOT)
                .current_dir(&folder),
        )
    };

    assert_eq!(play(""), [2, 2]);
    merged("nagios").exits(2).says("1 running, 2 hosts, see leaky |");
    assert!(merged("text").says(&orphan.id).says("\ncalm  NodeManager").stdout.starts_with("leaky  "));

    let cleanup = r#"-e '{"yreap_cleanup": true, "yreap_limits": "--min-age 1s --max-unconfirmed 5"}'"#;
    assert_eq!((play(&format!("{cleanup} --check")), is_alive(orphan.jvm)), ([0, 1], true));
    assert_eq!((play(cleanup), is_alive(orphan.jvm), healthy.is_whole()), ([0, 1], false, true));
    merged("nagios").exits(0);
    let history = |host: &str| {
        serde_json::from_slice::<serde_json::Value>(&fs::read(folder.join(format!("history/{host}.json"))).unwrap())
            .unwrap()
    };
    let leak = &history("leaky")["leaks"][0];
    assert_eq!([&leak["id"], &leak["ended"]["how"]], [orphan.id.as_str(), "yreap"]);
    assert_eq!(history("calm")["leaks"], serde_json::json!([]));
    assert_eq!(play(cleanup), [0, 0]);
}
