//! A real MIT KDC from the packages that `kerberos/fetch.sh` caches, and what makes a Hadoop cluster use it and HTTPS.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::Command;

use crate::process::{self, Pid, succeed, wait_until};
use crate::sandbox::{Account, CACHE, Sandbox};

pub const FOLDER: &str = "/run/kerberos";
/// Not at the system's path, so only a client that follows the NodeManager's arguments finds the realm.
pub const KRB5_CONF: &str = "/run/kerberos/krb5.conf";
pub const YARN_KEYTAB: &str = "/run/kerberos/yarn.keytab";
const HTTP_KEYTAB: &str = "/run/kerberos/http.keytab";
const KEY_STORE: &str = "/run/kerberos/keystore.jks";
const COOKIE_SECRET: &str = "/run/kerberos/cookie-secret";
const PASSWORD: &str = "made-for-this-test";

pub const CORE_SITE: &[(&str, &str)] = &[
    ("hadoop.security.authentication", "kerberos"),
    // Later versions than 2.6 add this filter by themselves.
    ("hadoop.http.filter.initializers", "org.apache.hadoop.security.AuthenticationFilterInitializer"),
    ("hadoop.http.authentication.type", "kerberos"),
    ("hadoop.http.authentication.kerberos.principal", "HTTP/_HOST@LAB.TEST"),
    ("hadoop.http.authentication.kerberos.keytab", HTTP_KEYTAB),
    ("hadoop.http.authentication.signature.secret.file", COOKIE_SECRET),
];
pub const YARN_SITE: &[(&str, &str)] = &[
    ("yarn.resourcemanager.principal", "yarn/_HOST@LAB.TEST"),
    ("yarn.resourcemanager.keytab", YARN_KEYTAB),
    ("yarn.nodemanager.principal", "yarn/_HOST@LAB.TEST"),
    ("yarn.nodemanager.keytab", YARN_KEYTAB),
    ("yarn.http.policy", "HTTPS_ONLY"),
];
pub const SSL_SERVER: &[(&str, &str)] = &[
    ("ssl.server.keystore.location", KEY_STORE),
    ("ssl.server.keystore.password", PASSWORD),
    ("ssl.server.keystore.keypassword", PASSWORD),
];

pub struct Kdc {
    pub pid: Pid,
}

impl Kdc {
    /// Makes a realm, with keytabs that only `yarn` can read.
    pub fn start(sandbox: &Sandbox) -> Kdc {
        let is_cached = Path::new(CACHE).join("kerberos/complete").exists();
        assert!(is_cached, "the KDC is not in the cache; use tests/run");
        fs::create_dir(FOLDER).unwrap();
        let client = "[libdefaults]\ndefault_realm = LAB.TEST\nrdns = false\ndns_lookup_kdc = false\n\
                      [realms]\nLAB.TEST = {\nkdc = 127.0.0.1:88\n}\n";
        fs::write(KRB5_CONF, client).unwrap();
        let server = format!(
            "[kdcdefaults]\nkdc_listen = 127.0.0.1:88\nkdc_tcp_listen = 127.0.0.1:88\n\
             [realms]\nLAB.TEST = {{\ndatabase_name = {FOLDER}/principals\nkey_stash_file = {FOLDER}/stash\n}}\n\
             [dbmodules]\ndb_module_dir = {CACHE}/kerberos/libraries/krb5/plugins/kdb\n\
             [logging]\nkdc = FILE:{FOLDER}/kdc.log\n"
        );
        fs::write(format!("{FOLDER}/kdc.conf"), server).unwrap();
        succeed(tool("kdb5_util").args(["create", "-s", "-P", PASSWORD]));
        // Some sites give every host one keytab with all their keys, so ours is not the first in it.
        for (service, keytab) in [("yarn", YARN_KEYTAB), ("HTTP", HTTP_KEYTAB)] {
            for host in ["another.lab.test", "localhost"] {
                succeed(
                    tool("kadmin.local")
                        .args(["addprinc", "-randkey", "+requires_preauth"])
                        .arg(format!("{service}/{host}")),
                );
                succeed(tool("kadmin.local").args(["ktadd", "-k", keytab]).arg(format!("{service}/{host}")));
            }
            chown(keytab, Some(Account::YARN.uid), None).unwrap();
        }
        let pid = sandbox.daemon(tool("krb5kdc").arg("-n"));
        wait_until("the KDC's port", || {
            assert!(process::is_alive(pid), "the KDC has exited:\n{}", log());
            TcpStream::connect("127.0.0.1:88").is_ok()
        });
        Kdc { pid }
    }

    /// How many tickets it has been asked for.
    pub fn requests(&self) -> usize {
        log().lines().filter(|line| line.contains("AS_REQ") || line.contains("TGS_REQ")).count()
    }
}

/// A self-signed certificate, and the secret that signs the web port's cookies.
pub(crate) fn make_web_keys(jdk: &Path) {
    let mut keytool = process::command(jdk.join("bin/keytool").to_str().unwrap(), Account::ROOT);
    keytool.args(["-genkeypair", "-keyalg", "RSA", "-keysize", "2048", "-dname", "CN=localhost", "-storetype", "JKS"]);
    keytool.args(["-ext", "san=dns:localhost"]);
    succeed(keytool.args(["-keystore", KEY_STORE, "-storepass", PASSWORD, "-keypass", PASSWORD]));
    fs::write(COOKIE_SECRET, PASSWORD).unwrap();
}

/// Writes the web ports' certificate to a PEM file and to a PKCS #12 trust store. Returns the store's password.
pub fn export_certificate(jdk: &Path, pem: &str, trust_store: &str) -> &'static str {
    let keytool = |arguments: String| {
        let mut command = process::command(jdk.join("bin/keytool").to_str().unwrap(), Account::ROOT);
        succeed(command.args(arguments.split(' ')).args(["-storepass", PASSWORD, "-file", pem]))
    };
    keytool(format!("-exportcert -rfc -keystore {KEY_STORE}"));
    keytool(format!("-importcert -noprompt -storetype PKCS12 -keystore {trust_store}"));
    PASSWORD
}

fn log() -> String {
    fs::read_to_string(format!("{FOLDER}/kdc.log")).unwrap_or_default()
}

fn tool(name: &str) -> Command {
    let mut command = process::command(&format!("{CACHE}/kerberos/usr/sbin/{name}"), Account::ROOT);
    command.env("LD_LIBRARY_PATH", format!("{CACHE}/kerberos/libraries"));
    command.env("KRB5_CONFIG", KRB5_CONF).env("KRB5_KDC_PROFILE", format!("{FOLDER}/kdc.conf"));
    command
}
