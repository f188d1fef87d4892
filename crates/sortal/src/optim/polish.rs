//! Takes a minimum of a smooth convex function to rounding error. So near to it the function's
//! values no longer differ, so they are integrated from its gradients by the trapezoid rule.

use sortal_core::matrix::Real;
use sortal_core::{Context, Result};

use super::lbfgs::{Lbfgs, Objective};

fn is_flat<T: Real>(gradient: &[T]) -> bool {
    gradient.iter().all(|slope| slope.wide().abs() < 1e-13)
}

struct Integrated<'a, T, O> {
    objective: &'a mut O,
    origin: Vec<T>,
    gradient: Vec<T>,
}

impl<T: Real, O: Objective<T>> Objective<T> for Integrated<'_, T, O> {
    fn evaluate(&mut self, point: &[T], gradient: &mut [T]) -> f64 {
        self.objective.evaluate(point, gradient);
        // A line search would thrash among rounding errors.
        if is_flat(gradient) {
            gradient.fill(T::narrow(0.0));
        }
        let part = |i: usize| (gradient[i] + self.gradient[i]).wide() * (point[i] - self.origin[i]).wide() / 2.0;
        (0..point.len()).map(part).sum()
    }

    fn prepare(&mut self, _: &[T], _: usize) -> bool {
        false
    }

    fn precondition(&self, vector: &mut [T]) {
        self.objective.precondition(vector);
    }
}

pub fn polish<T: Real>(objective: &mut impl Objective<T>, point: &mut Vec<T>, context: &Context) -> Result<()> {
    const ROUNDS: usize = 2;
    for _ in 0..ROUNDS {
        let mut gradient = point.clone();
        objective.evaluate(point, &mut gradient);
        if is_flat(&gradient) {
            break;
        }
        let mut integrated = Integrated { origin: point.clone(), gradient, objective };
        Lbfgs { tolerance: 1e-7, max_iterations: 30, l1: 0.0, penalised: 0 }.minimize(
            &mut integrated,
            point,
            context,
        )?;
    }
    Ok(())
}
