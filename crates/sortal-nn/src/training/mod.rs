//! Training by stochastic gradient descent: an [`Optimiser`] makes one update, a [`Descent`] one
//! step from a batch, and a [`Course`] a whole run.

mod course;
mod descent;
mod optimiser;

pub use course::{Checkpoints, Course, Epoch, Found, History, Schedule, Verdict, is_checkpoint};
pub use descent::{Descent, Examples, Step};
pub use optimiser::{Method, Optimiser};
