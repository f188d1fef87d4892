use std::sync::OnceLock;

use faer::Mat;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::kernels::{Packed, dot};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result, Tensor};

use crate::models::learner::{Names, Scorer, score_blocks};
use crate::words::{count, quoted};

/// One normal distribution.
#[derive(Clone, Serialize, Deserialize)]
pub struct Component {
    class: usize,
    /// The log of its share of all rows, and of its density's peak.
    constant: f64,
    mean: Tensor<f32>,
    /// Turns rows less the mean white: a square matrix, or one factor per feature.
    whitener: Tensor<f32>,
    #[serde(skip)]
    packed: OnceLock<Packed>,
}

impl Component {
    fn new(class: usize, constant: f64, mean: &[f64], whitener: Tensor<f32>) -> Self {
        Self {
            class,
            constant,
            mean: mean.iter().map(|&value| value as f32).collect::<Vec<_>>().into(),
            whitener,
            packed: OnceLock::new(),
        }
    }

    /// From its covariance's whitener, and the log of that one's determinant.
    pub fn full(class: usize, log_share: f64, mean: &[f64], (whitener, log_determinant): (Mat<f64>, f64)) -> Self {
        let len = mean.len();
        let values = (0..len * len).map(|place| whitener[(place / len, place % len)] as f32).collect();
        Self::new(class, log_share + log_determinant, mean, Tensor::new(&[len, len], values))
    }

    pub fn diagonal(class: usize, log_share: f64, mean: &[f64], variances: &[f64], ridge: f64) -> Self {
        let factors: Vec<f32> =
            variances.iter().map(|variance| (variance + ridge.max(1e-12)).sqrt().recip() as f32).collect();
        Self::new(
            class,
            log_share + factors.iter().map(|&factor| f64::from(factor).ln()).sum::<f64>(),
            mean,
            factors.into(),
        )
    }

    /// The log of its share times its density at each row, up to a constant that all share.
    pub fn log_densities(&self, x: &Dense<f32>) -> Vec<f64> {
        let cols = self.mean.len();
        let mut white = x.values().to_vec();
        white.chunks_exact_mut(cols).for_each(|row| sortal_core::kernels::add_scaled(row, -1.0, &self.mean));
        if self.whitener.shape().len() == 1 {
            white
                .chunks_exact_mut(cols)
                .for_each(|row| row.iter_mut().zip(self.whitener.iter()).for_each(|(value, factor)| *value *= factor));
        } else {
            white = self.packed.get_or_init(|| Packed::from_columns(&self.whitener, cols)).product(&white);
        }
        white.chunks_exact(cols).map(|row| self.constant - 0.5 * dot(row, row).min(1e30)).collect()
    }
}

/// Fitted normal distributions, one or more for each class.
#[derive(Clone, Serialize, Deserialize)]
pub struct GaussianModel {
    classes: usize,
    components: Vec<Component>,
}

impl GaussianModel {
    pub(super) fn new(classes: usize, components: Vec<Component>) -> Self {
        Self { classes, components }
    }

    fn components_of(&self, class: usize) -> impl Iterator<Item = &Component> {
        self.components.iter().filter(move |component| component.class == class)
    }
}

impl Scorer for GaussianModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        score_blocks(x, self.classes, |rows, scores| {
            let rows = x.dense_rows(rows);
            scores.fill(f64::NEG_INFINITY);
            for component in &self.components {
                for (score, density) in
                    scores[component.class..].iter_mut().step_by(self.classes).zip(component.log_densities(&rows))
                {
                    *score = score.max(density) + (-(*score - density).abs()).exp().ln_1p();
                }
            }
            scores.chunks_exact_mut(self.classes).for_each(crate::stats::log_softmax);
        })
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let fits = |part: &Component| {
            part.class < classes
                && part.mean.len() == features
                && [&[features][..], &[features; 2]].contains(&part.whitener.shape())
        };
        let covers_all = (0..classes).all(|class| self.components_of(class).next().is_some());
        Error::unless_sound(
            self.classes == classes && covers_all && self.components.iter().all(fits),
            "the normal distributions",
        )
    }

    fn details(&self, names: &Names) -> Value {
        let means = |class: usize| self.components_of(class).map(|component| &component.mean[..]).collect::<Vec<_>>();
        let classes = || names.classes.iter().enumerate();
        json!({
            "means": classes().map(|(class, name)| json!({"class": name, "means": means(class)})).collect::<Value>(),
            "text": classes().map(|(class, name)| format!("{}: {}", quoted(name), count(means(class).len(), "normal distribution"))).collect::<Value>(),
        })
    }
}
