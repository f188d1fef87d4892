//! Training by stochastic gradient descent: an [`Optimiser`] makes one update, a [`TrainingState`] one
//! step from a batch, and a [`TrainingLoop`] a whole run.

mod optimiser;
mod state;
mod training_loop;

pub use optimiser::{Method, Optimiser};
pub use state::{Dataset, Step, TrainingState};
pub use training_loop::{Checkpoints, Epoch, Found, History, Schedule, TrainingLoop, Verdict, is_checkpoint};
