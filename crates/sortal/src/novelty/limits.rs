//! Inputs that are plainly wrong, although their distance from the training rows may be small: one
//! absurd or missing value among many ordinary ones, an empty row, a picture of nothing.

use serde::{Deserialize, Serialize};

use crate::data::frame::Column;
use crate::data::picture::Blank;
use crate::data::view::{ColumnView, View};
use crate::split::{Rows, Training};
use crate::words::quoted;

/// What fewer than this share of the training rows do is a mistake there too.
const RARE: f64 = 0.002;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Limits {
    /// Of the columns that the model relies on.
    columns: Vec<ColumnLimits>,
    excludes_empty_rows: bool,
    excluded_pictures: Vec<Blank>,
    /// The columns of the frame that a quarter of the training rows lack, in order.
    #[serde(default)]
    often_missing: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ColumnLimits {
    /// In the frame.
    column: usize,
    name: String,
    excludes_missing: bool,
    range: Option<Range>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Range {
    low: f64,
    high: f64,
    /// Whether 0 is usual although it lies outside.
    has_zero: bool,
}

impl Range {
    /// As far again as the values span. Amounts that keep away from 0 also have a floor, which another unit falls through.
    fn new(numbers: &[f64], rows: &[usize]) -> Option<Self> {
        const MIN_VALUES: usize = 10;
        let mut values: Vec<f64> = rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let at = |values: &[f64], share: f64| values[(share * values.len() as f64) as usize];
        let last = values.len().checked_sub(1).filter(|&last| last + 1 >= MIN_VALUES)?;
        let tail = (RARE / 4.0 * values.len() as f64) as usize;
        let [least, most] = [values[tail], values[last - tail]];
        // A rare flag is 0 in nearly all rows, and its 1 is no mistake.
        let [least, most] = if least == most { [values[0], values[last]] } else { [least, most] };
        let [low, high] = [2.0 * least - most, 2.0 * most - least];
        let has_zero = values.contains(&0.0);
        values.retain(|&value| value != 0.0);
        let floor = (values.len() >= MIN_VALUES).then(|| at(&values, 0.05) / 20.0);
        let floor = floor.filter(|&floor| floor > at(&values, 0.5) / 200.0 && at(&values, RARE) > floor && floor > 0.0);
        (low < high).then(|| Self { low: floor.map_or(low, |floor| floor.max(low)), high, has_zero })
    }
}

fn is_empty(view: &View, position: usize) -> bool {
    view.columns().all(|ColumnView { column, rows }| column.is_missing(rows[position]))
}

impl Limits {
    /// `names` has one for each column of the frame. Without any `reliance`, a lone input is relied on.
    pub fn fit(training: &Rows<Training>, names: &[String], reliance: &[(String, f64)]) -> Self {
        const SAMPLE_ROWS: usize = 50_000;
        let all = training.view();
        let view = all.select(&crate::stats::neighbours::spread(&Vec::from_iter(0..all.count()), SAMPLE_ROWS));
        let is_rare = |holds: &dyn Fn(usize) -> bool| {
            ((0..view.count()).filter(|&at| holds(at)).count() as f64) < RARE * view.count() as f64
        };
        let least = reliance.first().map_or(0.0, |(_, most)| (most / 10.0).max(0.005));
        let relied_on = reliance.iter().filter(|&&(_, amount)| amount >= least).map(|(name, _)| name);
        let lone = names.first().filter(|&first| names.iter().all(|name| name == first));
        let of_column = |name: &String| {
            let place = names.iter().position(|other| other == name)?;
            let ColumnView { column, rows } = all.column(place).filter(|it| !it.column.describes_pictures())?;
            let excludes_missing =
                !matches!(column, Column::Sparse(_)) && !rows.iter().any(|&row| column.is_missing(row));
            let range = if let Column::Numbers(numbers) = column {
                Range::new(numbers, view.column(place)?.rows)
            } else {
                None
            };
            Some(ColumnLimits { column: place, name: name.clone(), excludes_missing, range })
        };
        let is_often_missing = |ColumnView { column, rows }: ColumnView| {
            4 * rows.iter().filter(|&&row| column.is_missing(row)).count() >= rows.len()
        };
        Self {
            often_missing: view
                .columns()
                .zip(0..)
                .filter(|&(column, _)| is_often_missing(column))
                .map(|(_, place)| place)
                .collect(),
            columns: relied_on.chain(lone).filter_map(of_column).collect(),
            excludes_empty_rows: is_rare(&|position| is_empty(&view, position)),
            excluded_pictures: [Blank::Plain, Blank::Noise]
                .into_iter()
                .filter(|&blank| is_rare(&|position| view.blank(position) == Some(blank)))
                .collect(),
        }
    }

    pub fn is_often_missing(&self, column: usize) -> bool {
        self.often_missing.binary_search(&column).is_ok()
    }

    /// The first limit that a row breaks, in words.
    pub fn breach(&self, view: &View, position: usize) -> Option<String> {
        match view.blank(position).filter(|blank| self.excluded_pictures.contains(blank)) {
            Some(Blank::Plain) => return Some("the picture is blank".into()),
            Some(Blank::Noise) => return Some("the picture is only noise".into()),
            None if self.excludes_empty_rows && is_empty(view, position) => return Some("the row is empty".into()),
            None => {}
        }
        self.columns.iter().find_map(|limits| {
            let ColumnView { column, rows } = view.column(limits.column)?;
            let row = rows[position];
            let problem = match (column, limits.range) {
                _ if column.is_missing(row) => {
                    limits.excludes_missing.then_some("is missing, as it never was in training")?
                }
                (Column::Numbers(numbers), Some(range)) if numbers[row] == 0.0 && range.has_zero => return None,
                (Column::Numbers(numbers), Some(range)) if numbers[row] < range.low => {
                    "is far below its values in training"
                }
                (Column::Numbers(numbers), Some(range)) if numbers[row] > range.high => {
                    "is far above its values in training"
                }
                _ => return None,
            };
            Some(format!("{} {problem}", quoted(&limits.name)))
        })
    }
}
