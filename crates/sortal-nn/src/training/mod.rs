//! Training by stochastic gradient descent: an optimiser makes one update, a [`crate::Session`] one
//! step from a batch, and a [`TrainingLoop`] a whole run.

mod batch;
mod checkpoint;
pub(crate) mod optimiser;
mod state;
mod training_loop;

pub(crate) use batch::Batch;
pub use batch::{Dataset, Step};
pub use checkpoint::{Checkpoints, Found, is_checkpoint};
pub use optimiser::Method;
pub use state::TrainingState;
pub use training_loop::{Epoch, History, Schedule, TrainingLoop, Verdict};
