use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sortal::Components;
use sortal::models::{ClassMoments, Discriminants, Qda};

use super::{Fitted, Flat};
use crate::job::{Job, from_json};
use crate::matrix::{Examples, Features};

/// The means, the covariances, and the relative rounding error of those.
#[pyfunction]
pub fn class_moments<'py>(
    py: Python<'py>,
    examples: Examples,
    is_pooled: bool,
) -> PyResult<(Flat<'py>, Flat<'py>, f64)> {
    let moments = examples.run(py, 0, |problem, context| problem.moments(is_pooled, context))?;
    let covariances: Vec<f64> = moments.covariances.iter().flat_map(|covariance| covariance.iter().copied()).collect();
    Ok((moments.means.concat().into_pyarray(py), covariances.into_pyarray(py), moments.rounding))
}

#[derive(FromPyObject)]
pub struct Moments<'py> {
    priors: PyReadonlyArray1<'py, f64>,
    means: PyReadonlyArray2<'py, f64>,
    covariances: PyReadonlyArray3<'py, f64>,
    rounding: f64,
}

impl Moments<'_> {
    fn read(&self, is_pooled: bool) -> PyResult<ClassMoments> {
        let means = self.means.as_array();
        let covariances = self.covariances.as_array();
        let totals = self.priors.to_vec()?;
        let (classes, cols) = means.dim();
        if totals.len() != classes
            || classes * cols == 0
            || covariances.dim() != (if is_pooled { 1 } else { classes }, cols, cols)
        {
            return Err(PyValueError::new_err("the priors, means and covariances must fit the classes and features"));
        }
        Ok(ClassMoments {
            totals,
            means: means.outer_iter().map(|mean| mean.to_vec()).collect(),
            covariances: covariances
                .outer_iter()
                .map(|matrix| matrix.iter().copied().collect::<Vec<_>>().into())
                .collect(),
            rounding: self.rounding,
        })
    }
}

/// Vectors end to end, and the number that goes with each.
type Vectors<'py> = (Flat<'py>, Flat<'py>);

fn flat(py: Python, vectors: Vec<(Vec<f64>, f64)>) -> Vectors {
    let (vectors, numbers): (Vec<Vec<f64>>, Vec<f64>) = vectors.into_iter().unzip();
    (vectors.concat().into_pyarray(py), numbers.into_pyarray(py))
}

/// The functions and the directions of linear discriminant analysis, around `origin`.
#[pyfunction]
pub fn discriminants<'py>(
    py: Python<'py>,
    moments: Moments,
    origin: Vec<f64>,
    tolerance: f64,
) -> PyResult<(Vectors<'py>, Vectors<'py>)> {
    let moments = moments.read(true)?;
    let (functions, directions) = Job::default().run(py, |_| {
        let discriminants = Discriminants::truncated(&moments, &origin, tolerance)?;
        Ok((discriminants.functions(), discriminants.directions(&moments.totals)?))
    })?;
    Ok((flat(py, functions), flat(py, directions)))
}

#[pyfunction]
pub fn quadratic(py: Python, moments: Moments, settings: &str) -> PyResult<Fitted> {
    let moments = moments.read(false)?;
    let settings = from_json::<Qda>(settings)?;
    let model = Job::default().run(py, |context| settings.fit_moments(&moments, context))?;
    Ok(Fitted { model: model.into(), cols: moments.means[0].len() })
}

/// The mean, the directions with their sums of squares, and the total sum of squares.
#[pyfunction]
pub fn principal_components<'py>(
    py: Python<'py>,
    x: Features,
    count: usize,
    seed: u64,
) -> PyResult<(Flat<'py>, Vectors<'py>, f64)> {
    let Components { mean, directions, total, .. } = x.with(|x| {
        Job::seeded(seed).run(py, |context| Components::fit(x, &vec![1.0; x.rows()], count.min(x.cols()), context))
    })?;
    Ok((mean.into_pyarray(py), flat(py, directions), total))
}
