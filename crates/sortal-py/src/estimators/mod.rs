//! The fits behind the scikit-learn estimators. Settings arrive as JSON.

mod decider;
mod fitted;
mod gaussian;
mod linear;
mod mlp;
mod trees;

pub use decider::Decider;
pub use fitted::{Counts, Fitted, fit};
pub use gaussian::{class_moments, discriminants, principal_components, quadratic};
pub use linear::{logistic, perceptron, probabilities};
pub use mlp::Backpropagation;
pub use trees::{Grower, boost, leaf_sums};

use numpy::PyArray1;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sortal_core::archive::{self, Archive};

use crate::job::exception;

/// Python gives it its shape.
type Flat<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// Pickles hold Sortal's own format.
fn pickled(value: &impl Serialize) -> PyResult<(Vec<u8>,)> {
    Ok((archive::write(value).map_err(exception)?,))
}

fn unpickled<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    Archive::open(bytes.into()).and_then(Archive::read).map_err(exception)
}
