//! Text read as Java reads it.

use std::str::FromStr;

/// `String.trim`, which removes control characters but not Unicode's wider spaces.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

/// An integer in decimal, or in hexadecimal after `0x`, as Hadoop's `Configuration` reads one.
pub(super) fn integer(text: &str) -> Option<i64> {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    match unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(&format!("{sign}{digits}"), 16).ok(),
        None => text.parse().ok(),
    }
}

/// `Float.parseFloat` or `Double.parseDouble`, without their hexadecimal form.
pub(super) fn real<T: FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, "NaN" | "Infinity") {
        return text.parse().ok();
    }
    // Rust would also take `inf` and `nan`.
    let numeric = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).parse().ok().filter(|_| numeric)
}
