//! A mixture of normal distributions for each class, fitted to that class's rows by maximum
//! likelihood with EM (Dempster, Laird and Rubin, 1977) from a k-means start.

use serde::Deserialize;
use sortal_core::matrix::{Dense, Design, Matrix};
use sortal_core::{Context, Result, parallel};

use super::check_size;
use super::model::{Component, GaussianModel};
use crate::models::learner::{
    Budget, Grid, Learner, Params, Problem, Walk, WarmStart, log_priors, require, two_digits,
};
use crate::optim::kmeans::{self, Centres};
use crate::stats::scatter::{Weighted, mean, scatter, total, variances, whitener};
use crate::stats::softmax;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Covariance {
    Full,
    Diag,
}

/// The settings of a Gaussian mixture per class.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mixture {
    /// For each class; one with few rows gets fewer.
    pub n_components: usize,
    pub covariance_type: Covariance,
    /// Added to every variance.
    pub reg_covar: f64,
    pub max_iter: usize,
    /// Stop once a round gains less than this in mean log likelihood.
    pub tol: f64,
    /// Each class's share, if not as in the training rows.
    pub priors: Option<Vec<f64>>,
}

impl Default for Mixture {
    fn default() -> Self {
        Self {
            n_components: 1,
            covariance_type: Covariance::Full,
            reg_covar: 1e-6,
            max_iter: 100,
            tol: 1e-3,
            priors: None,
        }
    }
}

impl Mixture {
    fn fit_class(
        &self,
        x: Dense<f32>,
        weights: &[f64],
        class: usize,
        log_prior: f64,
        context: &Context,
    ) -> Result<Vec<Component>> {
        const MIN_ROWS_EACH: usize = 5;
        let centres =
            kmeans::centres(&x, self.n_components.min(x.rows() / MIN_ROWS_EACH), 20, &mut context.rng("mixture"));
        let mut members: Vec<Vec<Weighted>> = vec![Vec::new(); centres.rows()];
        for (row, (centre, _)) in Centres::new(centres.values(), x.cols()).nearest(x.values()).into_iter().enumerate() {
            members[centre].push((row, weights[row]));
        }
        let rows = Matrix::Dense(x.clone());
        let class_total = weights.iter().sum::<f64>();
        let mut components = Vec::new();
        let mut before = f64::NEG_INFINITY;
        for _ in 0..self.max_iter {
            context.check()?;
            let estimate = |members: &Vec<Weighted>| {
                let mean = mean(&rows, members);
                let log_share = log_prior + (total(members) / class_total).ln();
                match self.covariance_type {
                    Covariance::Diag => Ok(Component::diagonal(
                        class,
                        log_share,
                        &mean,
                        &variances(&rows, members, &mean),
                        self.reg_covar,
                    )),
                    Covariance::Full => {
                        let scatter = scatter(&rows, members, |_| &mean, context)?;
                        let whitener = whitener(&scatter, total(members).recip(), self.reg_covar, 1e-6)?;
                        Ok(Component::full(class, log_share, &mean, whitener))
                    }
                }
            };
            components = members.iter().filter(|members| !members.is_empty()).map(estimate).collect::<Result<_>>()?;
            let densities: Vec<Vec<f64>> = components.iter().map(|component| component.log_densities(&x)).collect();
            let mut likelihood = 0.0;
            let mut shares = vec![0.0; components.len()];
            members = vec![Vec::new(); components.len()];
            for (row, weight) in weights.iter().enumerate() {
                shares.iter_mut().zip(&densities).for_each(|(share, densities)| *share = densities[row]);
                likelihood += softmax(&mut shares) * weight / class_total;
                members
                    .iter_mut()
                    .zip(&shares)
                    .filter(|&(_, &share)| share > 1e-6)
                    .for_each(|(members, share)| members.push((row, weight * share)));
            }
            if components.len() == 1 || (likelihood - std::mem::replace(&mut before, likelihood)).abs() < self.tol {
                break;
            }
        }
        Ok(components)
    }
}

impl Learner for Mixture {
    type Model = GaussianModel;

    fn validate(&self) -> Result<()> {
        require(
            (1..=1000).contains(&self.n_components) && self.max_iter > 0,
            "n_components must lie between 1 and 1000, and max_iter be above 0",
        )?;
        require((0.0..1e20).contains(&self.reg_covar), "reg_covar must be finite and not negative")
    }

    fn grids(&self, problem: &Problem, _: &Params) -> Vec<Grid> {
        const MAX_FULL_FEATURES: usize = 150;
        let variance = problem.spread() / problem.x.cols() as f64;
        vec![
            Grid::new(
                "covariance_type",
                [if problem.x.cols() <= MAX_FULL_FEATURES { "full" } else { "diag" }],
                Walk::From(0),
            ),
            Grid::new("n_components", [1, 2, 3, 5, 8, 13], Walk::From(1)),
            Grid::new(
                "reg_covar",
                [1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0].map(|share| two_digits(share * variance)),
                Walk::From(3),
            ),
        ]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<GaussianModel> {
        check_size(
            if self.covariance_type == Covariance::Full { problem.classes * self.n_components } else { 0 },
            problem.x.cols(),
        )?;
        let log_priors = log_priors(&self.priors, &problem.class_totals())?;
        let fit_class = |(class, rows): (usize, Vec<usize>)| {
            let weights: Vec<f64> = rows.iter().map(|&row| problem.weights[row]).collect();
            self.fit_class(problem.x.dense_rows(rows.into_iter()), &weights, class, log_priors[class], context)
        };
        let components = parallel::try_map(problem.rows_by_class().into_iter().enumerate(), fit_class)?;
        Ok(GaussianModel::new(problem.classes, components.concat()))
    }
}
