//! Decision trees, random forests and gradient boosting, from histograms of binned columns. Missing values and
//! categories need no encoding.

mod bins;
mod bitmasks;
mod boosting;
mod builder;
mod criterion;
pub mod descent;
mod forest;
mod grower;
mod model;
mod partition;
mod rules;
mod scanner;
mod sorted;
mod sparse;
mod split;
mod tree;

pub use boosting::{Boosting, Losses};
pub use criterion::Impurity;
pub use forest::{Forest, MaxFeatures, Splitter};
pub use grower::{Grower, Growth, Nodes};
pub use model::TreeModel;
pub use tree::Tree;
