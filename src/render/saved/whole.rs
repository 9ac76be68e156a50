//! A saved report as JSON again, with the fields that only a later yreap knows.

use serde::Serialize;
use serde_json::Value;

use super::Found;
use crate::assessment::Report;
use crate::text::Text;

#[derive(Serialize)]
#[serde(untagged)]
enum Whole<'a> {
    /// With its fields in their usual order.
    Known(&'a Report),
    Extended(Value),
}

pub fn whole_json<'a>(found: &'a Found) -> serde_json::Result<impl Serialize + use<'a>> {
    let mut known = serde_json::to_value(&found.report)?;
    let has_grown = add_missing(&mut known, serde_json::from_str(found.json)?);
    Ok(if has_grown { Whole::Extended(known) } else { Whole::Known(&found.report) })
}

/// Returns whether `saved` had a field that `known` lacked.
fn add_missing(known: &mut Value, saved: Value) -> bool {
    let mut has_grown = false;
    match (known, saved) {
        (Value::Object(known), Value::Object(saved)) => {
            for (name, value) in saved {
                has_grown |= match known.get_mut(&name) {
                    Some(field) => add_missing(field, value),
                    None => known.insert(escaped(name), with_safe_text(value)).is_none(),
                };
            }
        }
        (Value::Array(known), Value::Array(saved)) => {
            for (item, value) in known.iter_mut().zip(saved) {
                has_grown |= add_missing(item, value);
            }
        }
        _ => {}
    }
    has_grown
}

/// Text in a field that is unknown is no more trusted than any other.
fn with_safe_text(value: Value) -> Value {
    match value {
        Value::String(text) => escaped(text).into(),
        Value::Array(items) => items.into_iter().map(with_safe_text).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (escaped(name), with_safe_text(it))).collect(),
        plain => plain,
    }
}

fn escaped(text: String) -> String {
    Text::from(text).to_string()
}
