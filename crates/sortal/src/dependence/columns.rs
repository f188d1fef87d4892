//! The columns that could name subjects or times, whether or not they are features.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sortal_core::parallel;

use crate::data::Data;
use crate::data::categories::Categories;
use crate::data::cell::{self, DecimalMark};
use crate::data::date::{self, DateOrder};
use crate::data::frame::Column;
use crate::data::schema::{self, Kind};
use crate::data::table::{RawColumn, Table};
use crate::features::{Extractor, Input};
use crate::split::{Rows, Training};

/// One for each row of the data.
pub enum Values<'a> {
    Numbers(Arc<Vec<f64>>),
    Dates(Arc<Vec<f64>>),
    Names(Cow<'a, Categories>),
}

pub struct Candidate<'a> {
    pub name: String,
    pub values: Values<'a>,
    /// Its columns in the frame; none unless it is a feature.
    pub features: Range<usize>,
}

pub fn candidates<'a>(rows: &'a Rows<Training>, extractor: &Extractor) -> Vec<Candidate<'a>> {
    let data = rows.origin().data();
    let Some(table) = data.columns() else { return Vec::new() };
    let inputs: HashMap<&str, Input> = extractor.inputs().map(|input| (input.field.name.as_str(), input)).collect();
    let layout = &data.layout;
    let roles: Vec<&String> =
        layout.targets.iter().chain(&layout.weight).chain(&layout.time).chain(&layout.pictures).collect();
    let of_column = |column: &RawColumn| {
        let input = inputs.get(column.name.as_str());
        if let Some(candidate) = input.and_then(|input| of_feature(rows, input)) {
            return Some(candidate);
        }
        if input.is_none() && is_unique_code(table, column) {
            return None;
        }
        let values = match input.map(|input| input.field.kind).or_else(|| schema::kind(table, column))? {
            Kind::Number => Values::Numbers(table.numbers(column).ok()?.0),
            Kind::Date => Values::Dates(table.dates(column).ok()?.0),
            Kind::Category | Kind::CasedCategory | Kind::Text if is_short(table, column) => {
                Values::Names(Cow::Owned(names(table, column)))
            }
            _ => return None,
        };
        Some(Candidate {
            name: column.name.clone(),
            values,
            features: input.map_or(0..0, |input| input.columns.clone()),
        })
    };
    parallel::map(table.columns.iter().filter(|column| !roles.contains(&&column.name)), of_column)
        .into_iter()
        .flatten()
        .collect()
}

/// Of a column of numbers, dates or categories.
pub fn of_feature<'a>(rows: &'a Rows<Training>, input: &Input) -> Option<Candidate<'a>> {
    let values = match rows.view().whole_column(input.columns.start) {
        Column::Numbers(numbers) => Values::Numbers(numbers.clone()),
        Column::Dates(dates) => Values::Dates(dates.clone()),
        Column::Categories(names) => Values::Names(Cow::Borrowed(names)),
        _ => return None,
    };
    Some(Candidate { name: input.field.name.clone(), values, features: input.columns.clone() })
}

/// Spares reading a long column whose first cells are neither numbers nor dates, and never repeat.
fn is_unique_code(table: &Table, column: &RawColumn) -> bool {
    let first = (0..table.rows().min(sample_rows(table.rows()))).map(|row| column.text(row));
    let is_value = |text: &str| {
        cell::number(text, DecimalMark::Point).is_some()
            || date::seconds(text, DateOrder::DayFirst).or(date::seconds(text, DateOrder::MonthFirst)).is_some()
    };
    !first.clone().take(10).any(|text| is_value(&text)) && first.len() == first.collect::<HashSet<_>>().len()
}

/// This many hold some hundreds of pairs from one subject, however many subjects there are.
pub fn sample_rows(rows: usize) -> usize {
    25 * rows.isqrt()
}

fn is_short(table: &Table, column: &RawColumn) -> bool {
    let rows = table.rows().min(100);
    (0..rows).map(|row| column.text(row).split_whitespace().count()).sum::<usize>() <= 4 * rows
}

fn names(table: &Table, column: &RawColumn) -> Categories {
    let names: Categories = (0..table.rows()).map(|row| column.text(row)).collect();
    names.renamed(|name| if cell::is_missing(name) { String::new() } else { cell::folded(name.trim()) })
}

/// A column of any part of the data, as the names of subjects.
pub fn names_in(data: &Data, column: &str) -> Option<Categories> {
    let table = data.columns()?;
    Some(names(table, &table.columns[table.find(column).ok()?]))
}

/// The same as times.
pub fn times_in(data: &Data, column: &str, are_dates: bool) -> Option<Vec<f64>> {
    let table = data.columns()?;
    let column = &table.columns[table.find(column).ok()?];
    filled(&if are_dates { table.dates(column) } else { table.numbers(column) }.ok()?.0)
}

/// A few rows without a time count as the earliest, so that they are never tested on.
pub fn filled(times: &[f64]) -> Option<Vec<f64>> {
    let earliest = times.iter().copied().fold(f64::NAN, f64::min);
    let missing = times.iter().filter(|time| time.is_nan()).count();
    (10 * missing < times.len()).then(|| times.iter().map(|time| time.max(earliest)).collect())
}
