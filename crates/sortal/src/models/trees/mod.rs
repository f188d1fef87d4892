//! Decision trees, random forests and gradient boosting, on one histogram builder. Gaps and
//! categories need no encoding.

mod bins;
mod boosting;
mod builder;
mod criterion;
mod forest;
mod model;
mod rules;
mod split;
mod tree;

pub use boosting::Boosting;
pub use criterion::Impurity;
pub use forest::{Forest, MaxFeatures, Splitter};
pub use model::TreeModel;
pub use tree::Tree;
