//! The cells that a model can make nothing of: categories that it never saw, and columns that have gone missing.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Prediction, Predictor};
use crate::data::frame::{Column, Frame};
use crate::data::{Data, quantity};
use crate::features::Levels;
use crate::notice::{Notice, NoticeKind};
use crate::novelty::Limits;
use crate::words::{count, grouped, quoted};

/// Fewer rows may all lack a value by chance.
const MIN_ROWS: usize = 5;

/// A cell that counted as no evidence, or whose unit had to be assumed.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub column: Arc<str>,
    pub kind: NoticeKind,
    /// As it was written.
    pub cell: String,
    /// Whether training had rare categories too, so that new ones are to be expected.
    is_expected: bool,
}

impl Predictor {
    /// For each row of a table's frame. Missing values are listed only where most of a column is missing.
    pub fn unknowns(&self, limits: &Limits, data: &Data, frame: &Frame) -> Vec<Vec<Unknown>> {
        let mut unknowns = vec![Vec::new(); frame.rows];
        let Some(table) = data.table() else { return unknowns };
        let readable = || (0..frame.rows).filter(|row| !frame.unreadable.contains_key(row));
        for (input, place) in self.extractor.inputs_in(table).unwrap_or_default() {
            let index = input.columns.start;
            let column = &frame.columns[index];
            let name: Arc<str> = input.field.name.as_str().into();
            let is_mostly_missing = frame.rows >= MIN_ROWS
                && !matches!(column, Column::Sparse(_))
                && !limits.is_often_missing(index)
                && (0..frame.rows).filter(|&row| !column.is_missing(row)).nth(frame.rows.div_ceil(2) - 1).is_none();
            for row in readable().filter(|&row| is_mostly_missing && column.is_missing(row)) {
                unknowns[row].push(Unknown {
                    column: name.clone(),
                    kind: NoticeKind::MissingValues,
                    cell: String::new(),
                    is_expected: true,
                });
            }
            let raw = &table.columns[place];
            for row in readable().filter(|_| input.field.notation.is_duration && !raw.is_duration) {
                if !column.is_missing(row) && quantity::duration(&raw.text(row)).is_none() {
                    unknowns[row].push(Unknown {
                        column: name.clone(),
                        kind: NoticeKind::MixedUnits,
                        cell: raw.text(row).into(),
                        is_expected: false,
                    });
                }
            }
            let Column::Categories(categories) = column else { continue };
            let levels: Vec<&Levels> = self.ensemble.pipelines().filter_map(|it| it.encoder.levels_of(index)).collect();
            // The members of a blend saw the same rows, and its folds all of them together.
            let mut unseen = Vec::from_iter(readable().filter(|&row| !levels.is_empty() && !column.is_missing(row)));
            for levels in &levels {
                if !unseen.is_empty() {
                    let codes = levels.codes(categories);
                    unseen.retain(|&row| codes.of(row).is_none());
                }
            }
            let is_expected = levels.iter().any(|levels| levels.has_rare());
            for row in unseen {
                unknowns[row].push(Unknown {
                    column: name.clone(),
                    kind: NoticeKind::UnseenCategories,
                    cell: raw.text(row).into(),
                    is_expected,
                });
            }
        }
        unknowns
    }
}

/// Counts what is wrong with the inputs of predictions, since a table of them has no place for that.
#[derive(Default)]
pub struct Reasons {
    rows: usize,
    /// How many inputs were unfamiliar for each reason, and the first of them.
    unfamiliar: IndexMap<String, (usize, String)>,
    /// How many cells of each column and kind, and the first of them.
    unknown: IndexMap<(Arc<str>, NoticeKind), (usize, Unknown)>,
}

impl Reasons {
    pub fn add(&mut self, predictions: &[Prediction]) {
        for Prediction { id, reason, unknowns, .. } in predictions {
            if let Some(reason) = reason {
                self.unfamiliar.entry(reason.clone()).or_insert_with(|| (0, id.clone())).0 += 1;
            }
            // The reason has said it.
            let is_new = |unknown: &&Unknown| {
                unknown.kind == NoticeKind::MixedUnits
                    || !reason.as_ref().is_some_and(|reason| reason.starts_with(&quoted(&unknown.column)))
            };
            self.add_row(unknowns.iter().filter(is_new));
        }
    }

    pub(crate) fn add_row<'a>(&mut self, unknowns: impl IntoIterator<Item = &'a Unknown>) {
        self.rows += 1;
        for unknown in unknowns {
            let key = (unknown.column.clone(), unknown.kind);
            self.unknown.entry(key).or_insert_with(|| (0, unknown.clone())).0 += 1;
        }
    }

    pub fn notices(&self) -> Vec<Notice> {
        const MAX_COLUMNS: usize = 10;
        let unfamiliar = |(reason, (inputs, first)): (&String, &(usize, String))| {
            let message = format!("Marked {} unfamiliar, first {}: {reason}.", count(*inputs, "input"), quoted(first));
            Notice::new(NoticeKind::Unfamiliar, message)
        };
        let unknown = |(rows, Unknown { column, kind, cell, .. }): &(usize, Unknown)| {
            let share = format!("In {} of {}, column {}", grouped(*rows), count(self.rows, "row"), quoted(column));
            let finding = match kind {
                NoticeKind::MissingValues => "is missing, so the answers rest on the other columns".into(),
                NoticeKind::MixedUnits => format!(
                    "has a bare number, such as {}, where training had durations. It counts as seconds",
                    quoted(cell)
                ),
                _ => format!(
                    "has a category that training never had, such as {}. It counts as no evidence, so check its spelling",
                    quoted(cell)
                ),
            };
            Notice::new(*kind, format!("{share} {finding}."))
        };
        let stand_out = self.unknown.values().filter(|(rows, first)| !first.is_expected || 2 * rows > self.rows);
        self.unfamiliar.iter().map(unfamiliar).chain(stand_out.take(MAX_COLUMNS).map(unknown)).collect()
    }
}
