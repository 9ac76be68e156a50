//! Enums whose names are public. A saved report may hold names that a later yreap has added, and those are kept.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use super::Text;

/// A name that this yreap does not know. Each is stored once for good, so that the enums stay small and `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaterName(&'static Text);

impl From<&str> for LaterName {
    fn from(name: &str) -> LaterName {
        static STORED: Mutex<BTreeSet<&'static Text>> = Mutex::new(BTreeSet::new());
        let (name, mut stored) = (Text::from(name), STORED.lock().unwrap_or_else(PoisonError::into_inner));
        let name = stored.get(&name).copied().unwrap_or_else(|| Box::leak(Box::new(name)));
        stored.insert(name);
        LaterName(name)
    }
}

impl fmt::Display for LaterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Reads a name without copying it.
pub struct NameVisitor<T>(pub PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for NameVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<T, E> {
        name.parse().map_err(E::custom)
    }
}

/// Leaving `Later` out of the schema makes schemars wrap the list of names in a `oneOf` that has one choice.
#[cfg(test)]
pub fn unwrap_only_choice(schema: &mut schemars::Schema) {
    let choices = schema.get("oneOf").and_then(|choices| choices.as_array()).cloned().unwrap_or_default();
    if let [serde_json::Value::Object(only)] = &choices[..] {
        schema.remove("oneOf");
        schema.ensure_object().extend(only.clone());
    }
}

/// Each enum gets a `Later` variant, which no scan produces. It sorts first, so an unknown status counts as the worst.
macro_rules! terms {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename_all = "snake_case"))]
        #[cfg_attr(test, schemars(transform = $crate::text::names::unwrap_only_choice))]
        #[strum(serialize_all = "snake_case")]
        pub enum $name {
            #[strum(default)]
            #[cfg_attr(test, schemars(skip))]
            Later($crate::text::names::LaterName),
            $($(#[$variant_doc])* $variant,)*
        }

        impl strum::VariantArray for $name {
            const VARIANTS: &[$name] = &[$($name::$variant),*];
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                deserializer.deserialize_str($crate::text::names::NameVisitor(std::marker::PhantomData))
            }
        }
    )*};
}
pub(crate) use terms;
