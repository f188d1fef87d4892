//! Networks that are trained end to end. What they learn is a feature map with a linear head, so
//! that everything after training treats them like any other model.

mod backpropagation;
mod criterion;
mod dataset;
mod settings;

pub use backpropagation::{Backpropagation, Pass};
pub use criterion::Criterion;
pub use dataset::{ImageDataset, RowDataset};
pub use settings::Recipe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkKind {
    Mlp,
    Cnn,
    Vit,
    Finetune,
}

impl NetworkKind {
    pub const ALL: [Self; 4] = [Self::Mlp, Self::Cnn, Self::Vit, Self::Finetune];

    pub fn name(self) -> &'static str {
        ["mlp", "cnn", "vit", "finetune"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}
