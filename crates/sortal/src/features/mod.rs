//! From rows to numbers, in two steps. An [`Extractor`] holds each input's featurisers, which learn
//! nothing and so run once over all rows. An [`Encoder`] holds a transform for each of their columns,
//! which learns from training rows and is fitted again in each fold.

mod baselines;
mod bounds;
mod cache;
mod calendar;
mod categories;
mod choice;
mod codebook;
mod components;
mod dtype;
mod embed;
mod encoder;
mod extraction;
mod extractor;
mod featuriser;
mod images;
mod instance;
mod language;
mod layers;
mod numbers;
mod periodic;
mod pictures;
mod pretrained;
mod projection;
mod separation;
mod space;
mod sparse;
mod statistics;
mod target_means;
mod texts;
mod tokens;
mod transform;
mod vocabulary;
mod writer;

pub use baselines::BaselineValue;
pub use cache::usual_cache;
pub use calendar::Calendar;
pub use categories::Levels;
pub use choice::{FeatureChoice, Modality};
pub use components::Components;
pub use dtype::Dtype;
pub use embed::{Embedder, Embedding};
pub use encoder::{Blocks, Encoder, FeatureKind, Plan, Style, Unseen};
pub use extractor::{Extractor, Input};
pub use featuriser::Featuriser;
pub use images::Images;
pub use instance::{Content, Instance, Piece};
pub use language::is_english;
pub use numbers::outlier_bounds;
pub use pictures::PixelWeights;
pub use projection::{Projection, Reduce};
pub use separation::{Separation, separations};
pub use space::Space;
pub use statistics::ColumnStatistics;
pub use texts::TextMap;
pub use tokens::Tokenizer;

/// The features of one row that are not zero: each one's place and value.
type Entries = Vec<(usize, f32)>;
