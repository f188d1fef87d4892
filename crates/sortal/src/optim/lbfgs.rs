//! Minimises `f(x) + l1 · ‖x[..penalised]‖₁` for a smooth `f`.
//!
//! Limited-memory BFGS (Nocedal and Wright, "Numerical Optimization", algorithm 7.5) that starts
//! each direction from the objective's own preconditioner. With an L1 term, steps stay within an
//! orthant (Andrew and Gao, 2007, "Scalable training of L1-regularized log-linear models").

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{par_add_scaled, par_dot, par_update};
use sortal_core::matrix::Real;
use sortal_core::{Context, Result};

pub trait Objective<T> {
    /// Returns `f(point)` and fills its gradient.
    fn evaluate(&mut self, point: &[T], gradient: &mut [T]) -> f64;

    /// Called before each step, with the point last evaluated. Returns whether the preconditioner
    /// changed so much that earlier steps should be forgotten.
    fn prepare(&mut self, point: &[T], iteration: usize) -> bool;

    /// Multiplies `vector` by an estimate of the inverse Hessian.
    fn precondition(&self, vector: &mut [T]);
}

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Converged,
    IterationLimit,
    /// No step helped, although the gradient says that one should.
    Stalled,
}

/// How a solver's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convergence {
    pub stop: Stop,
    pub iterations: usize,
    pub objective: f64,
}

impl Convergence {
    /// The end of several independent solves: their totals, and the first failure among them.
    pub(crate) fn of_all(ends: impl IntoIterator<Item = Self>) -> Option<Self> {
        ends.into_iter().reduce(|a, b| Self {
            stop: if a.stop == Stop::Converged { b.stop } else { a.stop },
            iterations: a.iterations + b.iterations,
            objective: a.objective + b.objective,
        })
    }
}

pub struct Lbfgs {
    /// Stop once steps promise, and give, less than this share of the objective.
    pub tolerance: f64,
    pub max_iterations: usize,
    pub l1: f64,
    pub penalised: usize,
}

/// One earlier step, the change of gradient along it, and their product.
struct Pair<T> {
    step: Vec<T>,
    change: Vec<T>,
    product: f64,
}

impl Lbfgs {
    pub fn minimize<T: Real>(
        &self,
        objective: &mut impl Objective<T>,
        point: &mut Vec<T>,
        context: &Context,
    ) -> Result<Convergence> {
        const CALM_STEPS: usize = 3;
        // With very many numbers the history costs more time than it saves.
        let memory = ((1 << 23) / point.len().max(1)).clamp(4, 20);
        let zeros = || vec![T::ZERO; point.len()];
        let mut gradient = zeros();
        let mut direction = zeros();
        let mut next = zeros();
        let mut next_gradient = zeros();
        let mut history: VecDeque<Pair<T>> = VecDeque::new();
        let mut value = objective.evaluate(point, &mut gradient) + self.penalty(point);
        let mut calm = 0;

        for iterations in 0..self.max_iterations {
            context.check()?;
            let end = |stop: Stop| Ok(Convergence { stop, iterations, objective: value });
            if objective.prepare(point, iterations) {
                history.clear();
            }
            let with_l1 = (self.l1 > 0.0).then(|| self.subgradient(point, &gradient));
            let pseudo_gradient = with_l1.as_ref().unwrap_or(&gradient);
            self.ascent(objective, &history, point, pseudo_gradient, &mut direction, &mut next);
            let promise = par_dot(pseudo_gradient, &direction);
            let negligible = self.tolerance * value.abs();
            if promise.abs() <= 1e-6 * negligible {
                return end(Stop::Converged);
            }

            let mut length = 1.0;
            let mut accepted = None;
            while accepted.is_none() && promise * length > T::PRECISION * 1e-3 * value.abs() {
                next.copy_from_slice(point);
                par_add_scaled(&mut next, -length, &direction);
                self.keep_in_orthant(point, pseudo_gradient, &mut next);
                let there = objective.evaluate(&next, &mut next_gradient) + self.penalty(&next);
                accepted = (there <= value - 1e-4 * length * promise).then_some(there);
                let parabola = 0.5 * length * promise / (there - value + length * promise);
                length *= if parabola.is_finite() { parabola.clamp(0.1, 0.5) } else { 0.1 };
            }
            let Some(there) = accepted else {
                // Rounding hides any gain this small.
                if promise.abs() <= negligible.max(100.0 * T::PRECISION * value.abs()) {
                    return end(Stop::Converged);
                } else if history.is_empty() {
                    return end(Stop::Stalled);
                }
                history.clear();
                objective.evaluate(point, &mut gradient);
                continue;
            };
            calm = if (value - there).max(0.5 * promise) <= negligible { calm + 1 } else { 0 };
            value = there;

            let oldest = if history.len() == memory { history.pop_front() } else { None };
            let (spare, other) = oldest.map_or_else(|| (next.clone(), next.clone()), |pair| (pair.step, pair.change));
            let mut step = std::mem::replace(point, std::mem::replace(&mut next, spare));
            let mut change = std::mem::replace(&mut gradient, std::mem::replace(&mut next_gradient, other));
            par_update(&mut step, point, |before, after| after - before);
            par_update(&mut change, &gradient, |before, after| after - before);
            self.drop_inactive(point, &step, &mut change);
            let product = par_dot(&step, &change);
            if product > 0.0 {
                history.push_back(Pair { step, change, product });
            }
            if calm == CALM_STEPS {
                return Ok(Convergence { stop: Stop::Converged, iterations: iterations + 1, objective: value });
            }
        }
        Ok(Convergence { stop: Stop::IterationLimit, iterations: self.max_iterations, objective: value })
    }

