//! Logistic and softmax regression. With row weights sᵢ that sum to S, it minimises
//!
//! ```text
//! Σ sᵢ · logloss(yᵢ, W xᵢ + b) / S  +  ((1 − ρ) ‖W‖² / 2 + ρ ‖W‖₁) / (C · S)
//! ```
//!
//! where ρ is `l1_ratio`. This is the objective of scikit-learn's `LogisticRegression`: two
//! classes share one vector of weights, and the intercepts are not penalised.

mod objective;
mod preconditioner;

use serde::Deserialize;
use sortal_core::matrix::{Design, Real};
use sortal_core::{Context, Error, Result, with_design};

use super::learner::{Axis, Learner, Memo, Params, Problem, require};
use super::linear::{LinearModel, Penalty};
use crate::optim::lbfgs::Lbfgs;
use crate::stats::class_totals;
use objective::LogLoss;
use preconditioner::Preconditioner;

/// The settings of logistic regression.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Logistic {
    /// The inverse strength of the penalty.
    #[serde(rename = "C")]
    pub c: f64,
    /// 0 for an L2 penalty, 1 for L1, or a mixture between.
    pub l1_ratio: f64,
    /// Another way to say `l1_ratio`.
    pub penalty: Option<Penalty>,
    pub fit_intercept: bool,
    /// Stop once steps gain less than this share of the objective.
    pub tol: f64,
    pub max_iter: usize,
}

impl Default for Logistic {
    fn default() -> Self {
        Self { c: 1.0, l1_ratio: 0.0, penalty: None, fit_intercept: true, tol: 1e-7, max_iter: 2000 }
    }
}

/// What one fit leaves for the next on the same rows.
struct Warm<T> {
    point: Vec<T>,
    preconditioner: Preconditioner<T>,
}

impl Logistic {
    /// Fits rows of either precision, whose `labels` are class numbers from 0.
    pub fn fit_design(
        &self,
        x: &impl Design,
        labels: &[u32],
        weights: &[f64],
        context: &Context,
    ) -> Result<LinearModel> {
        self.validate()?;
        let classes = super::learner::count_classes(x.rows(), labels, weights)?;
        self.solve(x, labels, weights, classes, &mut Memo::default(), context)
    }

    fn l1_share(&self) -> f64 {
        match self.penalty {
            Some(Penalty::L1) => 1.0,
            Some(Penalty::L2) => 0.0,
            Some(Penalty::Elasticnet) if self.l1_ratio == 0.0 => 0.5,
            Some(Penalty::Elasticnet) | None => self.l1_ratio,
        }
    }

    fn cold_start<T: Real>(&self, x: &impl Design<Value = T>, totals: &[f64]) -> Warm<T> {
        let width = LinearModel::width(totals.len());
        let mut point = vec![T::ZERO; (x.cols() + 1) * width];
        if self.fit_intercept {
            let sum: f64 = totals.iter().sum();
            let logs: Vec<f64> = totals.iter().map(|total| (total / sum).max(1e-9).ln()).collect();
            let origin = if width == 1 { logs[0] } else { logs.iter().sum::<f64>() / width as f64 };
            point
                .iter_mut()
                .rev()
                .take(width)
                .zip(logs.iter().rev())
                .for_each(|(value, log)| *value = T::narrow(log - origin));
        }
        Warm { point, preconditioner: Preconditioner::new(x, width, self.fit_intercept, self.l1_share() == 0.0) }
    }

    fn solve<D: Design>(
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
        let mut loss = LogLoss {
            x,
            labels,
            shares: weights.iter().map(|weight| weight / total).collect(),
            width,
            l2: strength * (1.0 - self.l1_share()),
            fit_intercept: self.fit_intercept,
            residuals: vec![D::Value::ZERO; x.rows() * width],
            preconditioner,
        };
        let solver = Lbfgs {
            tolerance: self.tol,
            max_iterations: self.max_iter,
            l1: strength * self.l1_share(),
            penalised: x.cols() * width,
        };
        let convergence = solver.minimize(&mut loss, point, context)?;
        if !convergence.objective.is_finite() {
            return Err(Error::input("the features hold numbers that are not finite, or are too large"));
        }
        Ok(LinearModel::new(point, width, Some(convergence)))
    }
}

impl Learner for Logistic {
    type Model = LinearModel;
    const ROUGH_TOLERANCE: Option<f64> = Some(1e-3);

    fn validate(&self) -> Result<()> {
        require(self.c > 0.0 && self.tol > 0.0, "C and tol must be above 0")?;
        require((0.0..=1.0).contains(&self.l1_ratio), "l1_ratio must lie between 0 and 1")
    }

    fn axes(&self, problem: &Problem, _: &Params) -> Vec<Axis> {
        // An L1 penalty keeps every weight at zero for the first steps.
        vec![Axis::penalty_path(problem, if self.l1_share() > 0.0 { 7 } else { 4 })]
    }

    fn fit_again(&self, problem: &Problem, memo: &mut Memo, context: &Context) -> Result<LinearModel> {
        with_design!(problem.x, |x| self.solve(x, problem.labels, problem.weights, problem.classes, memo, context))
    }
}

#[cfg(test)]
mod tests;
