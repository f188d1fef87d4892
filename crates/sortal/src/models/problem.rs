use sortal_core::matrix::Matrix;
use sortal_core::{Context, Result};
use sortal_nn::Bounds;

use super::learner::require;
use crate::features::FeatureKind;
use crate::stats::classes::ClassMoments;

/// Rows to learn from.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub(crate) x: &'a Matrix,
    pub(crate) labels: &'a [u32],
    /// A weight of 2 is the same as the row twice.
    pub(crate) weights: &'a [f64],
    pub(crate) classes: usize,
    /// Empty if every column is a number.
    pub(crate) kinds: &'a [FeatureKind],
    /// For each column, how far adversarial training may move it; otherwise empty.
    pub(crate) bounds: &'a [Bounds],
}

impl<'a> Problem<'a> {
    /// `labels` are class numbers from 0, and every class must have some weight.
    pub fn new(x: &'a Matrix, labels: &'a [u32], weights: &'a [f64]) -> Result<Self> {
        Ok(Self { x, labels, weights, classes: count_classes(x.rows(), labels, weights)?, kinds: &[], bounds: &[] })
    }

    /// The same where some of the `classes` may have no rows, as in one batch of many.
    pub fn among(x: &'a Matrix, labels: &'a [u32], weights: &'a [f64], classes: usize) -> Result<Self> {
        check_rows(x.rows(), labels, weights, classes).map(|()| Self {
            x,
            labels,
            weights,
            classes,
            kinds: &[],
            bounds: &[],
        })
    }

    /// Says what each column holds, for trees and naive Bayes.
    pub fn with_kinds(self, kinds: &'a [FeatureKind]) -> Self {
        Self { kinds, ..self }
    }

    /// With `is_pooled`, all classes share one covariance.
    pub fn moments(&self, is_pooled: bool, context: &Context) -> Result<ClassMoments> {
        ClassMoments::new(self.x, self.labels, self.weights, self.classes, is_pooled, context)
    }

    pub(crate) fn class_totals(&self) -> Vec<f64> {
        crate::stats::class_totals(self.labels, self.weights, self.classes)
    }

    pub(crate) fn kind(&self, col: usize) -> FeatureKind {
        self.kinds.get(col).copied().unwrap_or(FeatureKind::Number)
    }

    /// The rows of each class that have weight.
    pub(crate) fn rows_by_class(&self) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); self.classes];
        (0..self.labels.len())
            .filter(|&row| self.weights[row] > 0.0)
            .for_each(|row| rows[self.labels[row] as usize].push(row));
        rows
    }

    /// The sum of the columns' variances, from an even sample of the rows.
    pub(crate) fn spread(&self) -> f64 {
        let step = self.x.rows().div_ceil(4000);
        let mut sums = vec![0.0; self.x.cols()];
        let mut squares = 0.0;
        let mut total = 0.0;
        for (row, weight) in self.weights.iter().enumerate().step_by(step) {
            total += weight;
            self.x.for_each_entry(row, |col, value| {
                sums[col] += weight * f64::from(value);
                squares += weight * f64::from(value).powi(2);
            });
        }
        let spread = squares / total - sums.iter().map(|sum| (sum / total).powi(2)).sum::<f64>();
        if spread > 1e-12 { spread } else { 1.0 }
    }
}

/// A problem's rows under other labels.
pub(super) struct Relabelled<'a> {
    whole: Problem<'a>,
    /// Absent if every row was kept.
    x: Option<Matrix>,
    labels: Vec<u32>,
    weights: Vec<f64>,
    classes: usize,
}

impl<'a> Relabelled<'a> {
    /// `new_labels` has one for each old class. The rows of a class without one are left out.
    pub fn new(whole: &Problem<'a>, new_labels: &[Option<u32>], classes: usize) -> Self {
        let relabelled = |(row, &label): (usize, &u32)| Some((row, new_labels[label as usize]?));
        let (rows, labels): (Vec<usize>, Vec<u32>) = whole.labels.iter().enumerate().filter_map(relabelled).unzip();
        let x = (rows.len() < whole.labels.len()).then(|| whole.x.select(&rows));
        Self { whole: *whole, x, labels, weights: rows.iter().map(|&row| whole.weights[row]).collect(), classes }
    }

    pub fn problem(&self) -> Problem<'_> {
        let x = self.x.as_ref().unwrap_or(self.whole.x);
        Problem { x, labels: &self.labels, weights: &self.weights, classes: self.classes, ..self.whole }
    }
}

pub(crate) fn check_rows(rows: usize, labels: &[u32], weights: &[f64], classes: usize) -> Result<()> {
    require(labels.len() == rows && weights.len() == rows, "there must be one label and one weight per row")?;
    require(labels.iter().all(|&label| (label as usize) < classes), "a label is not the number of a class")?;
    require(
        weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)),
        "weights must be finite and not negative",
    )
}

pub(super) fn count_classes(rows: usize, labels: &[u32], weights: &[f64]) -> Result<usize> {
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    check_rows(rows, labels, weights, classes)?;
    let is_full = (2..=rows).contains(&classes) && !crate::stats::class_totals(labels, weights, classes).contains(&0.0);
    require(is_full, "labels must number two or more classes from 0, and each class needs a row with weight")
        .map(|()| classes)
}
