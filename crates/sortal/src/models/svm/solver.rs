//! The dual of a two-class support vector machine. With βᵢ = yᵢ αᵢ it maximises
//!
//! ```text
//! Σ yᵢ βᵢ − βᵀ K β / 2    with    Σ βᵢ = 0  and  0 ≤ yᵢ βᵢ ≤ C sᵢ
//! ```
//!
//! A few hundred of the worst violators are optimised at a time (Wen et al., 2018, "ThunderSVM"),
//! by SMO with second-order selection (Fan, Chen and Lin, 2005).

use sortal_core::kernels::vectorized;
use sortal_core::matrix::Matrix;
use sortal_core::{Context, Error, Result};

use super::Svm;
use super::cache::KernelRows;
use super::kernel::Kernel;
use crate::models::reference::Reference;
use crate::optim::lbfgs::{Convergence, Stop};

const WORKING_SET: usize = 256;
/// From this C on, no row may lie inside the margin.
pub const HARD_MARGIN: f64 = 1e9;

pub struct Solution {
    pub betas: Vec<f64>,
    pub intercept: f64,
    /// The squared length of the weights in the kernel's space.
    pub squared_length: f64,
    pub convergence: Convergence,
}

/// Some of the dual's variables.
struct Variables {
    betas: Vec<f64>,
    /// `yᵢ − (K β)ᵢ`
    gradients: Vec<f64>,
    bounds: Vec<[f64; 2]>,
}

impl Variables {
    fn can_rise(&self, i: usize) -> bool {
        self.betas[i] < self.bounds[i][1]
    }

    fn can_fall(&self, i: usize) -> bool {
        self.betas[i] > self.bounds[i][0]
    }

    /// The steepest variable that can rise, its derivative, and the lowest derivative of those that can fall.
    fn extremes(&self) -> (usize, f64, f64) {
        let mut steepest = 0;
        let mut highest = f64::NEG_INFINITY;
        let mut lowest = f64::INFINITY;
        for (i, &derivative) in self.gradients.iter().enumerate() {
            if derivative > highest && self.can_rise(i) {
                (steepest, highest) = (i, derivative);
            }
            if derivative < lowest && self.can_fall(i) {
                lowest = derivative;
            }
        }
        (steepest, highest, lowest)
    }

