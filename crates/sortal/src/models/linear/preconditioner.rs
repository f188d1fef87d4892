//! An estimate of the inverse Hessian of a linear model's loss, one block for each class.
//!
//! The intercept is eliminated by centring the columns on their mean under that class's
//! curvature. What remains is a covariance matrix, taken as its diagonal at first, and as a whole
//! (from rows sampled by curvature) once the passes spent would have paid for that.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat, MatRef, Par, Side};
use rayon::prelude::*;
use sortal_core::kernels::{dot, par_update};
use sortal_core::matrix::{Design, Real};
use sortal_core::parallel;

use super::loss::Loss;

const SAMPLE_ROWS: usize = 6000;
/// The most values in the blocks of all classes together.
const MAX_BLOCK_VALUES: usize = 1 << 25;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Diagonal,
    Blocks,
}

pub struct Preconditioner<T> {
    width: usize,
    loss: Loss,
    fit_intercept: bool,
    /// With an L1 term only a plain diagonal is safe, since zeros must be able to stay zero.
    is_smooth: bool,
    /// What building the blocks costs, in passes over the data, if they are to be had at all.
    block_cost: Option<usize>,
    steps_since_build: usize,
    /// The total curvature of each class, and the column means under it.
    totals: Vec<f64>,
    means: Vec<T>,
    inverse_diagonal: Vec<T>,
    /// For each class, the inverse covariance.
    blocks: Vec<Vec<T>>,
}

impl<T: Real> Preconditioner<T> {
    pub fn new(x: &impl Design<Value = T>, width: usize, loss: Loss, fit_intercept: bool, is_smooth: bool) -> Self {
        let rows = x.rows();
        let cols = x.cols();
        let fits = is_smooth && !x.is_sparse() && cols > 0 && width * cols * cols <= MAX_BLOCK_VALUES;
        // Large products run several times faster than the thin ones of a pass.
        let block_cost = fits.then(|| cols * (rows.min(SAMPLE_ROWS) + 3 * cols) / (12 * rows));
        let (totals, means, inverse_diagonal, blocks) = Default::default();
        Self {
            width,
            loss,
            fit_intercept,
            is_smooth,
            block_cost,
            steps_since_build: 0,
            totals,
            means,
            inverse_diagonal,
            blocks,
        }
    }

    /// What to build before this step of a solve, if anything.
    pub fn due(&mut self, iteration: usize) -> Option<Kind> {
        self.steps_since_build += 1;
        let patience = |cost: usize| if self.blocks.is_empty() { cost } else { cost.max(6).max(iteration / 2) };
        if self.block_cost.is_some_and(|cost| self.steps_since_build > patience(cost)) {
            self.steps_since_build = 0;
            return Some(Kind::Blocks);
        }
        (self.blocks.is_empty() && (iteration == 0 || (iteration >= 8 && iteration.is_power_of_two())))
            .then_some(Kind::Diagonal)
    }

    /// Returns whether the new estimate is good enough to stand without earlier steps.
    pub fn rebuild(&mut self, kind: Kind, x: &impl Design<Value = T>, curvatures: &[T], l2: f64) -> bool {
        let width = self.width;
        self.totals = vec![if self.loss.penalises_intercept() { l2.max(1e-12) } else { 1e-12 }; width];
        for row in curvatures.chunks_exact(width) {
            self.totals.iter_mut().zip(row).for_each(|(total, value)| *total += value.wide());
        }
        [self.means, self.inverse_diagonal] = x.moments(curvatures, width);
        // Centring a sparse matrix's many rare columns costs more than it gains.
        let centres = self.fit_intercept && self.is_smooth && !x.is_sparse();
        for (means, squares) in self.means.chunks_exact_mut(width).zip(self.inverse_diagonal.chunks_exact_mut(width)) {
            for ((mean, square), total) in means.iter_mut().zip(squares).zip(&self.totals) {
                *mean = T::narrow(if centres { mean.wide() / total } else { 0.0 });
                let spread = (square.wide() - mean.wide().powi(2) * total).max(square.wide() * 100.0 * T::PRECISION);
                *square = T::narrow((spread + l2.max(1e-12)).recip());
            }
        }
        if kind == Kind::Blocks {
            let blocks = parallel::map(0..width, |class| self.block(x, curvatures, class, l2));
            self.blocks = Option::from_iter(blocks).unwrap_or_default();
        }
        if !centres {
            self.means.clear();
        }
        kind == Kind::Blocks
    }

