//! Scores that remember the role of their rows.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::matrix::{Dense, Design};
use xxhash_rust::xxh3::xxh3_64;

use super::split::{Truth, Validation};

/// One score per row and class, beside the truth.
#[derive(Clone)]
pub struct Scores<Role> {
    pub values: Dense<f64>,
    pub truth: Truth,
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
        Self { values, truth: self.truth.clone(), role: PhantomData }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self { values: self.values.select(rows), truth: self.truth.select(rows), role: PhantomData }
    }

    pub fn extend(&mut self, other: &Self) {
        self.values.extend(&other.values);
        self.truth.extend(&other.truth);
    }

    /// Each row's scores, label and weight.
    pub fn iter(&self) -> impl Iterator<Item = (&[f64], usize, f64)> + Clone {
        let truth = self.truth.labels.iter().zip(&self.truth.weights);
        self.values.iter_rows().zip(truth).map(|(scores, (&label, &weight))| (scores, label as usize, weight))
    }
}

impl HeldOut {
    /// New values for every row, each from something that was fitted without that row's unit.
    /// `fit_and_apply` gets the rows to fit on, and the rows to give values for.
    pub fn cross_fit(&self, fit_and_apply: impl Fn(&[usize], &[usize]) -> Dense<f64> + Sync) -> Self {
        use rayon::prelude::*;
        const PARTS: u64 = 5;
        let part_of = |row: usize| xxh3_64(&(self.truth.units[row] as u64).to_le_bytes()) % PARTS;
        let fit_part = |part: u64| {
            let (held, kept): (Vec<usize>, Vec<usize>) = (0..self.rows()).partition(|&row| part_of(row) == part);
            (!held.is_empty()).then(|| (fit_and_apply(&kept, &held), held))
        };
        let mut values = Dense::zeros(self.rows(), self.classes());
        for (fitted, held) in (0..PARTS).into_par_iter().filter_map(fit_part).collect::<Vec<_>>() {
            held.iter().zip(fitted.iter_rows()).for_each(|(&row, fitted)| values.row_mut(row).copy_from_slice(fitted));
        }
        self.with_values(values)
    }
}

/// A bounded, even sample of held-out scores, as a model file keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredScores {
    values: Tensor<f32>,
    labels: Tensor<u32>,
    weights: Tensor<f64>,
    units: Tensor<u32>,
}

impl StoredScores {
    pub fn new(held_out: &HeldOut) -> Self {
        const MAX_ROWS: usize = 50_000;
        const MAX_VALUES: usize = 1_000_000;
        let kept = held_out.rows().min(MAX_ROWS).min(MAX_VALUES / held_out.classes());
        let Scores { values, truth, .. } =
            held_out.select(&(0..kept).map(|index| index * held_out.rows() / kept).collect::<Vec<_>>());
        Self {
            values: Tensor::new(
                &[kept, held_out.classes()],
                values.values().iter().map(|&value| value as f32).collect(),
            ),
            labels: truth.labels.into(),
            weights: truth.weights.into(),
            units: truth.units.iter().map(|&unit| unit as u32).collect::<Vec<_>>().into(),
        }
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn fits(&self, classes: usize) -> bool {
        self.values.shape() == [self.rows(), classes]
            && [self.weights.len(), self.units.len()] == [self.rows(); 2]
            && self.labels.iter().all(|&label| (label as usize) < classes)
    }
}
