use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;
use sortal::models::{Learner, Logistic, Perceptron, Stop};
use sortal_core::kernels::{self, vectorized};

use super::Flat;
use crate::job::{Job, exception, from_json};
use crate::matrix::Examples;

type Start<'py> = Option<PyReadonlyArray1<'py, f64>>;

/// The coefficients feature by feature, the iterations, and whether the solver converged.
#[pyfunction]
pub fn logistic<'py>(
    py: Python<'py>,
    examples: Examples,
    settings: &str,
    start: Start,
) -> PyResult<(Flat<'py>, usize, bool)> {
    let settings = from_json::<Logistic>(settings)?;
    let start = start.map(|start| start.to_vec()).transpose()?;
    let (values, end) =
        examples.run(py, 0, |problem, context| settings.coefficients(problem, start.as_deref(), context))?;
    Ok((values.into_pyarray(py), end.iterations, end.stop == Stop::Converged))
}

/// The coefficients class by class, and the passes.
#[pyfunction]
pub fn perceptron<'py>(
    py: Python<'py>,
    examples: Examples,
    settings: &str,
    start: Start,
    seed: u64,
) -> PyResult<(Flat<'py>, usize)> {
    let settings = from_json::<Perceptron>(settings)?;
    let start = start.map(|start| start.to_vec()).transpose()?;
    settings.validate().map_err(exception)?;
    let (values, passes) =
        examples.run(py, seed, |problem, context| settings.coefficients(problem, start.as_deref(), context))?;
    Ok((values.concat().into_pyarray(py), passes))
}

/// Each row's probabilities, from a score for each of its classes, or one for the second of two.
#[pyfunction]
pub fn probabilities<'py>(py: Python<'py>, scores: PyReadonlyArray1<f64>, classes: usize) -> PyResult<Flat<'py>> {
    /// Fewer are not worth another thread.
    const BLOCK_VALUES: usize = 1 << 15;
    let scores = scores.as_slice()?;
    let fill = |(out, scores): (&mut [f64], &[f64])| {
        if classes == 2 {
            let pairs = out.as_chunks_mut().0.iter_mut().zip(scores);
            vectorized(
                #[inline(always)]
                || {
                    for (out, &score) in pairs {
                        *out = kernels::logistic(score).0;
                    }
                },
            );
        } else {
            out.copy_from_slice(scores);
            for row in out.chunks_exact_mut(classes) {
                kernels::softmax(row);
            }
        }
    };
    let growth = if classes == 2 { 2 } else { 1 };
    let block = BLOCK_VALUES.next_multiple_of(classes);
    // NumPy asks for huge pages, which spares a large array most of its page faults.
    let array = PyArray1::zeros(py, growth * scores.len(), false);
    let mut borrowed = array.readwrite();
    let out = borrowed.as_slice_mut()?;
    if scores.len() <= block {
        fill((out, scores));
    } else {
        Job::default().run(py, |_| {
            out.par_chunks_mut(growth * block).zip(scores.par_chunks(block)).for_each(fill);
            Ok(())
        })?;
    }
    Ok(array)
}
