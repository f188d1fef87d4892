//! Scores that remember the role of their rows.

use std::marker::PhantomData;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::matrix::{Dense, Design};
use xxhash_rust::xxh3::xxh3_64;

use super::split::{Targets, Validation};

/// One score per row and class, beside the truth.
#[derive(Clone)]
pub struct Scores<Role> {
    pub values: Dense<f64>,
    pub targets: Targets,
    pub(super) role: PhantomData<Role>,
}

/// Scores from a model that never saw their rows: all that calibrators and thresholds accept.
pub type HeldOut = Scores<Validation>;

impl<Role> Scores<Role> {
    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    pub fn classes(&self) -> usize {
        self.values.cols()
    }

    /// Other scores of the same rows.
    pub fn with_values(&self, values: Dense<f64>) -> Self {
        assert_eq!(values.rows(), self.rows());
        Self { values, targets: self.targets.clone(), role: PhantomData }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { values: self.values.select(rows), targets: self.targets.select(rows), role: PhantomData }
    }

    pub fn extend(&mut self, other: &Self) {
        self.values.extend(&other.values);
        self.targets.extend(&other.targets);
    }

    /// Each row's scores, label and weight.
    pub fn iter(&self) -> impl Iterator<Item = (&[f64], usize, f64)> + Clone {
        let targets = self.targets.labels.iter().zip(&self.targets.weights);
        self.values.iter_rows().zip(targets).map(|(scores, (&label, &weight))| (scores, label as usize, weight))
    }
}

impl HeldOut {
    /// New values for every row, each from something that was fitted without that row's group.
    /// `fit_and_apply` gets the rows to fit on, and the rows to give values for.
    pub fn cross_fit_rows<T: Send + Default + Clone>(
        &self,
        fit_and_apply: impl Fn(&[usize], &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        const PARTS: u64 = 5;
        let part_of = |row: usize| xxh3_64(&(self.targets.groups[row] as u64).to_le_bytes()) % PARTS;
        let fit_part = |part: u64| {
            let (held, kept): (Vec<usize>, Vec<usize>) = (0..self.rows()).partition(|&row| part_of(row) == part);
            (!held.is_empty()).then(|| (fit_and_apply(&kept, &held), held))
        };
        let mut values = vec![T::default(); self.rows()];
        for (fitted, held) in (0..PARTS).into_par_iter().filter_map(fit_part).collect::<Vec<_>>() {
            held.into_iter().zip(fitted).for_each(|(row, fitted)| values[row] = fitted);
        }
        values
    }

    /// The same, where the values are new scores.
    pub fn cross_fit(&self, fit_and_apply: impl Fn(&[usize], &[usize]) -> Dense<f64> + Sync) -> Self {
        let rows =
            self.cross_fit_rows(|kept, held| fit_and_apply(kept, held).iter_rows().map(<[f64]>::to_vec).collect());
        self.with_values(Dense::new(self.rows(), self.classes(), rows.concat()))
    }
}

/// Held-out scores as a model file keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredScores {
    values: Tensor<f64>,
    labels: Tensor<u32>,
    weights: Tensor<f64>,
    #[serde(rename = "units")]
    groups: Tensor<u32>,
}

impl StoredScores {
    /// A sample of the rows that is even within each class, and small enough to keep.
    pub fn bounded_rows(labels: &[u32], classes: usize) -> Vec<usize> {
        const MAX_ROWS: usize = 30_000;
        const MAX_VALUES: usize = 1_000_000;
        let mut by_class: Vec<usize> = (0..labels.len()).collect();
        by_class.sort_by_key(|&row| labels[row]);
        let kept = labels.len().min(MAX_ROWS).min(MAX_VALUES / classes);
        let mut rows: Vec<usize> = (0..kept).map(|index| by_class[index * labels.len() / kept]).collect();
        rows.sort_unstable();
        rows
    }

    pub fn new(Scores { values, targets, .. }: &HeldOut) -> Self {
        Self {
            values: Tensor::new(&[values.rows(), values.cols()], values.values().to_vec()),
            labels: targets.labels.clone().into(),
            weights: targets.weights.clone().into(),
            groups: targets.groups.iter().map(|&group| group as u32).collect::<Vec<_>>().into(),
        }
    }

    pub fn restore(&self) -> HeldOut {
        let targets = Targets {
            labels: self.labels.to_vec(),
            weights: self.weights.to_vec(),
            groups: self.groups.iter().map(|&group| group as usize).collect(),
        };
        Scores {
            values: Dense::new(self.labels.len(), self.values.shape()[1], self.values.to_vec()),
            targets,
            role: PhantomData,
        }
    }

    pub fn fits(&self, rows: usize, classes: usize) -> bool {
        let lengths_fit = rows > 0
            && self.values.shape() == [rows, classes]
            && [self.labels.len(), self.weights.len(), self.groups.len()] == [rows; 3];
        lengths_fit && self.labels.iter().all(|&label| (label as usize) < classes)
    }
}
