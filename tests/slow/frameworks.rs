//! Real jobs. Each framework's processes exit by themselves once their master disowns them, so the JVM is stopped
//! first, as a long garbage collection would stop it.

use std::fs;
use std::path::Path;

use lab::hadoop::{self, Cluster, ROOT};
use lab::process::{self, Signal, is_alive, shell, succeed, wait_until};
use lab::sandbox::CACHE;
use lab::worker::{outlast_kill_window, site_xml};
use lab::yreap::{items, pids};
use lab::{Account, Container, Sandbox};

use crate::record::check;

lab::cases![mapreduce, pyspark];

const RUNNING: &str = "running - held";

/// `master` is stopped too, so that it starts no replacement.
fn leak_and_end(cluster: &Cluster, name: &str, framework: &str, master: &Container, task: &Container) -> Vec<lab::Pid> {
    let report = check(cluster, name, &[(master.jvm, RUNNING), (task.jvm, RUNNING)]);
    for (container, is_master) in [(master, true), (task, false)] {
        let entry = report.of(container.jvm);
        assert_eq!((&entry["framework"], &entry["application_master"]), (&framework.into(), &is_master.into()));
    }
    [master, task].iter().for_each(|container| cluster.sandbox.signal(container.jvm, Signal::STOP));
    cluster.leak(task);
    outlast_kill_window();
    let report =
        check(cluster, &format!("{name}-leak"), &[(master.jvm, RUNNING), (task.jvm, "orphaned session_killed lost")]);
    let members = pids(report.of(task.jvm));
    let outcome = cluster.sandbox.yreap("kill --orphans --yes --grace 10s --json").exits(0).json();
    assert!(items(&outcome["containers"]).len() == 1 && !members.iter().any(|&pid| is_alive(pid)) && master.is_whole());
    members
}

fn mapreduce(sandbox: &Sandbox) {
    let shuffle = [
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.nodemanager.aux-services.mapreduce_shuffle.class", "org.apache.hadoop.mapred.ShuffleHandler"),
    ];
    let cluster = Cluster::start(sandbox, &shuffle);
    let class_path = hadoop::class_path(&cluster.version).replace(':', ",");
    let java_home = format!("JAVA_HOME={}/jdk", hadoop::home(&cluster.version).display());
    let settings = [
        ("mapreduce.framework.name", "yarn"),
        ("mapreduce.application.classpath", &class_path),
        ("yarn.app.mapreduce.am.staging-dir", "/run/hadoop/tmp/staging"),
        ("yarn.app.mapreduce.am.env", &java_home),
        ("mapreduce.map.env", &java_home),
    ];
    fs::write(format!("{ROOT}/conf/mapred-site.xml"), site_xml(&settings)).unwrap();
    fs::write(format!("{ROOT}/input"), format!("{ROOT}/signs/mapping\n")).unwrap();
    succeed(&mut cluster.java(&format!("lab.SleepJob {ROOT}/input")));
    wait_until("the map task to start", || Path::new(ROOT).join("signs/mapping").exists());
    let [master, task] = [lab::job::MAP_MASTER, lab::job::MAP_TASK].map(|class| cluster.container_running(class));
    assert_eq!(leak_and_end(&cluster, "mapreduce", "MapReduce", &master, &task), [task.jvm]);
}

fn pyspark(sandbox: &Sandbox) {
    let cluster = Cluster::start(sandbox, &[]);
    let job = format!(
        "import pyspark, time\n\
         def task(_):\n    open('{ROOT}/signs/working', 'w')\n    time.sleep(9999)\n\
         pyspark.SparkContext().parallelize([0], 1).foreach(task)\n"
    );
    fs::write(format!("{ROOT}/job.py"), job).unwrap();
    let submit = format!(
        "export SPARK_HOME=$(echo {CACHE}/venv/lib/*/site-packages/pyspark) HADOOP_CONF_DIR={ROOT}/conf PYSPARK_PYTHON=/usr/bin/python3 \
         JAVA_HOME={}/jdk SPARK_LOCAL_IP=127.0.0.1; $SPARK_HOME/bin/spark-submit --master yarn --deploy-mode cluster --num-executors 1 \
         --conf spark.yarn.jars=\"local:$SPARK_HOME/jars/*\" --conf spark.yarn.stagingDir={ROOT}/tmp --conf spark.ui.enabled=false \
         --conf spark.executor.extraJavaOptions=-Ddb.password=hunter2 --conf spark.yarn.submit.waitAppCompletion=false {ROOT}/job.py",
        hadoop::home(&cluster.version).display()
    );
    succeed(shell(&submit, Account::YARN).current_dir(ROOT));
    wait_until("the Python task to start", || Path::new(ROOT).join("signs/working").exists());
    let classes = [
        "org.apache.spark.deploy.yarn.ApplicationMaster",
        "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend",
    ];
    let [master, executor] = classes.map(|class| cluster.container_running(class));
    let explained = sandbox
        .yreap(&format!("explain {} {}", executor.session, executor.jvm))
        .says("-Ddb.password=****")
        .says("python3 pyspark.daemon");
    assert!(!explained.stdout.contains("hunter2"));

    // The daemon and its worker are in a group of their own.
    let python: Vec<_> = process::all()
        .filter(|it| it.session == executor.session && it.pgrp != executor.session)
        .map(|it| it.pid)
        .collect();
    assert_eq!(python.len(), 2);
    assert_eq!(leak_and_end(&cluster, "pyspark", "Spark", &master, &executor), [vec![executor.jvm], python].concat());
}