    /// The worst violators on each side, then as many of the `previous` set as there is room for.
    fn working_set(&self, previous: &[usize]) -> Vec<usize> {
        let mut is_chosen = vec![false; self.betas.len()];
        let mut chosen = Vec::new();
        let per_side = (WORKING_SET - previous.len().min(WORKING_SET / 2)) / 2;
        for sign in [-1.0, 1.0] {
            let is_open = |&i: &usize| !is_chosen[i] && if sign < 0.0 { self.can_rise(i) } else { self.can_fall(i) };
            let mut open: Vec<(f64, usize)> =
                (0..self.betas.len()).filter(is_open).map(|i| (sign * self.gradients[i], i)).collect();
            if open.len() > per_side {
                open.select_nth_unstable_by(per_side, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            }
            chosen.extend(open.iter().take(per_side).map(|&(_, i)| i));
            chosen.iter().for_each(|&i| is_chosen[i] = true);
        }
        // Free variables are the likeliest to move again.
        let (free, bound): (Vec<usize>, Vec<usize>) =
            previous.iter().filter(|&&i| !is_chosen[i]).partition(|&&i| self.can_rise(i) && self.can_fall(i));
        chosen.extend(free.into_iter().chain(bound));
        chosen.truncate(WORKING_SET);
        chosen
    }

    fn select(&self, set: &[usize]) -> Self {
        Self {
            betas: set.iter().map(|&i| self.betas[i]).collect(),
            gradients: set.iter().map(|&i| self.gradients[i]).collect(),
            bounds: set.iter().map(|&i| self.bounds[i]).collect(),
        }
    }

    /// Moves pairs until no gradients differ by `tolerance`. Returns the number of moves.
    #[inline(always)]
    fn optimize(&mut self, kernel: &[f32], tolerance: f64) -> usize {
        let len = self.betas.len();
        let diagonal: Vec<f64> = kernel.iter().step_by(len + 1).map(|&value| value.into()).collect();
        let mut gains = vec![0.0; len];
        for moves in 0..20 * len {
            let (i, highest, lowest) = self.extremes();
            if highest - lowest < tolerance {
                return moves;
            }
            let row_i = &kernel[i * len..][..len];
            let curvature = |j: usize| (diagonal[i] + diagonal[j] - 2.0 * f64::from(row_i[j])).max(1e-12);
            for (j, gain) in gains.iter_mut().enumerate() {
                let gap = if self.can_fall(j) { (highest - self.gradients[j]).max(0.0) } else { 0.0 };
                *gain = gap * gap / curvature(j);
            }
            let j = crate::stats::argmax(&gains);
            let room_i = self.bounds[i][1] - self.betas[i];
            let room_j = self.betas[j] - self.bounds[j][0];
            let step = ((highest - self.gradients[j]) / curvature(j)).min(room_i).min(room_j);
            self.betas[i] = if step == room_i { self.bounds[i][1] } else { self.betas[i] + step };
            self.betas[j] = if step == room_j { self.bounds[j][0] } else { self.betas[j] - step };
            for ((derivative, &with_i), &with_j) in self.gradients.iter_mut().zip(row_i).zip(&kernel[j * len..]) {
                *derivative -= step * (f64::from(with_i) - f64::from(with_j));
            }
        }
        20 * len
    }
}

/// `signed_weights` is each row's weight, negative for the second class.
pub fn solve(
    x: &Matrix,
    signed_weights: &[f64],
    kernel: Kernel,
    &Svm { c, tol: tolerance, max_iter, .. }: &Svm,
    context: &Context,
) -> Result<Solution> {
    let signs: Vec<f64> = signed_weights.iter().map(|weight| weight.signum()).collect();
    let bounds = signed_weights
        .iter()
        .map(|weight| c.min(1e15) * weight)
        .map(|bound| [bound.min(0.0), bound.max(0.0)])
        .collect();
    let mut all = Variables { betas: vec![0.0; x.rows()], gradients: signs.clone(), bounds };
    let mut rows = KernelRows::new(x, kernel);
    let mut block = Vec::new();
    let mut set = Vec::new();
    let mut iterations = 0;
    let (stop, highest, lowest) = loop {
        context.check()?;
        let (_, highest, lowest) = all.extremes();
        if highest - lowest < tolerance {
            break (Stop::Converged, highest, lowest);
        } else if iterations >= max_iter.unwrap_or(300_000 + 200 * x.rows()) {
            break (Stop::IterationLimit, highest, lowest);
        }
        set = all.working_set(&set);
        let members = x.select(&set);
        let mut part = all.select(&set);
        kernel.rows(&Reference::new(&members), &members, &(0..set.len()).collect::<Vec<_>>(), &mut block);
        let moves = vectorized(
            #[inline(always)]
            || part.optimize(&block, tolerance.max(0.1 * (highest - lowest))),
        );
        if moves == 0 {
            break (Stop::Stalled, highest, lowest);
        }
        iterations += moves;
        let changes =
            set.iter().zip(part.betas).map(|(&i, beta)| (i, beta - std::mem::replace(&mut all.betas[i], beta)));
        let (moved, steps): (Vec<usize>, Vec<f64>) = changes.filter(|&(_, step)| step != 0.0).unzip();
        rows.visit(&moved, |place, row| {
            let step = steps[place];
            vectorized(
                #[inline(always)]
                || {
                    all.gradients
                        .iter_mut()
                        .zip(row)
                        .for_each(|(derivative, &value)| *derivative -= step * f64::from(value))
                },
            )
        });
        // Multipliers this large are beyond what the kernel's precision can tell from infinite.
        if c >= HARD_MARGIN && all.betas.iter().any(|beta| beta.abs() * f64::from(block[0]).max(1e-6) > 1e7) {
            break (Stop::Stalled, highest, lowest);
        }
    };
    if c >= HARD_MARGIN && stop != Stop::Converged {
        return Err(Error::input("no hard margin separates these classes")
            .help("give C a finite value, or leave it to be tuned"));
    }
    let free: Vec<f64> =
        (0..x.rows()).filter(|&i| all.can_rise(i) && all.can_fall(i)).map(|i| all.gradients[i]).collect();
    let intercept =
        if free.is_empty() { (highest + lowest) / 2.0 } else { free.iter().sum::<f64>() / free.len() as f64 };
    let squared_length: f64 = (0..x.rows()).map(|i| all.betas[i] * (signs[i] - all.gradients[i])).sum();
    let objective = squared_length / 2.0 - all.betas.iter().map(|beta| beta.abs()).sum::<f64>();
    Ok(Solution {
        betas: all.betas,
        intercept,
        squared_length,
        convergence: Convergence { stop, iterations, objective },
    })
}
