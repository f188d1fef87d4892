//! The one way through: read → split → features → model → calibrate → decide.

mod audit;
mod checks;
mod contest;
mod decider;
mod delivery;
mod distributed;
mod embed;
mod evaluation;
mod examples;
mod judge;
mod mistakes;
mod model;
mod policy;
mod predict;
mod shift;
mod summary;
mod suspects;
mod train;
mod trainer;

pub use audit::{Audit, audit};
pub use decider::Decider;
pub use delivery::{Delivered, Delivery, Sets};
pub use distributed::{Cluster, Worker};
pub use embed::{Embedder, Embedding};
pub use evaluation::{Baseline, Basis, Confusion, Evaluation, RowCounts};
pub use mistakes::Mistake;
pub use model::{Head, Model};
pub use policy::PolicyChange;
pub use predict::{Prediction, Status};
pub use shift::{Change, ConceptShift, CovariateShift, LabelShift, Shift};
pub use summary::Summary;
pub use suspects::Suspect;
pub use train::Trained;
pub use trainer::Trainer;
