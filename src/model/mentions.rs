//! The containers that a process names. Naming one makes a process visible, and proves nothing.

use super::process_tree::ProcessTree;
use crate::facts::{Cgroup, Cwd, Fact, Image, JobEnv, Kind, Known, PathKind, Place, ProcessIndex, Unreadable};
use crate::ids::{ContainerId, Pid};

/// Holds what could be read, so that one stalled file does not hide what the others show.
#[derive(Clone, Copy, Default)]
pub struct Mentions<'a> {
    pub env: Option<&'a JobEnv>,
    pub cwd: Option<&'a Cwd>,
    pub paths: &'a [(ContainerId, PathKind)],
    pub cgroup: Option<&'a Cgroup>,
    pub image: Option<&'a Image>,
    /// From arguments like a wrapper's.
    pub wrapper: Option<&'a Place>,
    has_failed_read: bool,
}

impl<'a> Mentions<'a> {
    pub fn of(known: &Known<'a>, index: ProcessIndex) -> Mentions<'a> {
        let (env, places, kind) = (known.job_env(index), known.places(index), known.kind(index));
        let image = if could_be_image(known, index) { known.image(index) } else { Ok(None) };
        Mentions {
            env: env.unwrap_or(None),
            cwd: places.ok().and_then(|places| places.cwd.as_ref()),
            paths: places.map_or(&[], |places| &places.paths),
            cgroup: places.ok().and_then(|places| places.cgroup.as_ref()),
            image: image.unwrap_or(None),
            wrapper: match kind {
                Ok(Kind::Wrapper { place, .. }) => Some(place),
                _ => None,
            },
            has_failed_read: env.is_err() || places.is_err() || kind.is_err() || image.is_err(),
        }
    }

    /// For a rule that depends on what is not mentioned.
    pub fn complete(self) -> Fact<Mentions<'a>> {
        if self.has_failed_read { Err(Unreadable) } else { Ok(self) }
    }

    /// The ids in its working directory, output and cgroup, which can be read even while its memory is locked.
    pub fn place_ids(self) -> impl Iterator<Item = ContainerId> {
        let cwd = self.cwd.map(|cwd| cwd.place.id).into_iter();
        cwd.chain(self.paths.iter().map(|&(id, _)| id)).chain(self.cgroup.map(|cgroup| cgroup.id))
    }

    /// With repeats, and its `CONTAINER_ID` first.
    pub fn ids(self) -> impl Iterator<Item = ContainerId> {
        (self.env.map(|env| env.id).into_iter())
            .chain(self.place_ids())
            .chain(self.image.map(|image| image.id))
            .chain(self.wrapper.map(|place| place.id))
            .chain(self.env.into_iter().flat_map(|env| env.other_ids.iter().copied()))
    }

    pub fn env_of(self, id: ContainerId) -> Option<&'a JobEnv> {
        self.env.filter(|env| env.id == id)
    }

    pub fn cwd_in(self, id: ContainerId) -> Option<&'a Cwd> {
        self.cwd.filter(|cwd| cwd.place.id == id)
    }

    pub fn has_path(self, id: ContainerId, kind: PathKind) -> bool {
        self.paths.contains(&(id, kind))
    }

    /// Its working directory, its output or its image's mounts are in that container's folders.
    pub fn is_in_folders_of(self, id: ContainerId) -> bool {
        self.cwd_in(id).is_some()
            || self.paths.iter().any(|path| path.0 == id)
            || self.image.is_some_and(|it| it.id == id)
    }

    /// Where that container's work dir is, as far as anything but the environment shows.
    pub fn place_of(self, id: ContainerId) -> Option<&'a Place> {
        let places = [self.cwd.map(|cwd| &cwd.place), self.image.and_then(|image| image.place.as_ref()), self.wrapper];
        places.into_iter().flatten().find(|place| place.id == id)
    }
}

/// A fork that has run no program of its own, and is still in its parent's session, has the parent's environment and
/// shares its fate. Every other process is read for the containers that it names, unless it is a member already.
pub fn is_examined(known: &Known, tree: &ProcessTree, index: ProcessIndex) -> bool {
    let process = known.process(index);
    let is_special = process.kernel_thread || process.pid == Pid::INIT || process.pid == known.facts.observer;
    process.is_alive() && !is_special && (tree.is_detached(index) || !process.is_copy)
}

/// In entry-point mode nothing but its mounts ties a Docker payload to its container. They are long to read, so only the
/// processes that a container runtime has started are asked.
fn could_be_image(known: &Known, index: ProcessIndex) -> bool {
    const RUNTIMES: [&str; 5] = ["containerd-shim", "docker-containe", "conmon", "runc", "crun"];
    let process = known.process(index);
    process.leads_session() && known.facts.process(process.ppid).is_some_and(|parent| RUNTIMES.contains(&&*parent.name))
}
