//! Decides what each column of a table is. It looks at spelling alone, never at labels.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use sortal_core::flags::KEEP;
use sortal_core::{Error, Result, parallel};
use unicode_segmentation::UnicodeSegmentation;

use super::cell::{self, DecimalMark};
use super::date::{self, DateOrder};
use super::table::{Cells, Convention, RawColumn, Table, Use, Values};
use super::{concealed, personal};
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, names, quoted};

/// The share of filled cells that must be numbers, or dates, for a column to hold those.
const NUMERIC_SHARE: f64 = 0.9;
const MAX_MISSING_WORDS: usize = 20;
/// Any other stray word may be a name that slipped into the wrong column.
const USUAL_WORDS: [&str; 8] = ["unknown", "not known", "not available", "refused", "other", "nil", "tbd", "error"];
/// With fewer rows, distinct values are no sign of an identifier.
const MIN_IDENTIFIER_ROWS: usize = 10;

/// A column that a model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// Words that stood for a missing value among the training numbers or dates, such as "unknown".
    #[serde(rename = "gaps", default, skip_serializing_if = "Vec::is_empty")]
    pub missing_words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Number,
    Category,
    /// Short codes in which `a` and `A` both occur, and so may differ.
    CasedCategory,
    Text,
    Date,
    /// The path of a picture.
    Picture,
    /// Many numbers, most of which are 0.
    Sparse,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "number",
            Self::Category | Self::CasedCategory => "category",
            Self::Text => "text",
            Self::Date => "date",
            Self::Picture => "picture",
            Self::Sparse => "sparse",
        }
    }
}

struct Verdict {
    kind: Kind,
    is_identifier: bool,
    strays: Vec<usize>,
}

/// The columns to use as features.
pub fn infer(table: &Table, notices: &mut Vec<Notice>) -> Result<Vec<Field>> {
    let offered: Vec<&RawColumn> = table.columns.iter().filter(|column| column.usage != Use::Never).collect();
    let verdicts: Vec<Result<Option<Verdict>>> = parallel::map(offered.iter(), |column| examine(table, column));
    let mut fields = Vec::new();
    let mut identifiers = Vec::new();
    // Names may be the very thing to classify.
    let is_personal = parallel::map(offered.iter(), |column| is_personal(table, column));
    let is_other_feature = |(verdict, &is_personal): (&Result<Option<Verdict>>, &bool)| {
        !is_personal && matches!(verdict, Ok(Some(Verdict { is_identifier: false, .. })))
    };
    let has_other_features = verdicts.iter().zip(&is_personal).any(is_other_feature);
    for ((column, verdict), is_personal) in offered.iter().zip(verdicts).zip(is_personal) {
        let Some(Verdict { kind, is_identifier, strays }) = verdict? else { continue };
        if (is_identifier && column.usage != Use::Always) || (is_personal && has_other_features) {
            identifiers.push(&column.name);
            continue;
        }
        if !strays.is_empty() {
            let cells =
                list(strays.iter().map(|&row| format!("{} on {}", quoted(column.text(row)), table.line(row))), 5);
            let name = quoted(&column.name);
            let strays = count(strays.len(), "cell");
            notices.push(Notice::new(
                NoticeKind::StrayCells,
                format!("Column {name} holds {}s, so {strays} counted as missing: {cells}.", kind.noun()),
            ));
        }
        let mut missing_words: BTreeMap<String, usize> = BTreeMap::new();
        strays.iter().for_each(|&row| *missing_words.entry(cell::folded(&column.text(row))).or_default() += 1);
        fields.push(Field {
            name: column.name.clone(),
            kind,
            missing_words: missing_words
                .into_iter()
                .filter(|(word, _)| !word.contains(|c: char| c.is_ascii_digit()))
                .map(|(word, rows)| if USUAL_WORDS.contains(&&*word) { word } else { concealed::stored(&word, rows) })
                .take(MAX_MISSING_WORDS)
                .collect(),
        });
    }
    if fields.is_empty() {
        let remedy = match identifiers[..] {
            [] => "a table needs at least one filled column besides the target".into(),
            _ => format!("{} looks like an identifier; to use it anyway, pass it to {KEEP}", names(identifiers)),
        };
        return Err(Error::input("there is no column to learn from").at(&table.path).help(remedy));
    }
    if !identifiers.is_empty() {
        let message = format!(
            "Left out as a row number or identifier, or as a person's name or address: {}. To use one anyway, pass it to {KEEP}.",
            names(identifiers)
        );
        notices.push(Notice::new(NoticeKind::Identifier, message));
    }
    Ok(fields)
}

