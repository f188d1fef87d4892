use serde::{Deserialize, Serialize};
use sortal_core::kernels::{add_scaled, vectorized};
use sortal_core::matrix::{Dense, Design, Matrix};
use sortal_core::{Error, Result, Tensor};

use super::NaiveBayes;
use super::column::Summary;
use crate::models::learner::{Scorer, score_blocks};
use crate::stats::log_softmax;

/// How a column's rows of the table are read.
const CONSTANT: u8 = 0;
/// Three rows: the mean, −1 / (2 · variance), and −ln(variance) / 2.
const NORMAL: u8 = 1;
/// One row of log rates, which is multiplied by the value less the row's knot.
const COUNTS: u8 = 2;
/// One row of log probabilities for each level; its knot is the highest value in the level.
const LEVELS: u8 = 3;

/// Fitted naive Bayes.
#[derive(Clone, Serialize, Deserialize)]
pub struct BayesModel {
    log_priors: Vec<f64>,
    rules: Tensor<u8>,
    /// Where each column's rows begin, and where the last column's end.
    starts: Tensor<u32>,
    knots: Tensor<f32>,
    /// One column per class.
    table: Tensor<f64>,
}

impl BayesModel {
    pub(super) fn new(settings: &NaiveBayes, log_priors: Vec<f64>, summaries: &[Summary]) -> Self {
        let classes = log_priors.len();
        let alpha = settings.alpha.max(1e-10);
        let mut largest_variance = 0.0f64;
        let mut count_totals = vec![0.0; classes];
        let smoothed = |[sum, weight]: [f64; 2], lowest: f32| (sum - f64::from(lowest) * weight).max(0.0) + alpha;
        for summary in summaries {
            match summary {
                Summary::Normal { overall, .. } => largest_variance = largest_variance.max(overall.variance()),
                Summary::Counts { lowest, sums } => {
                    count_totals.iter_mut().zip(sums).for_each(|(total, &sums)| *total += smoothed(sums, *lowest))
                }
                Summary::Levels(_) => {}
            }
        }
        let mut rules = Vec::new();
        let mut starts = vec![0];
        let mut knots = Vec::new();
        let mut table = Vec::new();
        for summary in summaries {
            let mut add_row = |knot: f32, value: &dyn Fn(usize) -> f64| {
                knots.push(knot);
                table.extend((0..classes).map(value));
            };
            rules.push(match summary {
                Summary::Normal { overall, .. } if overall.variance() <= 0.0 => CONSTANT,
                Summary::Normal { classes, overall } => {
                    // A class with nothing but missing values here is taken to be like all rows.
                    let moments = |class: usize| if classes[class].is_empty() { overall } else { &classes[class] };
                    let floor =
                        settings.var_smoothing * largest_variance + settings.var_floor.max(1e-12) * overall.variance();
                    add_row(0.0, &|class| moments(class).mean());
                    add_row(0.0, &|class| -0.5 / (moments(class).variance() + floor));
                    add_row(0.0, &|class| -0.5 * (moments(class).variance() + floor).ln());
                    NORMAL
                }
                Summary::Counts { lowest, sums } => {
                    add_row(*lowest, &|class| (smoothed(sums[class], *lowest) / count_totals[class]).ln());
                    COUNTS
                }
                Summary::Levels(levels) => {
                    let total = |class: usize| {
                        levels.iter().filter_map(|(_, weights)| weights.get(class)).map(|weight| weight + alpha).sum()
                    };
                    let totals: Vec<f64> = (0..classes).map(total).collect();
                    for (edge, weights) in levels {
                        add_row(*edge, &|class| {
                            weights.get(class).map_or(0.0, |weight| ((weight + alpha) / totals[class]).ln())
                        });
                    }
                    LEVELS
                }
            });
            starts.push(knots.len() as u32);
        }
        Self {
            log_priors,
            rules: rules.into(),
            starts: starts.into(),
            table: Tensor::new(&[knots.len(), classes], table),
            knots: knots.into(),
        }
    }

    /// For columns of counts or levels: one log probability per class, for each column or level in turn.
    pub fn log_probabilities(&self) -> &[f64] {
        &self.table
    }

    /// The log odds of one class against another before any feature is seen, and what each feature adds.
    pub(crate) fn evidence(&self, features: &[f32], [class, other]: [usize; 2]) -> (f64, Vec<f64>) {
        let mut scores = self.log_priors.clone();
        let term = |(col, &value): (usize, &f32)| {
            scores.fill(0.0);
            self.add(col, value, 1.0, &mut scores);
            scores[class] - scores[other]
        };
        (self.log_priors[class] - self.log_priors[other], features.iter().enumerate().map(term).collect())
    }

    /// Adds `sign` times the log likelihood of one value to each class's score.
    #[inline(always)]
    fn add(&self, col: usize, value: f32, sign: f64, scores: &mut [f64]) {
        let start = self.starts[col] as usize;
        let end = self.starts[col + 1] as usize;
        let classes = scores.len();
        let row = |offset: usize| &self.table[(start + offset) * classes..][..classes];
        match self.rules[col] {
            _ if value.is_nan() => {}
            NORMAL => {
                for (((score, mean), factor), constant) in scores.iter_mut().zip(row(0)).zip(row(1)).zip(row(2)) {
                    *score += sign * (factor * (f64::from(value) - mean).powi(2) + constant);
                }
            }
            COUNTS => add_scaled(scores, sign * (f64::from(value) - f64::from(self.knots[start])).max(0.0), row(0)),
            LEVELS => add_scaled(scores, sign, row(self.knots[start..end - 1].partition_point(|&edge| edge < value))),
            _ => {}
        }
    }
}

impl Scorer for BayesModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        // A sparse row starts from the score of all zeros, and corrects it where it differs.
        let mut start = self.log_priors.clone();
        if let Matrix::Sparse(_) = x {
            (0..x.cols()).for_each(|col| self.add(col, 0.0, 1.0, &mut start));
        }
        score_blocks(x, start.len(), |rows, scores| {
            for (row, scores) in rows.zip(scores.chunks_exact_mut(start.len())) {
                scores.copy_from_slice(&start);
                vectorized(
                    #[inline(always)]
                    || match x {
                        Matrix::Dense(x) => {
                            for (col, value) in x.entries(row) {
                                self.add(col, value, 1.0, scores);
                            }
                        }
                        Matrix::Wide(x) => {
                            for (col, value) in x.entries(row) {
                                self.add(col, value as f32, 1.0, scores);
                            }
                        }
                        Matrix::Sparse(x) => {
                            for (col, value) in x.entries(row) {
                                self.add(col, 0.0, -1.0, scores);
                                self.add(col, value, 1.0, scores);
                            }
                        }
                    },
                );
                log_softmax(scores);
            }
        })
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let rows_fit = |(&rule, span): (&u8, &[u32])| {
            matches!(
                (rule, span[1].checked_sub(span[0])),
                (CONSTANT, Some(0)) | (NORMAL, Some(3)) | (COUNTS, Some(1)) | (LEVELS, Some(1..))
            )
        };
        let columns_fit = self.rules.len() == features
            && self.starts.len() == features + 1
            && self.rules.iter().zip(self.starts.windows(2)).all(rows_fit);
        let table_fits =
            self.table.shape() == [self.knots.len(), classes] && self.starts.last() == Some(&(self.knots.len() as u32));
        Error::unless_sound(columns_fit && table_fits && self.log_priors.len() == classes, "the tables of naive Bayes")
    }
}
