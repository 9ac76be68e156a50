//! The files and command lines of a real Hadoop's daemons.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::kerberos::{self, KRB5_CONF};
use crate::process;
use crate::sandbox::{Account, CACHE, PATH, open_to_all};
use crate::worker::site_xml;

pub const ROOT: &str = "/run/hadoop";

/// The appenders of Hadoop's stock file. A daemon's arguments choose the rolling one, as its start script does.
const LOG4J: &str = "\
hadoop.root.logger=INFO,console
hadoop.log.maxfilesize=256MB
log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.appender.RFA=org.apache.log4j.RollingFileAppender
log4j.appender.RFA.File=${hadoop.log.dir}/${hadoop.log.file}
log4j.appender.RFA.MaxFileSize=${hadoop.log.maxfilesize}
log4j.appender.RFA.MaxBackupIndex=20
log4j.appender.RFA.layout=org.apache.log4j.PatternLayout
log4j.appender.RFA.layout.ConversionPattern=%d{ISO8601} %p %c: %m%n
";

pub fn home(version: &str) -> PathBuf {
    Path::new(CACHE).join(format!("hadoop-{version}"))
}

pub fn class_path(version: &str) -> String {
    format!("{ROOT}/conf:{home}/classes:{home}/lib/*", home = home(version).display())
}

/// For a quick start on a small machine.
pub(crate) fn jvm_options(version: &str) -> Vec<String> {
    let mut options =
        ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"].map(str::to_owned).to_vec();
    if !version.starts_with("2.") {
        options.push("--add-opens=java.base/java.lang=ALL-UNNAMED".to_owned());
    }
    options
}

/// As Hadoop's scripts do it: 2.x passes the class path as an argument, and 3.x in the environment.
pub(crate) fn java(version: &str, arguments: &str) -> Command {
    let mut command = process::command("bash", Account::YARN);
    let class_path = if version.starts_with("2.") {
        format!("-classpath '{}'", class_path(version))
    } else {
        command.env("CLASSPATH", class_path(version));
        String::new()
    };
    let mut options = jvm_options(version).join(" ");
    if Path::new(KRB5_CONF).exists() {
        options += &format!(" -Djava.security.krb5.conf={KRB5_CONF}");
    }
    command.args(["-c", &format!("exec $JAVA_HOME/bin/java {options} -Djava.io.tmpdir={ROOT}/tmp -Dyarn.log.dir={ROOT}/logs {class_path} {arguments}")]);
    command.env("JAVA_HOME", home(version).join("jdk")).env("PATH", format!("{ROOT}/bin:{PATH}")).current_dir(ROOT);
    command
}

pub(crate) fn configure(version: &str, is_secured: bool, overrides: &[(&str, &str)]) {
    let write = |name: &str, contents: &str| fs::write(Path::new(ROOT).join(name), contents).unwrap();
    let tmp = format!("{ROOT}/tmp");
    let (secure_core, secure_yarn) =
        if is_secured { (kerberos::CORE_SITE, kerberos::YARN_SITE) } else { Default::default() };
    if is_secured {
        kerberos::make_web_keys(&home(version).join("jdk"));
        write("conf/ssl-server.xml", &site_xml(kerberos::SSL_SERVER));
    }
    let core = [("hadoop.tmp.dir", &*tmp), ("ipc.client.connect.retry.interval", "200")];
    write("conf/core-site.xml", &site_xml(&[&core, secure_core].concat()));
    let yarn = [
        ("yarn.resourcemanager.hostname", "127.0.0.1"),
        ("yarn.resourcemanager.am.max-attempts", "1"),
        ("yarn.resourcemanager.connect.retry-interval.ms", "200"),
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200"),
        ("yarn.scheduler.minimum-allocation-mb", "128"),
        ("yarn.nodemanager.hostname", "127.0.0.1"),
        ("yarn.nodemanager.address", "127.0.0.1:8041"),
        ("yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/a,${hadoop.tmp.dir}/b"),
        ("yarn.nodemanager.log-dirs", "${yarn.log.dir}/a,${yarn.log.dir}/b,${yarn.log.dir}/c"),
        ("yarn.nodemanager.resource.memory-mb", "16384"),
        ("yarn.nodemanager.pmem-check-enabled", "false"),
        ("yarn.nodemanager.vmem-check-enabled", "false"),
    ];
    write("conf/yarn-site.xml", &site_xml(&[&yarn, secure_yarn, overrides].concat()));
    let queues = [("root.queues", "default"), ("root.default.capacity", "100"), ("maximum-am-resource-percent", "1")];
    write(
        "conf/capacity-scheduler.xml",
        &site_xml(&queues.map(|(key, value)| (format!("yarn.scheduler.capacity.{key}"), value))),
    );
    write("conf/log4j.properties", LOG4J);
    // Hadoop 2.6 and 2.7 run `kill -15 -PGID` with no `--`, which some versions of procps turn into kill(-1).
    if version.starts_with("2.") {
        write("bin/kill", "#!/bin/bash\nbuiltin kill \"$1\" -- \"$2\"\n");
        open_to_all(Path::new(ROOT).join("bin/kill"));
    }
}
