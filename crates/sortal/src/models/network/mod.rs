//! Networks that are trained end to end. What they learn is a feature map with a linear head, so
//! that everything after training treats them like any other model.

mod backpropagation;
mod lessons;
mod settings;
mod targets;

pub use backpropagation::{Backpropagation, Pass};
pub use lessons::{PictureLessons, RowLessons};
pub use settings::Recipe;
pub use targets::Targets;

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
