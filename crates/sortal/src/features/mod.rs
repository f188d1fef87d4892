//! From rows to numbers, in two steps. An [`Extractor`] learns nothing, so it runs once over all
//! rows. An [`Encoder`] learns from training rows, and is fitted again in each fold.

mod calendar;
mod categories;
mod census;
mod choice;
mod codebook;
mod components;
mod encoder;
mod extractor;
mod gallery;
mod leeway;
mod numbers;
mod part;
mod pictures;
mod projection;
mod separation;
mod space;
mod sparse;
mod specimen;
mod table;
mod tokens;
mod typical;
mod vocabulary;

pub use census::Census;
pub use choice::FeatureChoice;
pub use components::Components;
pub use encoder::{Encoder, FeatureKind, Plan, Style, Unseen};
pub use extractor::Extractor;
pub use gallery::Gallery;
pub use numbers::outlier_bounds;
pub use pictures::{PixelWeights, usual_cache};
pub use projection::{Projection, Reduce};
pub use separation::{Separation, separations};
pub use space::Space;
pub use specimen::{Content, Piece, Specimen};
pub use tokens::Tokenizer;
pub use typical::Typical;

/// The features of one row that are not zero: each one's place and value.
type Entries = Vec<(usize, f32)>;
