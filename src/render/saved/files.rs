//! From the paths after `--from` to lines of text.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::reader::{Found, Reader};
use super::unread::{Cause, NoReports, Unread};
use crate::text::Text;

const LONGEST_LINE: u64 = 512 << 20;

/// How a compressed file starts, and the command that prints its contents.
const COMPRESSED: [(&[u8], &str); 6] = [
    (b"\x1f\x8b", "zcat"),
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"\xfd7zXZ", "xzcat"),
    (b"BZh", "bzcat"),
    (b"\x04\x22\x4d\x18", "lz4cat"),
    (b"PK\x03\x04", "unzip -p"),
];

/// One report is in memory at a time, and only what `keep` makes of it stays.
pub fn read<T>(paths: &[PathBuf], mut keep: impl FnMut(Found) -> T) -> Result<(Vec<T>, Vec<Unread>), NoReports> {
    let mut kept = Vec::new();
    let unread = paths.iter().flat_map(|path| read_path(path, &mut |found| kept.push(keep(found)))).collect();
    if kept.is_empty() { Err(NoReports(unread)) } else { Ok((kept, unread)) }
}

fn read_path(path: &Path, take: &mut dyn FnMut(Found)) -> Vec<Unread> {
    if path == Path::new("-") {
        return read_stream("standard input".into(), io::stdin().lock(), take);
    }
    let result = if path.is_dir() {
        read_folder(path, take)
    } else {
        File::open(path).map(|file| read_stream(name(path), file, take))
    };
    result.unwrap_or_else(|error| whole_file(path, error.into()))
}

/// Hidden files are an editor's, or reports that are still being written.
fn read_folder(folder: &Path, take: &mut dyn FnMut(Found)) -> io::Result<Vec<Unread>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    if entries.is_empty() {
        return Ok(whole_file(folder, Cause::Empty));
    }
    let mut unread = Vec::new();
    for entry in entries {
        // A link to a folder could lead in a circle, and a pipe could wait for ever.
        let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        unread.extend(if is_folder || path.is_file() {
            read_path(&path, take)
        } else {
            whole_file(&path, Cause::NotAFile)
        });
    }
    Ok(unread)
}

/// It yields a report or something unread, whatever `input` holds.
pub fn read_stream(file: Text, input: impl Read, take: &mut dyn FnMut(Found)) -> Vec<Unread> {
    let mut input =
        BufReader::with_capacity(64 << 10, DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input));
    let (mut reader, mut line) = (Reader::new(file, take), Vec::new());
    loop {
        line.clear();
        match input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
            Ok(0) => return reader.finish(None),
            Ok(length) if length as u64 == LONGEST_LINE => return reader.finish(Some(Cause::TooLong)),
            Ok(_) => {}
            Err(error) => return reader.finish(Some(error.into())),
        }
        if let Some((_, command)) = COMPRESSED.iter().find(|(start, _)| line.starts_with(start)) {
            return reader.finish(Some(Cause::Compressed(command)));
        }
        // `cat` leaves each file's byte-order mark at the start of a line.
        reader.read_line(&encoding_rs::UTF_8.decode_with_bom_removal(&line).0);
    }
}

fn name(path: &Path) -> Text {
    (*path.to_string_lossy()).into()
}

fn whole_file(path: &Path, cause: Cause) -> Vec<Unread> {
    vec![Unread { file: name(path), line: None, host: None, cause }]
}
