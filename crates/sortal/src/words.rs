//! Small pieces of the sentences that Sortal writes.

use std::ffi::OsStr;

/// A path as text. Bytes that are not UTF-8 become `\xE9`, so that different names stay different.
pub fn shown(path: impl AsRef<OsStr>) -> String {
    let chunks = path.as_ref().as_encoded_bytes().utf8_chunks();
    let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect::<String>();
    chunks.map(|chunk| chunk.valid().to_owned() + &escaped(chunk.invalid())).collect()
}

/// A path or a name as it must be typed in a shell.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).map_or(String::new(), String::from)
}

/// The same for a file, which must not look like an option.
pub fn shell_path(path: &str) -> String {
    shell_word(&if path.starts_with('-') { format!("./{path}") } else { path.into() })
}

/// `1234567` as "1,234,567".
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// "1 row", "2,000 rows", "3 classes".
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// "1 epoch", "2.5 epochs".
pub fn epochs(number: f64) -> String {
    format!("{} epoch{}", rounded(number), if number == 1.0 { "" } else { "s" })
}

/// A share as a percentage that never rounds to all or none.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        value if value.is_nan() => "n/a".into(),
        value if value > 99.9 && value < 100.0 - 1e-9 => "99.9%".into(),
        value if value < 0.1 && value > 1e-9 => "0.1%".into(),
        value => format!("{value:.1}%"),
    }
}

/// A number to three significant digits, without an exponent or trailing zeros.
pub fn rounded(number: f64) -> String {
    format!("{number:.2e}").parse().unwrap_or(number).to_string()
}

/// At most `limit` characters of `text`.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The same by leaving out the middle, since long names often differ only at the end.
pub fn abridged(text: &str, limit: usize) -> String {
    match text.char_indices().nth_back(limit / 2).filter(|_| text.chars().nth(limit).is_some()) {
        Some((tail, _)) => shortened(text, (limit - 1) / 2) + &text[tail..],
        None => text.to_owned(),
    }
}

pub fn quoted(text: impl AsRef<str>) -> String {
    format!("\"{}\"", shortened(text.as_ref(), 60))
}

/// "a", "a and b", "a, b and c"; past `limit` items, "a, b and 3 more".
pub fn list(items: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(limit).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("{} more", grouped(more))),
    }
    match shown.pop() {
        Some(last) if !shown.is_empty() => format!("{} and {last}", shown.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// A list of names, each in quotes.
pub fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(names.into_iter().map(quoted), 12)
}
