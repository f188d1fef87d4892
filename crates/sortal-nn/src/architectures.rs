//! Networks to train from scratch. Each ends in features, to which [`Network::then_scores`] adds a head.

use rand::RngExt;
use sortal_core::flags::SET;
use sortal_core::{Error, Result, Rng, Tensor};

use crate::Network;
use crate::layers::*;

/// With its gradients and the optimiser's moments, such a network takes about 3 GB.
const MAX_PARAMETERS: usize = 100_000_000;

/// Dense layers.
pub struct Mlp<'a> {
    pub hidden: &'a [usize],
    pub activation: Activation,
    pub dropout: f32,
}

/// Stages of a 3×3 convolution, 2×2 pooling and normalisation.
pub struct Cnn<'a> {
    pub channels: &'a [usize],
    pub normalises: bool,
    /// Whether the last stage ends in the mean over all places, and so forgets where things are.
    pub averages: bool,
    pub activation: Activation,
}

/// A vision transformer (Dosovitskiy et al., 2021).
pub struct Vit {
    pub patch: usize,
    pub width: usize,
    pub depth: usize,
    pub heads: usize,
    pub dropout: f32,
}

fn uniform(len: usize, deviation: f32, rng: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| deviation * 3f32.sqrt() * rng.random_range(-1.0..1.0)).collect()
}

/// With `gain` 1 the outputs vary as much as the inputs.
fn dense([inputs, outputs]: [usize; 2], gain: f32, activation: Activation, rng: &mut Rng) -> Result<Linear> {
    check_size(inputs.saturating_mul(outputs))?;
    Ok(Linear::new(uniform(inputs * outputs, gain / (inputs as f32).sqrt(), rng), vec![0.0; outputs], activation))
}

fn check_size(parameters: usize) -> Result<()> {
    if parameters > MAX_PARAMETERS { Err(too_large("more than 100 million weights")) } else { Ok(()) }
}

fn too_large(what: &str) -> Error {
    Error::input(format!("the network would have {what}")).help(format!("choose fewer or narrower layers with {SET}"))
}

fn ones_and_zeros(len: usize) -> [Tensor<f32>; 2] {
    [1.0, 0.0].map(|value| vec![value; len].into())
}

impl Network {
    /// One that begins by bringing each channel to mean 0 and variance 1.
    pub fn standardising(input: Shape, mean: Vec<f32>, deviation: Vec<f32>) -> Self {
        Self::identity(input).then(Standardise { mean, deviation })
    }

    /// Followed by scores that start at 0, so that no class is favoured by chance.
    pub fn then_scores(self, scores: usize) -> Result<Self> {
        let weights = self.outputs().saturating_mul(scores);
        check_size(weights).map(|()| self.then_dense(vec![0.0; weights], vec![0.0; scores], Activation::Identity))
    }

    fn grow(self, layer: impl Into<Layer>) -> Result<Self> {
        let grown = self.then(layer);
        output_shape(&grown.layers, grown.input).ok_or_else(|| too_large("a layer that does not fit its input"))?;
        check_size(grown.size()).map(|()| grown)
    }

    fn then_dropout(self, rate: f32) -> Self {
        let salt = self.layers.len() as u32;
        if rate > 0.0 { self.then(Dropout { rate, salt }) } else { self }
    }
}

impl Mlp<'_> {
    pub fn after(&self, mut network: Network, rng: &mut Rng) -> Result<Network> {
        for &width in self.hidden {
            let layer = dense([network.outputs(), width], 1.0, self.activation, rng)?;
            network = network.grow(layer)?.then_dropout(self.dropout);
        }
        Ok(network)
    }
}

impl Cnn<'_> {
    pub fn after(&self, mut network: Network, rng: &mut Rng) -> Result<Network> {
        const GROUP_CHANNELS: usize = 8;
        for (stage, &channels) in self.channels.iter().enumerate() {
            let input = network.output();
            let activation = self.activation;
            let own = if self.normalises { Activation::Identity } else { activation };
            let linear = dense([9 * input.channels, channels], 1.0, own, rng)?;
            network = network.grow(Convolution::new(Window { size: 3, stride: 1, padding: 1 }, linear))?;
            // Pooling first leaves a quarter of the values to normalise.
            if input.height.min(input.width) > 1 && !(self.averages && stage + 1 == self.channels.len()) {
                network = network.then(MaxPool { window: Window { size: 2, stride: 2, padding: 0 } });
            }
            if self.normalises {
                let groups = if channels.is_multiple_of(GROUP_CHANNELS) { channels / GROUP_CHANNELS } else { 1 };
                let [scale, shift] = ones_and_zeros(channels);
                network = network.then(GroupNorm { groups, scale, shift, activation });
            }
        }
        Ok(if self.averages { network.then(MeanPool {}) } else { network.flattened() })
    }
}

impl Vit {
    pub fn after(&self, mut network: Network, rng: &mut Rng) -> Result<Network> {
        use Activation::{Gelu, Identity};
        let Self { patch, width, depth, heads, dropout } = self;
        let input = network.output();
        let patch = *patch;
        let width = *width;
        // Padding lets whole patches cover the whole picture.
        let covers =
            |&padding: &usize| [input.height, input.width].iter().all(|len| (len + 2 * padding) % patch <= padding);
        let window = Window { size: patch, stride: patch, padding: (0..patch).find(covers).unwrap_or(0) };
        network = network
            .grow(Convolution::new(window, dense([patch * patch * input.channels, width], 1.0, Identity, rng)?))?;
        let tokens = network.output().positions() + 1;
        let positions = Tensor::new(&[tokens, width], uniform(tokens * width, 0.3, rng));
        network = network.grow(Tokens { class: vec![0.0; width].into(), positions })?;
        let norm = || {
            let [scale, shift] = ones_and_zeros(width);
            Layer::from(LayerNorm { scale, shift, epsilon: 1e-5 })
        };
        for block in 0..*depth {
            let mut all = dense([width, 3 * width], 1.0, Identity, rng)?;
            let factor = (*heads as f32 / width as f32).sqrt();
            all.weight.values_mut()[..width * width].iter_mut().for_each(|query| *query *= factor);
            let attention = vec![norm(), all.into(), Attention { heads: *heads }.into()];
            let widening = vec![norm(), dense([width, 2 * width], 1.0, Gelu, rng)?.into()];
            for (branch, mut body) in [attention, widening].into_iter().enumerate() {
                let gain = (2.0 * *depth as f32).sqrt().recip();
                body.push(dense([(branch + 1) * width, width], gain, Identity, rng)?.into());
                body.extend(
                    (*dropout > 0.0).then(|| Dropout { rate: *dropout, salt: !((2 * block + branch) as u32) }.into()),
                );
                network = network.grow(Residual { body, shortcut: Vec::new(), activation: Identity })?;
            }
        }
        Ok(network.then(norm()).then(ClassAndMean {}))
    }
}
