use serde::{Deserialize, Serialize};
use sortal_core::kernels::{dot, unit_length};
use sortal_core::{Error, Result};

use crate::layers::{self, Activations, Layer, Shape};

/// A frozen network that turns a square RGB picture into one vector.
#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub(crate) side: usize,
    pub(crate) mean: [f32; 3],
    pub(crate) std: [f32; 3],
    pub(crate) layers: Vec<Layer>,
}

impl Network {
    /// The width and height of the pictures that it takes.
    pub fn side(&self) -> usize {
        self.side
    }

    fn input_shape(&self) -> Shape {
        Shape { height: self.side, width: self.side, channels: 3 }
    }

    /// The length of its vectors. Fails unless every layer fits the one before it.
    pub fn outputs(&self) -> Result<usize> {
        Error::unless_sound(self.std.iter().all(|&std| std > 0.0), "the network's input statistics")?;
        let shape = layers::output_shape(&self.layers, self.input_shape());
        let shape = shape.filter(|shape| shape.positions() == 1);
        shape.map(|shape| shape.channels).ok_or_else(|| Error::model("the network's layers do not fit together"))
    }

    /// The unit-length vector of a picture given as rows of RGB values in 0..1. The work is cut
    /// into `shares` for other threads to take, which changes the time and never the result.
    pub fn embed(&self, pixels: Vec<f32>, shares: usize) -> Vec<f32> {
        let mut vector = layers::forward(&self.layers, &self.input(pixels), shares.max(1)).into_owned().values;
        unit_length(&mut vector);
        vector
    }

    /// What each place of the last layer's square grid adds to the product of a picture's vector
    /// with `weights` (Zhou et al., 2016). A transformer's class token belongs to no place.
    pub fn weigh_places(&self, pixels: Vec<f32>, weights: &[f64]) -> Option<Vec<f64>> {
        let ((pooling, before), input) = (self.layers.split_last()?, self.input(pixels));
        let tokens = match pooling {
            Layer::MeanPool(_) => 0,
            Layer::ClassAndMean(_) => 1,
            _ => return None,
        };
        let last = layers::forward(before, &input, 1);
        let vector = &layers::forward(std::slice::from_ref(pooling), &last, 1).values;
        let (channels, places) = (last.shape.channels, last.shape.positions() - tokens);
        let scale = (places as f64 * dot(vector, vector).sqrt().max(1e-12)).recip();
        let weigh = |place: &[f32]| {
            scale * place.iter().zip(&weights[tokens * channels..]).map(|(&a, b)| f64::from(a) * b).sum::<f64>()
        };
        (places > 0 && places.isqrt().pow(2) == places)
            .then(|| last.values.chunks(channels).skip(tokens).map(weigh).collect())
    }

    fn input(&self, mut pixels: Vec<f32>) -> Activations {
        let scale = self.std.map(f32::recip);
        for pixel in pixels.as_chunks_mut::<3>().0 {
            *pixel = [0, 1, 2].map(|channel| (pixel[channel] - self.mean[channel]) * scale[channel]);
        }
        Activations::new(self.input_shape(), pixels)
    }
}
