//! Finds a table's separator and header. The best evidence is the column names that the caller
//! expects, which a general sniffer cannot use.

use foldhash::{HashMap, HashSet};
use sortal_core::Result;

use super::records::{Record, Window};
use crate::data::Layout;
use crate::data::cell::{self, DecimalMark};

/// In the order preferred on a tie: a comma is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 50;

/// What the caller knows of a table before reading it.
#[derive(Default)]
pub struct Expected {
    pub names: Vec<String>,
    pub no_header: bool,
    /// The layout of the table that a model was trained on.
    pub earlier: Layout,
    /// Whether a column with no name is data, not a row index.
    pub keeps_unnamed: bool,
}

pub struct Dialect {
    pub delimiter: u8,
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
    /// The names, without empty ones at the end.
    pub header: Option<Vec<String>>,
    pub width: usize,
    /// The line of a row of units under the header.
    pub units_line: Option<u64>,
}

/// The dialect that fits best, or `None` if the text has no cells.
pub fn detect(window: &mut Window, expected: &Expected) -> Result<Option<Dialect>> {
    let names: HashSet<String> = expected.names.iter().map(|name| cell::folded(name.trim())).collect();
    // Excel writes its separator on a line of its own.
    let declared = match window.text() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    let mut best = None;
    for delimiter in declared.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]) {
        let records = window.preview(delimiter, SAMPLE_ROWS)?;
        let rows: Vec<&Record> =
            records.iter().skip(declared.iter().count()).filter(|record| record.filled() > 0).collect();
        if let Some((fit, dialect)) = try_delimiter(&rows, delimiter, &names, expected)
            && best.as_ref().is_none_or(|(best, _)| fit > *best)
        {
            best = Some((fit, dialect));
        }
    }
    Ok(best.map(|(_, dialect)| dialect))
}

fn texts(record: &Record) -> impl Iterator<Item = String> {
    record.cells.iter().map(|cell| super::tidy(&String::from_utf8_lossy(cell)).to_owned())
}

/// The number of cells up to the last filled one.
fn reach(record: &Record) -> usize {
    record.cells.len() - record.cells.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

/// The dialect with this delimiter, and how well it fits; earlier parts of the fit weigh most.
fn try_delimiter(
    rows: &[&Record],
    delimiter: u8,
    names: &HashSet<String>,
    expected: &Expected,
) -> Option<([usize; 4], Dialect)> {
    let mut lengths: HashMap<usize, usize> = HashMap::default();
    rows.iter().for_each(|row| *lengths.entry(row.cells.len()).or_default() += 1);
    let (_, usual_len) = lengths.iter().map(|(&len, &rows)| (rows, len)).max()?;
    let usual_rows = || rows.iter().filter(|row| row.cells.len() == usual_len);
    let most_filled = usual_rows().map(|row| row.filled()).max()?;

    let is_numbering = |row: &Record| texts(row).all(|name| name.is_empty() || names.contains(&name));
    let has_header = !expected.no_header && (expected.earlier.headerless.is_none() || is_numbering(rows[0]));
    let known = |row: &Record| {
        if has_header { texts(row).filter(|text| names.contains(&cell::folded(text))).count() } else { 0 }
    };
    let is_title = |row: &&&Record| match has_header {
        true => {
            row.filled() < most_filled.min(2).max(most_filled.div_ceil(2))
                && (known(row) < 2 || row.cells.len() < usual_len)
        }
        false => row.filled() == 1 && row.cells.len() < usual_len,
    };
    let top = || rows.iter().take(MAX_TITLE_ROWS).enumerate();
    let first = top().filter(|(_, row)| !is_title(row)).min_by_key(|(_, row)| std::cmp::Reverse(known(row)));
    let (first, row) = first.or(top().next())?;

    let width = if has_header { reach(row) } else { usual_rows().map(|row| reach(row)).max()? };
    let agreeing = rows[first..].iter().filter(|row| reach(row) <= width && row.cells.len() >= width).count();
    let agreement = 100 * agreeing / (rows.len() - first);
    let plausible = match expected.earlier.headerless.filter(|_| !has_header) {
        Some((earlier, _)) => width == earlier || width + expected.earlier.targets.len() == earlier,
        None => width > 1 && agreement > 50,
    };
    // With rows to spare, a delimiter that only a few of them hold is a part of their text.
    let plausible = plausible && 2 * lengths[&usual_len] > rows.len() - first;
    let as_before = expected.earlier.headerless.is_some_and(|(_, earlier)| earlier == delimiter);
    let fit = [known(row), plausible.into(), agreement, as_before.into()];
    let header = has_header.then(|| texts(row).take(width).collect());
    Some((
        fit,
        Dialect {
            delimiter,
            first_line: row.line,
            header,
            width,
            units_line: units_line(&rows[first + 1..]).filter(|_| has_header),
        },
    ))
}

/// The first row holds units if it has a word, and never a number, in the columns that are otherwise numbers.
fn units_line(rows: &[&Record]) -> Option<u64> {
    const MIN_ROWS: usize = 10;
    let (first, rest) = rows.split_first().filter(|(_, rest)| rest.len() >= MIN_ROWS)?;
    let is_number =
        |text: &str| [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| cell::number(text, mark).is_some());
    let rest: Vec<Vec<String>> = rest.iter().take(5 * MIN_ROWS).map(|row| texts(row).collect()).collect();
    let is_numeric = |column: usize| {
        rest.iter().filter(|row| row.get(column).is_some_and(|text| is_number(text))).count() * 5 >= 4 * rest.len()
    };
    let cells: Vec<String> =
        texts(first).enumerate().filter(|&(column, _)| is_numeric(column)).map(|(_, text)| text).collect();
    let is_new_word =
        |text: &&String| !cell::is_gap_among_numbers(text) && !rest.iter().flatten().any(|other| other == *text);
    let words: HashSet<&String> = cells.iter().filter(is_new_word).collect();
    (!cells.iter().any(|text| is_number(text)) && words.len() >= 2).then_some(first.line)
}

/// The decimal mark of each column, as far as its own cells or else those of the others show it.
pub fn decimal_marks<'a>(
    columns: impl Iterator<Item = impl Iterator<Item = &'a str>>,
    delimiter: u8,
) -> Vec<Option<DecimalMark>> {
    use DecimalMark::{Comma, Point};
    const SAMPLE_CELLS: usize = 1000;
    let evidence = |cells: &mut dyn Iterator<Item = &str>| {
        let (mut point, mut comma, mut has_comma) = (0, 0, false);
        for text in cells.filter(|text| text.len() < 40 && text.contains(['.', ','])).take(SAMPLE_CELLS) {
            let (with_point, with_comma) = (cell::number(text, Point).is_some(), cell::number(text, Comma).is_some());
            point += usize::from(with_point && !with_comma);
            comma += usize::from(with_comma && !with_point);
            has_comma |= with_point && text.contains(',');
        }
        (point, comma, has_comma)
    };
    let columns: Vec<(usize, usize, bool)> = columns.map(|mut cells| evidence(&mut cells)).collect();
    let winner = |point: usize, comma: usize| (point != comma).then_some(if point > comma { Point } else { Comma });
    let overall = winner(columns.iter().map(|column| column.0).sum(), columns.iter().map(|column| column.1).sum());
    // Semicolons are what a spreadsheet writes where 1.234 means over a thousand.
    let usual = |has_comma: bool| (!has_comma && delimiter != b';').then_some(Point);
    columns.iter().map(|&(point, comma, has_comma)| winner(point, comma).or(overall).or(usual(has_comma))).collect()
}
