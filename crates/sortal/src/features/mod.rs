//! From rows to numbers, in two steps. An [`Extractor`] learns nothing, so it runs once over all
//! rows. An [`Encoder`] learns from training rows, and is fitted again in each fold.

mod baselines;
mod bounds;
mod calendar;
mod categories;
mod choice;
mod codebook;
mod components;
mod encoder;
mod extractor;
mod images;
mod instance;
mod numbers;
mod part;
mod pictures;
mod projection;
mod separation;
mod space;
mod sparse;
mod statistics;
mod table;
mod tokens;
mod vocabulary;

pub use baselines::BaselineValue;
pub use choice::FeatureChoice;
pub use components::Components;
pub use encoder::{Encoder, FeatureKind, Plan, Style, Unseen};
pub use extractor::Extractor;
pub use images::Images;
pub use instance::{Content, Instance, Piece};
pub use numbers::outlier_bounds;
pub use pictures::{PixelWeights, usual_cache};
pub use projection::{Projection, Reduce};
pub use separation::{Separation, separations};
pub use space::Space;
pub use statistics::ColumnStatistics;
pub use tokens::Tokenizer;

/// The features of one row that are not zero: each one's place and value.
type Entries = Vec<(usize, f32)>;
