//! Group normalisation (Wu and He, 2018). Unlike batch normalisation it looks at one picture at a
//! time, so training and prediction compute the same thing, and threads need not wait for each other.

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{add_scaled, vectorized};

use super::{Activation, Activations, Backward, Kept, Noise, Pass, Shape};

/// Gives each group of channels mean 0 and variance 1 over the picture, then scales and shifts each channel.
#[derive(Clone, Serialize, Deserialize)]
pub struct GroupNorm {
    pub groups: usize,
    pub scale: Tensor<f32>,
    pub shift: Tensor<f32>,
    pub activation: Activation,
}

impl GroupNorm {
    pub const EPSILON: f32 = 1e-5;

    /// Replaces each channel's sum by the mean of its group's `values` in all.
    fn average(&self, sums: &mut [f32], values: usize) {
        for group in sums.chunks_exact_mut(self.scale.len() / self.groups) {
            group.fill(group.iter().sum::<f32>() * self.groups as f32 / values as f32);
        }
    }

    /// For each channel: its group's mean, and the factor that gives it variance 1.
    #[inline(always)]
    fn statistics(&self, picture: &[f32]) -> [Vec<f32>; 2] {
        let channels = self.scale.len();
        let mut means = vec![0.0; channels];
        let mut squares = vec![0.0; channels];
        for row in picture.chunks_exact(channels) {
            add_scaled(&mut means, 1.0, row);
        }
        self.average(&mut means, picture.len());
        for row in picture.chunks_exact(channels) {
            squares.iter_mut().zip(row).zip(&means).for_each(|((sum, x), mean)| *sum += (x - mean) * (x - mean));
        }
        self.average(&mut squares, picture.len());
        squares.iter_mut().for_each(|variance| *variance = (*variance + Self::EPSILON).sqrt().recip());
        [means, squares]
    }

    fn normalise(&self, input: &Activations, output: &mut Activations) {
        let channels = self.scale.len();
        vectorized(
            #[inline(always)]
            || {
                for (picture, out) in input.each().zip(output.each_mut()) {
                    let [mut shifts, mut factors] = self.statistics(picture);
                    for channel in 0..channels {
                        factors[channel] *= self.scale[channel];
                        shifts[channel] = self.shift[channel] - factors[channel] * shifts[channel];
                    }
                    for (row, out) in picture.chunks_exact(channels).zip(out.chunks_exact_mut(channels)) {
                        for (((out, x), factor), shift) in out.iter_mut().zip(row).zip(&factors).zip(&shifts) {
                            *out = x * factor + shift;
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn pull_back(&self, picture: &[f32], gradients: &mut [f32], parameter_gradient: Option<&mut [f32]>) {
        let channels = self.scale.len();
        let [means, factors] = self.statistics(picture);
        let mut levels = vec![0.0; channels];
        let mut tilts = vec![0.0; channels];
        for (row, gradients) in picture.chunks_exact(channels).zip(gradients.chunks_exact(channels)) {
            add_scaled(&mut levels, 1.0, gradients);
            for (((tilt, x), derivative), mean) in tilts.iter_mut().zip(row).zip(gradients).zip(&means) {
                *tilt += derivative * (x - mean);
            }
        }
        tilts.iter_mut().zip(&factors).for_each(|(tilt, factor)| *tilt *= factor);
        if let Some(parameter_gradient) = parameter_gradient {
            add_scaled(parameter_gradient, 1.0, &tilts);
            add_scaled(&mut parameter_gradient[channels..], 1.0, &levels);
        }
        for sums in [&mut levels, &mut tilts] {
            sums.iter_mut().zip(&*self.scale).for_each(|(sum, scale)| *sum *= scale);
            self.average(sums, picture.len());
        }
        // The gradient of x is gain · derivative − tilt · x − level.
        let mut gains = factors;
        for channel in 0..channels {
            tilts[channel] *= gains[channel] * gains[channel];
            levels[channel] = levels[channel] * gains[channel] - tilts[channel] * means[channel];
            gains[channel] *= self.scale[channel];
        }
        for (row, gradients) in picture.chunks_exact(channels).zip(gradients.chunks_exact_mut(channels)) {
            for ((((derivative, x), gain), tilt), level) in
                gradients.iter_mut().zip(row).zip(&gains).zip(&tilts).zip(&levels)
            {
                *derivative = gain * *derivative - tilt * x - level;
            }
        }
    }
}

impl Pass for GroupNorm {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let fits = [self.scale.len(), self.shift.len()] == [input.channels; 2];
        (fits && input.channels.is_multiple_of(self.groups)).then_some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        self.normalise(input, output);
        self.activation.apply(&mut output.values);
    }

    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.normalise(input, output);
        Kept { values: self.activation.record(&mut output.values), ..Kept::default() }
    }

    fn backward(
        &self,
        Backward { input, output, kept, mut gradients, mut parameter_gradient, .. }: Backward,
    ) -> Vec<f32> {
        self.activation.backward(&mut gradients, &output.values, &kept.values);
        vectorized(
            #[inline(always)]
            || {
                for (picture, gradients) in input.each().zip(gradients.chunks_exact_mut(input.shape.values())) {
                    self.pull_back(picture, gradients, parameter_gradient.as_deref_mut());
                }
            },
        );
        gradients
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        vec![&self.scale, &self.shift]
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        vec![&mut self.scale, &mut self.shift]
    }
}
