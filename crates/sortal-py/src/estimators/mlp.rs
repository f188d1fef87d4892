use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use sortal::models::{self, Pass};

use super::{pickled, unpickled};
use crate::job::{Job, exception, from_json};
use crate::matrix::Features;

#[pyclass(module = "sortal._native")]
pub struct Backpropagation(models::Backpropagation);

#[derive(FromPyObject)]
struct Rows<'py>(Features<'py>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>);

#[pymethods]
impl Backpropagation {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        unpickled(bytes).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        pickled(&self.0)
    }

    #[staticmethod]
    fn of(sizes: Vec<usize>, activation: &str, method: &str) -> PyResult<Self> {
        models::Backpropagation::new(&sizes, from_json(activation)?, from_json(method)?).map(Self).map_err(exception)
    }

    fn epoch(
        &mut self,
        py: Python,
        mut parameters: PyReadwriteArray1<f32>,
        rows: Rows,
        order: PyReadonlyArray1<usize>,
        pace: (usize, f32, f64),
    ) -> PyResult<f64> {
        let Rows(x, labels, weights) = &rows;
        let (batch, rate, alpha) = pace;
        let parameters = parameters.as_slice_mut()?;
        let order = order.as_slice()?;
        let labels = labels.as_slice()?;
        let weights = weights.as_slice()?;
        x.with(|x| {
            Job::default().run(py, |context| {
                self.0.epoch(parameters, &Pass { x, labels, weights, order, batch, rate, alpha }, context)
            })
        })
    }
}
