//! Positions in the lists of one scan, each with a type of its own so that they cannot be mixed up.

macro_rules! indexes {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);

        indexes!(@into $name, [T]);
        indexes!(@into $name, Vec<T>);
    )*};
    (@into $name:ident, $list:ty) => {
        impl<T> std::ops::Index<$name> for $list {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self[index.0]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $list {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.0]
            }
        }
    };
}

indexes! {
    /// Into `Facts::processes`.
    ProcessIndex,
    /// Into `Facts::disks`.
    DiskIndex,
    /// Into the model's list of verified NodeManagers.
    ManagerIndex,
    /// Into the model's list of launches.
    LaunchIndex,
}
