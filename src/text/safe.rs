//! The one place where text from a process is made safe to show.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// One line of text that no terminal, log or line-based format will act on.
///
/// Deserializing escapes too, since a saved report is no more trusted than /proc.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Text(String);

impl Text {
    /// At most `limit` characters of `raw`, with "..." where some were cut.
    pub fn clipped(raw: &str, limit: usize) -> Text {
        match raw.char_indices().nth(limit) {
            Some((end, _)) => format!("{}...", &raw[..end]).into(),
            None => raw.into(),
        }
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Text {
        let is_plain = |c: char| matches!(c, ' '..='~');
        if raw.chars().all(is_plain) {
            return Text(raw);
        }
        // Backslashes stay as they are, so escaping twice changes nothing.
        let mut safe = String::with_capacity(raw.len());
        for c in raw.chars() {
            if is_plain(c) {
                safe.push(c);
            } else {
                // On its own, a combining accent would be escaped as well.
                safe.extend(format!("a{c}").escape_debug().skip(1));
            }
        }
        Text(safe)
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Text {
        raw.to_owned().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_direction_marks_become_visible() {
        let text = Text::from("a\x1b[2J\n\u{9b}\u{202e}\u{2028}\u{200b} 数据 é हिंदी");
        assert_eq!(&*text, r"a\u{1b}[2J\n\u{9b}\u{202e}\u{2028}\u{200b} 数据 é हिंदी");
        assert_eq!(Text::from(&*text), text);
    }
}
