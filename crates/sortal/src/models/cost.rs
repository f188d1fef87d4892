//! The size of a problem, from which each learner reckons what a fit costs. Its constants are nanoseconds of one
//! ordinary core, measured on the inputs of the benchmark's sweep.

use sortal_core::matrix::Matrix;

use super::columns::map_columns;
use super::learner::Problem;

/// The size of an encoded problem, in floats so that products cannot overflow.
#[derive(Clone, Copy)]
pub struct Size {
    pub(super) rows: f64,
    pub(super) cols: f64,
    /// The values that a row holds, of which a sparse one counts thrice.
    pub(super) per_row: f64,
    /// Those that are not zero.
    pub(super) filled: f64,
    pub(super) classes: f64,
    pub(super) heads: f64,
    /// The distinct values of all columns, up to 256 in each.
    pub(super) bins: f64,
}

impl Size {
    pub fn of(problem: &Problem, heads: usize) -> Self {
        const SAMPLE_ROWS: usize = 256;
        let rows = problem.x.rows();
        let sample = problem.x.select(&Vec::from_iter((0..rows).step_by(rows.div_ceil(SAMPLE_ROWS).max(1))));
        let counts = map_columns(&sample, |_, entries| {
            let mut values = Vec::from_iter(entries.iter().map(|(_, value)| value.to_bits()));
            values.sort_unstable();
            values.dedup();
            [values.len() + 2, entries.len()]
        });
        let per_row = match problem.x {
            Matrix::Sparse(x) => 3.0 * x.stored() as f64 / rows as f64,
            x => x.cols() as f64,
        };
        let [rows, cols, classes, heads, bins] =
            [rows, problem.x.cols(), problem.classes, heads, counts.iter().map(|it| it[0]).sum()]
                .map(|count| count as f64);
        let filled = counts.iter().map(|it| it[1] as f64).sum::<f64>() / sample.rows().max(1) as f64;
        Self { rows, cols, per_row, filled, classes, heads, bins }
    }

    /// The scores that a model needs for each row.
    pub(super) fn outputs(&self) -> f64 {
        if self.classes > 2.0 { self.classes } else { 1.0 }
    }

    /// The cost of a linear model, which halves if it starts from a nearby solution.
    pub(super) fn linear_cost(&self, is_warm: bool) -> f64 {
        let outputs = self.outputs();
        let warm = self.rows * (self.per_row * (6.0 + 1.2 * outputs) + 45.0 * outputs) + 200.0 * self.cols * outputs;
        if is_warm { warm } else { 2.0 * warm }
    }
}
