//! Training rows that new rows are compared with, by one matrix product.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{Packed, Rows};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};

#[derive(Clone)]
enum Layout {
    Dense(Packed),
    /// One row per feature.
    Sparse(Csr<f32>),
}

#[derive(Clone)]
pub struct Reference {
    layout: Layout,
    /// The squared length of each row.
    pub squares: Vec<f32>,
}

pub fn squared_length(x: &Matrix, row: usize) -> f32 {
    match x {
        Matrix::Dense(x) => sortal_core::kernels::dot(x.row(row), x.row(row)) as f32,
        Matrix::Sparse(x) => x.entries(row).map(|(_, value)| f64::from(value).powi(2)).sum::<f64>() as f32,
        Matrix::Wide(_) => squared_length(&x.select(&[row]), 0),
    }
}

impl Reference {
    pub fn new(x: &Matrix) -> Self {
        let layout = match x {
            Matrix::Dense(x) => Layout::Dense(Packed::from_columns(x.values(), x.cols())),
            Matrix::Sparse(x) => Layout::Sparse(x.transposed().clone()),
            Matrix::Wide(_) => return Self::new(&x.select(&Vec::from_iter(0..x.rows()))),
        };
        Self { layout, squares: (0..x.rows()).map(|row| squared_length(x, row)).collect() }
    }

    pub fn rows(&self) -> usize {
        self.squares.len()
    }

    /// Sets `out` to one row for each of `rows` of `x`: its products with all reference rows.
    pub fn products(&self, x: &Matrix, rows: &[usize], out: &mut Vec<f32>) {
        out.resize(rows.len() * self.rows(), 0.0);
        match &self.layout {
            Layout::Dense(packed) => {
                let left = x.dense_rows(rows.iter().copied());
                packed.multiply(
                    Rows { values: left.values(), count: rows.len(), stride: x.cols() },
                    None,
                    out,
                    self.rows(),
                );
            }
            Layout::Sparse(by_feature) => {
                out.fill(0.0);
                for (out, &row) in out.chunks_exact_mut(self.rows().max(1)).zip(rows) {
                    x.for_each_entry(row, |col, value| {
                        by_feature.entries(col).for_each(|(other, factor)| out[other] += value * factor)
                    });
                }
            }
        }
    }
}

/// Rows as a model file keeps them.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRows {
    rows: usize,
    cols: usize,
    values: Tensor<f32>,
    /// If sparse: where each row ends among the values, and each value's column.
    sparse: Option<(Tensor<u64>, Tensor<u32>)>,
    #[serde(skip)]
    reference: OnceLock<Reference>,
}

impl StoredRows {
    pub fn new(x: Matrix) -> Self {
        let rows = x.rows();
        let cols = x.cols();
        let (values, sparse) = match x {
            Matrix::Dense(x) => (Tensor::new(&[rows, cols], x.into_values()), None),
            Matrix::Wide(_) => return Self::new(x.select(&Vec::from_iter(0..rows))),
            Matrix::Sparse(x) => {
                let mut ends = Vec::new();
                let mut columns = Vec::new();
                let mut values = Vec::new();
                for row in 0..rows {
                    columns.extend(x.entries(row).map(|(col, _)| col as u32));
                    values.extend(x.entries(row).map(|(_, value)| value));
                    ends.push(values.len() as u64);
                }
                (values.into(), Some((ends.into(), columns.into())))
            }
        };
        Self { rows, cols, values, sparse, reference: OnceLock::new() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows end to end, unless they are sparse.
    pub fn dense(&self) -> Option<&[f32]> {
        self.sparse.is_none().then_some(&self.values)
    }

    pub fn mapped(&self, map: impl Fn(f32) -> f32) -> Self {
        let values = Tensor::new(self.values.shape(), self.values.iter().map(|&value| map(value)).collect());
        Self { values, sparse: self.sparse.clone(), reference: OnceLock::new(), ..*self }
    }

    pub fn fits(&self, features: usize) -> bool {
        let is_whole = match &self.sparse {
            None => self.values.shape() == [self.rows, self.cols],
            Some((ends, columns)) => {
                let ends_fit = ends.len() == self.rows
                    && ends.is_sorted()
                    && ends.last().copied().unwrap_or(0) == self.values.len() as u64;
                ends_fit && columns.len() == self.values.len() && columns.iter().all(|&col| (col as usize) < self.cols)
            }
        };
        is_whole && self.cols == features && self.rows > 0
    }

    /// A row's values, and their columns if it is sparse.
    pub fn row(&self, row: usize) -> (&[f32], Option<&[u32]>) {
        let Some((ends, columns)) = &self.sparse else { return (&self.values[row * self.cols..][..self.cols], None) };
        let span = row.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[row] as usize;
        (&self.values[span.clone()], Some(&columns[span]))
    }

    pub fn matrix(&self) -> Matrix {
        if self.sparse.is_none() {
            return Matrix::Dense(Dense::new(self.rows, self.cols, self.values.to_vec()));
        }
        let mut sparse = Csr::new(self.cols);
        for (values, columns) in (0..self.rows).map(|row| self.row(row)) {
            sparse.push_row(columns.unwrap_or_default().iter().map(|&col| col as usize).zip(values.iter().copied()));
        }
        Matrix::Sparse(sparse)
    }

    pub fn reference(&self) -> &Reference {
        self.reference.get_or_init(|| Reference::new(&self.matrix()))
    }
}
