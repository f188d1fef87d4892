//! The layers. Activations are stored position by position with the channels innermost, so a
//! picture and a sequence of tokens are both a matrix with one row per position.

mod activation;
mod attention;
mod convolution;
mod dropout;
mod embedding;
mod fork;
mod group_norm;
mod int8;
mod layer_norm;
mod linear;
mod pooling;
mod residual;
mod scaling;
mod tokens;
mod winograd;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

pub use activation::Activation;
pub use attention::Attention;
pub use convolution::{Convolution, Window};
pub use dropout::{Dropout, Noise};
pub use embedding::{Embedding, PADDING, Words};
pub use fork::Fork;
pub use group_norm::GroupNorm;
pub use int8::Int8Linear;
pub use layer_norm::LayerNorm;
pub use linear::Linear;
pub use pooling::{ClassAndMean, ClassToken, Flatten, MaxPool, MeanPool};
pub use residual::Residual;
pub use scaling::{Standardise, UnitLength};
pub use tokens::Tokens;

/// No layer may ask for more values than this for one input, whatever a file claims.
const MAX_VALUES: usize = 1 << 26;

/// The size of one input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    pub fn values(self) -> usize {
        self.positions() * self.channels
    }

    fn is_sound(&self) -> bool {
        (1..=MAX_VALUES).contains(&self.height.saturating_mul(self.width).saturating_mul(self.channels))
    }
}

/// The values of one or more inputs, end to end.
#[derive(Clone)]
pub struct Activations {
    pub shape: Shape,
    pub values: Vec<f32>,
    /// The positions of each input, if they are sequences that may be shorter than `shape`. None is then padded.
    lengths: Option<Arc<[usize]>>,
}

impl Activations {
    pub fn new(shape: Shape, values: Vec<f32>) -> Self {
        assert!(values.len().is_multiple_of(shape.values()));
        Self { shape, values, lengths: None }
    }

    /// Of token ids, each input filled up to `shape` with [`PADDING`].
    pub fn of_tokens(shape: Shape, mut ids: Vec<f32>) -> Self {
        let length = |ids: &[f32]| ids.iter().filter(|&&id| id != PADDING).count();
        let lengths = ids.chunks_exact(shape.values()).map(length).collect();
        ids.retain(|&id| id != PADDING);
        Self { shape, values: ids, lengths: Some(lengths) }
    }

    fn count(&self) -> usize {
        self.lengths.as_ref().map_or(self.values.len() / self.shape.values(), |lengths| lengths.len())
    }

    /// Zeros for as many inputs, which keep their lengths unless `shape` has other positions.
    fn zeros_like(&self, shape: Shape) -> Self {
        let lengths = self.lengths.clone().filter(|_| shape.positions() == self.shape.positions());
        let positions = lengths.as_ref().map_or(self.count() * shape.positions(), |lengths| lengths.iter().sum());
        Self { shape, values: vec![0.0; positions * shape.channels], lengths }
    }

    /// The number of values in each input.
    fn sizes(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { shape, ref lengths, .. } = *self;
        let lengths = lengths.clone();
        (0..self.count()).map(move |at| lengths.as_ref().map_or(shape.positions(), |all| all[at]) * shape.channels)
    }

    /// Cuts `values`, which are laid out as its own are, into those of each input.
    fn cut<'a>(&self, mut values: &'a [f32]) -> impl Iterator<Item = &'a [f32]> + use<'a> {
        self.sizes().map_while(move |size| values.split_off(..size))
    }

    fn each(&self) -> impl Iterator<Item = &[f32]> {
        self.cut(&self.values)
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let sizes = self.sizes();
        let mut values = &mut self.values[..];
        sizes.map_while(move |size| values.split_off_mut(..size))
    }
}

/// What a forward pass leaves for the backward one, besides its output.
#[derive(Default)]
struct Kept {
    values: Vec<f32>,
    branches: Vec<Tape>,
}

/// The outputs of a list of layers.
pub struct Tape(Vec<(Activations, Kept)>);

/// One layer's turn in a backward pass.
struct Backward<'a> {
    input: &'a Activations,
    output: &'a Activations,
    kept: &'a Kept,
    /// Of the loss, with respect to the output.
    gradients: Vec<f32>,
    /// Where the gradients of the parameters are added, if they are wanted.
    parameter_gradient: Option<&'a mut [f32]>,
    wants_input: bool,
}

trait Pass {
    /// The shape of the output, if the layer and its weights fit `input`.
    fn output_shape(&self, input: Shape) -> Option<Shape>;

    /// Fills `output`, which has that shape and holds zeros, in about `shares` parallel pieces.
    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize);

    /// The forward pass before a backward one.
    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.forward(input, output, 1);
        Kept::default()
    }

    /// The gradients of the input, which may be empty if they are not wanted.
    fn backward(&self, pass: Backward) -> Vec<f32>;

    /// In the order of the gradient.
    fn parameters(&self) -> Vec<&Tensor<f32>> {
        Vec::new()
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        Vec::new()
    }

    /// About how many multiplications one input takes.
    fn work(&self, input: Shape, output: Shape) -> usize {
        input.values() + output.positions() * self.parameters().first().map_or(0, |weight| weight.len())
    }
}

