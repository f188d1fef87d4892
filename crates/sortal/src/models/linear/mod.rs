//! Models whose scores are linear in the features.

mod dual;
mod linear_svm;
mod logistic;
mod loss;
mod model;
mod objective;
mod perceptron;
mod preconditioner;
mod smooth;
mod standard_errors;
mod summed;
#[cfg(test)]
mod tests;

pub use linear_svm::{HingeLoss, LinearSvm};
pub use logistic::{Logistic, LogisticLoss};
pub(crate) use loss::Loss;
pub use model::{LinearModel, Penalty};
pub use perceptron::Perceptron;

use sortal_core::matrix::{Design, Real};

/// `weights · row`, where the last weight is the intercept.
fn score(x: &impl Design, row: usize, weights: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    x.entries(row).enumerate().for_each(|(index, (col, value))| sums[index % 4] += weights[col] * value.wide());
    sums.iter().sum::<f64>() + weights[weights.len() - 1]
}

/// `weights += step · row`, with `intercept` as the row's last value.
fn add_row(weights: &mut [f64], step: f64, x: &impl Design, row: usize, intercept: f64) {
    x.entries(row).for_each(|(col, value)| weights[col] += step * value.wide());
    weights[weights.len() - 1] += step * intercept;
}

/// The classes that each get a model against the rest; of two, only the second.
fn against_the_rest(classes: usize) -> std::ops::Range<u32> {
    (classes - LinearModel::width(classes)) as u32..classes as u32
}
