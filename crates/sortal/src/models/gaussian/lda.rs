//! Linear discriminant analysis (Fisher, 1936): normal classes that share one covariance Σ,
//! which is shrunk to `(1 − shrinkage) Σ + shrinkage · mean variance · I`.

use serde::Deserialize;
use sortal_core::Result;

use super::{check_size, shrinkage_path};
use crate::models::LinearModel;
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, WarmStart, log_priors, require};
use crate::stats::classes::{ClassMoments, Discriminants};
use crate::stats::scatter::{mean_diagonal, whitener};

/// The settings of linear discriminant analysis.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lda {
    pub shrinkage: Option<f64>,
    /// Each class's share, if not as in the training rows.
    pub priors: Option<Vec<f64>>,
}

impl Learner for Lda {
    type Model = LinearModel;

    fn validate(&self) -> Result<()> {
        require(
            self.shrinkage.is_none_or(|shrinkage| (0.0..=1.0).contains(&shrinkage)),
            "shrinkage must lie between 0 and 1",
        )
    }

    fn grids(&self, _: &Problem, _: &Params) -> Vec<Grid> {
        vec![shrinkage_path()]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        warm_start: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<LinearModel> {
        check_size(1, problem.x.cols())?;
        self.fit_moments(warm_start.get_or_try_insert(|| problem.moments(true, context))?)
    }
}

impl Lda {
    /// From moments with one covariance for all classes.
    pub fn fit_moments(&self, moments: &ClassMoments) -> Result<LinearModel> {
        let within = moments.covariance(0);
        let shrinkage = self.shrinkage.unwrap_or(0.0);
        let means = &moments.means;
        let (whitener, _) = whitener(&within, 1.0 - shrinkage, shrinkage * mean_diagonal(&within), moments.rounding)?;
        // Measured from the middle of the means, the weights stay small enough for f32.
        let middle: Vec<f64> = (0..within.nrows())
            .map(|col| means.iter().map(|mean| mean[col]).sum::<f64>() / means.len() as f64)
            .collect();
        let of_class = |((weights, at_middle), log_prior): ((Vec<f64>, f64), f64)| {
            let mut weights: Vec<f64> = weights.iter().map(|&weight| f64::from(weight as f32)).collect();
            weights.push(log_prior + at_middle - sortal_core::kernels::dot(&weights, &middle));
            weights
        };
        let functions = Discriminants::new(whitener, means, &middle).functions().into_iter();
        let mut all: Vec<Vec<f64>> = functions.zip(log_priors(&self.priors, &moments.totals)?).map(of_class).collect();
        if let [first, second] = &all[..] {
            all = vec![second.iter().zip(first).map(|(second, first)| second - first).collect()];
        }
        Ok(LinearModel::from_classes(&all, None))
    }
}
