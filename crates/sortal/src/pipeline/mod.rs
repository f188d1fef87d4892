//! The one way through: read → split → features → model → calibrate → decide.

mod checks;
mod contest;
mod embed;
mod evaluation;
mod examples;
mod mistakes;
mod model;
mod predict;
mod summary;
mod train;

pub use embed::{Embedder, Embedding};
pub use evaluation::{Baseline, Basis, Confusion, Evaluation, RowCounts};
pub use mistakes::Mistake;
pub use model::{Head, Model};
pub use predict::{Prediction, Status};
pub use summary::Summary;
pub use train::{Trained, Trainer};