    /// The two-loop recursion: the inverse Hessian, as far as it is known, times `pseudo_gradient`.
    fn ascent<T: Real>(
        &self,
        objective: &impl Objective<T>,
        history: &VecDeque<Pair<T>>,
        point: &[T],
        pseudo_gradient: &[T],
        out: &mut [T],
        scratch: &mut [T],
    ) {
        out.copy_from_slice(pseudo_gradient);
        let mut shares = Vec::new();
        for pair in history.iter().rev() {
            shares.push(par_dot(&pair.step, out) / pair.product);
            par_add_scaled(out, -shares[shares.len() - 1], &pair.change);
        }
        objective.precondition(out);
        if let Some(latest) = history.back() {
            scratch.copy_from_slice(&latest.change);
            objective.precondition(scratch);
            let scale = T::narrow(latest.product / par_dot(scratch, &latest.change));
            par_update(out, pseudo_gradient, |value, _| value * scale);
        }
        for (pair, share) in history.iter().zip(shares.iter().rev()) {
            let correction = share - par_dot(&pair.change, out) / pair.product;
            par_add_scaled(out, correction, &pair.step);
        }
        // A zero may only leave in the direction that lowers the objective.
        for i in self.sparse_part().filter(|&i| point[i] == T::ZERO) {
            if out[i].wide() * pseudo_gradient[i].wide() <= 0.0 {
                out[i] = T::ZERO;
            }
        }
    }

    fn sparse_part(&self) -> std::ops::Range<usize> {
        0..if self.l1 > 0.0 { self.penalised } else { 0 }
    }

    fn penalty<T: Real>(&self, point: &[T]) -> f64 {
        self.l1 * point[self.sparse_part()].iter().map(|value| value.wide().abs()).sum::<f64>()
    }

    /// The smallest of the subgradients.
    fn subgradient<T: Real>(&self, point: &[T], gradient: &[T]) -> Vec<T> {
        let mut pseudo_gradient = gradient.to_vec();
        for i in self.sparse_part() {
            let value = point[i].wide();
            let smooth = gradient[i].wide();
            let pull = if value == 0.0 { -smooth.clamp(-self.l1, self.l1) } else { self.l1.copysign(value) };
            pseudo_gradient[i] = T::narrow(smooth + pull);
        }
        pseudo_gradient
    }

    /// A number that would change its sign stops at zero.
    fn keep_in_orthant<T: Real>(&self, point: &[T], pseudo_gradient: &[T], next: &mut [T]) {
        for i in self.sparse_part() {
            let side = if point[i] == T::ZERO { -pseudo_gradient[i].wide() } else { point[i].wide() };
            if next[i].wide() * side <= 0.0 {
                next[i] = T::ZERO;
            }
        }
    }

    /// Curvature is learned among the numbers that move; those that rest at zero would blur it.
    fn drop_inactive<T: Real>(&self, point: &[T], step: &[T], change: &mut [T]) {
        self.sparse_part().filter(|&i| point[i] == T::ZERO && step[i] == T::ZERO).for_each(|i| change[i] = T::ZERO);
    }
}
