//! Networks that are trained end to end. What they learn is a feature map with a linear head, so
//! that everything after training treats them like any other model.

mod backpropagation;
mod criterion;
mod dataset;
mod mlp;
mod settings;
mod training;

pub use backpropagation::{Backpropagation, Pass};
pub use criterion::Criterion;
use dataset::RowDataset;
pub use dataset::{ImageDataset, TextDataset};
pub use mlp::{Mlp, MlpModel};
pub use settings::Recipe;
pub use training::{NetworkRun, TrainingLog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkKind {
    Mlp,
    Cnn,
    Vit,
    Finetune,
}

impl NetworkKind {
    /// These learn from pixels or tokens, not from a matrix of features, so they are no learners.
    pub const OF_PICTURES: [Self; 3] = [Self::Cnn, Self::Vit, Self::Finetune];

    pub fn name(self) -> &'static str {
        ["mlp", "cnn", "vit", "finetune"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::OF_PICTURES.into_iter().chain([Self::Mlp]).find(|kind| kind.name() == name)
    }
}
