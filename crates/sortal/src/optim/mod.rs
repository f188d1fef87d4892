//! Minimisers. They know nothing of models.

pub mod lbfgs;
pub mod newton;
