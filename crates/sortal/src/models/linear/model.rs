use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::kernels::vectorized;
use sortal_core::matrix::{Dense, Design, Matrix, Real};
use sortal_core::{Error, Result, Tensor, with_design};

use crate::models::learner::{Names, Scorer};
use crate::optim::lbfgs::Convergence;
use crate::stats::Contrast;
use crate::words::{quoted, rounded};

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
    pub(super) standard_errors: Option<Tensor<f32>>,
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
            standard_errors: None,
        }
    }

    /// From each class's weights, with its intercept last.
    pub(crate) fn from_classes(classes: &[Vec<f64>], convergence: Option<Convergence>) -> Self {
        let point: Vec<f64> =
            (0..classes[0].len()).flat_map(|col| classes.iter().map(move |class| class[col])).collect();
        Self::new(&point, classes.len(), convergence)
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

    /// The standard error of each weight and then of each intercept, if they were worked out.
    pub fn standard_errors(&self) -> Option<&[f32]> {
        self.standard_errors.as_deref()
    }

    /// The length of each vector of weights. The margin's width is 2 divided by it.
    pub fn weight_lengths(&self) -> Vec<f64> {
        let width = self.intercepts.len();
        (0..width)
            .map(|class| {
                self.weights.iter().skip(class).step_by(width).map(|&w| f64::from(w).powi(2)).sum::<f64>().sqrt()
            })
            .collect()
    }

    /// For each row: its label's score less the best other score. A mistake is negative.
    pub fn margins(&self, x: &impl Design, labels: &[u32]) -> Vec<f64> {
        let margin = |(scores, &label): (&[f64], &u32)| {
            let others = scores.iter().zip(0..).filter(|&(_, class)| class != label);
            scores[label as usize] - others.map(|(&score, _)| score).fold(f64::NEG_INFINITY, f64::max)
        };
        self.scores_of(x).iter_rows().zip(labels).map(margin).collect()
    }

    /// The first class's score less the second's. Their errors are added, which holds however they are correlated.
    pub(crate) fn contrast(&self, [class, other]: [usize; 2]) -> Contrast {
        let width = self.intercepts.len();
        let of = |row: &[f32], class: usize| f64::from(if width > 1 { row[class] } else { row[0] * class as f32 });
        let intercept =
            |class: usize| if width > 1 { self.intercepts[class] } else { self.intercepts[0] * class as f64 };
        let errors = |errors: &[f32]| {
            errors[..self.weights.len()].chunks_exact(width).map(|row| of(row, class) + of(row, other)).collect()
        };
        Contrast {
            weights: self.weights.chunks_exact(width).map(|row| of(row, class) - of(row, other)).collect(),
            intercept: intercept(class) - intercept(other),
            errors: self.standard_errors().map(errors),
        }
    }

    /// For each row: the distance to the boundary between two classes, positive on the side of `class`.
    pub fn signed_distances(&self, x: &impl Design, class: usize, other: usize) -> Vec<f64> {
        let length = self.contrast([class, other]).weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
        self.scores_of(x).iter_rows().map(|scores| (scores[class] - scores[other]) / length).collect()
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
            self.weights.shape() == [features, width]
                && self.standard_errors().is_none_or(|errors| errors.len() == (features + 1) * width)
                && self.intercepts.len() == width,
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
        let lengths = self.weight_lengths();
        let mut coefficients = Vec::new();
        let mut text = Vec::new();
        for (class, name) in names.classes[names.classes.len() - width..].iter().enumerate() {
            let weight = |feature: usize| self.weights[feature * width + class];
            let error = |feature: usize| self.standard_errors().map(|errors| errors[feature * width + class]);
            let all: Vec<usize> = (0..names.features.len()).collect();
            let mut largest = all.clone();
            largest.sort_by(|&a, &b| weight(b).abs().total_cmp(&weight(a).abs()));
            largest.truncate(20);
            let entry = |&feature: &usize| json!({"feature": names.features[feature], "weight": weight(feature), "standard_error": error(feature)});
            coefficients.push(json!({
                "class": name,
                "intercept": self.intercepts[class],
                "intercept_standard_error": error(all.len()),
                "margin_width": 2.0 / lengths[class],
                "weights": if self.weights.len() > MAX_LISTED { &largest } else { &all }.iter().map(entry).collect::<Value>(),
            }));
            text.push(format!("largest weights for {} (margin width {})", quoted(name), rounded(2.0 / lengths[class])));
            for &feature in largest.iter().take((24 / width).clamp(3, 10)) {
                let error = error(feature).map(|error| format!(" ± {error:.3}")).unwrap_or_default();
                text.push(format!("  {:+.3}{error}  {}", weight(feature), names.features[feature]));
            }
        }
        json!({"coefficients": coefficients, "text": text})
    }
}
