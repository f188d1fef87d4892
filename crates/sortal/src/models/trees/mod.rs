//! Decision trees, random forests and gradient boosting, on one histogram builder. Missing values and
//! categories need no encoding.

mod bins;
mod boosting;
mod builder;
mod criterion;
mod forest;
mod grower;
mod model;
mod rules;
mod split;
mod tree;

pub use boosting::{Boosting, Losses};
pub use criterion::Impurity;
pub use forest::{Forest, MaxFeatures, Splitter};
pub use grower::{Grower, Growth, Nodes};
pub use model::TreeModel;
pub use tree::Tree;
