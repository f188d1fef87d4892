//! From rows to numbers, in two steps. An [`Extractor`] learns nothing, so it runs once over all
//! rows. An [`Encoder`] learns from training rows, and is fitted again in each fold.

mod categories;
mod choice;
mod encoder;
mod extractor;
mod numbers;
mod pictures;
mod tokens;
mod vocabulary;

pub use choice::FeatureChoice;
pub use encoder::{Encoder, FeatureKind, Plan, Style};
pub use extractor::Extractor;

/// The features of one row that are not zero: each one's place and value.
type Entries = Vec<(usize, f32)>;
