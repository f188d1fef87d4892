use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Tensor};

use crate::layers::{self, Activation, Activations, Layer, Linear, Shape};

/// Layers that turn an input of a fixed shape into one vector. Clones share their weights.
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
        layers::forward(&self.layers, &Activations::new(self.input, inputs), 1).into_owned().values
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
        let begins_block = |layer: &Layer| {
            let Layer::Residual(residual) = layer else { return false };
            residual.body.iter().any(|layer| matches!(layer, Layer::Convolution(_) | Layer::Attention(_)))
        };
        (0..self.layers.len()).filter(|&index| begins_block(&self.layers[index])).collect()
    }
}
