//! Replacing a file so that a reader sees the old one or the new one, and never a part.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn replace(path: &Path, contents: &str) -> io::Result<()> {
    // As root, the rename would replace /dev/null or /dev/stdout itself.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // The name must not end in .prom, or node_exporter could read it half written.
    let mut file = tempfile::Builder::new().prefix(".yreap-").suffix(".tmp").tempfile_in(folder)?;
    file.as_file_mut().write_all(contents.as_bytes())?;
    // Whatever the umask: the exporter runs as another user.
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
