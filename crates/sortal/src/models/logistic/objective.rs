//! The loss of a linear model, and its gradient, in one pass over the data.

use sortal_core::kernels::{add_scaled, par_add_scaled, par_dot};
use sortal_core::matrix::{Design, Real};

use super::preconditioner::Preconditioner;
use crate::optim::lbfgs::Objective;
use crate::stats::{sigmoid, softmax, softplus};

/// A point holds one row of `width` weights per column of the data, then one row of intercepts.
pub struct LogLoss<'a, D: Design> {
    pub x: &'a D,
    pub labels: &'a [u32],
    /// Row weights that sum to 1.
    pub shares: Vec<f64>,
    /// 1 for two classes, and otherwise their number.
    pub width: usize,
    pub l2: f64,
    pub fit_intercept: bool,
    /// For each row and class at the point last evaluated: share × (probability − label).
    pub residuals: Vec<D::Value>,
    pub preconditioner: &'a mut Preconditioner<D::Value>,
}

/// Replaces a row's scores by probability − label, and returns the row's loss.
fn residuals(scores: &mut [f64], label: usize) -> f64 {
    if let [score] = scores {
        let sign = if label == 1 { -1.0 } else { 1.0 };
        let loss = softplus(sign * *score);
        *score = sign * sigmoid(sign * *score);
        return loss;
    }
    let true_score = scores[label];
    let loss = softmax(scores) - true_score;
    scores[label] -= 1.0;
    loss
}

impl<D: Design> LogLoss<'_, D> {
    /// The second derivative of each row's loss in each of its scores.
    fn curvatures(&self) -> Vec<D::Value> {
        let mut curvatures = self.residuals.clone();
        for (row, &share) in
            curvatures.chunks_exact_mut(self.width).zip(&self.shares).filter(|&(_, &share)| share > 0.0)
        {
            for value in row {
                let miss = (value.wide() / share).abs().min(1.0);
                *value = Real::narrow(share * miss * (1.0 - miss));
            }
        }
        curvatures
    }
}

impl<T: Real, D: Design<Value = T>> Objective<T> for LogLoss<'_, D> {
    fn evaluate(&mut self, point: &[T], gradient: &mut [T]) -> f64 {
        /// Smaller residuals would turn subnormal, which is very slow and changes nothing.
        const NEGLIGIBLE: f64 = 1e-25;
        let width = self.width;
        let (weights, intercepts) = point.split_at(point.len() - width);
        let (weight_gradient, intercept_gradient) = gradient.split_at_mut(weights.len());
        let link = |first: usize, block: &mut [T]| {
            let (mut loss, mut scores) = (0.0, vec![0.0; width]);
            for ((row, &label), share) in
                block.chunks_exact_mut(width).zip(&self.labels[first..]).zip(&self.shares[first..])
            {
                (0..width).for_each(|class| scores[class] = row[class].wide() + intercepts[class].wide());
                loss += share * residuals(&mut scores, label as usize);
                for (residual, value) in row.iter_mut().zip(&scores) {
                    *residual = if (share * value).abs() < NEGLIGIBLE { T::ZERO } else { T::narrow(share * value) };
                }
            }
            loss
        };
        let loss = self.x.sweep(weights, width, &mut self.residuals, link, weight_gradient);
        par_add_scaled(weight_gradient, self.l2, weights);
        intercept_gradient.fill(T::ZERO);
        if self.fit_intercept {
            for block in self.residuals.chunks(256 * width) {
                let mut sums = vec![T::ZERO; width];
                block.chunks_exact(width).for_each(|row| add_scaled(&mut sums, T::ONE, row));
                add_scaled(intercept_gradient, T::ONE, &sums);
            }
        }
        loss + 0.5 * self.l2 * par_dot(weights, weights)
    }

    fn prepare(&mut self, _: &[T], iteration: usize) -> bool {
        let Some(kind) = self.preconditioner.due(iteration) else { return false };
        let curvatures = self.curvatures();
        self.preconditioner.rebuild(kind, self.x, &curvatures, self.l2)
    }

    fn precondition(&self, vector: &mut [T]) {
        self.preconditioner.apply(vector);
    }
}
