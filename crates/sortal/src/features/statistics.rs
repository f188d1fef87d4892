//! What an encoder learns of numbers and categories, as sums that merge over blocks of rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::categories::Levels;
use super::numbers::{NumberSums, Scaler};
use super::transform::{MAX_CODES, MAX_ONE_HOT, Transform};
use super::{Encoder, Plan};
use crate::data::frame::Column;
use crate::data::view::{ColumnView, View};

#[derive(Clone, Serialize, Deserialize)]
enum Tally {
    Numbers(NumberSums),
    /// The rows of each category.
    Categories(BTreeMap<String, usize>),
    Nothing,
}

/// One tally for each column.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ColumnStatistics(Vec<Tally>);

impl ColumnStatistics {
    pub fn merge(mut self, other: Self) -> Self {
        for (tally, more) in self.0.iter_mut().zip(other.0) {
            match (tally, more) {
                (Tally::Numbers(sums), Tally::Numbers(more)) => *sums = sums.merge(more),
                (Tally::Categories(counts), Tally::Categories(more)) => {
                    more.into_iter().for_each(|(name, rows)| *counts.entry(name).or_default() += rows)
                }
                _ => {}
            }
        }
        self
    }
}

impl Encoder {
    pub fn statistics(&self, view: &View, weights: &[f64]) -> ColumnStatistics {
        let tally = |(transform, ColumnView { column, rows }): (&Transform, ColumnView)| match (transform, column) {
            (Transform::Scaled(scaler), Column::Numbers(numbers)) => {
                Tally::Numbers(NumberSums::new(numbers, rows, weights, scaler.bounds))
            }
            (_, Column::Categories(categories)) => {
                let counts = categories.names().map(String::from).zip(categories.counts(rows.iter().copied()));
                Tally::Categories(counts.filter(|&(_, rows)| rows > 0).collect())
            }
            _ => Tally::Nothing,
        };
        ColumnStatistics(self.transforms.iter().zip(view.columns()).map(tally).collect())
    }

    /// The same encoder with the scales and categories of all the rows that were counted.
    pub fn with_statistics(&self, statistics: &ColumnStatistics, plan: Plan) -> Self {
        let levels = |counts: &BTreeMap<String, usize>, limit: usize| {
            Levels::from_counts(counts.iter().map(|(name, &rows)| (rows, name.as_str(), rows)), limit)
        };
        let transform = |pair: (&Transform, &Tally)| match pair {
            (Transform::Scaled(scaler), Tally::Numbers(sums)) => Transform::Scaled(Scaler::new(*sums, scaler.bounds)),
            (Transform::OneHot(_), Tally::Categories(counts)) => {
                Transform::OneHot(levels(counts, MAX_ONE_HOT.min(plan.max_terms)))
            }
            (Transform::Code(_), Tally::Categories(counts)) => Transform::Code(levels(counts, MAX_CODES)),
            (transform, _) => transform.clone(),
        };
        Self { transforms: self.transforms.iter().zip(&statistics.0).map(transform).collect(), projection: None }
    }
}
