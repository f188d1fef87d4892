//! Finds a table's header among its first rows. The best evidence is the column names that the
//! caller expects, which a general sniffer cannot use.

use foldhash::{HashMap, HashSet};

use super::Expected;
use super::grid::{Record, tidy};
use super::legends;
use crate::data::cell;
use crate::data::headers::{self, Naming};

pub const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
    /// Without empty ones at the end.
    pub names: Option<Vec<String>>,
    pub width: usize,
    /// The lines under the header that describe its columns.
    pub legend_lines: Vec<u64>,
}

/// How much some rows look like the expected table; earlier fields weigh most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Fit {
    /// How many expected names the header has.
    pub known: usize,
    pub is_plausible: bool,
    /// The percentage of rows that are as wide as the header.
    agreement: usize,
}

pub fn texts(record: &Record) -> impl Iterator<Item = String> {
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

    let unnamed = usize::from(has_header && has_row_names(row, &rows[first + 1..]));
    let width = if has_header { reach(row) + unnamed } else { usual_rows().map(|row| reach(row)).max()? };
    let agreeing = unnamed + rows[first..].iter().filter(|row| reach(row) <= width && row.cells.len() >= width).count();
    let agreement = 100 * agreeing / (rows.len() - first);
    let plausible = match expected.earlier.headerless.filter(|_| !has_header) {
        Some((earlier, _)) => width == earlier || width + expected.earlier.targets.len() == earlier,
        None => width > 1 && agreement > 50,
    };
    // With rows to spare, a delimiter that only a few of them hold is a part of their text.
    let plausible = plausible && 2 * lengths[&usual_len] > rows.len() - first;
    let header = Header {
        first_line: row.line,
        names: has_header.then(|| vec![String::new(); unnamed].into_iter().chain(texts(row)).take(width).collect()),
        width,
        legend_lines: if has_header { legends::lines(&rows[first + 1..]) } else { Vec::new() },
    };
    Some((Fit { known: known(row), is_plausible: plausible, agreement }, header))
}

/// R writes a row's name before its cells, and no name for that column.
fn has_row_names(header: &Record, rows: &[&Record]) -> bool {
    let is_longer = |row: &&Record| row.cells.len() == header.cells.len() + 1;
    let first_cells = || rows.iter().filter_map(|row| texts(row).next());
    let is_first_an_id = texts(header).next().is_some_and(|name| headers::naming(&name) != Naming::Other);
    let are_names = if header.is_all_quoted() {
        rows.iter().all(|row| row.quotes > 0) && first_cells().collect::<HashSet<_>>().len() == rows.len()
    } else {
        !is_first_an_id && first_cells().zip(1..).all(|(name, number)| name.parse() == Ok(number))
    };
    rows.iter().all(is_longer) && rows.iter().any(|row| reach(row) == row.cells.len()) && are_names
}
