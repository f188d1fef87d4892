//! What the text of one cell means: a missing value, a number, or a name.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The character between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Whether a cell of a feature column stands for a missing value.
pub fn is_missing(cell: &str) -> bool {
    const SPELLINGS: [&str; 10] = ["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"];
    cell.len() <= 4 && SPELLINGS.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

/// Among numbers or dates, a few more spellings can only be missing values.
pub fn is_missing_among_numbers(cell: &str) -> bool {
    const WORDS: [&str; 9] = ["-", "--", "–", "—", ".", "none", "missing", "nat", "-nan"];
    const SPREADSHEET_ERRORS: [&str; 7] = ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"];
    is_missing(cell) || WORDS.iter().chain(&SPREADSHEET_ERRORS).any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

/// A number such as `-12.5`, of so few digits that one division gives the nearest f64 (Clinger, 1990). Most are.
#[inline]
pub fn short_decimal(cell: &str) -> Option<f64> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let is_negative = cell.starts_with('-');
    let digits = cell.as_bytes().get(usize::from(is_negative)..).filter(|it| (2..=POWERS.len()).contains(&it.len()))?;
    let mut whole = 0i64;
    let mut point = None;
    for (place, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(place),
            _ => return None,
        }
    }
    let size = whole as f64 / POWERS[digits.len() - 1 - point?];
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}

/// Reads a number, which may have grouped thousands, a currency sign or a percent sign.
#[inline]
pub fn number(cell: &str, mark: DecimalMark) -> Option<f64> {
    short_decimal(cell).filter(|_| mark == DecimalMark::Point).or_else(|| any_number(cell, mark))
}

fn any_number(cell: &str, mark: DecimalMark) -> Option<f64> {
    /// Squares of larger numbers would overflow.
    const LARGEST: f64 = 1e100;
    let plain = if mark == DecimalMark::Point || !cell.contains('.') { cell.parse().ok() } else { None };
    let full_width = || {
        Some(cell)
            .filter(|cell| cell.contains(|c| ('０'..='９').contains(&c)))
            .and_then(|cell| dressed_number(&folded(cell), mark))
    };
    plain.or_else(|| dressed_number(cell, mark)).or_else(full_width).filter(|value: &f64| value.abs() <= LARGEST)
}

fn dressed_number(cell: &str, mark: DecimalMark) -> Option<f64> {
    fn bare(text: &str) -> &str {
        const CURRENCIES: &str = "USD EUR GBP JPY CHF CAD AUD CNY INR BRL SEK NOK DKK PLN CZK US$ R$ kr. kr zł Kč";
        let is_sign = |c: char| c.is_whitespace() || "$£¥฿".contains(c) || ('₠'..='₿').contains(&c);
        let without_name = |name: &str| text.strip_prefix(name).or(text.strip_suffix(name));
        let has_letters = text.contains(char::is_alphabetic) && text.len() < 40;
        CURRENCIES.split(' ').take_while(|_| has_letters).find_map(without_name).unwrap_or(text).trim_matches(is_sign)
    }
    let (decimal, thousands) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (cell, scale) = cell.strip_suffix('%').map_or((bare(cell), 1.0), |cell| (bare(cell), 100.0));
    let negated =
        cell.strip_prefix(['-', '−']).or(cell.strip_suffix('-')).or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let digits = bare(negated.or(cell.strip_prefix('+')).unwrap_or(cell));
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == decimal) {
        return None;
    }
    let (whole, fraction) =
        digits.split_once(decimal).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Indian grouping has pairs before the last three digits.
        let in_threes = [3, 2].iter().any(|&len| first.len() <= len && middle.iter().all(|group| group.len() == len));
        if !in_threes
            || last.len() != 3
            || !last.bytes().all(|byte| byte.is_ascii_digit())
            || first.is_empty()
            || first.starts_with('0')
        {
            return None;
        }
    }
    let size: f64 =
        fraction.map_or(groups.concat(), |fraction| format!("{}.{fraction}", groups.concat())).parse().ok()?;
    Some(if negated.is_some() { -size } else { size } / scale)
}

