//! What a NodeManager has given out. No verdict rests on any of it, because its list can leave containers out.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::connection::{Connection, Inquiry};
use crate::collect::proc_dir::ProcDir;
use crate::ids::ContainerId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allocations {
    pub capacity_mb: Option<u64>,
    pub allocated_mb: Option<u64>,
    pub granted_mb: BTreeMap<ContainerId, u64>,
}

/// The inquiry's ids are asked about one by one only where the list is filtered.
/// It moves the calling thread into the NodeManager's network namespace.
pub fn allocations(proc: &ProcDir, inquiry: &Inquiry, deadline: Instant) -> Allocations {
    let config = inquiry.config.as_ref();
    let configured_mb = config.filter(|config| !config.may_be_stale).and_then(|config| config.memory_mb);
    let Ok(connection) = Connection::open(proc, inquiry, deadline) else {
        return Allocations { capacity_mb: configured_mb, ..Allocations::default() };
    };
    let (allocated_mb, granted_mb) = if config.is_some_and(|config| config.filters_container_list) {
        let allocated_mb = from_metrics(&connection);
        let by_id = inquiry.ids.iter().filter_map(|id| connection.json(&format!("ws/v1/node/containers/{id}")));
        (allocated_mb, by_id.filter_map(|body| grant(body.get("container").unwrap_or(&body))).collect())
    } else {
        let granted = connection.json("ws/v1/node/containers").and_then(|body| from_list(&body));
        let total = |granted: &BTreeMap<_, u64>| granted.values().fold(0, |sum: u64, &it| sum.saturating_add(it));
        (granted.as_ref().map(total), granted.unwrap_or_default())
    };
    // Despite its name, this field is the capacity.
    let told_mb = || connection.json("ws/v1/node/info")?["nodeInfo"]["totalPmemAllocatedContainersMB"].as_u64();
    Allocations { capacity_mb: configured_mb.or_else(told_mb), allocated_mb, granted_mb }
}

/// The metric is rounded up to whole gibibytes.
fn from_metrics(connection: &Connection) -> Option<u64> {
    let body = connection.json("jmx?qry=Hadoop:service=NodeManager,name=NodeManagerMetrics")?;
    body["beans"][0]["AllocatedGB"].as_u64()?.checked_mul(1024)
}

/// An empty list is null, `{}` or `""`, depending on the version, and a list of one can be that one alone.
fn from_list(body: &Value) -> Option<BTreeMap<ContainerId, u64>> {
    let listed = &body.get("containers")?["container"];
    let containers = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
    // Its memory is released as a container becomes DONE, and it stays listed for a while after that.
    Some(containers.iter().filter(|container| container["state"] != "DONE").filter_map(grant).collect())
}

fn grant(container: &Value) -> Option<(ContainerId, u64)> {
    Some((container["id"].as_str()?.parse().ok()?, container["totalMemoryNeededMB"].as_u64()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shape_of_the_list_is_read() {
        let sizes = |body| from_list(&body).map(|granted| Vec::from_iter(granted.into_values()));
        let one = |number: u8, state| json!({"id": format!("container_1667473260420_0001_01_00000{number}"), "state": state, "totalMemoryNeededMB": 512});
        for empty in [json!(null), json!({}), json!("")] {
            assert_eq!(sizes(json!({"containers": empty})), Some(vec![]));
        }
        assert_eq!(sizes(json!({"containers": {"container": one(1, "RUNNING")}})), Some(vec![512]));
        assert_eq!(sizes(json!({"containers": {"container": [one(1, "DONE"), one(2, "KILLING")]}})), Some(vec![512]));
        assert_eq!(sizes(json!({"nodeInfo": {}})), None);
    }
}
