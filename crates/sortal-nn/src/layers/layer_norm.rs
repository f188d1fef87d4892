use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{add_scaled, vectorized};

use super::{Activations, Backward, Pass, Shape};

/// Gives each position mean 0 and variance 1 over its channels, then scales and shifts them.
#[derive(Clone, Serialize, Deserialize)]
pub struct LayerNorm {
    pub scale: Tensor<f32>,
    pub shift: Tensor<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    /// The mean, and the factor that gives variance 1.
    fn statistics(&self, row: &[f32]) -> (f32, f32) {
        let mean = Sum::new(row).dispatch() / row.len() as f32;
        (mean, (SumSquareSub::new(row, mean).dispatch() / row.len() as f32 + self.epsilon).sqrt().recip())
    }
}

impl Pass for LayerNorm {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        (self.scale.len() == input.channels && self.shift.len() == input.channels).then_some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let channels = input.shape.channels;
        for (row, out) in input.values.chunks_exact(channels).zip(output.values.chunks_exact_mut(channels)) {
            let (mean, scale) = self.statistics(row);
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale,
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.shift),
            };
            out.copy_from_slice(row);
            Normalize::new_mut(out, options).dispatch();
        }
    }

    fn backward(&self, Backward { input, mut slopes, mut gradient, .. }: Backward) -> Vec<f32> {
        let channels = input.shape.channels;
        let (mut standard, mut products) = (vec![0.0; channels], vec![0.0; channels]);
        vectorized(
            #[inline(always)]
            || {
                for (row, slopes) in input.values.chunks_exact(channels).zip(slopes.chunks_exact_mut(channels)) {
                    let (mean, factor) = self.statistics(row);
                    standard.iter_mut().zip(row).for_each(|(standard, x)| *standard = (x - mean) * factor);
                    products.iter_mut().zip(&standard).zip(&*slopes).for_each(|((out, x), slope)| *out = x * slope);
                    if let Some(gradient) = &mut gradient {
                        add_scaled(gradient, 1.0, &products);
                        add_scaled(&mut gradient[channels..], 1.0, slopes);
                    }
                    let [level, tilt] = [&mut *slopes, &mut products].map(|values| {
                        values.iter_mut().zip(&*self.scale).for_each(|(value, scale)| *value *= scale);
                        Sum::new(values).dispatch() / channels as f32
                    });
                    slopes
                        .iter_mut()
                        .zip(&standard)
                        .for_each(|(slope, x)| *slope = factor * (*slope - level - tilt * x));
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
