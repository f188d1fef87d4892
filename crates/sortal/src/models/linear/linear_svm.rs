//! The linear support vector machine, each class against the rest. It minimises
//!
//! ```text
//! (‖w‖² + b²) / 2  +  C · Σ sᵢ · max(0, 1 − yᵢ (w · xᵢ + b))^q
//! ```
//!
//! with q = 1 (hinge) or 2 (squared hinge): the objective of liblinear and of `LinearSVC`.

use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::{Result, parallel, with_design};

use super::dual::Dual;
use super::loss::Loss;
use super::smooth::SmoothFit;
use super::{LinearModel, Penalty, against_the_rest};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, WarmStart, require};
use crate::optim::lbfgs::Convergence;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HingeLoss {
    Hinge,
    SquaredHinge,
}

/// The settings of a linear support vector machine.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinearSvm {
    #[serde(rename = "C")]
    pub c: f64,
    pub loss: HingeLoss,
    pub penalty: Penalty,
    pub fit_intercept: bool,
    /// About the share of the objective that may be left ungained.
    pub tol: f64,
    pub max_iter: usize,
}

impl Default for LinearSvm {
    fn default() -> Self {
        Self {
            c: 1.0,
            loss: HingeLoss::SquaredHinge,
            penalty: Penalty::L2,
            fit_intercept: true,
            tol: 1e-6,
            max_iter: 5000,
        }
    }
}

impl Learner for LinearSvm {
    type Model = LinearModel;

    fn rough() -> Value {
        json!({"tol": 1e-3})
    }

    fn validate(&self) -> Result<()> {
        require(self.c > 0.0 && self.c <= 1e12 && self.tol > 0.0, "C must lie between 0 and 1e12, and tol above 0")?;
        let is_offered =
            self.penalty == Penalty::L2 || (self.penalty, self.loss) == (Penalty::L1, HingeLoss::SquaredHinge);
        require(is_offered, "penalty must be l2, or l1 with loss=squared_hinge")
    }

    fn grids(&self, problem: &Problem, _: &Params) -> Vec<Grid> {
        vec![Grid::penalty_path(problem, if self.penalty == Penalty::L1 { 6 } else { 3 })]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        warm_start: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<LinearModel> {
        let Self { c, fit_intercept, tol, max_iter, .. } = *self;
        let Problem { labels, weights, classes, .. } = *problem;
        if self.loss == HingeLoss::SquaredHinge {
            let fit = SmoothFit {
                loss: Loss::SquaredHinge,
                c,
                l1_ratio: f64::from(self.penalty == Penalty::L1),
                fit_intercept,
                tol,
                max_iter,
            };
            return with_design!(problem.x, |x| fit.solve(x, labels, weights, classes, warm_start, context));
        }
        let duals: &mut Vec<Dual> =
            warm_start.get_or_insert(|| against_the_rest(classes).map(|class| Dual::new(problem, class)).collect());
        let solve = |dual: &mut Dual| with_design!(problem.x, |x| dual.solve(x, weights, self, context));
        let ends = parallel::try_map(duals.iter_mut(), solve)?;
        Ok(LinearModel::from_classes(
            &duals.iter().map(|dual| dual.weights.clone()).collect::<Vec<_>>(),
            Convergence::of_all(ends),
        ))
    }
}
