//! The files that hold one JSON document, and are replaced whole.

use std::io::{self, ErrorKind};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, VERSION};
use crate::facts::recorded::Lineage;
use crate::record::boot::Boot;

pub trait SnapshotFile: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Whether it holds anything that matters after a reboot.
    const DURABLE: bool;
}

impl SnapshotFile for Lineage {
    const NAME: &str = "lineage.json";
    const DURABLE: bool = false;
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot<T> {
    version: u32,
    /// Its pids and times mean something only within this.
    pub boot: Boot,
    pub contents: T,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

impl Store {
    /// `InvalidData` means a damaged file, which may be replaced. `Unsupported` means a later yreap's, which may not.
    pub fn load<T: SnapshotFile>(&self) -> io::Result<Option<Snapshot<T>>> {
        let Some(bytes) = self.read(T::NAME)? else { return Ok(None) };
        let parsed = serde_json::from_slice::<Snapshot<T>>(&bytes);
        let version = match &parsed {
            Ok(snapshot) => snapshot.version,
            Err(_) => serde_json::from_slice::<Header>(&bytes).map_or(VERSION, |header| header.version),
        };
        if version != VERSION {
            let text = format!("{} has version {version}, and this yreap reads version {VERSION}", T::NAME);
            return Err(io::Error::new(ErrorKind::Unsupported, text));
        }
        let damaged = |error| io::Error::new(ErrorKind::InvalidData, format!("{} is damaged: {error}", T::NAME));
        parsed.map(Some).map_err(damaged)
    }

    /// For a writer, who starts afresh from a damaged file.
    pub fn load_to_replace<T: SnapshotFile>(&self) -> io::Result<Option<Snapshot<T>>> {
        match self.load() {
            Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
            other => other,
        }
    }

    pub fn save<T: SnapshotFile>(&self, boot: &Boot, contents: &T) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&Snapshot { version: VERSION, boot: boot.clone(), contents })?;
        bytes.push(b'\n');
        self.replace(T::NAME, &bytes, T::DURABLE)
    }
}

impl<T> Snapshot<T> {
    pub fn within(self, boot: &Boot) -> Option<T> {
        (self.boot == *boot).then_some(self.contents)
    }
}
