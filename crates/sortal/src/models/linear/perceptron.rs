//! The perceptron (Rosenblatt, 1958), each class against the rest: every mistake adds its row to
//! the weights. The averaged form keeps the mean of the weights over all steps (Freund and Schapire, 1999).

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Deserialize;
use sortal_core::matrix::Design;
use sortal_core::{Context, Result, with_design};

use super::{LinearModel, add_row, against_the_rest, score};
use crate::models::learner::{Axis, Learner, Memo, Params, Problem, Walk, require};

/// The settings of a perceptron.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Perceptron {
    pub average: bool,
    /// Passes over the rows; the plain form stops at one without a mistake.
    pub max_iter: usize,
    pub eta0: f64,
    pub shuffle: bool,
    pub fit_intercept: bool,
}

impl Default for Perceptron {
    fn default() -> Self {
        Self { average: false, max_iter: 20, eta0: 1.0, shuffle: true, fit_intercept: true }
    }
}

impl Perceptron {
    fn fit_class(&self, x: &impl Design, problem: &Problem, class: u32, context: &Context) -> Result<Vec<f64>> {
        let (rng, intercept) = (&mut context.rng("perceptron order"), f64::from(self.fit_intercept));
        let mut order: Vec<usize> = (0..x.rows()).filter(|&row| problem.weights[row] > 0.0).collect();
        // The mean of the weights is the last weights less each change times how late it came.
        let (mut weights, mut lateness, mut steps) = (vec![0.0; x.cols() + 1], vec![0.0; x.cols() + 1], 0.0);
        for _ in 0..self.max_iter {
            context.check()?;
            if self.shuffle {
                order.shuffle(rng);
            }
            let mut mistakes = 0;
            for &row in &order {
                let sign = if problem.labels[row] == class { 1.0 } else { -1.0 };
                if sign * score(x, row, &weights) <= 0.0 {
                    let step = self.eta0 * sign * problem.weights[row];
                    add_row(&mut weights, step, x, row, intercept);
                    if self.average {
                        add_row(&mut lateness, step * steps, x, row, intercept);
                    }
                    mistakes += 1;
                }
                steps += 1.0;
            }
            if mistakes == 0 && !self.average {
                break;
            }
        }
        Ok(weights.iter().zip(lateness).map(|(weight, lateness)| weight - lateness / steps).collect())
    }
}

impl Learner for Perceptron {
    type Model = LinearModel;

    fn validate(&self) -> Result<()> {
        require(
            self.max_iter > 0 && self.eta0 > 0.0 && self.eta0 <= 1e6,
            "max_iter must be above 0, and eta0 between 0 and 1e6",
        )
    }

    fn axes(&self, _: &Problem, _: &Params) -> Vec<Axis> {
        vec![Axis::new("average", [true, false], Walk::From(0)), Axis::new("max_iter", [3, 10, 30, 100], Walk::From(1))]
    }

    fn fit_again(&self, problem: &Problem, _: &mut Memo, context: &Context) -> Result<LinearModel> {
        let fit = |class: u32| with_design!(problem.x, |x| self.fit_class(x, problem, class, context));
        Ok(LinearModel::from_classes(
            &against_the_rest(problem.classes).into_par_iter().map(fit).collect::<Result<Vec<_>>>()?,
            None,
        ))
    }
}
