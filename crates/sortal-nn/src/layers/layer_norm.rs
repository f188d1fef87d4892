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

    fn backward(&self, Backward { input, mut gradients, mut parameter_gradient, .. }: Backward) -> Vec<f32> {
        let channels = input.shape.channels;
        let mut standard = vec![0.0; channels];
        let mut products = vec![0.0; channels];
        vectorized(
            #[inline(always)]
            || {
                for (row, gradients) in input.values.chunks_exact(channels).zip(gradients.chunks_exact_mut(channels)) {
                    let (mean, factor) = self.statistics(row);
                    standard.iter_mut().zip(row).for_each(|(standard, x)| *standard = (x - mean) * factor);
                    products
                        .iter_mut()
                        .zip(&standard)
                        .zip(&*gradients)
                        .for_each(|((out, x), derivative)| *out = x * derivative);
                    if let Some(parameter_gradient) = &mut parameter_gradient {
                        add_scaled(parameter_gradient, 1.0, &products);
                        add_scaled(&mut parameter_gradient[channels..], 1.0, gradients);
                    }
                    let [level, tilt] = [&mut *gradients, &mut products].map(|values| {
                        values.iter_mut().zip(&*self.scale).for_each(|(value, scale)| *value *= scale);
                        Sum::new(values).dispatch() / channels as f32
                    });
                    gradients
                        .iter_mut()
                        .zip(&standard)
                        .for_each(|(derivative, x)| *derivative = factor * (*derivative - level - tilt * x));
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
