//! Rows under a header that describe its columns: units, types, questions or a rule of dashes.

use foldhash::HashSet;

use super::grid::Record;
use super::header::texts;
use crate::data::cell::{self, DecimalMark};
use crate::data::headers::is_in;

const MAX_LINES: usize = 3;
/// Fewer rows do not show which columns are numbers.
const MIN_ROWS: usize = 10;
const MAX_UNIT_CHARACTERS: usize = 20;
/// Of pandas, R, SQL, Weka and Orange, without any size.
const TYPES: &str = "int integer bigint smallint uint long float double dbl real decimal numeric number num continuous \
    bool boolean logical lgl str string text object char character chr varchar nvarchar utf category categorical cat \
    factor fct nominal discrete enum date datetime timestamp time dttm class meta ignore weight target c d s t m i f u";

pub fn lines(rows: &[&Record]) -> Vec<u64> {
    let cells: Vec<Vec<String>> = rows.iter().take(5 * MIN_ROWS + MAX_LINES).map(|row| texts(row).collect()).collect();
    let mut found = Vec::new();
    for (place, row) in cells.iter().enumerate().take(MAX_LINES) {
        let below = &cells[place + 1..];
        if !is_rule(row) && (below.len() < MIN_ROWS || !describes(row, below, !found.is_empty())) {
            break;
        }
        found.push(rows[place].line);
    }
    found
}

/// One or two dashes alone are missing values.
fn is_rule(row: &[String]) -> bool {
    row.iter().all(|text| text.chars().all(|sign| "-=_:+ ".contains(sign))) && row.iter().any(|text| text.len() >= 3)
}

fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| cell::number(text, mark).is_some())
}

/// Such as `float64`, `<chr>` or `VARCHAR(20)`.
fn is_type(text: &str) -> bool {
    let name = text.trim_start_matches('<').split(|sign: char| !sign.is_ascii_alphabetic()).next().unwrap_or_default();
    !text.contains(' ') && is_in(&name.to_ascii_lowercase(), &[TYPES])
}

/// Whether a row has words in the columns that are otherwise numbers, and nothing that an ordinary row would have.
fn describes(row: &[String], rest: &[Vec<String>], follows_legend: bool) -> bool {
    let below = |column: usize| rest.iter().filter_map(move |row| row.get(column));
    let is_numeric = |column: usize| below(column).filter(|text| is_number(text)).count() * 5 >= 4 * rest.len();
    let filled: Vec<(usize, &String)> =
        row.iter().enumerate().filter(|(_, text)| !cell::is_missing_among_numbers(text)).collect();
    let is_ordinary = |&(column, text): &(usize, &String)| {
        text.starts_with(|c: char| c.is_ascii_digit()) || is_number(text) || below(column).any(|other| other == text)
    };
    if filled.is_empty() || filled.iter().any(is_ordinary) {
        return false;
    }
    let among_numbers: Vec<&String> =
        filled.iter().filter(|(column, _)| is_numeric(*column)).map(|&(_, text)| text).collect();
    let units: HashSet<&String> = among_numbers.iter().copied().collect();
    let is_sign = |unit: &&String| unit.chars().count() <= 3 && row.len() > 2;
    let are_short = filled.iter().all(|(_, text)| text.chars().count() <= MAX_UNIT_CHARACTERS);
    let are_units = are_short && (units.len() >= 2 || units.iter().any(is_sign));
    let are_questions =
        among_numbers.len() >= 2 && among_numbers.len() == (0..row.len()).filter(|&column| is_numeric(column)).count();
    let has_long_types = filled.iter().filter(|(_, text)| text.len() >= 3).count() >= 2;
    let are_types =
        filled.iter().all(|(_, text)| is_type(text)) && (follows_legend || has_long_types || !units.is_empty());
    are_units || are_questions || are_types
}
