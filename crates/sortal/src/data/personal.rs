//! Knows columns of people's names, e-mail addresses and telephone numbers.

use super::table::RawColumn;
use super::{cell, headers};

const SAMPLE_ROWS: usize = 300;
/// Fewer different values are a category, such as the few doctors of a clinic.
const MIN_DISTINCT: usize = 10;

pub fn identifies_people(column: &RawColumn, rows: usize) -> bool {
    let cells = (0..rows).step_by(rows.div_ceil(SAMPLE_ROWS).max(1)).map(|row| column.text(row));
    let cells: Vec<_> = cells.filter(|text| !cell::is_missing(text)).collect();
    let distinct = cells.iter().collect::<foldhash::HashSet<_>>().len();
    let mostly = |is_meant: &dyn Fn(&str) -> bool| {
        10 * cells.iter().filter(|text| is_meant(text.trim())).count() >= 8 * cells.len()
    };
    let are_unique = 10 * distinct >= 9 * cells.len();
    let name = &column.name;
    distinct >= MIN_DISTINCT
        && (mostly(&is_email)
            || (headers::is_telephone(name) && mostly(&is_telephone))
            || (are_unique && mostly(&|text| is_telephone(text) && is_dialled(text)))
            || (headers::is_person(name) && mostly(&could_be_name))
            || (are_unique && !headers::is_title(name) && mostly(&is_full_name)))
}

fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.')) && !text.contains(' ')
}

fn is_telephone(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    (7..=20).contains(&digits)
        && text.chars().all(|sign| sign.is_ascii_digit() || "+-() ./x".contains(sign))
        && !text.starts_with("0.")
        && text.matches('.').count() != 1
}

/// Written as no amount or date is.
fn is_dialled(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits >= 9 && (text.starts_with(['+', '0', '(']) || text.contains('-')) && !text.starts_with('-')
}

/// A longer one must be written with capitals, as a description is not.
fn could_be_name(text: &str) -> bool {
    let words = text.split_whitespace().count();
    let plain = text.split_whitespace().filter(|word| word.starts_with(char::is_lowercase)).count();
    let is_spelled = text.contains(char::is_alphabetic) && !text.contains(|sign: char| sign.is_ascii_digit());
    is_spelled && (words <= 2 || (words <= 8 && 3 * plain <= words))
}

/// Two to four words, of which the first and the last have a capital.
fn is_full_name(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let has_capital = |word: &str| word.starts_with(char::is_uppercase);
    (2..=4).contains(&words.len())
        && has_capital(words[0])
        && has_capital(words[words.len() - 1])
        && text.chars().all(|sign| sign.is_alphabetic() || " ,.'’-".contains(sign))
}
