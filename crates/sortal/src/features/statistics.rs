//! What an encoder learns of numbers and categories, as sums that merge over blocks of rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::categories::Levels;
use super::numbers::{NumberSums, Scaler};
use super::part::{MAX_CODES, MAX_ONE_HOT, Part};
use super::{Encoder, Plan};
use crate::data::frame::{Column, Frame};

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
    pub fn statistics(&self, frame: &Frame, rows: &[usize], weights: &[f64]) -> ColumnStatistics {
        let tally = |pair: (&Part, &Column)| match pair {
            (Part::Scaled(scaler), Column::Numbers(numbers)) => {
                Tally::Numbers(NumberSums::new(numbers, rows, weights, scaler.bounds))
            }
            (_, Column::Categories(categories)) => {
                let counts = categories.names().map(String::from).zip(categories.counts(rows.iter().copied()));
                Tally::Categories(counts.filter(|&(_, rows)| rows > 0).collect())
            }
            _ => Tally::Nothing,
        };
        ColumnStatistics(self.parts.iter().zip(&frame.columns).map(tally).collect())
    }

    /// The same encoder with the scales and categories of all the rows that were counted.
    pub fn with_statistics(&self, statistics: &ColumnStatistics, plan: Plan) -> Self {
        let levels = |counts: &BTreeMap<String, usize>, limit: usize| {
            Levels::from_counts(counts.iter().map(|(name, &rows)| (rows, name.as_str())), limit)
        };
        let part = |pair: (&Part, &Tally)| match pair {
            (Part::Scaled(scaler), Tally::Numbers(sums)) => Part::Scaled(Scaler::new(*sums, scaler.bounds)),
            (Part::OneHot(_), Tally::Categories(counts)) => {
                Part::OneHot(levels(counts, MAX_ONE_HOT.min(plan.max_terms)))
            }
            (Part::Code(_), Tally::Categories(counts)) => Part::Code(levels(counts, MAX_CODES)),
            (part, _) => part.clone(),
        };
        Self { parts: self.parts.iter().zip(&statistics.0).map(part).collect(), projection: None }
    }
}
