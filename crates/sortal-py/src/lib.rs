//! `sortal._native`: thin bindings, which `python/sortal` makes pleasant.

mod cluster;
mod estimators;
mod inputs;
mod job;
mod matrix;
mod model;
mod options;
mod progress;
mod results;
mod server;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: sortal::memory::ExitWhenFull = sortal::memory::ExitWhenFull;

/// Runs the `sortal` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| sortal_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::cluster::{Worker, answer, merge, train_on};
    #[pymodule_export]
    use super::estimators::{
        Backpropagation, Counts, Decider, Fitted, Grower, boost, class_moments, discriminants, fit, leaf_sums,
        logistic, perceptron, principal_components, probabilities, quadratic,
    };
    #[pymodule_export]
    use super::model::{Model, audit, embed, train};
    #[pymodule_export]
    use super::results::{Outcome, Page};
    #[pymodule_export]
    use super::run_command;
    #[pymodule_export]
    use super::server::serve;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::job::make_panics_ordinary(module)
    }
}
