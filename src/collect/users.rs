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
    pub fn look_up(&mut self, uids: impl Iterator<Item = Uid>, timed: &TimedReader) {
        let new: Vec<Uid> = uids.filter(|uid| !self.0.contains_key(uid)).collect::<BTreeSet<_>>().into_iter().collect();
        let names =
            timed.run(new.clone(), |uid, _| Some((*uzers::get_user_by_uid(uid.0)?.name().to_string_lossy()).into()));
        self.0.extend(new.into_iter().zip(names).filter_map(|(uid, name)| Some((uid, name?))));
    }

    /// All that have been looked up. `None` is for a uid that has no name.
    pub fn known(&self) -> &BTreeMap<Uid, Option<Text>> {
        &self.0
    }

    pub fn name(&mut self, uid: Uid, timed: &TimedReader) -> Option<Text> {
        self.look_up([uid].into_iter(), timed);
        self.0.get(&uid)?.clone()
    }
}
