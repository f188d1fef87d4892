//! Both ends of training on a cluster. `sortal/ray` carries the bytes between them.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use sortal::{Cluster, Error, Result};

use crate::inputs::Source;
use crate::job::{Job, exception};
use crate::model::{Model, Parts, Sources};
use crate::options::Options;
use crate::results::Outcome;

/// An object with the methods of [`Cluster`], and the first exception that one of them raised.
struct Remote(Py<PyAny>, OnceLock<PyErr>);

impl Remote {
    fn call(&self, method: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        let answer = Python::attach(|py| -> PyResult<Vec<u8>> {
            let answer: Option<PyBackedBytes> =
                self.0.call_method1(py, method, (PyBytes::new(py, bytes),))?.extract(py)?;
            Ok(answer.as_deref().unwrap_or_default().into())
        });
        answer.map_err(|error| Error::input(self.1.get_or_init(|| error)))
    }
}

impl Cluster for Remote {
    fn survey(&self, worker: &[u8]) -> Result<Vec<u8>> {
        self.call("survey", worker)
    }

    fn encode(&self, worker: &[u8]) -> Result<()> {
        self.call("encode", worker).map(drop)
    }

    fn ask(&self, question: &[u8]) -> Result<Vec<u8>> {
        self.call("ask", question)
    }
}

#[pyfunction]
pub fn train_on(py: Python, cluster: Py<PyAny>, sources: Sources, options: &str) -> PyResult<(Model, Outcome)> {
    let parts = Parts::new(sources)?;
    let options = Options::parse(options)?;
    let remote = Remote(cluster, OnceLock::new());
    let trained = options.job().run(py, |context| options.trainer(context)?.train_on(&remote, parts.read(&options)?));
    trained.map(Model::with_outcome).map_err(|error| remote.1.into_inner().unwrap_or(error))
}

#[pyclass(frozen, module = "sortal._native")]
pub struct Worker(sortal::Worker);

#[pymethods]
impl Worker {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        sortal::Worker::from_bytes(bytes).map(Self).map_err(exception)
    }

    /// Surveys or encodes a block.
    fn process(&self, py: Python, step: &str, source: Source, options: &str) -> PyResult<Vec<u8>> {
        let rows = source.rows()?;
        let options = Options::parse(options)?;
        options.job().run(py, |context| {
            let block = rows.read(&options.reader(self.0.reader())?)?;
            if step == "survey" { self.0.survey(&block, context) } else { self.0.encode(&block, context) }
        })
    }
}

#[pyfunction]
pub fn answer(py: Python, question: &[u8], encoded: &[u8]) -> PyResult<Vec<u8>> {
    Job::default().run(py, |context| sortal::Worker::answer(question, encoded, context))
}

#[pyfunction]
pub fn merge(py: Python, answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let answers: Vec<&[u8]> = answers.iter().map(|bytes| &**bytes).collect();
    Job::default().run(py, |_| sortal::Worker::merge(&answers))
}
