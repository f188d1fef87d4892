//! Files that Sortal writes.

mod checkpoint;
mod migrate;
mod model;
mod output;
mod vectors;

pub use output::{Destination, Output, discard_unfinished_outputs};
pub use vectors::VectorFormat;
