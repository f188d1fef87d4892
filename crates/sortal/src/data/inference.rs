//! Decides what one column of a table is. It looks at spelling alone, never at labels.

use foldhash::{HashMap, HashSet};
use sortal_core::Result;
use unicode_segmentation::UnicodeSegmentation;

use super::cell::{self, DecimalMark};
use super::date::{self, DAY, DateOrder};
use super::meaning::{self, Notation};
use super::schema::Kind;
use super::table::{Cells, Convention, RawColumn, Table, Use, Values};
use super::{headers, quantity};

/// The share of filled cells that must be numbers, or dates, for a column to hold those.
const NUMERIC_SHARE: f64 = 0.9;
/// With fewer rows, distinct values are no sign of an identifier.
const MIN_IDENTIFIER_ROWS: usize = 10;

pub struct Verdict {
    pub kind: Kind,
    pub is_identifier: bool,
    /// The rows whose cells are not of its kind.
    pub strays: Vec<usize>,
    pub notation: Notation,
    /// Of a column that is words only because its units differ.
    pub units: Vec<String>,
}

impl Verdict {
    fn of(kind: Kind) -> Self {
        Self { kind, is_identifier: false, strays: Vec::new(), notation: Notation::default(), units: Vec::new() }
    }
}

/// `None` for a column with nothing in it.
pub fn examine(table: &Table, column: &RawColumn) -> Result<Option<Verdict>> {
    match (&column.values, column.usage) {
        (Values::Sparse(_), _) => Ok(Some(Verdict::of(Kind::Sparse))),
        (_, Use::AsText) => Ok(Some(Verdict::of(Kind::Text))),
        (_, Use::AsPictures) => Ok(Some(Verdict::of(Kind::Picture))),
        (_, usage) if usage == Use::AsCategory || column.is_categorical => Ok(examine_declared(table, column)),
        (Values::Numbers(_), _) => {
            examine_numbers(table, column, Notation { is_duration: column.is_duration, ..Notation::default() })
        }
        (Values::Text(cells, convention), _) => examine_cells(table, column, cells, *convention),
    }
}

fn examine_cells(table: &Table, column: &RawColumn, cells: &Cells, convention: Convention) -> Result<Option<Verdict>> {
    let marks = convention.mark.map_or([DecimalMark::Point, DecimalMark::Comma], |mark| [mark; 2]);
    let orders = convention.order.map_or([DateOrder::DayFirst, DateOrder::MonthFirst], |order| [order; 2]);
    let is_number = |text: &str| marks.iter().any(|&mark| cell::number(text, mark).is_some());
    let is_date = |text: &str| orders.iter().any(|&order| date::seconds(text, order).is_some());
    let filled = || cells.iter().filter(|text| !cell::is_missing_among_numbers(text));

    if filled().next().is_some() && filled().all(|text| meaning::boolean(text).is_some()) {
        return examine_numbers(table, column, Notation::of_booleans(!filled().all(is_number)));
    }
    if are_long_codes(&column.name, cells) {
        return Ok(examine_words(cells, false));
    }
    // Clocks that stay within a day are times of day.
    let is_duration = |text: &str| quantity::duration(text).is_some();
    let are_durations =
        (column.is_duration || filled().take(20).any(is_duration) || filled().rev().take(20).any(is_duration))
            && mostly(cells, |text| is_number(text) || is_duration(text))
            && (column.is_duration || filled().any(|text| !is_date(text) && quantity::is_plainly_duration(text)));
    if are_durations || mostly(cells, is_number) {
        return examine_numbers(table, column, Notation { is_duration: are_durations, ..Notation::default() });
    }
    if mostly(cells, is_date) {
        return Ok(Some(Verdict { strays: table.dates(column)?.1, ..Verdict::of(Kind::Date) }));
    }
    let unit_of = |text| marks.iter().find_map(|&mark| Some(quantity::with_unit(text, mark)?.1));
    let units = commonest_units(filled().map(unit_of));
    if let [unit] = units[..] {
        // A few codes such as 3G and 4G are no amounts.
        let is_measured =
            |text: &str| text.contains(['.', ',', '°']) || (text.contains(' ') && unit.starts_with(char::is_lowercase));
        let has_other_unit = || filled().any(|text| unit_of(text).is_some_and(|own| own != unit));
        let are_amounts = mostly(cells, |text| unit_of(text).is_some() || is_number(text));
        if are_amounts && !has_other_unit() && (has_distinct(filled(), 12) || filled().any(is_measured)) {
            return examine_numbers(table, column, Notation { unit: Some(unit.into()), ..Notation::default() });
        }
    }
    let are_mixed =
        (2..=4).contains(&units.len()) && has_distinct(filled(), 30) && mostly(cells, |text| unit_of(text).is_some());
    let units = units.into_iter().filter(|_| are_mixed).map(String::from).collect();
    Ok(examine_words(cells, true).map(|words| Verdict { units, ..words }))
}

