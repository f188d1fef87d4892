//! Fits a linear model to any smooth loss by preconditioned L-BFGS.

use sortal_core::matrix::{Design, Real};
use sortal_core::{Context, Error, Result};

use super::LinearModel;
use super::loss::Loss;
use super::objective::LinearObjective;
use super::preconditioner::Preconditioner;
use crate::models::learner::Memo;
use crate::optim::lbfgs::Lbfgs;
use crate::stats::class_totals;

pub struct SmoothFit {
    pub loss: Loss,
    pub c: f64,
    pub l1_ratio: f64,
    pub fit_intercept: bool,
    pub tol: f64,
    pub max_iter: usize,
}

/// What one fit leaves for the next on the same rows.
struct Warm<T> {
    point: Vec<T>,
    preconditioner: Preconditioner<T>,
}

impl SmoothFit {
    /// No weights, and the intercepts that are best without them.
    fn cold_start<T: Real>(&self, x: &impl Design<Value = T>, totals: &[f64]) -> Warm<T> {
        let (width, sum) = (LinearModel::width(totals.len()), totals.iter().sum::<f64>());
        let mut point = vec![T::ZERO; x.cols() * width];
        let logs: Vec<f64> = totals.iter().map(|total| (total / sum).max(1e-9).ln()).collect();
        let origin = if width == 1 { logs[0] } else { logs.iter().sum::<f64>() / width as f64 };
        point.extend((totals.len() - width..totals.len()).map(|class| match self.loss {
            _ if !self.fit_intercept => T::ZERO,
            Loss::SquaredHinge => T::narrow(2.0 * totals[class] / sum - 1.0),
            Loss::Log | Loss::Focal(_) => T::narrow(logs[class] - origin),
        }));
        Warm {
            point,
            preconditioner: Preconditioner::new(x, width, self.loss, self.fit_intercept, self.l1_ratio == 0.0),
        }
    }

    pub fn solve<D: Design>(
        &self,
        x: &D,
        labels: &[u32],
        weights: &[f64],
        classes: usize,
        memo: &mut Memo,
        context: &Context,
    ) -> Result<LinearModel> {
        let (total, width) = (weights.iter().sum::<f64>(), LinearModel::width(classes));
        let Warm { point, preconditioner } =
            memo.get_or_insert(|| self.cold_start(x, &class_totals(labels, weights, classes)));
        let strength = (self.c * total).recip();
        let mut objective = LinearObjective {
            x,
            loss: self.loss,
            labels,
            shares: weights.iter().map(|weight| weight / total).collect(),
            width,
            l2: strength * (1.0 - self.l1_ratio),
            fit_intercept: self.fit_intercept,
            residuals: vec![D::Value::ZERO; x.rows() * width],
            preconditioner,
        };
        let penalised = (x.cols() + usize::from(self.loss.penalises_intercept())) * width;
        let solver =
            Lbfgs { tolerance: self.tol, max_iterations: self.max_iter, l1: strength * self.l1_ratio, penalised };
        let convergence = solver.minimize(&mut objective, point, context)?;
        if !convergence.objective.is_finite() {
            return Err(Error::input("the features hold numbers that are not finite, or are too large"));
        }
        Ok(LinearModel::new(point, width, Some(convergence)))
    }
}
