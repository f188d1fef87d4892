//! What an encoder learns about one column, and the features that it makes of it. A transform is
//! data, so the model file holds it and an exporter can walk it.

use serde::{Deserialize, Serialize};
use sortal_core::Context;

use super::calendar::Calendar;
use super::categories::Levels;
use super::codebook::Codebook;
use super::layers::{Layers, moments};
use super::numbers::Scaler;
use super::periodic::Periodic;
use super::sparse::Indices;
use super::target_means::TargetMeans;
use super::vocabulary::Vocabulary;
use super::{Blocks, Plan, Style};
use crate::data::concealed;
use crate::data::frame::Column;
use crate::data::vectors::Vectors;
use crate::data::view::ColumnView;
use crate::split::{Rows, Targets, Training};
use crate::stats::Moments;

pub const MAX_ONE_HOT: usize = 10_000;
/// A tree's bins hold a category's number in one byte.
pub const MAX_CODES: usize = 255;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transform {
    Scaled(Scaler),
    Periodic(Periodic),
    /// Less `origin`, where f32 could not tell the values apart otherwise.
    Number {
        origin: f64,
    },
    OneHot(Levels),
    Code(Levels),
    TargetMeans(TargetMeans),
    Terms(Vocabulary),
    Dates(Calendar),
    Sparse(Indices),
    /// One feature that is always 0.
    Unused,
    VisualWords(Codebook),
    /// Without a network's middle layers.
    Vectors {
        width: usize,
        scale: f32,
    },
    Layers(Layers),
}

impl Transform {
    /// The view is one of the columns of `training`.
    pub fn fit(
        ColumnView { column, rows }: ColumnView,
        training: &Rows<Training>,
        plan: Plan,
        context: &Context,
    ) -> Self {
        let targets @ Targets { weights, groups, .. } = training.targets();
        let has = |is_meant: fn(&Column) -> bool| training.view().columns().any(|it| is_meant(it.column));
        let is_terms = |column: &Column| matches!(column, Column::Terms(_));
        let is_left_out = match plan.blocks {
            Blocks::All => false,
            Blocks::Terms => column.embeds_texts() && has(is_terms),
            Blocks::LastLayer | Blocks::AllLayers => is_terms(column) && has(Column::embeds_texts),
        };
        match (column, plan.style) {
            _ if is_left_out => Self::Unused,
            (Column::Vectors(vectors), _) if plan.blocks == Blocks::AllLayers => {
                Self::Layers(Layers::fit(&vectors.values, rows, weights))
            }
            (Column::Numbers(numbers), _) if plan.embeds_numbers => {
                Self::Periodic(Periodic::fit(numbers, rows, weights))
            }
            (Column::Numbers(numbers), Style::Scaled | Style::Timeless) => {
                Self::Scaled(Scaler::fit(numbers, rows, weights))
            }
            (Column::Numbers(numbers), Style::Typed) => {
                let Scaler { mean, scale, .. } = Scaler::fit(numbers, rows, weights);
                Self::Number { origin: if mean.abs() * scale > 1e4 { mean } else { 0.0 } }
            }
            (Column::Categories(categories), _) if plan.encodes_targets => {
                Self::TargetMeans(TargetMeans::fit(categories, rows, training))
            }
            (Column::Categories(categories), Style::Scaled | Style::Timeless) => {
                Self::OneHot(Levels::fit(categories, rows, groups, MAX_ONE_HOT.min(plan.max_terms)))
            }
            (Column::Categories(categories), Style::Typed) => {
                Self::Code(Levels::fit(categories, rows, groups, MAX_CODES))
            }
            (Column::Dates(_), Style::Timeless) => Self::Unused,
            (Column::Dates(dates), style) => {
                let calendar = Calendar::fit(dates, rows, targets, style != Style::Typed);
                if calendar.names().is_empty() { Self::Unused } else { Self::Dates(calendar) }
            }
            (Column::Sparse(matrix), style) => {
                Self::Sparse(Indices::fit(matrix, rows, plan.max_terms, style != Style::Typed))
            }
            (Column::Terms(counts), _) => Self::Terms(Vocabulary::fit(counts, rows, targets, plan.max_terms)),
            (Column::Descriptors(descriptors), _) => Self::VisualWords(Codebook::fit(descriptors, rows, context)),
            (Column::Vectors(vectors), _) => {
                let is_alone = training.view().columns().len() == 1;
                Self::Vectors {
                    width: vectors.width(),
                    scale: if is_alone { 1.0 } else { unit_variance_scale(vectors, rows, weights) },
                }
            }
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Scaled(scaler) => scaler.width(),
            Self::Periodic(embedding) => embedding.width(),
            Self::Number { .. } | Self::Code(_) | Self::Unused => 1,
            Self::Dates(calendar) => calendar.names().len(),
            Self::Sparse(indices) => indices.indices().len(),
            Self::OneHot(levels) => levels.width(),
            Self::TargetMeans(means) => means.width(),
            Self::Terms(vocabulary) => vocabulary.width(),
            Self::VisualWords(codebook) => codebook.width(),
            Self::Vectors { width, .. } => *width,
            Self::Layers(layers) => layers.means.len(),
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

    pub fn names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Scaled(scaler) => {
                [column.into(), format!("{column} is missing")].into_iter().take(scaler.width()).collect()
            }
            Self::Periodic(embedding) => {
                let waves = (1..=embedding.waves()).map(|number| format!("{column} (wave {number})"));
                Self::Scaled(embedding.scaler.clone()).names(column).into_iter().chain(waves).collect()
            }
            Self::Number { origin } if *origin != 0.0 => vec![format!("({column} - {origin})")],
            Self::Number { .. } | Self::Code(_) | Self::Unused => vec![column.into()],
            Self::Dates(calendar) => calendar.names().iter().map(|name| format!("{column} ({name})")).collect(),
            Self::Sparse(indices) => indices.indices().iter().map(|index| format!("{column}[{index}]")).collect(),
            Self::OneHot(levels) => levels.names().map(|level| format!("{column} = {level}")).collect(),
            Self::Terms(vocabulary) => {
                vocabulary.terms().map(|term| format!("{column}: \"{}\"", concealed::shown(term))).collect()
            }
            Self::TargetMeans(_) if self.width() == 1 => vec![format!("{column} (class share)")],
            Self::TargetMeans(_) => {
                (1..=self.width()).map(|class| format!("{column} (share of class {class})")).collect()
            }
            Self::VisualWords(_) | Self::Vectors { .. } | Self::Layers(_) => {
                (0..self.width()).map(|index| format!("{column}[{index}]")).collect()
            }
        }
    }
}

/// The factor that gives a block of features a total variance of 1, so that blocks weigh alike.
fn unit_variance_scale(vectors: &Vectors, rows: &[usize], weights: &[f64]) -> f32 {
    let variance: f64 = moments(&vectors.values, rows, weights)[vectors.middle..].iter().map(Moments::variance).sum();
    if variance > 1e-12 { variance.sqrt().recip() as f32 } else { 1.0 }
}