fn commonest_units<'a>(units: impl Iterator<Item = Option<&'a str>>) -> Vec<&'a str> {
    const SAMPLE: usize = 200;
    let mut counts: HashMap<&str, usize> = HashMap::default();
    units.take(SAMPLE).flatten().for_each(|unit| *counts.entry(unit).or_default() += 1);
    let mut units: Vec<&str> = counts.keys().copied().collect();
    units.sort_by_key(|unit| (std::cmp::Reverse(counts[unit]), *unit));
    units
}

/// Whole numbers that a float cannot tell apart; or that are mostly that long, recur, and are no times.
fn are_long_codes(name: &str, cells: &Cells) -> bool {
    let filled = || cells.iter().filter(|text| !cell::is_missing_among_numbers(text));
    let is_long = |text: &&str| text.len() >= 16;
    if !filled().all(|text| meaning::whole_number(text).is_some()) || !filled().any(|text| is_long(&text)) {
        return false;
    }
    let codes: HashSet<&str> = filled().filter_map(meaning::whole_number).filter(is_long).collect();
    let floats: HashSet<u64> = codes.iter().filter_map(|code| Some(code.parse::<f64>().ok()?.to_bits())).collect();
    let are_times = headers::ends_in_time(name) || codes.iter().all(|code| code.ends_with("000"));
    let long = filled().filter(is_long).count();
    !are_times && (floats.len() < codes.len() || (2 * long >= filled().count() && 2 * codes.len() <= long))
}

fn examine_numbers(table: &Table, column: &RawColumn, mut notation: Notation) -> Result<Option<Verdict>> {
    let (numbers, strays) = table.numbers_in(column, &notation)?;
    let filled = || numbers.iter().copied().filter(|number| !number.is_nan());
    if filled().next().is_none() {
        return Ok(None);
    }
    if notation.is_plain() && are_dates_without_separators(&column.name, filled()) {
        return Ok(Some(Verdict { strays: table.dates(column)?.1, ..Verdict::of(Kind::Date) }));
    }
    if notation.is_plain() && filled().all(|number| number == 0.0 || number == 1.0) {
        notation = Notation::of_booleans(false);
    }
    let is_identifier = notation.is_plain() && numbers_identify(&column.name, &numbers);
    Ok(Some(Verdict { is_identifier, strays, notation, ..Verdict::of(Kind::Number) }))
}

/// Categories by the user's word or by their type, whatever they look like.
fn examine_declared(table: &Table, column: &RawColumn) -> Option<Verdict> {
    let cells: Cells = (0..table.rows()).map(|row| column.text(row)).collect();
    let is_given = column.usage == Use::AsCategory;
    // A frame's type may only be there to save memory, so its sentences stay text.
    let has_sentences = cells.iter().take(100).map(|text| text.unicode_words().take(20).count()).sum::<usize>()
        >= 4 * table.rows().min(100);
    let verdict = examine_words(&cells, has_sentences && !is_given);
    if is_given {
        Some(Verdict { is_identifier: false, ..verdict.unwrap_or(Verdict::of(Kind::Category)) })
    } else {
        verdict
    }
}

/// Whether the filled cells are values, but for a few strays.
fn mostly<'a>(cells: &'a Cells, is_value: impl Fn(&'a str) -> bool) -> bool {
    let filled = || cells.iter().filter(|text| !cell::is_missing_among_numbers(text));
    let others = || filled().filter(|text| !is_value(text));
    // One stray word among a handful of numbers is still a stray.
    let total = filled().count();
    let allowed = (((1.0 - NUMERIC_SHARE) * total as f64) as usize).max(usize::from(total >= 5));
    // However often they occur, one or two words among many different numbers stand for missing values.
    let are_missing = || !has_distinct(others(), 3) && has_distinct(filled().filter(|text| is_value(text)), 15);
    total > 0 && (others().nth(allowed).is_none() || are_missing())
}

