use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::kernels::vectorized;
use sortal_core::matrix::{Dense, Design, Matrix, Real};
use sortal_core::{Error, Result, Tensor, with_design};

use super::learner::{Names, Scorer};
use crate::optim::lbfgs::Convergence;

/// Which size of the weights is penalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Penalty {
    L1,
    L2,
    Elasticnet,
}

/// A fitted model whose scores are `x · weights + intercepts`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearModel {
    weights: Tensor<f32>,
    intercepts: Vec<f64>,
    convergence: Option<Convergence>,
}

impl LinearModel {
    /// From rows of `width` weights, of which the last holds the intercepts.
    pub(crate) fn new<T: Real>(point: &[T], width: usize, convergence: Option<Convergence>) -> Self {
        let (weights, intercepts) = point.split_at(point.len() - width);
        Self {
            weights: Tensor::new(
                &[weights.len() / width, width],
                weights.iter().map(|value| value.wide() as f32).collect(),
            ),
            intercepts: intercepts.iter().map(|value| value.wide()).collect(),
            convergence,
        }
    }

    /// Two classes share one vector of weights.
    pub(crate) fn width(classes: usize) -> usize {
        if classes == 2 { 1 } else { classes }
    }

    /// One row per feature, with one weight per class; for two classes, the second's alone.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// One per class; for two classes, the second's alone.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// One score per row and class; of two classes the first scores 0. Each row is summed on its
    /// own, so its result never depends on its neighbours.
    pub fn scores_of(&self, x: &impl Design) -> Dense<f64> {
        let width = self.intercepts.len();
        assert_eq!(x.cols() * width, self.weights.len(), "the rows have another number of features than the model");
        let classes = width.max(2);
        let mut scores = Dense::zeros(x.rows(), classes);
        scores.values_mut().par_chunks_mut(classes).with_min_len(64).enumerate().for_each(|(row, scores)| {
            vectorized(
                #[inline(always)]
                || {
                    let scores = &mut scores[classes - width..];
                    scores.copy_from_slice(&self.intercepts);
                    for (col, value) in x.entries(row) {
                        for (score, &weight) in scores.iter_mut().zip(&self.weights[col * width..]) {
                            *score += value.wide() * f64::from(weight);
                        }
                    }
                },
            )
        });
        scores
    }
}

impl Scorer for LinearModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        with_design!(x, |x| self.scores_of(x))
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let width = Self::width(classes);
        Error::unless_sound(
            self.weights.shape() == [features, width] && self.intercepts.len() == width,
            "the weights and the features",
        )
    }

    fn convergence(&self) -> Option<Convergence> {
        self.convergence
    }

    fn details(&self, names: &Names) -> Value {
        /// Of a larger model, only each class's largest weights are listed.
        const MAX_LISTED: usize = 20_000;
        let width = self.intercepts.len();
        let of_class = |(class, name): (usize, &String)| {
            let weight = |feature: usize| self.weights[feature * width + class];
            let mut listed: Vec<usize> = (0..names.features.len()).collect();
            if self.weights.len() > MAX_LISTED {
                listed.sort_by(|&a, &b| weight(b).abs().total_cmp(&weight(a).abs()));
                listed.truncate(20);
            }
            let entry = |feature: usize| json!({"feature": names.features[feature], "weight": weight(feature)});
            json!({"class": name, "intercept": self.intercepts[class], "weights": listed.into_iter().map(entry).collect::<Value>()})
        };
        json!({"coefficients": names.classes[names.classes.len() - width..].iter().enumerate().map(of_class).collect::<Value>()})
    }
}
