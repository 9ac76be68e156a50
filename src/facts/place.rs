//! The layout of a NodeManager's local dirs, in both directions.

use serde::{Deserialize, Serialize};

use crate::ids::{ApplicationId, ContainerId};

/// Where a container lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub id: ContainerId,
    pub local_dir: String,
    /// The submitter, where the path shows it.
    pub user: Option<String>,
}

/// A path at or below `<local dir>/usercache/<user>/appcache/<application>`.
pub struct AppPath<'a> {
    pub local_dir: &'a str,
    pub user: &'a str,
    pub application: ApplicationId,
    pub retired: bool,
    rest: &'a str,
}

impl<'a> AppPath<'a> {
    pub fn parse(path: &'a str) -> Option<AppPath<'a>> {
        const PATH_MAX: usize = 4096;
        if !path.starts_with('/') || path.len() > PATH_MAX {
            return None;
        }
        // The first match, since a job can rebuild the same layout inside its own work dir.
        path.match_indices("/usercache").find_map(|(at, _)| {
            let mut parts = path[at + 1..].splitn(5, '/');
            let (cache, user) = (parts.next()?, parts.next()?);
            let retired = original_name(cache) != cache;
            let fits =
                original_name(cache) == "usercache" && !matches!(user, "" | "." | "..") && parts.next()? == "appcache";
            let application = parts.next()?.parse().ok().filter(|_| fits)?;
            Some(AppPath { local_dir: &path[..at], user, application, retired, rest: parts.next().unwrap_or("") })
        })
    }

    /// The container whose work dir holds the path, and the rest of the path below that.
    pub fn work_dir(&self) -> Option<(Place, &'a str)> {
        let (id, below) = self.rest.split_once('/').unwrap_or((self.rest, ""));
        let id = id.parse::<ContainerId>().ok().filter(|id| id.application() == self.application)?;
        Some((Place { id, local_dir: self.local_dir.to_owned(), user: Some(self.user.to_owned()) }, below))
    }
}

impl Place {
    pub fn of_work_path(path: &str) -> Option<(Place, &str)> {
        AppPath::parse(path)?.work_dir()
    }

    pub fn of_private_path(path: &str) -> Option<Place> {
        let (local_dir, rest) = path.split_once("/nmPrivate/")?;
        Some(Place { id: container_in(rest)?, local_dir: local_dir.to_owned(), user: None })
    }
}

/// The id in an `<application>/<container>` pair of folders, which work, private and log dirs all have.
pub fn container_in(path: &str) -> Option<ContainerId> {
    path.split('/').zip(path.split('/').skip(1)).find_map(|(application, container)| {
        let id: ContainerId = container.parse().ok()?;
        (original_name(application).parse().ok() == Some(id.application())).then_some(id)
    })
}

/// A NodeManager that starts without recovery renames `usercache`, and each application's log dir, to `NAME_DEL_<time>`.
fn original_name(folder: &str) -> &str {
    folder.split_once("_DEL_").map_or(folder, |(name, _)| name)
}

pub const PRIVATE_DIR: &str = "nmPrivate";

/// These four are relative to a local dir.
pub fn private_folder(id: ContainerId) -> String {
    format!("{PRIVATE_DIR}/{}/{id}", id.application())
}

pub fn pid_file(id: ContainerId) -> String {
    format!("{}/{id}.pid", private_folder(id))
}

pub fn user_dir(user: &str) -> String {
    format!("usercache/{user}")
}

pub fn work_dir(user: &str, id: ContainerId) -> String {
    format!("{}/appcache/{}/{id}", user_dir(user), id.application())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: &str = "/d 1/usercache/etl/appcache/application_7_0002/container_7_0002_01_000001";

    #[test]
    fn a_layout_rebuilt_inside_a_work_dir_does_not_change_the_container() {
        let path = format!("{WORK}/usercache/bob/appcache/application_7_0003/container_7_0003_01_000001");
        let (place, _) = Place::of_work_path(&path).unwrap();
        assert_eq!(format!("{}/{}", place.local_dir, work_dir(&place.user.unwrap(), place.id)), WORK);
    }

    #[test]
    fn the_container_must_belong_to_the_application() {
        assert_eq!(Place::of_work_path(&WORK.replace("application_7_0002", "application_7_0003")), None);
        assert_eq!(container_in("/logs/application_7_0003/container_7_0002_01_000001/stdout"), None);
    }
}
