//! Quadratic discriminant analysis: each class is normal with its own covariance Σ. `shrinkage`
//! draws Σ towards its mean variance times I, and `reg_param` towards I (Friedman, 1989).

use serde::Deserialize;
use sortal_core::{Context, Result, parallel};

use super::model::{Component, GaussianModel};
use super::{check_size, shrinkage_path};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, WarmStart, log_priors, require};
use crate::stats::classes::ClassMoments;
use crate::stats::scatter::{mean_diagonal, whitener};

/// The settings of quadratic discriminant analysis.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qda {
    pub shrinkage: Option<f64>,
    pub reg_param: f64,
    /// Each class's share, if not as in the training rows.
    pub priors: Option<Vec<f64>>,
}

impl Learner for Qda {
    type Model = GaussianModel;

    fn validate(&self) -> Result<()> {
        let is_share = |value: f64| (0.0..=1.0).contains(&value);
        require(
            self.shrinkage.is_none_or(is_share) && is_share(self.reg_param),
            "shrinkage and reg_param must lie between 0 and 1",
        )
    }

    fn grids(&self, _: &Problem, fixed: &Params) -> Vec<Grid> {
        if fixed.contains_key("reg_param") { Vec::new() } else { vec![shrinkage_path()] }
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        warm_start: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<GaussianModel> {
        check_size(problem.classes, problem.x.cols())?;
        self.fit_moments(warm_start.get_or_try_insert(|| problem.moments(false, context))?, context)
    }
}

impl Qda {
    /// From moments with a covariance for each class.
    pub fn fit_moments(&self, moments: &ClassMoments, context: &Context) -> Result<GaussianModel> {
        let log_priors = log_priors(&self.priors, &moments.totals)?;
        let classes = moments.totals.len();
        let variances: Vec<f64> = (0..classes).map(|class| mean_diagonal(&moments.covariance(class))).collect();
        let typical = Some(variances.iter().sum::<f64>() / variances.len() as f64)
            .filter(|&typical| typical > 1e-20)
            .unwrap_or(1.0);
        let component = |class: usize| {
            context.check()?;
            // A class of one row has no spread of its own, and borrows that of the others.
            let (shrinkage, variance) = if variances[class] > 1e-12 * typical {
                (self.shrinkage.unwrap_or(0.0), variances[class])
            } else {
                (1.0, typical)
            };
            let kept = 1.0 - self.reg_param;
            let keep = kept * (1.0 - shrinkage);
            let ridge = kept * shrinkage * variance + self.reg_param;
            let whitener = whitener(&moments.covariance(class), keep, ridge, moments.rounding)?;
            Ok(Component::full(class, log_priors[class], &moments.means[class], whitener))
        };
        Ok(GaussianModel::new(classes, parallel::try_map(0..classes, component)?))
    }
}
