//! Styles. Meaning is always in the words too, and only colours that read on both light and dark terminals are used.

use ratatui::style::{Color, Style};

use crate::assessment::Status;
use crate::text::glyphs;

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    /// Under `NO_COLOR`, crossterm turns a colour change into a full reset, which would erase the cursor's reverse
    /// video. So there the theme itself has no colours.
    pub colours: bool,
    pub unicode: bool,
}

impl Theme {
    pub const STRONG: Style = Style::new().bold();
    pub const CURSOR: Style = Style::new().reversed();

    pub fn from_environment() -> Theme {
        Theme {
            colours: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            unicode: glyphs::locale_is_utf8(),
        }
    }

    pub fn status(self, status: Status) -> Style {
        let (style, colour) = match status {
            Status::Orphaned => (Theme::STRONG, Color::Red),
            Status::Degraded | Status::Unsupervised | Status::Unknown | Status::Later(_) => {
                (Theme::STRONG, Color::Magenta)
            }
            Status::Stopping => return Style::new(),
            Status::Running => (Style::new(), Color::Green),
        };
        if self.colours { style.fg(colour) } else { style }
    }

    pub fn alarm(self) -> Style {
        self.status(Status::Orphaned)
    }

    pub fn caution(self) -> Style {
        self.status(Status::Degraded)
    }
}
