//! Vector and matrix scaling of log probabilities u (Kull et al., 2019, "Dirichlet calibration"):
//!
//! ```text
//! (1 + g) · u  +  a ∘ u  +  b  +  W u
//! ```
//!
//! fitted by log loss. Normal priors draw W to 0, which is vector scaling, and a and b to 0,
//! which is temperature scaling.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Tensor, parallel};

use super::pooling::doubt;
use crate::optim::lbfgs::{Lbfgs, Objective};
use crate::split::HeldOut;
use crate::stats::softmax;

/// The priors' precisions, per class: of a class's factor, of its shift, and of an entry of W.
const PRECISIONS: [f64; 3] = [1.0, 0.1, 8.0];

/// g, then a, b, and W if it is a matrix scaling.
#[derive(Clone, Serialize, Deserialize)]
pub struct Affine(Tensor<f64>);

fn apply(point: &[f64], logs: &[f64], out: &mut [f64]) {
    let classes = logs.len();
    let factors = &point[1..];
    let shifts = &point[1 + classes..];
    let mixing = &point[1 + 2 * classes..];
    (0..classes).for_each(|class| out[class] = (1.0 + point[0] + factors[class]) * logs[class] + shifts[class]);
    mixing.chunks_exact(classes).zip(logs).for_each(|(row, &log)| add_scaled(out, log, row));
}

impl Affine {
    pub fn fit(logs: &HeldOut, mixes: bool) -> Self {
        let classes = logs.classes();
        let mut point = vec![0.0; 1 + 2 * classes + if mixes { classes * classes } else { 0 }];
        let doubt = doubt(logs);
        let precision = |place: usize| {
            place.checked_sub(1).map_or(1.0, |place| PRECISIONS[(place / classes).min(2)] * classes as f64) * doubt
        };
        let mut loss =
            Loss { logs, doubt, precisions: (0..point.len()).map(precision).collect(), curvatures: Vec::new() };
        let solver = Lbfgs { tolerance: 1e-5, max_iterations: 100, l1: 0.0, penalised: 0 };
        for _ in 0..4 {
            // With a context of its own nothing can stop the solver, and every step only improves the point.
            drop(solver.minimize(&mut loss, &mut point, &Context::default()));
            // A prior that the data pulls far away from was too narrow (MacKay, 1992).
            let mut was_widened = false;
            for group in [0..1, 1..1 + classes, 1 + classes..1 + 2 * classes, 1 + 2 * classes..point.len()]
                .into_iter()
                .filter(|group| !group.is_empty())
            {
                let fitting =
                    doubt * group.len() as f64 / point[group.clone()].iter().map(|value| value * value).sum::<f64>();
                if fitting < 0.7 * loss.precisions[group.start] {
                    loss.precisions[group].fill(fitting);
                    was_widened = true;
                }
            }
            if !was_widened {
                break;
            }
        }
        Self(point.into())
    }

    pub fn fits(&self, classes: usize) -> bool {
        [1 + 2 * classes, (1 + classes).pow(2)].contains(&self.0.len())
    }

    pub fn apply(&self, logs: &Dense<f64>) -> Dense<f64> {
        let mut scores = Dense::zeros(logs.rows(), logs.cols());
        scores.iter_rows_mut().zip(logs.iter_rows()).for_each(|(out, logs)| apply(&self.0, logs, out));
        scores
    }
}

struct Loss<'a> {
    logs: &'a HeldOut,
    doubt: f64,
    precisions: Vec<f64>,
    /// The Hessian's diagonal at the start.
    curvatures: Vec<f64>,
}

impl Loss<'_> {
    /// The loss, and for each number the sum of `factor(probability, target) · input(its input)`.
    fn sums(
        &self,
        point: &[f64],
        factor: impl Fn(f64, f64) -> f64 + Sync,
        input: impl Fn(f64) -> f64 + Sync,
    ) -> (f64, Vec<f64>) {
        const BLOCK_ROWS: usize = 1024;
        let classes = self.logs.classes();
        let targets = &self.logs.targets;
        let total: f64 = targets.weights.iter().sum();
        let block = |start: usize| {
            let mut loss = 0.0;
            let mut sums = vec![0.0; point.len()];
            let mut values = vec![0.0; classes];
            for row in start..self.logs.rows().min(start + BLOCK_ROWS) {
                let logs = self.logs.values.row(row);
                let share = targets.weights[row] / total;
                let target = |class: usize| {
                    if class == targets.labels[row] as usize {
                        1.0 - self.doubt
                    } else {
                        self.doubt / (classes - 1) as f64
                    }
                };
                apply(point, logs, &mut values);
                let aimed: f64 = values.iter().enumerate().map(|(class, score)| target(class) * score).sum();
                loss += share * (softmax(&mut values) - aimed);
                for (class, value) in values.iter_mut().enumerate() {
                    *value = share * factor(*value, target(class));
                    sums[1 + class] += *value * input(logs[class]);
                    sums[1 + classes + class] += *value;
                }
                sums[1 + 2 * classes..]
                    .chunks_exact_mut(classes)
                    .zip(logs)
                    .for_each(|(row, &log)| add_scaled(row, input(log), &values));
            }
            (loss, sums)
        };
        let mut loss = 0.0;
        let mut sums = vec![0.0; point.len()];
        for (part_loss, part) in parallel::map((0..self.logs.rows()).step_by(BLOCK_ROWS), block) {
            loss += part_loss;
            add_scaled(&mut sums, 1.0, &part);
        }
        sums[0] = sums[1..=classes].iter().sum();
        (loss, sums)
    }
}

impl Objective<f64> for Loss<'_> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> f64 {
        let (loss, sums) = self.sums(point, |p, target| p - target, |log| log);
        (0..point.len()).for_each(|i| gradient[i] = sums[i] + self.precisions[i] * point[i]);
        loss + 0.5 * point.iter().zip(&self.precisions).map(|(value, precision)| precision * value * value).sum::<f64>()
    }

    fn prepare(&mut self, point: &[f64], iteration: usize) -> bool {
        if iteration == 0 {
            self.curvatures = self.sums(point, |p, _| p * (1.0 - p), |log| log * log).1;
        }
        false
    }

    fn precondition(&self, vector: &mut [f64]) {
        (0..vector.len()).for_each(|i| vector[i] /= self.curvatures[i] + self.precisions[i]);
    }
}
