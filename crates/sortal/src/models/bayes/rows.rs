//! The summaries of columns that are all of one kind, from the rows as they lie. Turning the
//! matrix into columns would take longer than the sums.

use sortal_core::matrix::{Csr, Design, Matrix};
use sortal_core::parallel;

use super::Distribution;
use super::column::Summary;
use crate::models::learner::Problem;
use crate::stats::Moments;
use crate::stats::scatter::{Weighted, column_sums, total};

/// `None` if a missing value, a negative count or the kind of the columns needs each to be looked at alone.
pub fn summaries(problem: &Problem, distribution: Distribution) -> Option<Vec<Summary>> {
    let x = problem.x;
    if let Matrix::Sparse(x) = x {
        return (distribution == Distribution::Multinomial).then(|| sparse_counts(x, problem)).flatten();
    }
    let weighted = |rows: Vec<usize>| rows.into_iter().map(|row| (row, problem.weights[row])).collect();
    let classes: Vec<Vec<Weighted>> = problem.rows_by_class().into_iter().map(weighted).collect();
    let zeros = vec![0.0; x.cols()];
    // Prediction sees single precision too.
    let rounded = |value: f64| f64::from(value as f32);
    match distribution {
        Distribution::Gaussian => {
            let of_class = |rows: &Vec<Weighted>| {
                let mut origin = zeros.clone();
                let weight = total(rows);
                rows.iter()
                    .take(1)
                    .for_each(|&(row, _)| x.for_each_entry(row, |col, value| origin[col] = value.into()));
                let distances = column_sums(x, rows, &origin, |value, origin| rounded(value) - origin);
                let squares = column_sums(x, rows, &origin, |value, origin| (rounded(value) - origin).powi(2));
                let moments = |col: usize| {
                    squares[col]
                        .is_finite()
                        .then(|| Moments::from_sums(weight, origin[col], [distances[col], squares[col]]))
                };
                (0..x.cols()).map(moments).collect()
            };
            let by_class: Vec<Vec<Moments>> =
                parallel::map(classes.iter(), of_class).into_iter().collect::<Option<_>>()?;
            Some((0..x.cols()).map(|col| Summary::normal(by_class.iter().map(|all| all[col]).collect())).collect())
        }
        Distribution::Multinomial => {
            let of_class = |rows: &Vec<Weighted>| {
                let sums = column_sums(x, rows, &zeros, |value, _| if value < 0.0 { f64::NAN } else { rounded(value) });
                sums.iter().all(|sum| sum.is_finite()).then(|| (sums, total(rows)))
            };
            let by_class: Vec<(Vec<f64>, f64)> =
                parallel::map(classes.iter(), of_class).into_iter().collect::<Option<_>>()?;
            let sums = |col: usize| by_class.iter().map(|(sums, weight)| [sums[col], *weight]).collect();
            Some((0..x.cols()).map(|col| Summary::Counts { lowest: 0.0, sums: sums(col) }).collect())
        }
        _ => None,
    }
}

fn sparse_counts(x: &Csr<f32>, problem: &Problem) -> Option<Vec<Summary>> {
    let mut sums = vec![0.0; x.cols() * problem.classes];
    let mut are_counts = true;
    for (row, (&label, weight)) in problem.labels.iter().zip(problem.weights).enumerate() {
        for (col, value) in x.entries(row) {
            sums[col * problem.classes + label as usize] += weight * f64::from(value);
            are_counts &= value >= 0.0;
        }
    }
    let totals = problem.class_totals();
    let summary = |sums: &[f64]| Summary::Counts {
        lowest: 0.0,
        sums: sums.iter().zip(&totals).map(|(&sum, &total)| [sum, total]).collect(),
    };
    are_counts.then(|| sums.chunks_exact(problem.classes).map(summary).collect())
}
