//! The layers. Activations are stored position by position with the channels innermost, so a
//! picture and a sequence of tokens are both a matrix with one row per position.

mod activation;
mod attention;
mod convolution;
mod linear;
mod normalization;
mod pooling;
mod residual;
mod tokens;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use activation::Activation;
pub use attention::Attention;
pub use convolution::{Convolution, Window};
pub use linear::Linear;
pub use normalization::LayerNorm;
pub use pooling::{ClassAndMean, MaxPool, MeanPool};
pub use residual::Residual;
pub use tokens::Tokens;

/// No layer may ask for more values than this, whatever a file claims.
const MAX_VALUES: usize = 1 << 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Shape {
    pub fn sequence(length: usize, channels: usize) -> Self {
        Self { height: length, width: 1, channels }
    }

    pub fn positions(self) -> usize {
        self.height * self.width
    }

    fn is_sound(&self) -> bool {
        (1..=MAX_VALUES).contains(&self.height.saturating_mul(self.width).saturating_mul(self.channels))
    }
}

#[derive(Clone)]
pub struct Activations {
    pub shape: Shape,
    pub values: Vec<f32>,
}

impl Activations {
    pub fn new(shape: Shape, values: Vec<f32>) -> Self {
        assert_eq!(shape.positions() * shape.channels, values.len());
        Self { shape, values }
    }
}

trait Forward {
    /// The shape of the output, if the layer and its weights fit `input`.
    fn output_shape(&self, input: Shape) -> Option<Shape>;

    /// Fills `output`, which has that shape and holds zeros, in about `shares` parallel pieces.
    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize);
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    Linear(Linear),
    Convolution(Convolution),
    LayerNorm(LayerNorm),
    Attention(Attention),
    Tokens(Tokens),
    MaxPool(MaxPool),
    MeanPool(MeanPool),
    ClassAndMean(ClassAndMean),
    Residual(Residual),
}

impl Layer {
    fn inner(&self) -> &dyn Forward {
        match self {
            Self::Linear(layer) => layer,
            Self::Convolution(layer) => layer,
            Self::LayerNorm(layer) => layer,
            Self::Attention(layer) => layer,
            Self::Tokens(layer) => layer,
            Self::MaxPool(layer) => layer,
            Self::MeanPool(layer) => layer,
            Self::ClassAndMean(layer) => layer,
            Self::Residual(layer) => layer,
        }
    }
}

pub fn output_shape(layers: &[Layer], input: Shape) -> Option<Shape> {
    let input = Some(input).filter(Shape::is_sound)?;
    layers.iter().try_fold(input, |shape, layer| layer.inner().output_shape(shape).filter(Shape::is_sound))
}

pub fn forward<'a>(layers: &[Layer], input: &'a Activations, shares: usize) -> Cow<'a, Activations> {
    layers.iter().map(Layer::inner).fold(Cow::Borrowed(input), |input, layer| {
        let shape = layer.output_shape(input.shape).expect("shapes are checked when a network is loaded");
        let mut output = Activations::new(shape, vec![0.0; shape.positions() * shape.channels]);
        layer.forward(&input, &mut output, shares);
        Cow::Owned(output)
    })
}

/// Runs `job` on each numbered piece: on this thread alone when the work is not shared, so that a
/// thread with a picture of its own keeps its caches.
fn for_each_piece<T: Send>(pieces: impl Iterator<Item = T>, shares: usize, job: impl Fn(usize, T) + Sync) {
    use rayon::prelude::*;
    if shares == 1 {
        pieces.enumerate().for_each(|(index, piece)| job(index, piece));
    } else {
        pieces.collect::<Vec<T>>().into_par_iter().enumerate().for_each(|(index, piece)| job(index, piece));
    }
}
