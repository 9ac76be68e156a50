//! Which of a keytab's principals a configured pattern stands for.
//!
//! Hadoop replaces `_HOST` with a name from DNS. The keytab already holds the result, so DNS need not be asked.

const ANY_WEB_PRINCIPAL: &str = "*";

pub fn is_pattern(configured: &str) -> bool {
    configured == ANY_WEB_PRINCIPAL || parts(configured).1 == Some("_HOST")
}

/// Where one keytab serves many hosts, the principal of `own_host` is preferred.
pub fn choose<'a>(pattern: &str, names: &'a [String], own_host: &str) -> Option<&'a str> {
    let (service, _, realm) = if pattern == ANY_WEB_PRINCIPAL { ("HTTP", None, None) } else { parts(pattern) };
    let fits = |name: &&str| {
        let (its_service, its_host, its_realm) = parts(name);
        its_service == service && its_host.is_some() && (realm.is_none() || its_realm == realm)
    };
    let first_label = |host: &str| host.split('.').next().map(str::to_ascii_lowercase);
    let distance = |name: &&str| match parts(name).1.unwrap_or_default() {
        host if host.eq_ignore_ascii_case(own_host) => 0,
        host if first_label(host) == first_label(own_host) => 1,
        // This is what Java finds where /etc/hosts lists the host's name after `localhost`.
        "localhost" => 2,
        _ => 3,
    };
    names.iter().map(String::as_str).filter(fits).min_by_key(distance)
}

/// The principal of another host's web port, in the realm of `ours`. Hadoop's clients too take the host from the URL.
pub fn of_web_port(host: &str, ours: &str) -> String {
    match parts(ours).2 {
        Some(realm) => format!("HTTP/{host}@{realm}"),
        None => format!("HTTP/{host}"),
    }
}

pub fn host(name: &str) -> Option<&str> {
    parts(name).1
}

/// Of `service/host@REALM`.
fn parts(name: &str) -> (&str, Option<&str>, Option<&str>) {
    let (name, realm) = name.split_once('@').map_or((name, None), |(name, realm)| (name, Some(realm)));
    name.split_once('/').map_or((name, None, realm), |(service, host)| (service, Some(host), realm))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stands_for_this_hosts_key() {
        let names =
            ["yarn@A", "HTTP/w1.x@A", "HTTP/w2.x@A", "yarn/w2.x@B", "yarn/w1.x@A", "yarn/w2.x@A"].map(String::from);
        assert_eq!(choose("yarn/_HOST@A", &names, "W2"), Some("yarn/w2.x@A"));
        assert_eq!(choose("yarn/_HOST@A", &names, "an-alias"), Some("yarn/w1.x@A"));
        assert_eq!(choose("*", &names, "w2.x"), Some("HTTP/w2.x@A"));
        assert_eq!(choose("nm/_HOST@A", &names, "w2.x"), None);
        assert!(!is_pattern("yarn/a_HOST@A") && !is_pattern("yarn@A") && is_pattern("yarn/_HOST"));
    }
}