/// A number's shortest spelling.
pub fn spelled(number: f64) -> String {
    if number == 0.0 || (1e-9..1e21).contains(&number.abs()) {
        spelled_as_single(number).unwrap_or_else(|| (number + 0.0).to_string())
    } else {
        format!("{number:e}")
    }
}

/// The spelling that a fraction had before it was widened from f32: 0.1 for 0.10000000149011612.
pub fn spelled_as_single(number: f64) -> Option<String> {
    let may_be_widened = number.fract().abs() > 0.0 && f64::from(number as f32) == number;
    (may_be_widened && number.to_string().len() > 14).then(|| (number as f32).to_string())
}

/// Larger whole numbers would lose digits as floats, and may be labels or ids.
pub const LARGEST_EXACT: f64 = 9e15;

/// One Unicode form of a name, since macOS saves names in another than other systems.
pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

/// The form in which names are compared when letter case and Unicode form should not matter.
pub fn folded(name: &str) -> String {
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.nfkc().map(typewriter).collect::<String>().to_lowercase()
    }
}

/// Undoes what word processors do to quotes and dashes.
fn typewriter(c: char) -> char {
    match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐' | '–' | '—' => '-',
        other => other,
    }
}

/// The place of `wanted` among `names`: exactly, or else the only one that is equal when folded.
pub fn find_name(names: impl Iterator<Item = impl AsRef<str>> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name.as_ref() == wanted).or_else(|| {
        let wanted = folded(wanted.trim());
        let mut matches = names.enumerate().filter(|(_, name)| folded(name.as_ref()) == wanted);
        matches.next().filter(|_| matches.next().is_none()).map(|(index, _)| index)
    })
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    #[test]
    fn short_decimals_equal_those_of_the_standard_library() {
        for step in 0..50_000i64 {
            let text = format!("{:.*}", 1 + step as usize % 9, (step * 7919 % 200_003 - 100_000) as f64 / 977.0);
            assert_eq!(short_decimal(&text).map(f64::to_bits), text.parse().ok().map(f64::to_bits), "{text}");
        }
        assert_eq!(["", "-", ".", "-.", "1.2.3", "1.5e3", "12", "0.1234567890123456"].map(short_decimal), [None; 8]);
    }

    #[test]
    fn numbers_are_read_as_people_write_them() {
        for (cell, point, comma) in [
            ("12", Some(12.0), Some(12.0)),
            ("-1.5e3", Some(-1500.0), None),
            ("1,5E-1", None, Some(0.15)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,5", None, Some(1234.5)),
            ("12,34,567.5", Some(1234567.5), None),
            ("1\u{a0}234", Some(1234.0), Some(1234.0)),
            ("−$1,200.50", Some(-1200.5), None),
            ("(3,5 €)", None, Some(-3.5)),
            ("７9-", Some(-79.0), Some(-79.0)),
            ("CHF 7'979.5", Some(7979.5), None),
            ("-12,5 kr", None, Some(-12.5)),
            ("50 %", Some(0.5), Some(0.5)),
            ("1,2,3", None, None),
            ("31.12.2024", None, None),
            ("inf", None, None),
            ("1e999", None, None),
            ("$", None, None),
        ] {
            assert_eq!((number(cell, Point), number(cell, Comma)), (point, comma), "{cell}");
        }
    }

    #[test]
    fn a_name_matches_in_another_case_only_if_that_is_unambiguous() {
        let names = ["Age", "ab", "AB", "caf\u{e9}"];
        let find = |wanted| find_name(names.iter(), wanted);
        assert_eq!([find("AGE"), find("AB"), find("Ab"), find("Cafe\u{301}")], [Some(0), Some(2), None, Some(3)]);
    }
}
