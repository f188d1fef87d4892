//! The hinge loss by coordinate descent on its dual: minimise `‖Σ αᵢ yᵢ xᵢ‖² / 2 − Σ αᵢ` with
//! `0 ≤ αᵢ ≤ C sᵢ` (Hsieh et al., 2008, "A dual coordinate descent method for large-scale linear SVM").

use rand::seq::SliceRandom;
use sortal_core::matrix::{Design, Real};
use sortal_core::{Context, Result};

use super::{LinearSvm, add_row, score};
use crate::models::learner::Problem;
use crate::optim::lbfgs::{Convergence, Stop};

/// One class against the rest.
pub struct Dual {
    signs: Vec<f64>,
    alphas: Vec<f64>,
    /// With the intercept last.
    pub weights: Vec<f64>,
}

impl Dual {
    pub fn new(problem: &Problem, class: u32) -> Self {
        let signs = problem.labels.iter().map(|&label| if label == class { 1.0 } else { -1.0 }).collect();
        Self { signs, alphas: vec![0.0; problem.x.rows()], weights: vec![0.0; problem.x.cols() + 1] }
    }

    /// Goes on from where it stands, which stays feasible as long as C does not fall.
    pub fn solve(
        &mut self,
        x: &impl Design,
        row_weights: &[f64],
        settings: &LinearSvm,
        context: &Context,
    ) -> Result<Convergence> {
        let intercept = f64::from(settings.fit_intercept);
        let rng = &mut context.rng("dual order");
        let squares: Vec<f64> = (0..x.rows())
            .map(|row| x.entries(row).map(|(_, value)| value.wide().powi(2)).sum::<f64>() + intercept)
            .collect();
        let bound = |row: usize| settings.c * row_weights[row];
        let mut iterations = 0;
        loop {
            context.check()?;
            let gradients: Vec<f64> =
                (0..x.rows()).map(|row| self.signs[row] * score(x, row, &self.weights) - 1.0).collect();
            let half_norm = 0.5 * self.weights.iter().map(|weight| weight * weight).sum::<f64>();
            let objective = half_norm
                + gradients
                    .iter()
                    .enumerate()
                    .map(|(row, derivative)| bound(row) * (-derivative).max(0.0))
                    .sum::<f64>();
            // The gap to the dual bounds what is left to gain, and overstates it a great deal.
            let is_close = objective - (self.alphas.iter().sum::<f64>() - half_norm) <= 30.0 * settings.tol * objective;
            if is_close || iterations >= settings.max_iter {
                return Ok(Convergence {
                    stop: if is_close { Stop::Converged } else { Stop::IterationLimit },
                    iterations,
                    objective,
                });
            }
            iterations += 1;
            // Rows that rest on a bound are left out until the next look at all of them.
            let rests = |alpha: f64, derivative: f64, row: usize, slack: f64| {
                (alpha == 0.0 && derivative > slack) || (alpha == bound(row) && derivative < -slack)
            };
            let mut active: Vec<usize> =
                (0..x.rows()).filter(|&row| !rests(self.alphas[row], gradients[row], row, 0.02)).collect();
            let mut visits = 0;
            while visits < 4 * x.rows() && !active.is_empty() {
                active.shuffle(rng);
                visits += active.len();
                active.retain(|&row| {
                    let alpha = self.alphas[row];
                    let derivative = self.signs[row] * score(x, row, &self.weights) - 1.0;
                    self.alphas[row] = (alpha - derivative / squares[row].max(1e-30)).clamp(0.0, bound(row));
                    if self.alphas[row] != alpha {
                        add_row(&mut self.weights, (self.alphas[row] - alpha) * self.signs[row], x, row, intercept);
                    }
                    !rests(alpha, derivative, row, 0.05)
                });
            }
        }
    }
}
