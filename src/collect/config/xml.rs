//! Hadoop's `*-site.xml` files.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use roxmltree::{Document, Node, ParsingOptions};

use super::keys::without_file_scheme;
use super::properties::Properties;
use crate::collect::jvm_process::open_regular_file;
use crate::collect::root::Root;

const LARGEST_FILE: u64 = 4 << 20;
/// For one file with all that it includes, which also ends a loop.
const MOST_INCLUDES: usize = 64;
const MOST_ENTITIES: usize = 64;
/// A property takes about a dozen, and Hadoop has some two thousand properties.
const MOST_NODES: u32 = 100_000;

pub struct Files {
    pub root: Root,
    pub class_path: Vec<PathBuf>,
}

impl Files {
    pub fn on_class_path(&self, name: &Path) -> Result<Option<PathBuf>, String> {
        for path in self.class_path.iter().map(|folder| folder.join(name)) {
            match self.root.resolve(&path).metadata() {
                Ok(_) => return Ok(Some(path)),
                // A folder that hides its contents from us may not hide them from the NodeManager.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(problem(&path, error)),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    /// One that is not there is no fault.
    pub fn load_from_class_path(&self, name: &str, properties: &mut Properties) -> Result<(), String> {
        self.find(name, properties)?.map_or(Ok(()), |path| self.load(&path, properties))
    }

    /// Like `on_class_path`. A folder that is passed over may have had the file until it last changed.
    pub fn find(&self, name: &str, properties: &mut Properties) -> Result<Option<PathBuf>, String> {
        let found = self.on_class_path(Path::new(name))?;
        let passed_over = self.class_path.iter().take_while(|folder| Some(folder.join(name)) != found);
        let changes = passed_over.filter_map(|folder| self.root.resolve(folder).metadata().ok()).map(change_time);
        properties.last_change = properties.last_change.max(changes.max());
        Ok(found)
    }

    pub fn load(&self, path: &Path, properties: &mut Properties) -> Result<(), String> {
        self.load_file(path, properties, &mut 0)
    }

    fn load_file(&self, path: &Path, properties: &mut Properties, includes: &mut usize) -> Result<(), String> {
        let bytes = self.read(path).map_err(|error| problem(path, error))?;
        properties.last_change = properties.last_change.max(self.last_change(path));
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        properties.bytes_read = properties.bytes_read.saturating_add(expanded_size(&text));
        if properties.bytes_read > LARGEST_FILE as usize {
            return Err(problem(path, "with its entities and the other files, the configuration is over 4 MiB"));
        }
        let options = ParsingOptions { allow_dtd: true, nodes_limit: MOST_NODES, ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options).map_err(|error| problem(path, error))?;
        let has_settings =
            |node: Node| ["configuration", "properties", "property", "include"].contains(&node.tag_name().name());
        if !document.descendants().any(has_settings) {
            return Err(problem(path, "it is not a <configuration>"));
        }
        let mut pending = vec![document.root_element()];
        while let Some(node) = pending.pop() {
            match node.tag_name().name() {
                "property" => properties.offer(
                    field(node, "name").trim(),
                    &field(node, "value"),
                    field(node, "final").trim() == "true",
                ),
                "include" => {
                    *includes += 1;
                    let href = node.attribute("href").unwrap_or_default();
                    match (self.included(href, path)?, node.children().find(|child| child.has_tag_name("fallback"))) {
                        _ if *includes > MOST_INCLUDES => {
                            return Err(problem(path, "too many includes, or a loop of them"));
                        }
                        (Some(file), _) => self.load_file(&file, properties, includes)?,
                        (None, Some(fallback)) => pending.push(fallback),
                        (None, None) => return Err(problem(path, "a file that it includes is missing")),
                    }
                }
                // Hadoop 3 takes a property wherever it stands, whatever the elements around it are called.
                _ => pending.extend(node.children().rev().filter(Node::is_element)),
            }
        }
        Ok(())
    }

    fn included(&self, href: &str, from: &Path) -> Result<Option<PathBuf>, String> {
        let href = without_file_scheme(href);
        if href.contains("://") {
            return Err(problem(from, "it includes a URL, which is not fetched"));
        }
        let beside = from.with_file_name("").join(href);
        Ok(self
            .on_class_path(Path::new(href))?
            .or_else(|| Some(beside).filter(|path| self.root.resolve(path).exists())))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (file, metadata) = open_regular_file(&self.root.resolve(path))?;
        if metadata.len() > LARGEST_FILE {
            return Err(io::Error::other("not a regular file of at most 4 MiB"));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// When the file last changed, or its path was made to lead to it: by a new link, or by renaming a folder.
    fn last_change(&self, path: &Path) -> Option<Timestamp> {
        let mut latest = None;
        self.root.walk(path, |step| {
            // An entry that comes or goes sets both of a folder's times, and says nothing about this path.
            if !step.is_dir() || (step.ctime(), step.ctime_nsec()) != (step.mtime(), step.mtime_nsec()) {
                latest = latest.max(Some(change_time(step.clone())));
            }
        });
        latest
    }
}

/// The inode's time, because `cp -p`, rsync and package managers give a new file an old modification time.
fn change_time(metadata: Metadata) -> Timestamp {
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or(Timestamp::MAX)
}

/// The most that the text can grow to once its entities are replaced. Entities that use entities have no such bound.
fn expanded_size(text: &str) -> usize {
    let mut longest = 0;
    for (count, (at, _)) in text.match_indices("<!ENTITY").enumerate() {
        let quoted = text[at..].trim_start_matches(|c| c != '"' && c != '\'');
        let value = quoted.chars().next().and_then(|quote| quoted[1..].split(quote).next()).unwrap_or("");
        if value.contains('&') || count == MOST_ENTITIES {
            return usize::MAX;
        }
        longest = longest.max(value.len());
    }
    text.len() + longest * text.matches('&').count()
}

/// A property's parts can be elements or attributes, and a comment can split an element's text.
fn field(property: Node, name: &str) -> String {
    match property.children().rfind(|child| child.has_tag_name(name)) {
        Some(element) => element.children().filter(Node::is_text).filter_map(|child| child.text()).collect(),
        None => property.attribute(name).unwrap_or_default().to_owned(),
    }
}

fn problem(path: &Path, what: impl std::fmt::Display) -> String {
    format!("{}: {what}", path.display())
}
