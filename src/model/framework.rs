//! Recognising what a container runs from its main class.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payload {
    pub framework: &'static str,
    pub application_master: bool,
}

/// Prefixes of full names, since Spark and DistributedShell both have an `ApplicationMaster`.
const MAIN_CLASSES: &[(&str, &str, bool)] = &[
    ("org.apache.hadoop.mapreduce.v2.app.MRAppMaster", "MapReduce", true),
    ("org.apache.hadoop.mapred.YarnChild", "MapReduce", false),
    ("org.apache.spark.deploy.yarn.ApplicationMaster", "Spark", true),
    ("org.apache.spark.deploy.yarn.ExecutorLauncher", "Spark", true),
    ("org.apache.spark.executor.", "Spark", false),
    ("org.apache.flink.yarn.entrypoint.", "Flink", true),
    ("org.apache.flink.yarn.YarnTaskExecutorRunner", "Flink", false),
    ("org.apache.tez.dag.app.DAGAppMaster", "Tez", true),
    ("org.apache.tez.runtime.task.TezChild", "Tez", false),
    ("org.apache.hadoop.hive.llap.daemon.impl.LlapDaemon", "LLAP", false),
    ("org.apache.samza.clustermanager.ClusterBasedJobCoordinator", "Samza", true),
    ("org.apache.samza.container.SamzaContainer", "Samza", false),
    ("org.apache.samza.runtime.LocalContainerRunner", "Samza", false),
    ("org.apache.hadoop.yarn.applications.distributedshell.ApplicationMaster", "DistributedShell", true),
    ("org.apache.hadoop.yarn.service.ServiceMaster", "YARN Service", true),
];

pub fn of(command: &crate::facts::Command) -> Option<Payload> {
    if command.label.ends_with(" pyspark.daemon") {
        return Some(Payload { framework: "Spark", application_master: false });
    }
    let class = command.kind.main_class()?;
    let &(_, framework, application_master) = MAIN_CLASSES.iter().find(|(prefix, ..)| class.starts_with(prefix))?;
    Some(Payload { framework, application_master })
}

#[cfg(test)]
mod tests {
    use crate::facts::Command;

    #[test]
    fn frameworks_are_told_apart_by_full_name() {
        for (line, expected) in [
            ("java org.apache.spark.deploy.yarn.ApplicationMaster", Some(("Spark", true))),
            (
                "java org.apache.hadoop.yarn.applications.distributedshell.ApplicationMaster",
                Some(("DistributedShell", true)),
            ),
            ("java org.apache.spark.executor.CoarseGrainedExecutorBackend", Some(("Spark", false))),
            ("java org.apache.flink.yarn.entrypoint.YarnApplicationClusterEntryPoint", Some(("Flink", true))),
            ("java org.apache.flink.yarn.YarnTaskExecutorRunner -D k=v", Some(("Flink", false))),
            ("java org.apache.tez.runtime.task.TezChild", Some(("Tez", false))),
            ("java -Dproc_llapdaemon org.apache.hadoop.hive.llap.daemon.impl.LlapDaemon", Some(("LLAP", false))),
            ("java org.apache.samza.clustermanager.ClusterBasedJobCoordinatorRunner", Some(("Samza", true))),
            ("java org.apache.hadoop.yarn.service.ServiceMaster", Some(("YARN Service", true))),
            ("python3 -m pyspark.daemon", Some(("Spark", false))),
            ("java com.example.ApplicationMaster", None),
            ("java -cp org.apache.hadoop.mapred.YarnChild Main", None),
        ] {
            let payload = super::of(&Command::parse(&line.split(' ').collect::<Vec<_>>(), || None));
            assert_eq!(payload.map(|payload| (payload.framework, payload.application_master)), expected, "{line}");
        }
    }
}
