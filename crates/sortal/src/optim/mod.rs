//! Minimisers. They know nothing of models.

pub mod kmeans;
pub mod lbfgs;
pub mod newton;
pub mod polish;
