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
        let (mut means, mut squares) = (vec![0.0; channels], vec![0.0; channels]);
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
    fn pull_back(&self, picture: &[f32], slopes: &mut [f32], gradient: Option<&mut [f32]>) {
        let (channels, [means, factors]) = (self.scale.len(), self.statistics(picture));
        let (mut levels, mut tilts) = (vec![0.0; channels], vec![0.0; channels]);
        for (row, slopes) in picture.chunks_exact(channels).zip(slopes.chunks_exact(channels)) {
            add_scaled(&mut levels, 1.0, slopes);
            for (((tilt, x), slope), mean) in tilts.iter_mut().zip(row).zip(slopes).zip(&means) {
                *tilt += slope * (x - mean);
            }
        }
        tilts.iter_mut().zip(&factors).for_each(|(tilt, factor)| *tilt *= factor);
        if let Some(gradient) = gradient {
            add_scaled(gradient, 1.0, &tilts);
            add_scaled(&mut gradient[channels..], 1.0, &levels);
        }
        for sums in [&mut levels, &mut tilts] {
            sums.iter_mut().zip(&*self.scale).for_each(|(sum, scale)| *sum *= scale);
            self.average(sums, picture.len());
        }
        // The slope in x is gain · slope − tilt · x − level.
        let mut gains = factors;
        for channel in 0..channels {
            tilts[channel] *= gains[channel] * gains[channel];
            levels[channel] = levels[channel] * gains[channel] - tilts[channel] * means[channel];
            gains[channel] *= self.scale[channel];
        }
        for (row, slopes) in picture.chunks_exact(channels).zip(slopes.chunks_exact_mut(channels)) {
            for ((((slope, x), gain), tilt), level) in slopes.iter_mut().zip(row).zip(&gains).zip(&tilts).zip(&levels) {
                *slope = gain * *slope - tilt * x - level;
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

    fn backward(&self, Backward { input, output, kept, mut slopes, mut gradient, .. }: Backward) -> Vec<f32> {
        self.activation.backward(&mut slopes, &output.values, &kept.values);
        vectorized(
            #[inline(always)]
            || {
                for (picture, slopes) in input.each().zip(slopes.chunks_exact_mut(input.shape.values())) {
                    self.pull_back(picture, slopes, gradient.as_deref_mut());
                }
            },
        );
        slopes
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        vec![&self.scale, &self.shift]
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        vec![&mut self.scale, &mut self.shift]
    }
}
