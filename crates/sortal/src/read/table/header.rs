//! Finds a table's header among its first rows. The best evidence is the column names that the
//! caller expects, which a general sniffer cannot use.

use foldhash::{HashMap, HashSet};

use super::Expected;
use super::grid::{Record, tidy};
use crate::data::cell::{self, DecimalMark};

pub const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
    /// Without empty ones at the end.
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The line of a row of units under the header.
    pub units_line: Option<u64>,
}

/// How much some rows look like the expected table; earlier fields weigh most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Fit {
    /// How many expected names the header has.
    pub known: usize,
    is_plausible: bool,
    /// The percentage of rows that are as wide as the header.
    agreement: usize,
}

fn texts(record: &Record) -> impl Iterator<Item = String> {
    record.cells.iter().map(|cell| tidy(&String::from_utf8_lossy(cell)).to_owned())
}

/// The number of cells up to the last filled one.
fn reach(record: &Record) -> usize {
    record.cells.len() - record.cells.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

/// `None` if there are no rows.
pub fn find(rows: &[&Record], expected: &Expected) -> Option<(Fit, Header)> {
    let names: HashSet<String> = expected.names().map(|name| cell::folded(name.trim())).collect();
    let mut lengths: HashMap<usize, usize> = HashMap::default();
    rows.iter().for_each(|row| *lengths.entry(row.cells.len()).or_default() += 1);
    let (_, usual_len) = lengths.iter().map(|(&len, &rows)| (rows, len)).max()?;
    let usual_rows = || rows.iter().filter(|row| row.cells.len() == usual_len);
    let most_filled = usual_rows().map(|row| row.filled()).max()?;

    let is_numbering = |row: &Record| texts(row).all(|name| name.is_empty() || names.contains(&name));
    let has_header = !expected.spelling.no_header && (expected.earlier.headerless.is_none() || is_numbering(rows[0]));
    let known = |row: &Record| {
        if has_header { texts(row).filter(|text| names.contains(&cell::folded(text))).count() } else { 0 }
    };
    let is_title = |row: &&&Record| {
        if has_header {
            row.filled() < most_filled.min(2).max(most_filled.div_ceil(2))
                && (known(row) < 2 || row.cells.len() < usual_len)
        } else {
            row.filled() == 1 && row.cells.len() < usual_len
        }
    };
    let top = || rows.iter().take(MAX_TITLE_ROWS).enumerate();
    let first = top().filter(|(_, row)| !is_title(row)).min_by_key(|(_, row)| std::cmp::Reverse(known(row)));
    let (first, row) = first.or(top().next())?;
    // Of a header in two rows, with a name merged down both, the lower has all the names.
    let is_lower = |next: &&&Record| {
        known(row) > 0
            && known(next) == known(row)
            && texts(next).zip(texts(row)).any(|(own, above)| own == above && names.contains(&cell::folded(&own)))
            && next.filled() > row.filled()
    };
    let (first, row) = rows.get(first + 1).filter(is_lower).map_or((first, row), |next| (first + 1, next));

    let width = if has_header { reach(row) } else { usual_rows().map(|row| reach(row)).max()? };
    let agreeing = rows[first..].iter().filter(|row| reach(row) <= width && row.cells.len() >= width).count();
    let agreement = 100 * agreeing / (rows.len() - first);
    let plausible = match expected.earlier.headerless.filter(|_| !has_header) {
        Some((earlier, _)) => width == earlier || width + expected.earlier.targets.len() == earlier,
        None => width > 1 && agreement > 50,
    };
    // With rows to spare, a delimiter that only a few of them hold is a part of their text.
    let plausible = plausible && 2 * lengths[&usual_len] > rows.len() - first;
    let header = Header {
        first_line: row.line,
        names: has_header.then(|| texts(row).take(width).collect()),
        width,
        units_line: units_line(&rows[first + 1..]).filter(|_| has_header),
    };
    Some((Fit { known: known(row), is_plausible: plausible, agreement }, header))
}

/// The first row holds units if it has words in the columns that are otherwise numbers, and nothing
/// that an ordinary row would have.
fn units_line(rows: &[&Record]) -> Option<u64> {
    const MIN_ROWS: usize = 10;
    const MAX_CHARACTERS: usize = 20;
    let (first, rest) = rows.split_first().filter(|(_, rest)| rest.len() >= MIN_ROWS)?;
    let is_number =
        |text: &str| [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| cell::number(text, mark).is_some());
    let rest: Vec<Vec<String>> = rest.iter().take(5 * MIN_ROWS).map(|row| texts(row).collect()).collect();
    let below = |column: usize| rest.iter().filter_map(move |row| row.get(column));
    let is_numeric = |column: usize| below(column).filter(|text| is_number(text)).count() * 5 >= 4 * rest.len();
    let filled: Vec<(usize, String)> =
        texts(first).enumerate().filter(|(_, text)| !cell::is_missing_among_numbers(text)).collect();
    let is_ordinary = |(column, text): &(usize, String)| {
        text.starts_with(|c: char| c.is_ascii_digit())
            || is_number(text)
            || text.chars().count() > MAX_CHARACTERS
            || below(*column).any(|other| other == text)
    };
    let units: HashSet<&String> =
        filled.iter().filter(|(column, _)| is_numeric(*column)).map(|(_, text)| text).collect();
    let is_sign = |unit: &&String| unit.chars().count() <= 3 && first.cells.len() > 2;
    ((units.len() >= 2 || units.iter().any(is_sign)) && !filled.iter().any(is_ordinary)).then_some(first.line)
}
