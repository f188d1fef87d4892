use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Tensor};

use crate::layers::{self, Activation, Activations, Embedding, Int8Linear, Layer, Linear, Shape};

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

    /// One that takes token ids. `words` has a vector for each id, and `positions` one for each
    /// place in the longest sequence.
    pub fn of_tokens(words: Tensor<f32>, positions: Tensor<f32>) -> Self {
        let longest = positions.shape().first().copied().unwrap_or(0);
        Self::identity(Shape::sequence(longest, 1)).then(Embedding { words, positions })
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

    /// The outputs for one sequence of any length up to the longest, so that none needs padding.
    pub fn apply_to_tokens(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let shape = Shape::sequence(ids.len(), 1);
        let Some(Layer::Embedding(embedding)) = self.layers.first() else {
            return Err(Error::input("the network does not take tokens"));
        };
        if layers::output_shape(&self.layers, shape).is_none() {
            return Err(Error::input(format!("the network does not take a sequence of {} tokens", ids.len())));
        }
        if let Some(id) = ids.iter().find(|&&id| id as usize >= embedding.words.shape()[0]) {
            return Err(Error::input(format!("the network has no token {id}")));
        }
        let input = Activations::new(shape, ids.iter().map(|&id| id as f32).collect());
        Ok(layers::forward(&self.layers, &input, 1).into_owned().values)
    }

    /// With its linear layers in int8, which no longer learn.
    pub fn quantised(&self) -> Self {
        self.with_layers(&|layer| match layer {
            Layer::Linear(linear) => Int8Linear::new(linear).map(Layer::from),
            _ => None,
        })
    }

    /// With all weights in f32.
    pub fn dequantised(&self) -> Self {
        self.with_layers(&|layer| match layer {
            Layer::Int8Linear(linear) => Some(linear.dequantised().clone().into()),
            _ => None,
        })
    }

    fn with_layers(&self, replacement: &dyn Fn(&Layer) -> Option<Layer>) -> Self {
        fn replace(layers: &mut [Layer], replacement: &dyn Fn(&Layer) -> Option<Layer>) {
            for layer in layers {
                if let Layer::Residual(residual) = layer {
                    replace(&mut residual.body, replacement);
                    replace(&mut residual.shortcut, replacement);
                } else if let Some(new) = replacement(layer) {
                    *layer = new;
                }
            }
        }
        let mut network = self.clone();
        replace(&mut network.layers, replacement);
        network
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
