//! Damped Newton's method for a smooth convex function of a few numbers within bounds.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

/// A function's value, gradient and row-major Hessian at one point. Only the lower triangle is read.
pub struct Local {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian: Vec<f64>,
}

impl Local {
    pub fn zeros(len: usize) -> Self {
        Self { value: 0.0, gradient: vec![0.0; len], hessian: vec![0.0; len * len] }
    }
}

/// Minimises `function` from `point`, with each number kept within its `bounds`. The result is
/// never worse than the start. Numbers that press against a bound are held there for a step
/// (Bertsekas, 1982, "Projected Newton methods").
pub fn minimize(function: impl Fn(&[f64]) -> Local, mut point: Vec<f64>, bounds: &[[f64; 2]]) -> Vec<f64> {
    const MAX_STEPS: usize = 100;
    const MAX_HALVINGS: i32 = 60;
    let len = point.len();
    let mut here = function(&point);
    for _ in 0..MAX_STEPS {
        let is_held =
            |i: usize| if here.gradient[i] > 0.0 { point[i] <= bounds[i][0] } else { point[i] >= bounds[i][1] };
        let free: Vec<usize> = (0..len).filter(|&i| !is_held(i)).collect();
        let entry = |i: usize, j: usize| here.hessian[free[i] * len + free[j]];
        let hessian =
            Mat::from_fn(
                free.len(),
                free.len(),
                |i, j| if i == j { entry(i, i) * (1.0 + 1e-9) + 1e-14 } else { entry(i, j) },
            );
        let Ok(factor) = hessian.llt(Side::Lower) else { break };
        let step = factor.solve(Mat::from_fn(free.len(), 1, |i, _| here.gradient[free[i]]));
        if (0..free.len()).map(|i| step[(i, 0)] * here.gradient[free[i]]).sum::<f64>() < 1e-12 {
            break;
        }
        let attempt = |halvings: i32| {
            let mut next = point.clone();
            for (place, &i) in free.iter().enumerate() {
                next[i] = (point[i] - step[(place, 0)] * 0.5f64.powi(halvings)).clamp(bounds[i][0], bounds[i][1]);
            }
            Some(function(&next)).filter(|there| there.value < here.value).map(|there| (next, there))
        };
        let Some(better) = (0..MAX_HALVINGS).find_map(attempt) else { break };
        (point, here) = better;
    }
    point
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_minimum_inside_and_on_a_bound() {
        // (x - 3)² + (x + y)²
        let function = |p: &[f64]| Local {
            value: (p[0] - 3.0).powi(2) + (p[0] + p[1]).powi(2),
            gradient: vec![4.0 * p[0] + 2.0 * p[1] - 6.0, 2.0 * (p[0] + p[1])],
            hessian: vec![4.0, 2.0, 2.0, 2.0],
        };
        for (lowest_y, expected) in [(-9.0, [3.0, -3.0]), (-1.0, [2.0, -1.0])] {
            let found = minimize(function, vec![0.0, 0.0], &[[-9.0, 9.0], [lowest_y, 9.0]]);
            assert!((found[0] - expected[0]).abs() < 1e-6 && (found[1] - expected[1]).abs() < 1e-6, "{found:?}");
        }
    }
}
