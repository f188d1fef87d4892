//! Fits a linear model to any smooth loss by preconditioned L-BFGS.

use sortal_core::matrix::{Design, Real};
use sortal_core::{Context, Error, Result};

use super::LinearModel;
use super::loss::Loss;
use super::objective::LinearObjective;
use super::preconditioner::Preconditioner;
use crate::models::learner::{Problem, WarmStart};
use crate::optim::lbfgs::{Convergence, Lbfgs, Stop};
use crate::optim::polish::polish;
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
        let width = LinearModel::width(totals.len());
        let sum = totals.iter().sum::<f64>();
        let mut point = vec![T::ZERO; x.cols() * width];
        let logs: Vec<f64> = totals.iter().map(|total| (total / sum).max(1e-9).ln()).collect();
        let origin = if width == 1 { logs[0] } else { logs.iter().sum::<f64>() / width as f64 };
        point.extend((totals.len() - width..totals.len()).map(|class| match self.loss {
            _ if !self.fit_intercept => T::ZERO,
            Loss::SquaredHinge => T::narrow(2.0 * totals[class] / sum - 1.0),
            Loss::Log | Loss::Focal(_) => T::narrow(logs[class] - origin),
        }));
        Warm { point, preconditioner: self.preconditioner(x, width) }
    }

    pub fn preconditioner<T: Real>(&self, x: &impl Design<Value = T>, width: usize) -> Preconditioner<T> {
        Preconditioner::new(x, width, self.loss, self.fit_intercept, self.l1_ratio == 0.0)
    }

    fn strength(&self, weights: &[f64]) -> f64 {
        (self.c * weights.iter().sum::<f64>()).recip()
    }

    pub fn objective<'a, D: Design>(
        &self,
        x: &'a D,
        labels: &'a [u32],
        weights: &[f64],
        width: usize,
        preconditioner: &'a mut Preconditioner<D::Value>,
    ) -> LinearObjective<'a, D> {
        let total: f64 = weights.iter().sum();
        LinearObjective {
            x,
            loss: self.loss,
            labels,
            shares: weights.iter().map(|weight| weight / total).collect(),
            width,
            l2: self.strength(weights) * (1.0 - self.l1_ratio),
            fit_intercept: self.fit_intercept,
            residuals: vec![D::Value::ZERO; x.rows() * width],
            preconditioner,
        }
    }

    pub fn solver(&self, cols: usize, width: usize, weights: &[f64]) -> Lbfgs {
        let penalised = (cols + usize::from(self.loss.penalises_intercept())) * width;
        Lbfgs {
            tolerance: self.tol,
            max_iterations: self.max_iter,
            l1: self.strength(weights) * self.l1_ratio,
            penalised,
        }
    }

    fn minimize<D: Design>(
        &self,
        objective: &mut LinearObjective<D>,
        weights: &[f64],
        point: &mut Vec<D::Value>,
        context: &Context,
    ) -> Result<Convergence> {
        let convergence =
            self.solver(objective.x.cols(), objective.width, weights).minimize(objective, point, context)?;
        if convergence.objective.is_finite() {
            Ok(convergence)
        } else {
            Err(Error::input("the features hold numbers that are not finite, or are too large"))
        }
    }

    pub fn solve<D: Design>(
        &self,
        x: &D,
        labels: &[u32],
        weights: &[f64],
        classes: usize,
        warm_start: &mut WarmStart,
        context: &Context,
    ) -> Result<LinearModel> {
        let width = LinearModel::width(classes);
        let Warm { point, preconditioner } =
            warm_start.get_or_insert(|| self.cold_start(x, &class_totals(labels, weights, classes)));
        let convergence =
            self.minimize(&mut self.objective(x, labels, weights, width, preconditioner), weights, point, context)?;
        Ok(LinearModel::new(point, width, Some(convergence)))
    }

    /// The minimum with all its digits. A small problem in f64 is solved to rounding error, which costs next to nothing.
    pub fn coefficients<T: Real>(
        &self,
        x: &impl Design<Value = T>,
        problem: &Problem,
        start: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Vec<f64>, Convergence)> {
        const SMALL: usize = 10_000;
        let Warm { mut point, mut preconditioner } = self.cold_start(x, &problem.class_totals());
        let width = LinearModel::width(problem.classes);
        point.iter_mut().zip(start.unwrap_or_default()).for_each(|(value, &start)| *value = T::narrow(start));
        let mut objective = self.objective(x, problem.labels, problem.weights, width, &mut preconditioner);
        let convergence = self.minimize(&mut objective, problem.weights, &mut point, context)?;
        let is_curved = self.l1_ratio == 0.0 && self.c <= 1e4 && convergence.stop == Stop::Converged;
        if is_curved && T::PRECISION < 1e-10 && x.rows() * point.len() <= SMALL {
            polish(&mut objective, &mut point, context)?;
        }
        Ok((point.iter().map(|value| value.wide()).collect(), convergence))
    }
}
