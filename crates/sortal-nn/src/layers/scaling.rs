//! Layers that scale and learn nothing.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{dot, unit_length};

use super::{Activations, Backward, Pass, Shape, update};

/// `(x − mean) / deviation` for each channel, or with one pair for all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standardise {
    pub mean: Vec<f32>,
    pub deviation: Vec<f32>,
}

impl Standardise {
    /// The means and factors of enough positions to fill some vectors.
    fn repeated(&self) -> (Vec<f32>, Vec<f32>) {
        let times = 192usize.div_ceil(self.mean.len());
        (self.mean.repeat(times), self.deviation.repeat(times).into_iter().map(f32::recip).collect())
    }
}

impl Pass for Standardise {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let fits = [[1; 2], [input.channels; 2]].contains(&[self.mean.len(), self.deviation.len()]);
        (fits && self.deviation.iter().all(|&deviation| deviation > 0.0)).then_some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let (means, factors) = self.repeated();
        for (out, values) in output.values.chunks_mut(means.len()).zip(input.values.chunks(means.len())) {
            for (((out, value), mean), factor) in out.iter_mut().zip(values).zip(&means).zip(&factors) {
                *out = (value - mean) * factor;
            }
        }
    }

    fn backward(&self, Backward { mut gradients, .. }: Backward) -> Vec<f32> {
        let (_, factors) = self.repeated();
        gradients
            .chunks_mut(factors.len())
            .for_each(|gradients| update(gradients, &factors, |derivative, factor| derivative * factor));
        gradients
    }
}

/// Scales each input to length 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnitLength {}

impl Pass for UnitLength {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        output.values.copy_from_slice(&input.values);
        output.each_mut().for_each(unit_length);
    }

    fn backward(&self, Backward { input, output, mut gradients, .. }: Backward) -> Vec<f32> {
        for ((gradients, input), unit) in
            gradients.chunks_exact_mut(input.shape.values()).zip(input.each()).zip(output.each())
        {
            let along = dot(gradients, unit) as f32;
            let length = dot(input, input).sqrt().max(1e-12) as f32;
            gradients
                .iter_mut()
                .zip(unit)
                .for_each(|(derivative, unit)| *derivative = (*derivative - along * unit) / length);
        }
        gradients
    }
}