macro_rules! layers {
    ($($kind:ident),*) => {
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Layer {
            $($kind($kind)),*
        }

        impl Layer {
            fn pass(&self) -> &dyn Pass {
                match self {
                    $(Self::$kind(layer) => layer),*
                }
            }

            fn pass_mut(&mut self) -> &mut dyn Pass {
                match self {
                    $(Self::$kind(layer) => layer),*
                }
            }
        }

        $(impl From<$kind> for Layer {
            fn from(layer: $kind) -> Self {
                Self::$kind(layer)
            }
        })*
    };
}

layers! {
    Linear, Convolution, LayerNorm, GroupNorm, Attention, Tokens, MaxPool, MeanPool, ClassAndMean, ClassToken, Flatten,
    Residual, Dropout, Standardise, UnitLength, Embedding, Int8Linear, Fork
}

const CHECKED: &str = "shapes are checked when a network is made or loaded";

pub fn output_shape(layers: &[Layer], input: Shape) -> Option<Shape> {
    let input = Some(input).filter(Shape::is_sound)?;
    layers.iter().try_fold(input, |shape, layer| layer.pass().output_shape(shape).filter(Shape::is_sound))
}

/// Whether inputs of any length may pass through all of them.
pub fn take_any_length(layers: &[Layer]) -> bool {
    layers.iter().all(|layer| match layer {
        Layer::Residual(Residual { body: one, shortcut: other, .. }) | Layer::Fork(Fork { side: one, main: other }) => {
            take_any_length(one) && take_any_length(other)
        }
        Layer::Embedding(_) | Layer::Linear(_) | Layer::Int8Linear(_) | Layer::LayerNorm(_) | Layer::Attention(_) => {
            true
        }
        Layer::MeanPool(_) | Layer::ClassToken(_) | Layer::UnitLength(_) => true,
        _ => false,
    })
}

pub fn work(layers: &[Layer], mut shape: Shape) -> usize {
    let of_layer = |layer: &dyn Pass| {
        let input = shape;
        shape = layer.output_shape(input).expect(CHECKED);
        layer.work(input, shape)
    };
    layers.iter().map(Layer::pass).map(of_layer).sum()
}

pub fn parameters(layers: &[Layer]) -> Vec<&Tensor<f32>> {
    layers.iter().flat_map(|layer| layer.pass().parameters()).collect()
}

pub fn parameters_mut(layers: &mut [Layer]) -> Vec<&mut Tensor<f32>> {
    layers.iter_mut().flat_map(|layer| layer.pass_mut().parameters_mut()).collect()
}

/// The layers that run as in prediction, and the rest from the first at or after `first_layer` that learns.
pub(crate) fn split_frozen(layers: &[Layer], first_layer: usize) -> (&[Layer], &[Layer]) {
    let learns = |&layer: &usize| size(&layers[layer..=layer]) > 0;
    layers.split_at((first_layer..layers.len()).find(learns).unwrap_or(first_layer))
}

pub fn size(layers: &[Layer]) -> usize {
    parameters(layers).iter().map(|tensor| tensor.len()).sum()
}

fn blank_output(layer: &dyn Pass, input: &Activations) -> Activations {
    input.zeros_like(layer.output_shape(input.shape).expect(CHECKED))
}

pub fn forward<'a>(layers: &[Layer], input: &'a Activations, shares: usize) -> Cow<'a, Activations> {
    layers.iter().map(Layer::pass).fold(Cow::Borrowed(input), |input, layer| {
        let mut output = blank_output(layer, &input);
        layer.forward(&input, &mut output, shares);
        Cow::Owned(output)
    })
}

impl Tape {
    /// Without `noise`, nothing drops out.
    pub fn record(layers: &[Layer], input: &Activations, noise: Option<Noise>) -> Self {
        let mut tape = Self(Vec::with_capacity(layers.len()));
        for layer in layers.iter().map(Layer::pass) {
            let mut output = blank_output(layer, tape.output(input));
            let kept = layer.record(tape.output(input), &mut output, noise);
            tape.0.push((output, kept));
        }
        tape
    }

    pub fn output<'a>(&'a self, input: &'a Activations) -> &'a Activations {
        self.0.last().map_or(input, |(output, _)| output)
    }

    /// From the gradients of the output to those of the input, adding to `parameter_gradient` on the way.
    pub fn backward(
        &self,
        layers: &[Layer],
        input: &Activations,
        mut gradients: Vec<f32>,
        mut parameter_gradient: Option<&mut [f32]>,
        wants_input: bool,
    ) -> Vec<f32> {
        for (index, (layer, (output, kept))) in layers.iter().zip(&self.0).enumerate().rev() {
            let own = parameter_gradient
                .as_mut()
                .and_then(|rest| rest.split_off_mut(rest.len() - size(&layers[index..=index])..));
            let input = index.checked_sub(1).map_or(input, |before| &self.0[before].0);
            let wants_input = wants_input || index > 0;
            gradients = layer.pass().backward(Backward {
                input,
                output,
                kept,
                gradients,
                parameter_gradient: own,
                wants_input,
            });
        }
        gradients
    }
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

/// `target[i] = change(target[i], source[i])`, with the widest vectors.
fn update(target: &mut [f32], source: &[f32], change: impl Fn(f32, f32) -> f32) {
    sortal_core::kernels::vectorized(
        #[inline(always)]
        || target.iter_mut().zip(source).for_each(|(target, &source)| *target = change(*target, source)),
    );
}
