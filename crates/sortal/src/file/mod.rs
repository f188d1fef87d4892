//! Files that Sortal writes.

mod model;
mod output;
mod vectors;

pub use model::FORMAT_VERSION;
pub use output::{Destination, Output, discard_unfinished_outputs};
pub use vectors::VectorFormat;
