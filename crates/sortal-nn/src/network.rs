use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Tensor};

use crate::layers::{self, Activation, Activations, Embedding, Layer, Linear, Shape, Words};
use crate::rewrite;

/// Layers that turn an input into one vector. An input is values of a fixed shape, such as a picture,
/// or token ids. Weights are f32 or int8. Clones share them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub(crate) input: Shape,
    pub(crate) layers: Vec<Layer>,
}

impl Network {
    /// One that passes its input on.
    pub fn identity(input: Shape) -> Self {
        Self { input, layers: Vec::new() }
    }

    /// One that takes token ids, filled up with [`crate::PADDING`]. `words` has a vector for each id, and `positions` one for each
    /// place in the longest sequence.
    pub fn of_tokens(words: Tensor<f32>, positions: Tensor<f32>) -> Self {
        let longest = positions.shape().first().copied().unwrap_or(0);
        Self::identity(Shape::sequence(longest, 1)).then(Embedding { words: Words::F32(words), positions })
    }

    pub fn input(&self) -> Shape {
        self.input
    }

    pub(crate) fn output(&self) -> Shape {
        layers::output_shape(&self.layers, self.input).expect("shapes are checked when a network is made or loaded")
    }

    pub fn outputs(&self) -> usize {
        self.output().values()
    }

    /// The length of its vectors. Fails unless every layer fits the one before it.
    pub fn check(&self) -> Result<usize> {
        let shape = layers::output_shape(&self.layers, self.input).filter(|shape| shape.positions() == 1);
        let shape = shape.filter(|_| !self.takes_tokens() || layers::take_any_length(&self.layers));
        shape.map(|shape| shape.channels).ok_or_else(|| Error::model("the network's layers do not fit together"))
    }

    /// Followed by a dense layer, whose `weight` has a row for each output.
    pub fn then_dense(self, weight: Vec<f32>, bias: Vec<f32>, activation: Activation) -> Self {
        self.then(Linear::new(weight, bias, activation))
    }

    /// Followed by a layer that puts all positions side by side.
    pub fn flattened(self) -> Self {
        self.then(layers::Flatten {})
    }

    pub fn then_network(mut self, next: &Self) -> Self {
        self.layers.extend_from_slice(&next.layers);
        self
    }

    pub(crate) fn then(mut self, layer: impl Into<Layer>) -> Self {
        self.layers.push(layer.into());
        self
    }

    /// Takes off a last dense layer, and returns its weights and biases.
    pub fn take_head(&mut self) -> Option<[Tensor<f32>; 2]> {
        let Some(Layer::Linear(Linear { weight, bias, .. })) = self.layers.pop() else { return None };
        Some([weight, bias])
    }

    /// The outputs for inputs that lie end to end, worked out by the calling thread.
    pub fn apply(&self, inputs: Vec<f32>) -> Vec<f32> {
        layers::forward(&self.layers, &self.activations(inputs), 1).into_owned().values
    }

    pub fn takes_tokens(&self) -> bool {
        matches!(self.layers.first(), Some(Layer::Embedding(_)))
    }

    pub(crate) fn activations(&self, inputs: Vec<f32>) -> Activations {
        if self.takes_tokens() {
            Activations::of_tokens(self.input, inputs)
        } else {
            Activations::new(self.input, inputs)
        }
    }

    /// With its linear layers and its words in int8, which no longer learn.
    pub fn quantised(&self) -> Self {
        Self { layers: rewrite::quantised(&self.layers), ..*self }
    }

    /// With all weights in f32.
    pub fn dequantised(&self) -> Self {
        Self { layers: rewrite::dequantised(&self.layers), ..*self }
    }

    /// Layer by layer; a layer's weights come before its biases.
    pub fn parameters(&self) -> Vec<&Tensor<f32>> {
        layers::parameters(&self.layers)
    }

    pub fn size(&self) -> usize {
        layers::size(&self.layers)
    }

    /// Whether it has the same shapes as a sound network.
    pub(crate) fn is_like(&self, sound: &Self) -> bool {
        let shapes = |it: &Self| it.parameters().iter().map(|tensor| tensor.shape().to_vec()).collect::<Vec<_>>();
        (self.input, self.layers.len(), shapes(self)) == (sound.input, sound.layers.len(), shapes(sound))
            && self.check().ok() == Some(sound.outputs())
    }

    /// About how many multiplications one input takes.
    pub fn work(&self) -> usize {
        layers::work(&self.layers, self.input).max(1)
    }

    /// The layer at which each residual block begins. A transformer's block is two branches.
    pub fn blocks(&self) -> Vec<usize> {
        rewrite::blocks(&self.layers)
    }
}
