use pyo3::prelude::*;
use sortal_cli::{Address, Limits, Server};

use crate::job::Job;
use crate::model::Model;

/// Serves a model, or without one the playground, until Ctrl-C. `announce` is called with the URL.
#[pyfunction]
pub fn serve(
    py: Python,
    model: Option<&Model>,
    address: (String, u16, Vec<String>),
    limits: (Option<u16>, Option<u16>),
    announce: Bound<PyAny>,
) -> PyResult<()> {
    let job = Job::default();
    let (host, port, allowed_hosts) = address;
    let usual = Limits::default();
    let address = Address { host, port, allowed_hosts };
    let limits = Limits {
        max_body: limits.0.map_or(usual.max_body, |mib| usize::from(mib) << 20),
        max_queue: limits.1.unwrap_or(usual.max_queue),
    };
    let server = job.run(py, |_| match model {
        Some(Model(model)) => Server::of_model(model.clone(), &address, limits),
        None => Server::of_playground(&address, 0),
    })?;
    announce.call1((server.url(),))?;
    job.run(py, |context| server.run(context))
}
