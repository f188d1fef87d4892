//! The ground that Sortal's other crates stand on: errors, progress, matrices, SIMD kernels and
//! the container of stored models.

pub mod archive;
mod context;
mod error;
pub mod flags;
pub mod kernels;
pub mod matrix;
pub mod memory;
pub mod parallel;

pub use archive::Tensor;
pub use context::{Context, Device, Meter, Progress, Rng, Task, Unit, normal, set_threads};
pub use error::{Error, ErrorKind, Result};
