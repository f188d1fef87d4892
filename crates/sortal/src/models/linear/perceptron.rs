//! The perceptron (Rosenblatt, 1958), each class against the rest: every mistake adds its row to
//! the weights. The averaged form keeps the mean of the weights over all steps (Freund and Schapire, 1999).

use rand::seq::SliceRandom;
use serde::Deserialize;
use sortal_core::matrix::Design;
use sortal_core::{Context, Result, parallel, with_design};

use super::{LinearModel, add_row, against_the_rest, score};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, Walk, WarmStart, require};

/// The settings of a perceptron.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Perceptron {
    pub average: bool,
    /// Passes over the rows; the plain form stops at one without a mistake.
    pub max_iter: usize,
    /// If given, it also stops once `n_iter_no_change` passes in a row lower the mean loss by less.
    pub tol: Option<f64>,
    pub n_iter_no_change: usize,
    pub eta0: f64,
    pub shuffle: bool,
    pub fit_intercept: bool,
}

impl Default for Perceptron {
    fn default() -> Self {
        Self {
            average: false,
            max_iter: 20,
            tol: None,
            n_iter_no_change: 5,
            eta0: 1.0,
            shuffle: true,
            fit_intercept: true,
        }
    }
}

impl Perceptron {
    /// Each class's weights with the intercept last, from a `start` of that layout if one is given; of
    /// two classes, the second's alone. With them, the most passes that a class took.
    pub fn coefficients(
        &self,
        problem: &Problem,
        start: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Vec<Vec<f64>>, usize)> {
        let len = problem.x.cols() + 1;
        let fit = |(place, class): (usize, u32)| {
            let start = start.and_then(|all| all.chunks_exact(len).nth(place)).map_or(vec![0.0; len], <[f64]>::to_vec);
            with_design!(problem.x, |x| self.fit_class(x, problem, class, start, context))
        };
        let fitted: Vec<(Vec<f64>, usize)> = parallel::try_map(against_the_rest(problem.classes).enumerate(), fit)?;
        let passes = fitted.iter().map(|&(_, passes)| passes).max().unwrap_or(0);
        Ok((fitted.into_iter().map(|(weights, _)| weights).collect(), passes))
    }

    fn fit_class(
        &self,
        x: &impl Design,
        problem: &Problem,
        class: u32,
        mut weights: Vec<f64>,
        context: &Context,
    ) -> Result<(Vec<f64>, usize)> {
        let rng = &mut context.rng("perceptron order");
        let intercept = f64::from(self.fit_intercept);
        let mut order: Vec<usize> = (0..x.rows()).filter(|&row| problem.weights[row] > 0.0).collect();
        // The mean of the weights is the last weights less each change times how late it came.
        let mut lateness = vec![0.0; x.cols() + 1];
        let mut steps = 0.0f64;
        let mut passes = 0;
        let mut lowest_loss = f64::INFINITY;
        let mut idle = 0;
        while passes < self.max_iter && idle < self.n_iter_no_change {
            context.check()?;
            if self.shuffle {
                order.shuffle(rng);
            }
            let mut mistakes = 0;
            let mut loss = 0.0;
            for &row in &order {
                let sign = if problem.labels[row] == class { 1.0 } else { -1.0 };
                let margin = sign * score(x, row, &weights);
                if margin <= 0.0 {
                    loss -= margin / order.len() as f64;
                    let step = self.eta0 * sign * problem.weights[row];
                    add_row(&mut weights, step, x, row, intercept);
                    if self.average {
                        add_row(&mut lateness, step * steps, x, row, intercept);
                    }
                    mistakes += 1;
                }
                steps += 1.0;
            }
            idle = if self.tol.is_some_and(|tol| loss > lowest_loss - tol) { idle + 1 } else { 0 };
            (passes, lowest_loss) = (passes + 1, lowest_loss.min(loss));
            if mistakes == 0 && !self.average {
                break;
            }
        }
        Ok((
            weights.iter().zip(lateness).map(|(weight, lateness)| weight - lateness / steps.max(1.0)).collect(),
            passes,
        ))
    }
}

impl Learner for Perceptron {
    type Model = LinearModel;

    fn validate(&self) -> Result<()> {
        require(
            self.max_iter > 0 && self.n_iter_no_change > 0 && self.eta0 > 0.0 && self.eta0 <= 1e6,
            "max_iter and n_iter_no_change must be above 0, and eta0 between 0 and 1e6",
        )
    }

    fn grids(&self, _: &Problem, _: &Params) -> Vec<Grid> {
        vec![Grid::new("average", [true, false], Walk::From(0)), Grid::new("max_iter", [3, 10, 30, 100], Walk::From(1))]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<LinearModel> {
        Ok(LinearModel::from_classes(&self.coefficients(problem, None, context)?.0, None))
    }
}
