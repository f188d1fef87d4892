//! Linear discriminant analysis (Fisher, 1936): normal classes that share one covariance Σ,
//! which is shrunk to `(1 − shrinkage) Σ + shrinkage · mean variance · I`.

use faer::Mat;
use serde::Deserialize;
use sortal_core::{Context, Result};

use super::{check_size, shrinkage_path};
use crate::models::LinearModel;
use crate::models::learner::{Axis, Learner, Memo, Params, Problem, require};
use crate::stats::scatter::{ClassScatter, mean_diagonal, whitener};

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

    fn axes(&self, _: &Problem, _: &Params) -> Vec<Axis> {
        vec![shrinkage_path()]
    }

    fn fit_again(&self, problem: &Problem, memo: &mut Memo, context: &Context) -> Result<LinearModel> {
        let (cols, classes, shrinkage) = (problem.x.cols(), problem.classes, self.shrinkage.unwrap_or(0.0));
        check_size(1, cols)?;
        let log_priors = problem.log_priors(&self.priors)?;
        let ClassScatter { means, within } =
            memo.get_or_try_insert(|| ClassScatter::new(problem.x, problem.labels, problem.weights, classes, context))?;
        let (whitener, _) = whitener(within, 1.0 - shrinkage, shrinkage * mean_diagonal(within))?;
        // Measured from the middle of the means, the weights stay small enough for f32.
        let middle: Vec<f64> =
            (0..cols).map(|col| means.iter().map(|mean| mean[col]).sum::<f64>() / classes as f64).collect();
        let white = &whitener * Mat::from_fn(cols, classes, |col, class| means[class][col] - middle[col]);
        let weights = whitener.transpose() * &white;
        let of_class = |class: usize| {
            let mut weights: Vec<f64> =
                weights.col_as_slice(class).iter().map(|&weight| f64::from(weight as f32)).collect();
            weights.push(
                log_priors[class]
                    - 0.5 * white.col(class).squared_norm_l2()
                    - sortal_core::kernels::dot(&weights, &middle),
            );
            weights
        };
        let mut all: Vec<Vec<f64>> = (0..classes).map(of_class).collect();
        if classes == 2 {
            all = vec![all[1].iter().zip(&all[0]).map(|(second, first)| second - first).collect()];
        }
        Ok(LinearModel::from_classes(&all, None))
    }
}
