use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sortal::models::{Learner, Logistic, Perceptron, Stop};

use super::Flat;
use crate::job::{exception, from_json};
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
