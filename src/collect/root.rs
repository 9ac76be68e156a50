//! Paths that belong to another mount namespace, such as those of a NodeManager inside an image.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

/// Our own root, or some `/proc/PID/root`.
#[derive(Clone, Debug, Default)]
pub struct Root(Option<Arc<OwnedFd>>);

impl Root {
    /// It is opened now, because a thread that has given up root's rights may not follow such a link.
    pub fn open(link: Option<&Path>) -> io::Result<Root> {
        let open = |link| rustix::fs::open(link, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Root(link.map(open).transpose()?.map(Arc::new)))
    }

    /// The path by which we reach what that namespace calls `path`.
    ///
    /// The kernel would follow an absolute link (`/etc/hadoop/conf` is usually one) from our root rather than theirs.
    /// `openat2` can do better, but only since Linux 5.6.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        if self.0.is_none() { path.to_owned() } else { self.walk(path, |_| {}) }
    }

    /// The same, and shows `visit` each folder, link and file on the way.
    pub fn walk(&self, path: &Path, mut visit: impl FnMut(&Metadata)) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let root =
            PathBuf::from(self.0.as_ref().map_or("/".to_owned(), |root| format!("/proc/self/fd/{}", root.as_raw_fd())));
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut resolved, mut pending, mut links) = (PathBuf::new(), reversed(path), 0);
        while let Some(part) = pending.pop() {
            if part == "/" {
                resolved.clear();
            } else if part == ".." {
                resolved.pop();
            } else {
                let next = root.join(&resolved).join(&part);
                let is_link = next.symlink_metadata().inspect(&mut visit).is_ok_and(|it| it.is_symlink());
                if let Some(target) = (is_link && links < MOST_LINKS).then(|| next.read_link().ok()).flatten() {
                    links += 1;
                    pending.extend(reversed(&target));
                } else {
                    resolved.push(part);
                }
            }
        }
        root.join(resolved)
    }
}
