//! Training rows that new rows are compared with, by one matrix product.

use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{Packed, Rows, dot};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};

/// Multiplications that are worth handing to another thread.
const PIECE_WORK: usize = 1 << 24;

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
        Matrix::Dense(x) => dot(x.row(row), x.row(row)) as f32,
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
                let pieces = (left.values().len() * self.rows() / PIECE_WORK).clamp(1, rayon::current_num_threads());
                let each = rows.len().div_ceil(pieces).max(1);
                let multiply = |(values, out): (&[f32], &mut [f32])| {
                    let rows = Rows { values, count: values.len() / x.cols(), stride: x.cols() };
                    packed.multiply(rows, None, out, self.rows())
                };
                left.values()
                    .par_chunks(each * x.cols())
                    .zip(out.par_chunks_mut(each * self.rows()))
                    .for_each(multiply);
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

    /// Like [`Reference::products`] less half of each row's squared length, for dense rows, and without a packed copy
    /// of them. It packs the queries instead, which costs little only where rows are wide.
    pub fn closeness(&self, queries: &Dense<f32>, out: &mut Vec<f32>) {
        const BLOCK_ROWS: usize = 96;
        let packed = Packed::from_columns(queries.values(), self.cols);
        out.resize(queries.rows() * self.rows, 0.0);
        for (index, block) in self.values.chunks(BLOCK_ROWS * self.cols).enumerate() {
            let products = packed.product(block);
            for (place, (row, products)) in block.chunks(self.cols).zip(products.chunks(queries.rows())).enumerate() {
                let half_square = 0.5 * dot(row, row) as f32;
                let own = out[index * BLOCK_ROWS + place..].iter_mut().step_by(self.rows);
                own.zip(products).for_each(|(out, product)| *out = product - half_square);
            }
        }
    }

    pub fn reference(&self) -> &Reference {
        self.reference.get_or_init(|| Reference::new(&self.matrix()))
    }
}
