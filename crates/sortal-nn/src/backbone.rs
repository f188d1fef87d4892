use serde::{Deserialize, Serialize};
use sortal_core::Result;
use sortal_core::kernels::{dot, unit_length};

use crate::Network;
use crate::layers::{self, Activations, Layer, Shape, Standardise, UnitLength};

/// A pretrained network that turns a square RGB picture into one vector of unit length.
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
        Network { input: self.input_shape(), layers: layers.chain([UnitLength {}.into()]).collect() }
    }

    /// With the weights of a [`Self::network`] that has been trained.
    pub fn tuned(&self, network: &Network) -> Self {
        Self { layers: network.layers[1..=self.layers.len()].to_vec(), ..*self }
    }

    /// The length of its vectors. Fails unless every layer fits the one before it.
    pub fn outputs(&self) -> Result<usize> {
        self.network().check()
    }

    /// The vector of a picture given as rows of RGB values in 0..1. The work is cut into `shares`
    /// for other threads to take, which changes the time and never the result.
    pub fn embed(&self, pixels: Vec<f32>, shares: usize) -> Vec<f32> {
        let mut vector = layers::forward(&self.layers, &self.input(pixels), shares.max(1)).into_owned().values;
        unit_length(&mut vector);
        vector
    }

    /// The tokens before those that have a place, if its vector holds a mean over places.
    fn placeless_tokens(&self) -> Option<usize> {
        match self.layers.last()? {
            Layer::MeanPool(_) => Some(0),
            Layer::ClassAndMean(_) => Some(1),
            _ => None,
        }
    }

    pub fn has_places(&self) -> bool {
        self.placeless_tokens().is_some()
    }

    /// What each place of the last layer's square grid adds to the product of a picture's vector
    /// with `weights` (Zhou et al., 2016). A transformer's class token belongs to no place.
    pub fn weigh_places(&self, pixels: Vec<f32>, weights: &[f64]) -> Option<Vec<f64>> {
        let tokens = self.placeless_tokens()?;
        let input = self.input(pixels);
        let (before, pooling) = self.layers.split_at(self.layers.len() - 1);
        let last = layers::forward(before, &input, 1);
        let vector = &layers::forward(pooling, &last, 1).values;
        let channels = last.shape.channels;
        let places = last.shape.positions() - tokens;
        let scale = (places as f64 * dot(vector, vector).sqrt().max(1e-12)).recip();
        let weigh = |place: &[f32]| {
            scale * place.iter().zip(&weights[tokens * channels..]).map(|(&a, b)| f64::from(a) * b).sum::<f64>()
        };
        (places > 0 && places.isqrt().pow(2) == places)
            .then(|| last.values.chunks(channels).skip(tokens).map(weigh).collect())
    }

    fn input(&self, pixels: Vec<f32>) -> Activations {
        layers::forward(&[self.standardise()], &Activations::new(self.input_shape(), pixels), 1).into_owned()
    }
}
