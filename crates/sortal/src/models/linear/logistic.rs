//! Logistic and softmax regression. With row weights sᵢ that sum to S, it minimises
//!
//! ```text
//! Σ sᵢ · logloss(yᵢ, W xᵢ + b) / S  +  ((1 − ρ) ‖W‖² / 2 + ρ ‖W‖₁) / (C · S)
//! ```
//!
//! where ρ is `l1_ratio`. This is the objective of scikit-learn's `LogisticRegression`: two
//! classes share one vector of weights, and the intercepts are not penalised.

use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::matrix::Design;
use sortal_core::{Context, Result, with_design};

use super::loss::Loss;
use super::smooth::SmoothFit;
use super::{LinearModel, Penalty, standard_errors};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, WarmStart, count_classes, require};
use crate::optim::lbfgs::Convergence;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogisticLoss {
    LogLoss,
    /// The log loss times (1 − p)^gamma, so that easy rows count less (Lin et al., 2017).
    Focal,
}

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
    pub loss: LogisticLoss,
    pub gamma: f64,
    /// Whether to work out standard errors, for a small model with the log loss and an L2 penalty.
    pub standard_errors: bool,
}

impl Default for Logistic {
    fn default() -> Self {
        Self {
            c: 1.0,
            l1_ratio: 0.0,
            penalty: None,
            fit_intercept: true,
            tol: 1e-7,
            max_iter: 2000,
            loss: LogisticLoss::LogLoss,
            gamma: 2.0,
            standard_errors: true,
        }
    }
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
        let classes = count_classes(x.rows(), labels, weights)?;
        self.solve(x, labels, weights, classes, &mut WarmStart::default(), context)
    }

    /// The fitted numbers in f64, from a `start` of the same layout if one is given: for each feature
    /// and then for the intercept, one per class; for two classes, the second's alone.
    pub fn coefficients(
        &self,
        problem: &Problem,
        start: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Vec<f64>, Convergence)> {
        self.validate()?;
        with_design!(problem.x, |x| self.smooth_fit().coefficients(x, problem, start, context))
    }

    pub(super) fn smooth_fit(&self) -> SmoothFit {
        let loss = if self.loss == LogisticLoss::Focal { Loss::Focal(self.gamma) } else { Loss::Log };
        let Self { c, fit_intercept, tol, max_iter, .. } = *self;
        SmoothFit { loss, c, l1_ratio: self.l1_share(), fit_intercept, tol, max_iter }
    }

    fn l1_share(&self) -> f64 {
        match self.penalty {
            Some(Penalty::L1) => 1.0,
            Some(Penalty::L2) => 0.0,
            Some(Penalty::Elasticnet) if self.l1_ratio == 0.0 => 0.5,
            Some(Penalty::Elasticnet) | None => self.l1_ratio,
        }
    }

    fn solve(
        &self,
        x: &impl Design,
        labels: &[u32],
        weights: &[f64],
        classes: usize,
        warm_start: &mut WarmStart,
        context: &Context,
    ) -> Result<LinearModel> {
        let fit = self.smooth_fit();
        let mut model = fit.solve(x, labels, weights, classes, warm_start, context)?;
        if self.standard_errors && fit.loss == Loss::Log && fit.l1_ratio == 0.0 && fit.fit_intercept {
            model.standard_errors = standard_errors::of(&model, x, weights, fit.c);
        }
        Ok(model)
    }
}

impl Learner for Logistic {
    type Model = LinearModel;

    fn rough() -> Value {
        json!({"tol": 1e-3, "standard_errors": false})
    }

    fn validate(&self) -> Result<()> {
        require(self.c > 0.0 && self.tol > 0.0, "C and tol must be above 0")?;
        require((0.0..=20.0).contains(&self.gamma), "gamma must lie between 0 and 20")?;
        require((0.0..=1.0).contains(&self.l1_ratio), "l1_ratio must lie between 0 and 1")
    }

    fn grids(&self, problem: &Problem, _: &Params) -> Vec<Grid> {
        // An L1 penalty keeps every weight at zero for the first steps.
        vec![Grid::penalty_path(problem, if self.l1_share() > 0.0 { 7 } else { 4 })]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        warm_start: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<LinearModel> {
        with_design!(problem.x, |x| self.solve(
            x,
            problem.labels,
            problem.weights,
            problem.classes,
            warm_start,
            context
        ))
    }
}
