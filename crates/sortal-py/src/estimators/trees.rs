use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use sortal::models::{self, Boosting, Growth, Nodes};

use super::{Fitted, Flat};
use crate::job::{Job, from_json};
use crate::matrix::Examples;

/// Binned columns, from which trees are grown.
#[pyclass(frozen, module = "sortal._native")]
pub struct Grower(models::Grower);

#[pymethods]
impl Grower {
    #[new]
    fn new(py: Python, examples: Examples, max_bins: usize) -> PyResult<Self> {
        examples.run(py, 0, |problem, _| models::Grower::new(problem, max_bins).map(Self))
    }

    /// The fields of [`Nodes`].
    fn grow<'py>(
        &self,
        py: Python<'py>,
        growth: &str,
        labels: PyReadonlyArray1<u32>,
        weights: PyReadonlyArray1<f64>,
        classes: usize,
        seed: u64,
    ) -> PyResult<(Flat<'py, u32>, Flat<'py, f32>, Flat<'py>, usize)> {
        let growth = from_json::<Growth>(growth)?;
        let labels = labels.as_slice()?;
        let weights = weights.as_slice()?;
        let Nodes { splits, thresholds, sums, depth } =
            Job::seeded(seed).run(py, |context| self.0.grow(&growth, labels, weights, classes, context))?;
        Ok((splits.into_flattened().into_pyarray(py), thresholds.into_pyarray(py), sums.into_pyarray(py), depth))
    }
}

/// Boosts until the loss of the `watched` rows stops falling. Returns the losses too.
#[pyfunction]
pub fn boost(
    py: Python,
    examples: Examples,
    watched: Examples,
    settings: &str,
    patience: usize,
    tol: f64,
    seed: u64,
) -> PyResult<(Fitted, models::Losses)> {
    let settings: Boosting = from_json(settings)?;
    let (model, losses) = watched.with(|watched| {
        examples.run(py, seed, |problem, context| settings.fit_watching(problem, watched, patience, tol, context))
    })?;
    Ok((Fitted { model: model.into(), cols: examples.cols() }, losses))
}
