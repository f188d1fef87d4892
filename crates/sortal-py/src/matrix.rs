//! NumPy's and SciPy's matrices as Sortal's. Dense ones are not copied.

use std::ops::Range;
use std::time::{Duration, Instant};

use numpy::{
    Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sortal::matrix::{Csr, Dense, Design, Matrix, Real};
use sortal::models::Problem;
use sortal::{Context, Result};

use crate::job::Job;

/// The values, their columns, where each row starts, and the number of columns.
pub type SparseParts<'py, T> =
    (PyReadonlyArray1<'py, T>, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, usize);

pub fn csr<T: Real + Element>((values, columns, starts, cols): &SparseParts<T>) -> PyResult<Csr<T>> {
    let values = values.as_slice()?;
    let columns = columns.as_slice()?;
    let mut matrix = Csr::new(*cols);
    matrix.reserve(values.len());
    let fits = |columns: &&[i64]| columns.iter().all(|&col| (col as usize) < (*cols).min(u32::MAX as usize));
    for span in starts.as_slice()?.windows(2).map(|pair| pair[0] as usize..pair[1] as usize) {
        let row = columns.get(span.clone()).filter(fits).zip(values.get(span));
        let (columns, values) =
            row.ok_or_else(|| PyValueError::new_err("the sparse matrix has an index out of range"))?;
        matrix.push_row(columns.iter().map(|&col| col as usize).zip(values.iter().copied()));
    }
    Ok(matrix)
}

#[derive(FromPyObject)]
pub enum Features<'py> {
    Narrow(PyReadonlyArray2<'py, f32>),
    Wide(PyReadonlyArray2<'py, f64>),
    Sparse(SparseParts<'py, f32>),
}

fn lent<T: Real + Element>(array: &PyReadonlyArray2<T>) -> PyResult<Dense<T>> {
    if !array.is_c_contiguous() || array.is_empty() {
        return Err(PyValueError::new_err("the matrix must be in row-major order, and not empty"));
    }
    // SAFETY: only `Features::with` calls this. It lends the matrix by reference, and drops it while
    // the array is still borrowed; a clone of a `Dense` owns its values.
    let values = unsafe { std::mem::transmute::<&[T], &'static [T]>(array.as_slice()?) };
    Ok(Dense::borrowed(array.shape()[0], array.shape()[1], values))
}

impl Features<'_> {
    /// Lends the matrix to `job`.
    pub fn with<T>(&self, job: impl FnOnce(&Matrix) -> PyResult<T>) -> PyResult<T> {
        job(&match self {
            Self::Narrow(array) => Matrix::Dense(lent(array)?),
            Self::Wide(array) => Matrix::Wide(lent(array)?),
            Self::Sparse(parts) => Matrix::Sparse(csr(parts)?),
        })
    }

    /// Applies `score` to a bounded number of rows at a time, so that Ctrl-C is heard.
    pub fn score<'py>(
        &self,
        py: Python<'py>,
        cols: usize,
        score: impl Fn(&Matrix) -> Dense<f64> + Sync,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        const BLOCK_ROWS: usize = 4608;
        const PROBE_ROWS: usize = 384;
        const PATIENCE: Duration = Duration::from_millis(500);
        let scores = self.with(|x| {
            if x.cols() != cols {
                return Err(PyValueError::new_err(format!("X has {} features, and the model {cols}", x.cols())));
            }
            Job::default().run(py, |context| {
                if x.rows() <= BLOCK_ROWS {
                    return Ok(score(x));
                }
                let part = |rows: Range<usize>| score(&x.select(&Vec::from_iter(rows)));
                let started = Instant::now();
                let mut scores = part(0..PROBE_ROWS);
                // Quick work is not worth copying the rows for.
                if started.elapsed().mul_f64(x.rows() as f64 / PROBE_ROWS as f64) < PATIENCE {
                    return Ok(score(x));
                }
                for first in (PROBE_ROWS..x.rows()).step_by(BLOCK_ROWS) {
                    context.check().map(|()| scores.extend(&part(first..x.rows().min(first + BLOCK_ROWS))))?;
                }
                Ok(scores)
            })
        })?;
        to_numpy(py, scores)
    }
}

pub fn to_numpy<T: Real + Element>(py: Python, matrix: Dense<T>) -> PyResult<Bound<PyArray2<T>>> {
    let shape = [matrix.rows(), matrix.cols()];
    matrix.into_values().into_pyarray(py).reshape(shape)
}

/// Rows to learn from.
#[derive(FromPyObject)]
pub struct Examples<'py> {
    x: Features<'py>,
    labels: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
    classes: usize,
    /// For each column its number of categories, or 0 for numbers; empty if all are numbers.
    levels: Vec<usize>,
}

impl Examples<'_> {
    /// Lends the problem to `job`.
    pub fn with<T>(&self, job: impl FnOnce(&Problem) -> PyResult<T>) -> PyResult<T> {
        use sortal::models::FeatureKind::{Category, Number};
        let kinds: Vec<_> = self
            .levels
            .iter()
            .map(|&levels| if levels == 0 { Number } else { Category { levels, gap: None } })
            .collect();
        self.x.with(|x| {
            let problem = Problem::among(x, self.labels.as_slice()?, self.weights.as_slice()?, self.classes);
            job(&problem.map_err(crate::job::exception)?.with_kinds(&kinds))
        })
    }

    pub fn run<T: Send>(
        &self,
        py: Python,
        seed: u64,
        work: impl FnOnce(&Problem, &Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.with(|problem| Job::seeded(seed).run(py, |context| work(problem, context)))
    }

    pub fn cols(&self) -> usize {
        match &self.x {
            Features::Narrow(array) => array.shape()[1],
            Features::Wide(array) => array.shape()[1],
            Features::Sparse(parts) => parts.3,
        }
    }
}
