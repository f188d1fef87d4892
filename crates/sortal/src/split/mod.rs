//! Labelled rows, divided into parts whose types say what may be done with them.
//!
//! Whatever learns takes `Rows<Training>`; whatever calibrates or chooses takes scores of
//! `Rows<Validation>`; `Rows<Test>` can only be scored. A [`SplitPlan`] says once which rows are
//! which. Its splitter travels with the rows and their scores, and makes every later fold.

mod examples;
mod grouping;
pub mod labelling;
mod plan;
mod rows;
mod scores;
mod splitter;
mod stratified;
mod targets;
mod temporal;
#[cfg(test)]
pub mod tests;

pub use examples::{Examples, Parts};
pub use plan::{RowCounts, Split, SplitPlan, SplitSummary};
pub use rows::{Fold, Rows, Test, Training, Validation, too_few_rows};
pub use scores::{HeldOut, Scores, StoredScores};
pub use splitter::SplitKind;
pub use targets::{Targets, in_order};
