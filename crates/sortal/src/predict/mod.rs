//! From rows to decisions.

mod decider;
mod prediction;
mod predictor;
mod unknowns;

pub use decider::Decider;
pub use prediction::{Labeller, Prediction, Status};
pub use predictor::{Head, Predictor};
pub use unknowns::{Reasons, Unknown};
