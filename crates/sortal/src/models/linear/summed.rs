//! Logistic regression on rows that lie elsewhere. The objective is that of [`Logistic`]: the holders
//! of the rows sum their losses and gradients, and a sample here supplies the preconditioner.

use sortal_core::matrix::{Csr, Dense, Design, Matrix};
use sortal_core::{Context, Result};

use super::objective::LinearObjective;
use super::{LinearModel, Logistic};
use crate::models::learner::Problem;
use crate::optim::lbfgs::{Lbfgs, Objective};

/// A weighted sum of losses, and its gradient.
pub type LossSums = (f64, Vec<f64>);

/// Evaluates an expression with a matrix in f64, in which sums over very many rows stay exact enough.
macro_rules! in_f64 {
    ($matrix:expr, |$design:ident| $body:expr) => {
        match $matrix {
            Matrix::Wide($design) => $body,
            Matrix::Dense(x) => {
                let $design =
                    &Dense::new(x.rows(), x.cols(), x.values().iter().map(|&value| f64::from(value)).collect());
                $body
            }
            Matrix::Sparse(x) => {
                let mut wide = Csr::new(x.cols());
                (0..x.rows()).for_each(|row| wide.push_row(x.entries(row).map(|(col, value)| (col, f64::from(value)))));
                let $design = &wide;
                $body
            }
        }
    };
}

struct Summed<'a, D: Design, F> {
    sample: LinearObjective<'a, D>,
    /// The weight of all rows.
    total: f64,
    sum: F,
    failure: Result<()>,
}

impl<D: Design<Value = f64>, F: FnMut(&[f64]) -> Result<LossSums>> Objective<f64> for Summed<'_, D, F> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> f64 {
        match self.failure.clone().and_then(|()| (self.sum)(point)) {
            Ok((loss, sums)) => {
                gradient.iter_mut().zip(sums).for_each(|(derivative, sum)| *derivative = sum / self.total);
                loss / self.total + self.sample.add_penalty(point, gradient)
            }
            Err(error) => {
                self.failure = Err(error);
                f64::NAN
            }
        }
    }

    fn prepare(&mut self, point: &[f64], iteration: usize) -> bool {
        self.sample.evaluate(point, &mut point.to_vec());
        self.sample.prepare(point, iteration)
    }

    fn precondition(&self, vector: &mut [f64]) {
        self.sample.precondition(vector);
    }
}

impl Logistic {
    /// For some of the rows.
    pub(crate) fn loss_sums(&self, problem: &Problem, point: &[f64]) -> LossSums {
        let fit = self.smooth_fit();
        let width = LinearModel::width(problem.classes);
        let mut gradient = point.to_vec();
        let loss = in_f64!(problem.x, |x| {
            let mut unused = fit.preconditioner(x, width);
            let objective = fit.objective(x, problem.labels, problem.weights, width, &mut unused);
            LinearObjective { shares: problem.weights.to_vec(), l2: 0.0, ..objective }.evaluate(point, &mut gradient)
        });
        (loss, gradient)
    }

    /// `sum` gives the [`Self::loss_sums`] of all rows, whose weight is `total`.
    pub(crate) fn fit_summed(
        &self,
        sample: &Problem,
        total: f64,
        sum: impl FnMut(&[f64]) -> Result<LossSums>,
        context: &Context,
    ) -> Result<LinearModel> {
        let (mut point, _) = self.coefficients(sample, None, context)?;
        let mut fit = self.smooth_fit();
        let width = LinearModel::width(sample.classes);
        fit.c *= total / sample.weights.iter().sum::<f64>();
        // A sample preconditions rare features poorly, so small steps are a weaker sign of the end.
        fit.tol /= 1000.0;
        let solver: Lbfgs = fit.solver(sample.x.cols(), width, sample.weights);
        let convergence = in_f64!(sample.x, |x| {
            let mut preconditioner = fit.preconditioner(x, width);
            let sample = fit.objective(x, sample.labels, sample.weights, width, &mut preconditioner);
            let mut objective = Summed { sample, total, sum, failure: Ok(()) };
            let convergence = solver.minimize(&mut objective, &mut point, context);
            objective.failure.and(convergence)?
        });
        Ok(LinearModel::new(&point, width, Some(convergence)))
    }
}