/// Such as 20240305, or milliseconds since 1970. Other numbers are hardly ever all like that.
fn are_dates_without_separators(name: &str, numbers: impl Iterator<Item = f64> + Clone) -> bool {
    let all = |holds: &dyn Fn(f64) -> bool| numbers.clone().all(holds);
    let is_day = |number: f64| {
        (1e7..1e8).contains(&number) && date::seconds(&cell::spelled(number), DateOrder::YearFirst).is_some()
    };
    if all(&is_day) {
        return true;
    }
    if !all(&|number| {
        number.fract() == 0.0 && (number.abs() < 4e12 || number % (1000.0 * DAY) == 0.0 && number.abs() < 1e13)
    }) {
        return false;
    }
    let far_from_1970 = numbers.clone().filter(|number| number.abs() >= 1e11).count();
    let are_far = 2 * far_from_1970 > numbers.clone().count();
    let are_days = all(&|number| number % (1000.0 * DAY) == 0.0) && !all(&|number| number == 0.0);
    let are_round = all(&|number| number % 1e6 == 0.0);
    let are_seconds = all(&|number| number % 1000.0 == 0.0) && !are_round;
    // From 2000 to 2039.
    let are_recent = all(&|number| (9.4e11..2.2e12).contains(&number));
    are_days || (are_far && are_seconds) || (are_recent && headers::has_time(name))
}

fn has_distinct<'a>(mut cells: impl Iterator<Item = &'a str>, at_least: usize) -> bool {
    let mut seen = HashSet::default();
    cells.any(|cell| seen.insert(cell) && seen.len() >= at_least)
}

/// Whole numbers that never repeat, and that count up in order, fill their range, or are called an id.
fn numbers_identify(name: &str, numbers: &[f64]) -> bool {
    if numbers.len() < MIN_IDENTIFIER_ROWS || numbers.iter().any(|number| number.fract() != 0.0) {
        return false;
    }
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    let ascends = sorted == numbers && numbers.len() >= 5 * MIN_IDENTIFIER_ROWS;
    let fills_range = sorted[sorted.len() - 1] - sorted[0] < 1.3 * sorted.len() as f64;
    let last_word = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_called_id =
        ["id", "index"].contains(&&*last_word.to_lowercase()) || name.ends_with("Id") || name.ends_with("ID");
    sorted.windows(2).all(|pair| pair[0] != pair[1]) && (ascends || fills_range || is_called_id)
}

fn examine_words(cells: &Cells, may_be_text: bool) -> Option<Verdict> {
    let filled = || cells.iter().filter(|text| !cell::is_missing(text));
    let distinct: HashSet<&str> = filled().collect();
    if distinct.is_empty() {
        return None;
    }
    let mean = |measure: &dyn Fn(&str) -> usize| {
        distinct.iter().map(|text| measure(text)).sum::<usize>() as f64 / distinct.len() as f64
    };
    let distinct_share = distinct.len() as f64 / filled().count() as f64;
    let words = mean(&|text| text.unicode_words().take(20).count());

    let is_code = |text: &str| {
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        digits > 0 && text.is_ascii() && (!text.contains(' ') || 2 * digits > text.len())
    };
    let mut lengths: HashMap<usize, usize> = HashMap::default();
    distinct.iter().for_each(|text| *lengths.entry(text.len()).or_default() += 1);
    let is_identifier = distinct.len() >= MIN_IDENTIFIER_ROWS
        && distinct_share > 0.95
        && lengths.len() <= 8
        && mean(&|text| is_code(text).into()) > 0.9;

    let is_text =
        (distinct_share > 0.5 && (words >= 2.5 || distinct.len() > 30)) || (words >= 4.0 && distinct.len() > 20);
    let short: Vec<&&str> = distinct.iter().filter(|text| text.chars().count() <= 2).collect();
    let case_matters = short.iter().map(|text| cell::folded(text)).collect::<HashSet<_>>().len() < short.len();
    let kind = match (is_text && may_be_text, case_matters) {
        (true, _) => Kind::Text,
        (false, true) => Kind::CasedCategory,
        (false, false) => Kind::Category,
    };
    let notation =
        if kind == Kind::Text { Notation::default() } else { Notation::of_categories(&distinct, case_matters) };
    Some(Verdict { is_identifier, notation, ..Verdict::of(kind) })
}
