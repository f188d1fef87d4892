use pyo3::prelude::*;
use sortal_cli::{Address, Limits, Server};

use crate::job::{Job, from_json};
use crate::model::Model;

/// Serves a model, or without one the playground, until Ctrl-C. `announce` is called with the URL.
#[pyfunction]
pub fn serve(py: Python, model: Option<&Model>, options: &str, announce: Bound<PyAny>) -> PyResult<()> {
    let job = Job::default();
    let address: Address = from_json(options)?;
    let limits: Limits = from_json(options)?;
    let server = job.run(py, |_| match model {
        Some(Model(model)) => Server::of_model(model.clone(), &address, limits),
        None => Server::of_playground(&address, 0),
    })?;
    announce.call1((server.url(),))?;
    job.run(py, |context| server.run(context))
}
