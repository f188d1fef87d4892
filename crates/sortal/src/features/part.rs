//! What an encoder learns about one column, and the features that it makes of it.

use serde::{Deserialize, Serialize};
use sortal_core::Context;
use sortal_core::matrix::{Dense, Design};

use super::calendar::Calendar;
use super::categories::Levels;
use super::codebook::Codebook;
use super::numbers::Scaler;
use super::sparse::Indices;
use super::vocabulary::Vocabulary;
use super::{Entries, Plan, Style};
use crate::data::frame::Column;
use crate::data::split::{Rows, Training};
use crate::stats::Moments;

pub const MAX_ONE_HOT: usize = 10_000;
/// A tree's bins hold a category's number in one byte.
pub const MAX_CODES: usize = 255;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Scaled(Scaler),
    /// Less `origin`, where f32 could not tell the values apart otherwise.
    Number {
        origin: f64,
    },
    OneHot(Levels),
    Code(Levels),
    Terms(Vocabulary),
    Dates(Calendar),
    Sparse(Indices),
    /// One feature that is always 0.
    Unused,
    VisualWords(Codebook),
    Vectors {
        width: usize,
        scale: f32,
    },
}

pub type RowEncoder<'a> = Box<dyn Fn(usize, &mut Entries) + Sync + 'a>;

impl Part {
    pub fn fit(column: &Column, training: &Rows<Training>, plan: Plan, context: &Context) -> Self {
        let (rows, weights) = (training.rows(), &training.targets().weights[..]);
        match (column, plan.style) {
            (Column::Numbers(numbers), Style::Scaled | Style::Timeless) => {
                Self::Scaled(Scaler::fit(numbers, rows, weights))
            }
            (Column::Numbers(numbers), Style::Typed) => {
                let Scaler { mean, scale, .. } = Scaler::fit(numbers, rows, weights);
                Self::Number { origin: if mean.abs() * scale > 1e4 { mean } else { 0.0 } }
            }
            (Column::Categories(categories), Style::Scaled | Style::Timeless) => {
                Self::OneHot(Levels::fit(categories, rows, MAX_ONE_HOT.min(plan.max_terms)))
            }
            (Column::Categories(categories), Style::Typed) => Self::Code(Levels::fit(categories, rows, MAX_CODES)),
            (Column::Dates(_), Style::Timeless) => Self::Unused,
            (Column::Dates(dates), style) => Self::Dates(Calendar::fit(dates, rows, weights, style != Style::Typed)),
            (Column::Sparse(matrix), style) => {
                Self::Sparse(Indices::fit(matrix, rows, plan.max_terms, style != Style::Typed))
            }
            (Column::Terms(counts), _) => Self::Terms(Vocabulary::fit(counts, rows, weights, plan.max_terms)),
            (Column::Descriptors(descriptors), _) => Self::VisualWords(Codebook::fit(descriptors, rows, context)),
            (Column::Vectors(vectors), _) => {
                let is_alone = training.frame().columns.len() == 1;
                Self::Vectors {
                    width: vectors.cols(),
                    scale: if is_alone { 1.0 } else { unit_variance_scale(vectors, rows, weights) },
                }
            }
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Scaled(scaler) => scaler.width(),
            Self::Number { .. } | Self::Code(_) | Self::Unused => 1,
            Self::Dates(calendar) => calendar.names().len(),
            Self::Sparse(indices) => indices.indices().len(),
            Self::OneHot(levels) => levels.width(),
            Self::Terms(vocabulary) => vocabulary.width(),
            Self::VisualWords(codebook) => codebook.width(),
            Self::Vectors { width, .. } => *width,
        }
    }

    /// About how many of its features are not zero in a row.
    pub fn filled(&self) -> usize {
        match self {
            Self::OneHot(_) => 1,
            Self::Sparse(indices) => indices.filled(),
            Self::Terms(vocabulary) => vocabulary.width().min(30),
            _ => self.width(),
        }
    }

    /// `None` if the column is not of the kind that this part was fitted on.
    pub fn encoder<'a>(&'a self, column: &'a Column) -> Option<RowEncoder<'a>> {
        Some(match (self, column) {
            (Self::Scaled(scaler), Column::Numbers(numbers)) => {
                Box::new(|row, entries| scaler.encode(numbers[row], entries))
            }
            (Self::Number { origin }, Column::Numbers(numbers)) => {
                Box::new(move |row, entries| entries.push((0, (numbers[row] - origin).clamp(-1e18, 1e18) as f32)))
            }
            (Self::Unused, _) => Box::new(|_, _| {}),
            (Self::Dates(calendar), Column::Dates(dates)) => {
                Box::new(|row, entries| calendar.encode(dates[row], entries))
            }
            (Self::Sparse(indices), Column::Sparse(matrix)) if indices.is_sound() => {
                Box::new(|row, entries| indices.encode(matrix, row, entries))
            }
            (Self::OneHot(levels), Column::Categories(categories)) => {
                let number = levels.numberer(categories);
                Box::new(move |row, entries| entries.extend(number(row).map(|level| (level, 1.0))))
            }
            (Self::Code(levels), Column::Categories(categories)) => {
                let number = levels.numberer(categories);
                Box::new(move |row, entries| entries.push((0, number(row).map_or(f32::NAN, |level| level as f32))))
            }
            (Self::Terms(vocabulary), Column::Terms(counts)) if vocabulary.is_sound() => {
                Box::new(vocabulary.encoder(counts))
            }
            (&Self::Vectors { width, scale }, Column::Vectors(vectors)) if width == vectors.cols() => {
                Box::new(move |row, entries| {
                    entries.extend(vectors.row(row).iter().map(|value| value * scale).enumerate())
                })
            }
            (Self::VisualWords(codebook), Column::Descriptors(descriptors)) if codebook.is_sound() => {
                Box::new(codebook.encoder(descriptors))
            }
            _ => return None,
        })
    }

    pub fn names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Scaled(scaler) => {
                [column.into(), format!("{column} is missing")].into_iter().take(scaler.width()).collect()
            }
            Self::Number { origin } if *origin != 0.0 => vec![format!("({column} - {origin})")],
            Self::Number { .. } | Self::Code(_) | Self::Unused => vec![column.into()],
            Self::Dates(calendar) => calendar.names().iter().map(|name| format!("{column} ({name})")).collect(),
            Self::Sparse(indices) => indices.indices().iter().map(|index| format!("{column}[{index}]")).collect(),
            Self::OneHot(levels) => levels.names().map(|level| format!("{column} = {level}")).collect(),
            Self::Terms(vocabulary) => vocabulary.terms().map(|term| format!("{column}: \"{term}\"")).collect(),
            Self::VisualWords(_) | Self::Vectors { .. } => {
                (0..self.width()).map(|index| format!("{column}[{index}]")).collect()
            }
        }
    }
}

/// The factor that gives a block of features a total variance of 1, so that blocks weigh alike.
fn unit_variance_scale(vectors: &Dense<f32>, rows: &[usize], weights: &[f64]) -> f32 {
    let mut moments = vec![Moments::default(); vectors.cols()];
    for (&row, &weight) in rows.iter().zip(weights).step_by(rows.len().div_ceil(5000)) {
        moments.iter_mut().zip(vectors.row(row)).for_each(|(moments, &value)| moments.add(value.into(), weight));
    }
    let variance: f64 = moments.iter().map(Moments::variance).sum();
    if variance > 1e-12 { variance.sqrt().recip() as f32 } else { 1.0 }
}
