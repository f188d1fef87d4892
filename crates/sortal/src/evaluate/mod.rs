//! How good a model, or another tool's scores, are on labelled rows.

mod audit;
mod checks;
mod contents;
mod delivery;
mod evaluation;
mod evaluator;
mod exhibits;
mod seen;
mod tester;
mod thresholds;
mod unknown_classes;

pub use audit::{Audit, audit};
pub use contents::Contents;
pub use delivery::{Delivered, Delivery, Sets};
pub use evaluation::{Baseline, Basis, Confusion, Evaluation, Robustness};
pub use evaluator::{Evaluator, Ruled, Source};
pub use exhibits::Exhibits;
pub use seen::{TrainingRows, scorable};
pub use tester::Tester;
pub use thresholds::{Operating, Thresholds};
pub use unknown_classes::UnknownClasses;