fn is_personal(table: &Table, column: &RawColumn) -> bool {
    column.usage == Use::IfInformative
        && !matches!(column.values, Values::Sparse(_))
        && personal::identifies_people(column, table.rows())
}

/// What a column holds, if that is clear.
pub fn kind(table: &Table, column: &RawColumn) -> Option<Kind> {
    Some(examine(table, column).ok()??.kind)
}

/// Whether a column would become a feature.
pub fn is_feature(table: &Table, column: &RawColumn) -> bool {
    let is_kept = |verdict: Verdict| !verdict.is_identifier || column.usage == Use::Always;
    column.usage != Use::Never && examine(table, column).map_or(true, |verdict| verdict.is_some_and(is_kept))
}

/// `None` for a column with nothing in it.
fn examine(table: &Table, column: &RawColumn) -> Result<Option<Verdict>> {
    let verdict = |kind: Kind, strays: Vec<usize>| Ok(Some(Verdict { kind, is_identifier: false, strays }));
    match (&column.values, column.usage) {
        (Values::Sparse(_), _) => return verdict(Kind::Sparse, Vec::new()),
        (_, Use::AsCategory) => return verdict(Kind::Category, Vec::new()),
        (_, Use::AsText) => return verdict(Kind::Text, Vec::new()),
        (_, Use::AsPictures) => return verdict(Kind::Picture, Vec::new()),
        (&Values::Text(ref cells, Convention { mark, order }), _) => {
            let marks = mark.map_or([DecimalMark::Point, DecimalMark::Comma], |mark| [mark; 2]);
            let orders = order.map_or([DateOrder::DayFirst, DateOrder::MonthFirst], |order| [order; 2]);
            if !mostly(cells, |text| marks.iter().any(|&mark| cell::number(text, mark).is_some())) {
                return if mostly(cells, |text| orders.iter().any(|&order| date::seconds(text, order).is_some())) {
                    verdict(Kind::Date, table.dates(column)?.1)
                } else {
                    Ok(examine_words(cells))
                };
            }
        }
        (Values::Numbers(_), _) => {}
    }
    let (numbers, strays) = table.numbers(column)?;
    if are_dates_without_separators(&numbers) {
        return verdict(Kind::Date, table.dates(column)?.1);
    }
    let is_identifier = numbers_identify(&column.name, &numbers);
    Ok(numbers.iter().any(|number| !number.is_nan()).then_some(Verdict { kind: Kind::Number, is_identifier, strays }))
}

/// Whether the filled cells are values, but for a few strays.
fn mostly(cells: &Cells, is_value: impl Fn(&str) -> bool) -> bool {
    let filled = || cells.iter().filter(|text| !cell::is_missing_among_numbers(text));
    let others = || filled().filter(|text| !is_value(text));
    // One stray word among a handful of numbers is still a stray.
    let total = filled().count();
    let allowed = (((1.0 - NUMERIC_SHARE) * total as f64) as usize).max(usize::from(total >= 5));
    // However often they occur, one or two words among many different numbers stand for missing values.
    let are_missing = || !has_distinct(others(), 3) && has_distinct(filled().filter(|text| is_value(text)), 15);
    total > 0 && (others().nth(allowed).is_none() || are_missing())
}

/// Such as 20240305, or milliseconds of whole seconds. Other numbers are hardly ever all like that.
fn are_dates_without_separators(numbers: &[f64]) -> bool {
    let mut filled = numbers.iter().filter(|number| !number.is_nan()).peekable();
    let is_date = |&number: &f64| {
        let is_plausible = number < 1e8 || (number < 4e12 && number % 1000.0 == 0.0);
        number > 1e7
            && is_plausible
            && number.fract() == 0.0
            && date::seconds(&cell::spelled(number), DateOrder::YearFirst).is_some()
    };
    filled.peek().is_some() && filled.all(is_date)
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

fn examine_words(cells: &Cells) -> Option<Verdict> {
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
    let kind = match (is_text, case_matters) {
        (true, _) => Kind::Text,
        (false, true) => Kind::CasedCategory,
        (false, false) => Kind::Category,
    };
    Some(Verdict { kind, is_identifier, strays: Vec::new() })
}
