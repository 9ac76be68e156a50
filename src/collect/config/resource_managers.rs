//! Where a NodeManager's configuration says that its ResourceManagers' web ports are.

use ureq::http::uri::Authority;

use super::keys::{is, is_https_only, list};
use super::properties::Properties;
use crate::facts::{ResourceManagers, WebAddress};

const MOST: usize = 5;

pub fn extract(properties: &Properties) -> ResourceManagers {
    let is_https = is_https_only(properties);
    let suffixes: Vec<String> = if is(properties, "yarn.resourcemanager.ha.enabled", "true") {
        let ids = properties.get("yarn.resourcemanager.ha.rm-ids").unwrap_or_default();
        list(&ids).take(MOST).map(|id| format!(".{id}")).collect()
    } else {
        vec![String::new()]
    };
    let addresses = suffixes.iter().filter_map(|suffix| address(properties, suffix, is_https)).collect();
    ResourceManagers { addresses, is_https }
}

/// `suffix` is what high availability adds to each key.
fn address(properties: &Properties, suffix: &str, is_https: bool) -> Option<WebAddress> {
    let authority =
        |key: &str| properties.get(&format!("yarn.resourcemanager.{key}{suffix}"))?.parse::<Authority>().ok();
    let (key, default_port) = if is_https { ("webapp.https.address", 8090) } else { ("webapp.address", 8088) };
    let port = authority(key).and_then(|it| it.port_u16()).unwrap_or(default_port);
    // A wildcard says where the ResourceManager listens, and not where it is.
    let candidates = [key, "hostname", "resource-tracker.address"].into_iter().filter_map(authority);
    let mut hosts = candidates.map(|it| it.host().to_ascii_lowercase());
    match hosts.find(|host| !matches!(host.as_str(), "" | "0.0.0.0" | "[::]")) {
        Some(host) => Some(WebAddress { host, port, is_named: true }),
        // With Hadoop's defaults, the whole cluster is on this host.
        None if suffix.is_empty() => Some(WebAddress { host: "127.0.0.1".to_owned(), port, is_named: false }),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(settings: &str) -> Vec<String> {
        let mut properties = Properties::new(Default::default(), Default::default());
        for (key, value) in settings.split(' ').filter_map(|pair| pair.split_once('=')) {
            properties.force(&format!("yarn.{}", key.replace("rm.", "resourcemanager.")), value);
        }
        let describe = |it: &WebAddress| format!("{}:{}{}", it.host, it.port, if it.is_named { "" } else { "?" });
        extract(&properties).addresses.iter().map(describe).collect()
    }

    #[test]
    fn the_address_comes_from_the_most_particular_key() {
        assert_eq!(found(""), ["127.0.0.1:8088?"]);
        assert_eq!(found("rm.hostname=Master"), ["master:8088"]);
        assert_eq!(found("rm.hostname=a rm.webapp.address=b:1"), ["b:1"]);
        assert_eq!(found("rm.hostname=a rm.webapp.address=b:1 http.policy=HTTPS_ONLY"), ["a:8090"]);
        assert_eq!(found("rm.webapp.address=0.0.0.0:1 rm.resource-tracker.address=c:8031"), ["c:1"]);
    }

    #[test]
    fn with_high_availability_each_id_has_its_own_keys() {
        let keys = "rm.hostname=old rm.ha.rm-ids=x,y,z rm.hostname.x=a rm.webapp.address.y=b:1";
        assert_eq!(found(&format!("{keys} rm.ha.enabled=true")), ["a:8088", "b:1"]);
        assert_eq!(found(keys), ["old:8088"]);
    }
}
