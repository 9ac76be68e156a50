use super::*;
use crate::collect::root::Root;
use crate::facts::jvm::JvmArguments;
use crate::facts::{ResourceManagers, WebAddress};

const DIRS: &str = "yarn.nodemanager.local-dirs";
const DELAY: &str = "yarn.nodemanager.sleep-delay-before-sigkill.ms";

fn site(body: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n{body}\n</configuration>\n"
    )
}

fn property(key: &str, value: &str) -> String {
    format!("<property><name>{key}</name><value>{value}</value></property>\n")
}

/// `arguments` follow `java`, and relative paths start in the folder that holds `files`.
fn config(files: &[(&str, &[u8])], arguments: &str, environ: &[(&str, &str)]) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let request = Request { task: Task::default(), user: Some("yarn".into()), in_other_mounts: false, conf_dir: None };
    let environ = environ.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let arguments: Vec<&str> = arguments.split(' ').collect();
    let process = JvmProcess {
        arguments: JvmArguments::split(&arguments),
        environ: Some(environ),
        root: Root::default(),
        cwd: folder.path(),
    };
    let config = resolve(&request, process, |_| false)?;
    Ok(Config { file: None, ..config })
}

fn from_site(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    config(&[("conf/yarn-site.xml", bytes.as_ref())], "-cp conf Main", &[])
}

#[test]
fn an_empty_site_file_gives_hadoops_defaults() {
    let expected = Config {
        local_dirs: vec!["/tmp/hadoop-yarn/nm-local-dir".into()],
        kill_delay_ms: Some(250),
        recovery_dir: "/tmp/hadoop-yarn/yarn-nm-recovery".to_owned(),
        web_port: Some(8042),
        resource_managers: ResourceManagers {
            addresses: vec![WebAddress { host: "127.0.0.1".into(), port: 8088, is_named: false }],
            is_https: false,
        },
        ..Config::default()
    };
    assert_eq!(from_site(site("")), Ok(expected));
}

