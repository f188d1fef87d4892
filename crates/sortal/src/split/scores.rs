//! Scores that remember the role of their rows.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Tensor, parallel};

use super::splitter::Partition;
use super::{SplitKind, Targets, Validation};

/// One score per row and class, beside the targets.
#[derive(Clone)]
pub struct Scores<Role> {
    pub values: Dense<f64>,
    pub targets: Targets,
    split: SplitKind,
    role: PhantomData<Role>,
}

/// Scores from a model that never saw their rows: all that calibrators and thresholds accept.
pub type HeldOut = Scores<Validation>;

impl<Role> Scores<Role> {
    pub(super) fn new(values: Dense<f64>, targets: Targets, split: SplitKind) -> Self {
        Self { values, targets, split, role: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    pub fn classes(&self) -> usize {
        self.values.cols()
    }

    /// Other scores of the same rows.
    pub fn with_values(&self, values: Dense<f64>) -> Self {
        assert_eq!(values.rows(), self.rows());
        Self::new(values, self.targets.clone(), self.split)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self::new(self.values.select(rows), self.targets.select(rows), self.split)
    }

    pub fn extend(&mut self, other: &Self) {
        self.values.extend(&other.values);
        self.targets.extend(&other.targets);
    }

    /// Each head's scores of all parts, end to end, from each part's scores by head.
    pub fn joined(parts: impl IntoIterator<Item = Vec<Self>>) -> Vec<Self> {
        let mut parts = parts.into_iter();
        let mut heads = parts.next().unwrap_or_default();
        for part in parts {
            heads.iter_mut().zip(&part).for_each(|(head, more)| head.extend(more));
        }
        heads
    }

    /// Each row's scores, label and weight.
    pub fn iter(&self) -> impl Iterator<Item = (&[f64], usize, f64)> + Clone {
        let targets = self.targets.labels.iter().zip(&self.targets.weights);
        self.values.iter_rows().zip(targets).map(|(scores, (&label, &weight))| (scores, label as usize, weight))
    }
}

pub(super) fn cross_fit<T: Send + Default + Clone>(
    split: SplitKind,
    targets: &Targets,
    fit_and_apply: impl Fn(&[usize], &[usize]) -> Vec<T> + Sync,
) -> Vec<T> {
    const PARTS: usize = 5;
    let partitions = split.splitter().cross_fit(targets, PARTS);
    let by_part: Vec<Vec<T>> = parallel::map(partitions.iter(), |part| fit_and_apply(&part.fitted, &part.held_out));
    let mut values = vec![T::default(); targets.labels.len()];
    for (Partition { held_out, .. }, own) in partitions.into_iter().zip(by_part) {
        for (row, value) in held_out.into_iter().zip(own) {
            values[row] = value;
        }
    }
    values
}

impl HeldOut {
    /// Another tool's scores of independent rows, which the caller says that it never saw.
    pub fn given(values: Dense<f64>, targets: Targets) -> Self {
        Self::new(values, targets, SplitKind::Stratified)
    }

    /// New values for every row, each from something that was fitted without that row's group.
    /// `fit_and_apply` gets the positions to fit on, which may be none, and those to give values for.
    pub fn cross_fit_rows<T: Send + Default + Clone>(
        &self,
        fit_and_apply: impl Fn(&[usize], &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        cross_fit(self.split, &self.targets, fit_and_apply)
    }

    /// The same, where the values are new scores.
    pub fn cross_fit(&self, fit_and_apply: impl Fn(&[usize], &[usize]) -> Dense<f64> + Sync) -> Self {
        let rows =
            self.cross_fit_rows(|kept, held| fit_and_apply(kept, held).iter_rows().map(<[f64]>::to_vec).collect());
        self.with_values(Dense::new(self.rows(), self.classes(), rows.concat()))
    }
}

/// Held-out scores as a model file keeps them.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredScores {
    values: Tensor<f64>,
    labels: Tensor<u32>,
    weights: Tensor<f64>,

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

    /// They come back without their times, so they are for fitting cut-offs on, not for cross-fitting.
    pub fn restore(&self) -> HeldOut {
        let targets = Targets {
            labels: self.labels.to_vec(),
            weights: self.weights.to_vec(),
            groups: self.groups.iter().map(|&group| group as usize).collect(),
            times: Vec::new(),
        };
        HeldOut::given(Dense::new(self.labels.len(), self.values.shape()[1], self.values.to_vec()), targets)
    }

    pub fn fits(&self, rows: usize, classes: usize) -> bool {
        let lengths_fit = rows > 0
            && self.values.shape() == [rows, classes]
            && [self.labels.len(), self.weights.len(), self.groups.len()] == [rows; 3];
        lengths_fit && self.labels.iter().all(|&label| (label as usize) < classes)
    }
}
