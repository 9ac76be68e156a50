//! Drawing for terminals that cannot show Unicode.

/// Whether the locale says that the terminal shows UTF-8. The variables are in POSIX's order of precedence.
pub fn locale_is_utf8() -> bool {
    ["LC_ALL", "LC_CTYPE", "LANG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        .is_some_and(|locale| locale.to_ascii_lowercase().replace('-', "").contains("utf8"))
}

pub fn to_ascii(c: char) -> char {
    match c {
        _ if c.is_ascii() => c,
        '│' | '·' => '|',
        '─' => '-',
        '├' => '+',
        '└' => '`',
        '▾' => 'v',
        '▸' => '>',
        '•' => '*',
        '█' => '#',
        '▓' => '!',
        '▒' => '+',
        '░' => '.',
        '…' => '~',
        _ => '?',
    }
}
