//! Account names. They can come from LDAP, which can hang.

use std::collections::{BTreeMap, BTreeSet};

use super::timed_reader::{Job, Resource, TimedReader};
use crate::ids::Uid;
use crate::text::Text;

#[derive(Default)]
pub struct Users(BTreeMap<Uid, Option<Text>>);

impl Job for Uid {
    type Output = Option<Text>;

    fn resource(&self) -> Resource {
        Resource::User(*self)
    }
}

impl Users {
    /// The names of these uids and of all that were asked for before.
    pub fn names(&mut self, uids: impl Iterator<Item = Uid>, timed: &TimedReader) -> BTreeMap<Uid, Text> {
        let new: Vec<Uid> = uids.filter(|uid| !self.0.contains_key(uid)).collect::<BTreeSet<_>>().into_iter().collect();
        let names =
            timed.run(new.clone(), |uid, _| Some((*uzers::get_user_by_uid(uid.0)?.name().to_string_lossy()).into()));
        self.0.extend(new.into_iter().zip(names).filter_map(|(uid, name)| Some((uid, name?))));
        self.0.iter().filter_map(|(&uid, name)| Some((uid, name.clone()?))).collect()
    }
}
