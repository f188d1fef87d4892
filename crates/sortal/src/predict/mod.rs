//! From rows to decisions.

mod decider;
mod prediction;
mod predictor;

pub use decider::Decider;
pub use prediction::{Labeller, Prediction, Reasons, Status};
pub use predictor::{Head, Predictor};
