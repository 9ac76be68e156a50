//! The certificates that a NodeManager's ssl-client.xml tells Hadoop's own clients to trust.

use std::io::Read;

use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use ureq::tls::Certificate;

use super::request::Request;
use crate::collect::jvm_process::{self, open_regular_file};
use crate::collect::proc_dir::ProcDir;

const LARGEST_STORE: u64 = 4 << 20;

/// Only a store in PKCS #12 form is read. This can block for as long as a disk does.
pub fn trusted_certificates(proc: &ProcDir, request: &Request) -> Result<Vec<Certificate<'static>>, String> {
    jvm_process::with_its_rights(proc, request.task, request.in_other_mounts, &mut Vec::new(), |process| {
        let files = request.files(&process);
        let mut properties = request.empty_properties(&process);
        files.load_from_class_path("ssl-client.xml", &mut properties)?;
        let setting = |key: &str| properties.get(&format!("ssl.client.truststore.{key}"));
        let Some(location) = setting("location") else { return Ok(Vec::new()) };

        let mut bytes = Vec::new();
        open_regular_file(&process.root.resolve(&process.cwd.join(&location)))
            .and_then(|(file, _)| file.take(LARGEST_STORE).read_to_end(&mut bytes))
            .map_err(|error| format!("{location}: {error}"))?;
        let password = setting("password").unwrap_or_default();
        let store = KeyStore::from_pkcs12(&bytes, &password, Pkcs12ImportPolicy::Strict)
            .map_err(|error| format!("{location}: {error}"))?;
        let trusted = store.entries().filter_map(|(_, entry)| match entry {
            KeyStoreEntry::Certificate(certificate) => Some(Certificate::from_der(certificate.as_der()).to_owned()),
            _ => None,
        });
        Ok(trusted.collect())
    })
}