#[test]
fn with_no_site_file_the_delay_is_unknown() {
    assert_eq!(config(&[], "Main", &[]).unwrap().kill_delay_ms, None);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = site(&(property(DIRS, "/a,/b") + &property(DELAY, "65000")));
    let expected = from_site(&clean).unwrap();
    assert_eq!(
        (&expected.local_dirs[..], expected.kill_delay_ms),
        (&["/a".to_owned(), "/b".to_owned()][..], Some(65_000))
    );

    let (head, tail) = clean.split_once("<property>").unwrap();
    let gbk =
        [head.replace("?>", " encoding=\"GBK\"?>").as_bytes(), b"<!-- \xb1\xbe\xb5\xd8 --><property>", tail.as_bytes()]
            .concat();
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spaced = site(&(property(&format!("\n {DIRS} "), "\n  file:///a/ ,\n  /b,\n") + &property(DELAY, " 0xFDE8 ")));
    let attributes =
        site(&format!("<property name='{DIRS}' value='/a,/b'/>{}", property(DELAY, "<!-- s -->65<![CDATA[000]]>")));
    for variant in [
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        gbk,
        utf16,
        spaced.into(),
        attributes.into(),
    ] {
        assert_eq!(from_site(&variant).as_ref(), Ok(&expected), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn the_first_site_file_on_the_class_path_wins_over_the_conf_dir_variable() {
    let (first, other) = (site(&property(DIRS, "/first")), site(&property(DIRS, "/other")));
    let files = [("a/yarn-site.xml", first.as_bytes()), ("b/yarn-site.xml", other.as_bytes())];
    let dirs = |arguments, environ| config(&files, arguments, environ).unwrap().local_dirs;
    assert_eq!(dirs("-classpath none:lib/*:a:b Main", &[("CLASSPATH", "b")]), ["/first"]);
    assert_eq!(dirs("Main", &[("CLASSPATH", "a:b"), ("HADOOP_CONF_DIR", "b")]), ["/first"]);
    assert_eq!(dirs("Main", &[("HADOOP_CONF_DIR", "a"), ("YARN_CONF_DIR", "b")]), ["/first"]);
    assert_eq!(dirs("Main", &[("YARN_CONF_DIR", "a")]), ["/first"]);
}

#[test]
fn the_last_value_wins_unless_an_earlier_one_is_final_or_it_is_empty() {
    let core = site(&format!("<property><name>{DELAY}</name><value>7</value><final>true</final></property>"));
    let yarn = site(&[property(DELAY, "8"), property(DIRS, "/a"), property(DIRS, "/b"), property(DIRS, "")].concat());
    let files = [("core-site.xml", core.as_bytes()), ("yarn-site.xml", yarn.as_bytes())];
    let found = config(&files, &format!("-cp . -D{DIRS}=/jvm Main"), &[]).unwrap();
    assert_eq!((found.kill_delay_ms, found.local_dirs), (Some(7), vec!["/b".to_owned()]));
    let found = config(&files, &format!("-cp . Main -D {DELAY}=-1 -D{DIRS}=/given"), &[]).unwrap();
    assert_eq!((found.kill_delay_ms, found.local_dirs), (Some(0), vec!["/given".to_owned()]));
}

#[test]
fn variables_expand_as_in_hadoop() {
    for (value, expected) in [
        ("${a}/${b}", "/system/key"),
        ("/${env.SET}/${env.EMPTY:-d}/${env.UNSET-d}/x${env.EMPTY-d}", "/set/d/d/x"),
        ("/${${pointer}}", "/key"),
        ("/${unknown}/${b}", "/${unknown}/${b}"),
        ("/${loop}", "/${loop}"),
    ] {
        let keys = [
            property("a", "/file"),
            property("b", "key"),
            property("pointer", "b"),
            property("loop", "${loop}"),
            property(DIRS, value),
        ];
        let file = site(&keys.concat());
        let found =
            config(&[("yarn-site.xml", file.as_bytes())], "-cp . -Da=/system Main", &[("SET", "set"), ("EMPTY", "")]);
        assert_eq!(found.unwrap().local_dirs, [expected]);
    }
}

#[test]
fn includes_and_their_fallbacks_are_followed() {
    let main = site(&format!(
        "<xi:include href='sub/a.xml'/><xi:include href='no.xml'><xi:fallback>{}</xi:fallback></xi:include>",
        property(DELAY, "9")
    ));
    let (a, b) = (site("<xi:include href='b.xml'/>"), site(&property(DIRS, "/b")));
    let files = [("yarn-site.xml", main.as_bytes()), ("sub/a.xml", a.as_bytes()), ("sub/b.xml", b.as_bytes())];
    let found = config(&files, "-cp . Main", &[]).unwrap();
    assert_eq!((found.kill_delay_ms, found.local_dirs), (Some(9), vec!["/b".to_owned()]));
}

#[test]
fn a_broken_file_is_named_with_its_fault() {
    for (text, fault) in [
        ("<configuration><property>".to_owned(), "never closed"),
        (String::new(), "root node"),
        ("<html/>".to_owned(), "not a <configuration>"),
        (site("<xi:include href='yarn-site.xml'/>"), "loop"),
        (site("<xi:include href='missing.xml'/>"), "missing"),
        (site("<xi:include href='/dev/zero'/>"), "not a regular file"),
        (site(&property(DELAY, "250ms")), "not a whole number"),
    ] {
        let error = from_site(&text).unwrap_err();
        assert!(
            error.contains(fault) && (error.contains("yarn-site.xml: ") || error.contains("/dev/zero: ")),
            "{error}"
        );
    }
}

#[test]
fn absurd_nesting_does_not_overflow_the_stack() {
    let nested = site(&("<a>".repeat(500_000) + &"</a>".repeat(500_000) + &property(DELAY, "9")));
    let outcome = from_site(nested).map(|config| config.kill_delay_ms);
    assert!(outcome == Ok(Some(9)) || outcome.is_err_and(|error| error.contains("yarn-site.xml: ")));
}

#[test]
fn entities_are_replaced_within_a_bound() {
    let with_entities = |declarations: &str, value: &str| {
        from_site(format!(
            "<!DOCTYPE configuration [{declarations}]><configuration>{}</configuration>",
            property(DIRS, value)
        ))
    };
    assert_eq!(
        with_entities("<!ENTITY data '/data'>", "&data;/1,&data;/2").unwrap().local_dirs,
        ["/data/1", "/data/2"]
    );
    let large = format!("<!ENTITY a '{}'>", "x".repeat(200_000));
    assert!(with_entities(&large, &"&a;".repeat(500)).unwrap_err().contains("over 4 MiB"));
    let nested = format!("<!ENTITY a '{}'><!ENTITY b '{}'>", "x".repeat(9_000), "&a;".repeat(200));
    assert!(with_entities(&nested, &"&b;".repeat(200)).unwrap_err().contains("over 4 MiB"));
}

const WEB: &str = "yarn.nodemanager.webapp.address";
const POLICY: &str = "yarn.http.policy";

#[test]
fn mapred_site_counts_with_the_shuffle_service_and_only_for_keys_that_are_read_after_it_starts() {
    let mapred = site(&[property(DELAY, "25000"), property(WEB, "0.0.0.0:9042"), property(DIRS, "/late")].concat());
    for (services, delay, port) in [("spark_shuffle, mapreduce_shuffle", 25_000, 9042), ("spark_shuffle", 250, 8042)] {
        let yarn = site(&(property("yarn.nodemanager.aux-services", services) + &property(DIRS, "/a")));
        let files = [("yarn-site.xml", yarn.as_bytes()), ("mapred-site.xml", mapred.as_bytes())];
        let found = config(&files, "-cp . Main", &[]).unwrap();
        assert_eq!(
            (found.kill_delay_ms, found.web_port, found.local_dirs),
            (Some(delay), Some(port), vec!["/a".into()])
        );
    }
}

#[test]
fn yarns_defaults_override_core_site() {
    let core = site(&[property(POLICY, "HTTPS_ONLY"), property(DELAY, "9"), property("hadoop.tmp.dir", "/t")].concat());
    let files = [("core-site.xml", core.as_bytes()), ("yarn-site.xml", b"<configuration/>")];
    let found = config(&files, "-cp . Main", &[]).unwrap();
    assert_eq!((found.https_only, found.web_port, found.kill_delay_ms), (false, Some(8042), Some(250)));
    assert_eq!(found.local_dirs, ["/t/nm-local-dir"]);
}

#[test]
fn the_web_port_is_that_of_the_policy() {
    let port = |policy| from_site(site(&(property(POLICY, policy) + &property(WEB, "h:9042")))).unwrap().web_port;
    assert_eq!([port("HTTP_ONLY"), port("HTTPS_ONLY")], [Some(9042), Some(8044)]);
}

#[test]
fn properties_count_inside_any_element() {
    let inside = format!("<properties>{}</properties>", property(DELAY, "9"));
    for text in [site(&inside), inside] {
        assert_eq!(from_site(text).unwrap().kill_delay_ms, Some(9));
    }
}

#[test]
fn a_file_url_is_its_path() {
    let found = from_site(site(&property(DIRS, "file://localhost/a,file:/b,file:///c"))).unwrap();
    assert_eq!(found.local_dirs, ["/a", "/b", "/c"]);
}

#[test]
fn recovery_ports_and_resources_are_extracted() {
    let keys = [
        ("recovery.enabled", " TRUE "),
        ("recovery.supervised", "yes"),
        ("address", "[::1]:45454"),
        ("resource.memory-mb", "0x400"),
        ("container-executor.class", "org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor"),
        ("linux-container-executor.cgroups.hierarchy", "yarn/"),
    ];
    let file = site(&keys.map(|(key, value)| property(&format!("yarn.nodemanager.{key}"), value)).concat());
    let found = config(&[("yarn-site.xml", file.as_bytes())], "-cp . -Dyarn.log.dir=/var/log Main", &[]).unwrap();
    assert_eq!((found.recovery_enabled, found.recovery_supervised), (true, false));
    assert_eq!((found.rpc_port, found.memory_mb), (Some(45454), Some(1024)));
    assert_eq!((found.cgroup_hierarchy.as_deref(), found.log_dirs), (Some("/yarn"), vec!["/var/log/userlogs".into()]));
}

#[test]
fn the_login_uses_the_node_managers_own_keys_and_realms() {
    let keys = [
        property("yarn.nodemanager.principal", "yarn/_HOST@A"),
        property("yarn.nodemanager.keytab", "yarn.keytab"),
        property("hadoop.http.authentication.kerberos.principal", "*"),
        property("hadoop.http.authentication.kerberos.keytab", "/k/http"),
    ];
    let file = site(&keys.concat());
    let login = |arguments| {
        let found = config(&[("yarn-site.xml", file.as_bytes())], arguments, &[("KRB5_CONFIG", "/env")]);
        found.unwrap().kerberos.unwrap()
    };
    let found = login("-cp . -Djava.security.krb5.conf=/option Main");
    assert!(found.client.keytab.starts_with('/') && found.client.keytab.ends_with("/yarn.keytab"));
    assert_eq!([found.client.pattern, found.server.pattern, found.server.keytab], ["yarn/_HOST@A", "*", "/k/http"]);
    assert_eq!([found.krb5_conf, login("-cp . Main").krb5_conf], [Some("/option".into()), Some("/env".into())]);
}

#[test]
fn the_live_page_replaces_what_the_files_say() {
    let page = serde_json::json!({"properties": [
        {"key": DELAY, "value": "25000", "isFinal": false},
        {"key": DIRS, "value": "/live"},
        {"key": "fs.password", "value": null},
    ]});
    let on_disk = Config { file: Some("/f".into()), may_be_stale: true, ..Config::default() };
    let live = from_live(page.to_string().as_bytes(), Some(&on_disk)).unwrap();
    assert_eq!((live.kill_delay_ms, live.may_be_stale, live.file), (Some(25_000), false, on_disk.file));
    assert_eq!(live.local_dirs, ["/live"]);
    for foreign in ["<html/>", "{}", r#"{"properties": []}"#] {
        assert_eq!(from_live(foreign.as_bytes(), None), None);
    }
}
