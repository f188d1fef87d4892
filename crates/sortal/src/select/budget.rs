//! What `auto` may spend, and what a fit costs.
//!
//! Both are in seconds of one ordinary core, reckoned from the size of the data and never from a clock, so that
//! results repeat. The constants are nanoseconds, measured on the inputs of the benchmark's sweep.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::matrix::Matrix;

use crate::models::columns::map_columns;
use crate::models::learner::{Params, Problem};

/// Up to this many rows, the whole selection is repeated in outer folds for the sake of the figures.
/// Beyond, choosing among a few settings flatters them by less than their noise.
pub const NESTED_ROWS: usize = 1500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Best,
}

impl Effort {
    /// For one selection on so many rows.
    pub(super) fn allowance(self, rows: usize, is_table: bool) -> f64 {
        let seconds = match self {
            Self::Quick => 8.0,
            Self::Normal if is_table => 80.0,
            Self::Normal => 800.0,
            Self::Best => 4000.0,
        };
        seconds * if rows <= NESTED_ROWS { 0.15 } else { (rows as f64 / 10_000.0).max(1.0) }
    }
}

/// The size of an encoded problem, in floats so that products cannot overflow.
#[derive(Clone, Copy)]
pub struct Size {
    rows: f64,
    cols: f64,
    /// The values that a row holds, of which a sparse one counts thrice.
    per_row: f64,
    /// Those that are not zero.
    filled: f64,
    classes: f64,
    heads: f64,
    /// The distinct values of all columns, up to 256 in each.
    bins: f64,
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

    /// Of one fit with these settings, and of scoring held-out rows with it.
    /// `before` are the settings of the fit that it goes on from, if any.
    pub fn cost(&self, family: &str, params: &Params, before: Option<&Params>) -> f64 {
        let Self { rows, cols, per_row, filled, classes, heads, bins } = *self;
        let outputs = if classes > 2.0 { classes } else { 1.0 };
        let number = |params: &Params, key: &str, usual: f64| params.get(key).and_then(Value::as_f64).unwrap_or(usual);
        let setting = |key: &str, usual: f64| number(params, key, usual);
        let fit = match family {
            "boosting" => {
                let rounds = setting("max_iter", 100.0) - before.map_or(0.0, |it| number(it, "max_iter", 100.0));
                let leaves = setting("max_leaf_nodes", 31.0);
                let bins = bins.min(cols * setting("max_bins", 256.0));
                // Large histograms do not stay in cache.
                let leaf = bins * if bins > 1e5 { 7.0 } else { 1.5 } + 10.0 * cols;
                let tree = rows * (25.0 + filled) * (0.5 + 0.1 * leaves.log2()) + leaves * leaf;
                rounds * outputs * tree + if before.is_none() { 60.0 * rows * per_row } else { 0.0 }
            }
            "forest" => {
                let per_level = 10.0 + setting("max_features", cols.sqrt()) * (10.0 + 0.6 * classes);
                setting("n_estimators", 200.0) * rows * rows.log2() * per_level + 60.0 * rows * per_row
            }
            "svm" => rows * rows.min(20_000.0) * (5.0 + 0.06 * per_row + 0.3 * classes),
            "knn" => 0.25 * rows * rows.min(20_000.0) * (1.0 + 0.05 * per_row),
            _ => {
                let warm = rows * (per_row * (6.0 + 1.2 * outputs) + 45.0 * outputs) + 200.0 * cols * outputs;
                warm * if before.is_none() { 2.0 } else { 1.0 }
            }
        };
        // The held-out scores are calibrated before they are compared.
        1e-9 * heads * (fit + 25.0 * rows * classes)
    }
}
