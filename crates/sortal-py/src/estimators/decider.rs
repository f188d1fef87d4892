use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sortal::matrix::Dense;

use super::{pickled, unpickled};
use crate::job::{Job, exception, from_json};
use crate::options::{CostSource, Options};
use crate::results::{messages, predictions};

#[pyclass(frozen, module = "sortal._native")]
pub struct Decider(sortal::Decider);

fn dense(scores: PyReadonlyArray2<f64>) -> Dense<f64> {
    let scores = scores.as_array();
    Dense::new(scores.nrows(), scores.ncols(), scores.iter().copied().collect())
}

#[pymethods]
impl Decider {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        unpickled(bytes).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        pickled(&self.0)
    }

    #[staticmethod]
    fn fit(
        py: Python,
        classes: Vec<String>,
        scores: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<u32>,
        weights: PyReadonlyArray1<f64>,
        options: &str,
    ) -> PyResult<Self> {
        let options = Options::parse(options)?;
        let scores = dense(scores);
        let labels = labels.as_slice()?;
        let weights = weights.as_slice()?;
        Job::default().run(py, |_| {
            sortal::Decider::fit(
                classes,
                scores,
                labels,
                weights,
                options.training.calibrating.calibration,
                &options.decisions()?,
            )
            .map(Self)
        })
    }

    fn notices(&self) -> Vec<(String, String)> {
        messages(&self.0.notices())
    }

    fn with_costs(&self, costs: &str) -> PyResult<Self> {
        from_json::<CostSource>(costs)?.read().and_then(|costs| self.0.with_costs(&costs)).map(Self).map_err(exception)
    }

    fn predict<'py>(&self, py: Python<'py>, scores: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyDict>> {
        let scores = dense(scores);
        predictions(py, &Job::default().run(py, |_| self.0.predict(scores))?, self.0.classes().len())
    }
}
