//! The loss of a linear model, and its gradient, in one pass over the data.

use sortal_core::kernels::{add_scaled, dot, par_add_scaled, par_dot, vectorized};
use sortal_core::matrix::{Design, Real};

use super::loss::{Loss, binary_log_loss};
use super::preconditioner::Preconditioner;
use crate::optim::lbfgs::Objective;
/// A point holds one row of `width` weights per column of the data, then one row of intercepts.
pub struct LinearObjective<'a, D: Design> {
    pub x: &'a D,
    pub loss: Loss,
    pub labels: &'a [u32],
    /// Row weights that sum to 1.
    pub shares: Vec<f64>,
    /// 1 for two classes, and otherwise their number.
    pub width: usize,
    pub l2: f64,
    pub fit_intercept: bool,
    /// For each row and class at the point last evaluated: share × the loss's derivative.
    pub residuals: Vec<D::Value>,
    pub preconditioner: &'a mut Preconditioner<D::Value>,
}

impl<D: Design> LinearObjective<'_, D> {
    /// Adds the gradient of the L2 penalty, and returns its value.
    pub fn add_penalty(&self, point: &[D::Value], gradient: &mut [D::Value]) -> f64 {
        let penalised = &point[..point.len() - if self.loss.penalises_intercept() { 0 } else { self.width }];
        par_add_scaled(&mut gradient[..penalised.len()], self.l2, penalised);
        0.5 * self.l2 * par_dot(penalised, penalised)
    }

    /// The second derivative of each row's loss in each of its scores.
    fn curvatures(&self) -> Vec<D::Value> {
        let mut curvatures = self.residuals.clone();
        for (row, &share) in
            curvatures.chunks_exact_mut(self.width).zip(&self.shares).filter(|&(_, &share)| share > 0.0)
        {
            for value in row {
                *value = Real::narrow(share * self.loss.curvature(value.wide() / share));
            }
        }
        curvatures
    }
}

impl<T: Real, D: Design<Value = T>> Objective<T> for LinearObjective<'_, D> {
    fn evaluate(&mut self, point: &[T], gradient: &mut [T]) -> f64 {
        /// Smaller residuals would turn subnormal, which is very slow and changes nothing.
        const NEGLIGIBLE: f64 = 1e-25;
        let width = self.width;
        let (weights, intercepts) = point.split_at(point.len() - width);
        let (weight_gradient, intercept_gradient) = gradient.split_at_mut(weights.len());
        let residual = |value: f64| T::narrow(if value.abs() < NEGLIGIBLE { 0.0 } else { value });
        let link = |first: usize, block: &mut [T]| {
            // Rows of one score each can go side by side through vectors.
            if (self.loss, width) == (Loss::Log, 1) {
                let shares = &self.shares[first..][..block.len()];
                let intercept = intercepts[0].wide();
                let mut losses = vec![0.0; block.len()];
                let rows = block.iter_mut().zip(&mut losses).zip(self.labels[first..].iter().zip(shares));
                vectorized(
                    #[inline(always)]
                    || {
                        for ((score, loss), (&label, share)) in rows {
                            let (own, derivative) = binary_log_loss(score.wide() + intercept, label == 1);
                            *loss = own;
                            *score = residual(share * derivative);
                        }
                    },
                );
                return dot(&losses, shares);
            }
            let mut loss = 0.0;
            let mut scores = vec![0.0; width];
            for ((row, &label), share) in
                block.chunks_exact_mut(width).zip(&self.labels[first..]).zip(&self.shares[first..])
            {
                (0..width).for_each(|class| scores[class] = row[class].wide() + intercepts[class].wide());
                loss += share * self.loss.gradients(&mut scores, label as usize);
                row.iter_mut().zip(&scores).for_each(|(out, value)| *out = residual(share * value));
            }
            loss
        };
        let loss = self.x.sweep(weights, width, &mut self.residuals, link, weight_gradient);
        intercept_gradient.fill(T::ZERO);
        if self.fit_intercept {
            for block in self.residuals.chunks(256 * width) {
                let mut sums = vec![T::ZERO; width];
                match &mut sums[..] {
                    [sum] => *sum = block.iter().fold(T::ZERO, |sum, &residual| sum + residual),
                    sums => block.chunks_exact(width).for_each(|row| add_scaled(sums, T::ONE, row)),
                }
                add_scaled(intercept_gradient, T::ONE, &sums);
            }
        }
        loss + self.add_penalty(point, gradient)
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
