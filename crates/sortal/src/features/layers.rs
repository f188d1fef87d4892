//! The vectors of all the layers that a network was read at, as features.

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::matrix::{Dense, Design};

use crate::stats::Moments;

/// Standardises each value, since middle layers vary far less than the last. Their total variance is about 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layers {
    pub means: Tensor<f32>,
    pub scales: Tensor<f32>,
}

/// Of each column, from an even sample of the `rows`.
pub fn moments(vectors: &Dense<f32>, rows: &[usize], weights: &[f64]) -> Vec<Moments> {
    let mut moments = vec![Moments::default(); vectors.cols()];
    for (&row, &weight) in rows.iter().zip(weights).step_by(rows.len().div_ceil(5000)) {
        moments.iter_mut().zip(vectors.row(row)).for_each(|(moments, &value)| moments.add(value.into(), weight));
    }
    moments
}

impl Layers {
    pub fn fit(vectors: &Dense<f32>, rows: &[usize], weights: &[f64]) -> Self {
        /// A value that hardly varies holds mostly rounding.
        const LEAST_VARIANCE: f64 = 1e-3;
        let moments = moments(vectors, rows, weights);
        let total: f64 = moments.iter().map(Moments::variance).sum();
        let scale = |own: &Moments| {
            (own.variance() * moments.len() as f64 + LEAST_VARIANCE * total + 1e-12).sqrt().recip() as f32
        };
        Self {
            means: Vec::from_iter(moments.iter().map(|own| own.mean() as f32)).into(),
            scales: Vec::from_iter(moments.iter().map(scale)).into(),
        }
    }

    pub fn features<'a>(&'a self, vector: &'a [f32]) -> impl Iterator<Item = f32> {
        vector.iter().zip(&*self.means).zip(&*self.scales).map(|((value, mean), scale)| (value - mean) * scale)
    }
}
