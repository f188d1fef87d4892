//! The kernel support vector machine, with one machine for each pair of classes as in libsvm.

mod cache;
mod kernel;
mod model;
mod solver;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::{Result, Unit};

use super::learner::{Budget, Grid, Learner, Params, Problem, Size, Walk, WarmStart, require, two_digits};
use super::reduction::pairs;
use kernel::Kernel;
pub use kernel::KernelKind;
pub use model::SvmModel;

/// The kernel's `gamma`: a number, or a rule for finding one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "gamma must be a number, scale or auto")]
pub enum Gamma {
    /// 1 / (features × the variance of all values)
    Scale,
    /// 1 / features
    Auto,
    #[serde(untagged)]
    Value(f64),
}

/// The settings of a kernel support vector machine.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Svm {
    /// Infinity asks for a hard margin.
    #[serde(rename = "C")]
    pub c: f64,
    pub kernel: KernelKind,
    pub gamma: Gamma,
    pub degree: u8,
    pub coef0: f64,
    pub tol: f64,
    /// About the most steps for one pair of classes; by default, more than a sound problem needs.
    pub max_iter: Option<usize>,
}

impl Default for Svm {
    fn default() -> Self {
        Self { c: 1.0, kernel: KernelKind::Rbf, gamma: Gamma::Scale, degree: 3, coef0: 0.0, tol: 1e-3, max_iter: None }
    }
}

impl Svm {
    fn resolve_kernel(&self, problem: &Problem) -> Kernel {
        let cols = problem.x.cols() as f64;
        let gamma = match self.gamma {
            Gamma::Value(gamma) => gamma,
            Gamma::Auto => cols.recip(),
            Gamma::Scale => {
                let mut sum = 0.0;
                let mut squares = 0.0;
                let count = cols * problem.weights.iter().sum::<f64>();
                for (row, weight) in problem.weights.iter().enumerate() {
                    problem.x.for_each_entry(row, |_, value| {
                        sum += weight * f64::from(value);
                        squares += weight * f64::from(value).powi(2);
                    });
                }
                Some(cols * (squares / count - (sum / count).powi(2)))
                    .filter(|&spread| spread > 1e-12)
                    .map_or(1.0, f64::recip)
            }
        };
        Kernel { kind: self.kernel, gamma: gamma as f32, coef0: self.coef0 as f32, degree: self.degree }
    }
}

impl Learner for Svm {
    type Model = SvmModel;

    fn rough() -> Value {
        json!({"tol": 1e-2})
    }

    fn validate(&self) -> Result<()> {
        require(self.c > 0.0 && self.tol > 0.0, "C and tol must be above 0")?;
        require(
            !matches!(self.gamma, Gamma::Value(gamma) if !(gamma > 0.0 && gamma < 1e20)),
            "gamma must be above 0 and finite",
        )?;
        require(
            (1..=10).contains(&self.degree) && self.coef0.abs() < 1e20,
            "degree must lie between 1 and 10, and coef0 be finite",
        )
    }

    fn grids(&self, problem: &Problem, _: &Params) -> Vec<Grid> {
        let spread = problem.spread();
        let powers = |key, base: f64, powers: std::ops::RangeInclusive<i32>, unit: f64, start| {
            Grid::new(key, powers.map(|power| two_digits(base.powi(power) * unit)), Walk::From(start))
        };
        match self.kernel {
            KernelKind::Linear => vec![powers("C", 4.0, -2..=3, spread.recip(), 2)],
            KernelKind::Poly => vec![
                powers("C", 4.0, -3..=3, 1.0, 3),
                powers("gamma", 2.0, -2..=2, spread.recip(), 2),
                Grid::new("coef0", [0, 1], Walk::From(1)),
            ],
            KernelKind::Rbf => vec![powers("gamma", 2.0, -5..=7, spread.recip(), 5), powers("C", 4.0, -2..=5, 1.0, 3)],
        }
    }

    fn cost(&self, size: &Size, _: Option<&Self>) -> f64 {
        size.rows * size.rows.min(20_000.0) * (5.0 + 0.06 * size.per_row + 0.3 * size.classes)
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<SvmModel> {
        let kernel = self.resolve_kernel(problem);
        let by_class = problem.rows_by_class();
        let pairs: Vec<(usize, usize)> = pairs(problem.classes).collect();
        let is_slow = problem.x.rows().pow(2).saturating_mul(problem.x.cols() + 100) > 100_000_000_000;
        let task = if is_slow {
            context.task("Pairs of classes", pairs.len() as u64, Unit::Items)
        } else {
            Default::default()
        };
        let solve = |&(first, second): &(usize, usize)| {
            let rows = [&by_class[first][..], &by_class[second]].concat();
            let signed = |&row: &usize| {
                if problem.labels[row] as usize == first { problem.weights[row] } else { -problem.weights[row] }
            };
            let solution = solver::solve(
                &problem.x.select(&rows),
                &rows.iter().map(signed).collect::<Vec<_>>(),
                kernel,
                self,
                context,
            );
            task.advance(1);
            solution
        };
        let solutions = pairs.par_iter().with_max_len(1).map(solve).collect::<Result<Vec<_>>>()?;
        Ok(SvmModel::new(problem.x, kernel, &by_class, &solutions))
    }
}