    fn block(&self, x: &impl Design<Value = T>, curvatures: &[T], class: usize, l2: f64) -> Option<Vec<T>> {
        const CHUNK_ROWS: usize = 384;
        let cols = x.cols();
        let means: Vec<T> = self.means[class..].iter().step_by(self.width).copied().collect();
        let sample = sample_by_curvature(
            curvatures[class..].iter().step_by(self.width).map(|value| value.wide()),
            self.totals[class],
        );
        let mut covariance = Mat::<T>::zeros(cols, cols);
        let mut chunk = Vec::new();
        for rows in sample.chunks(CHUNK_ROWS) {
            chunk.clear();
            for &(row, weight) in rows {
                let root = T::narrow(weight.sqrt());
                chunk.extend(x.entries(row).zip(&means).map(|((_, value), &mean)| (value - mean) * root));
            }
            let rows = MatRef::from_row_major_slice(&chunk, rows.len(), cols);
            let full = BlockStructure::Rectangular;
            matmul(
                &mut covariance,
                BlockStructure::TriangularLower,
                Accum::Add,
                rows.transpose(),
                full,
                rows,
                full,
                T::ONE,
                Par::Seq,
            );
        }
        // Columns of any scale factorise alike once the diagonal is 1. A column that the sample
        // missed keeps the curvature that it has over all rows.
        let diagonal = |col: usize| {
            (covariance[(col, col)].wide() + l2).max(self.inverse_diagonal[col * self.width + class].wide().recip())
        };
        let scales: Vec<f64> = (0..cols).map(|col| diagonal(col).sqrt().recip()).collect();
        let invert = |jitter: f64| {
            let entry = |i: usize, j: usize| {
                if i == j { 1.0 + jitter } else { covariance[(i, j)].wide() * scales[i] * scales[j] }
            };
            Some(Mat::from_fn(cols, cols, |i, j| T::narrow(entry(i, j))).llt(Side::Lower).ok()?.inverse())
        };
        let inverse = [1e2, 1e4, 1e6].iter().find_map(|factor| invert(factor * T::PRECISION))?;
        let column = |j: usize| {
            inverse.col_as_slice(j).iter().zip(&scales).map({
                let scale = scales[j];
                move |(value, other)| T::narrow(value.wide() * scale * other)
            })
        };
        Some((0..cols).flat_map(column).collect())
    }

    pub fn apply(&self, vector: &mut [T]) {
        let width = self.width;
        let (weights, intercepts) = vector.split_at_mut(vector.len() - width);
        for (row, means) in weights.chunks_exact_mut(width).zip(self.means.chunks_exact(width)) {
            (0..width).for_each(|class| row[class] -= means[class] * intercepts[class]);
        }
        if self.blocks.is_empty() {
            par_update(weights, &self.inverse_diagonal, |value, inverse| value * inverse);
        } else {
            let solve = |(class, block): (usize, &Vec<T>)| {
                let column: Vec<T> = weights[class..].iter().step_by(width).copied().collect();
                block.chunks_exact(column.len()).map(|row| T::narrow(dot(row, &column))).collect()
            };
            let solved: Vec<Vec<T>> = parallel::map(self.blocks.iter().enumerate(), solve);
            weights.iter_mut().enumerate().for_each(|(index, value)| *value = solved[index % width][index / width]);
        }
        intercepts.iter_mut().zip(&self.totals).for_each(|(value, total)| *value = T::narrow(value.wide() / total));
        for (row, means) in weights.chunks_exact(width).zip(self.means.chunks_exact(width)) {
            (0..width).for_each(|class| intercepts[class] -= means[class] * row[class]);
        }
        // Adding the same to every class changes no probability, so the optimum has none of it.
        if width > 1 && self.is_smooth && self.loss != Loss::SquaredHinge {
            vector.par_chunks_mut(1024 * width).for_each(|rows| rows.chunks_exact_mut(width).for_each(centre));
        }
    }
}

fn centre<T: Real>(row: &mut [T]) {
    let mut sums = [T::ZERO; 8];
    for run in row.chunks(8) {
        sums.iter_mut().zip(run).for_each(|(sum, &value)| *sum += value);
    }
    let mean = T::narrow(sums.iter().map(|sum| sum.wide()).sum::<f64>() / row.len() as f64);
    row.iter_mut().for_each(|value| *value -= mean);
}

/// Systematic sampling: rows and weights whose weighted sum estimates the sum over all rows.
fn sample_by_curvature(curvatures: impl Iterator<Item = f64>, total: f64) -> Vec<(usize, f64)> {
    let quantum = total / SAMPLE_ROWS as f64;
    let mut owed = 0.0;
    let pick = |(row, curvature): (usize, f64)| {
        if curvature >= quantum {
            return Some((row, curvature));
        }
        owed += curvature;
        (owed >= 0.5 * quantum).then(|| owed -= quantum).map(|()| (row, quantum))
    };
    curvatures.enumerate().filter_map(pick).collect()
}
