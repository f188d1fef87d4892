use serde::{Deserialize, Serialize};
use sortal_core::Result;
use sortal_core::kernels::{dot, unit_length};

use crate::layers::{self, Activations, Fork, Layer, Shape, Standardise, UnitLength};
use crate::{Network, rewrite};

/// A pretrained network that turns a square RGB picture into one vector of unit length, or into one from
/// each of several layers, side by side.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backbone {
    pub(crate) side: usize,
    pub(crate) mean: [f32; 3],
    pub(crate) std: [f32; 3],
    pub(crate) layers: Vec<Layer>,
}

impl Backbone {
    /// The width and height of the pictures that it takes.
    pub fn side(&self) -> usize {
        self.side
    }

    fn input_shape(&self) -> Shape {
        Shape { height: self.side, width: self.side, channels: 3 }
    }

    fn standardise(&self) -> Layer {
        Standardise { mean: self.mean.into(), deviation: self.std.into() }.into()
    }

    /// The same steps as a network that can be trained, attacked or run on a GPU.
    pub fn network(&self) -> Network {
        let layers = [self.standardise()].into_iter().chain(self.layers.clone());
        Network {
            input: self.input_shape(),
            layers: layers.chain((self.readouts() == 1).then(|| UnitLength {}.into())).collect(),
        }
    }

    /// With the weights of a [`Self::network`] that has been trained.
    pub fn tuned(&self, network: &Network) -> Self {
        Self { layers: network.layers[1..=self.layers.len()].to_vec(), ..*self }
    }

    /// One that also reads its tokens out after each quarter of its blocks, if it is a transformer that ends so.
    pub fn with_middle_layers(&self) -> Self {
        const STAGES: usize = 4;
        let [.., norm @ Layer::LayerNorm(_), pooling @ Layer::ClassAndMean(_)] = &self.layers[..] else {
            return self.clone();
        };
        if rewrite::blocks(&self.layers).len() < STAGES {
            return self.clone();
        }
        let readout = [norm.clone(), pooling.clone(), UnitLength {}.into()];
        Self { layers: rewrite::with_readouts(&[&self.layers, &readout[2..]].concat(), STAGES, &readout), ..*self }
    }

    /// How many layers' vectors it gives. The last layer's comes last.
    pub fn readouts(&self) -> usize {
        rewrite::readouts(&self.layers)
    }

    /// `None` unless it is a transformer.
    pub fn quantised(&self) -> Option<Self> {
        rewrite::is_transformer(&self.layers).then(|| Self { layers: rewrite::quantised(&self.layers), ..*self })
    }

    pub fn is_quantised(&self) -> bool {
        rewrite::is_quantised(&self.layers)
    }

    /// The length of its vectors. Fails unless every layer fits the one before it.
    pub fn outputs(&self) -> Result<usize> {
        self.network().check()
    }

    /// The vector of a picture given as rows of RGB values in 0..1. The work is cut into `shares`
    /// for other threads to take, which changes the time and never the result.
    pub fn embed(&self, pixels: Vec<f32>, shares: usize) -> Vec<f32> {
        let mut vector = layers::forward(&self.layers, &self.input(pixels), shares.max(1)).into_owned().values;
        if self.readouts() == 1 {
            unit_length(&mut vector);
        }
        vector
    }

    pub fn has_places(&self) -> bool {
        self.readouts() > 1 || pooling(&self.layers).is_some()
    }

    /// What each place of the square grid adds to the product of a picture's vector with `weights`
    /// (Zhou et al., 2016). The places share each value's offset evenly. A transformer's class token belongs to no place.
    pub fn weigh_places(&self, pixels: Vec<f32>, weights: &[f64], offsets: &[f64]) -> Option<Vec<f64>> {
        weigh_places(&self.layers, &self.input(pixels), weights, offsets)
    }

    fn input(&self, pixels: Vec<f32>) -> Activations {
        layers::forward(&[self.standardise()], &Activations::new(self.input_shape(), pixels), 1).into_owned()
    }
}

/// If the layers end in a mean over places: where that is, and the tokens before those that have a place.
fn pooling(layers: &[Layer]) -> Option<(usize, usize)> {
    let last = layers.iter().rposition(|layer| !matches!(layer, Layer::UnitLength(_)))?;
    match layers[last] {
        Layer::MeanPool(_) => Some((last, 0)),
        Layer::ClassAndMean(_) => Some((last, 1)),
        _ => None,
    }
}

fn weigh_places(layers: &[Layer], input: &Activations, weights: &[f64], offsets: &[f64]) -> Option<Vec<f64>> {
    if let [before @ .., Layer::Fork(Fork { side, main })] = layers {
        let input = layers::forward(before, input, 1);
        let len = layers::output_shape(side, input.shape)?.channels;
        let of_side = weigh_places(side, &input, &weights[..len], &offsets[..len])?;
        let of_main = weigh_places(main, &input, &weights[len..], &offsets[len..])?;
        return Some(of_side.iter().zip(of_main).map(|(side, main)| side + main).collect());
    }
    let (at, tokens) = pooling(layers)?;
    let last = layers::forward(&layers[..at], input, 1);
    let vector = &layers::forward(&layers[at..=at], &last, 1).values;
    let channels = last.shape.channels;
    let places = last.shape.positions() - tokens;
    let scale = (places as f64 * dot(vector, vector).sqrt().max(1e-12)).recip();
    let offset = offsets[tokens * channels..].iter().sum::<f64>() / places as f64;
    let weigh = |place: &[f32]| {
        offset + scale * place.iter().zip(&weights[tokens * channels..]).map(|(&a, b)| f64::from(a) * b).sum::<f64>()
    };
    (places > 0 && places.isqrt().pow(2) == places)
        .then(|| last.values.chunks(channels).skip(tokens).map(weigh).collect())
}
