use rten_simd::SimdOp;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use super::{Activations, Forward, Shape};

/// Gives each position mean 0 and variance 1 over its channels, then scales and shifts them.
#[derive(Clone, Serialize, Deserialize)]
pub struct LayerNorm {
    pub scale: Tensor<f32>,
    pub shift: Tensor<f32>,
    pub epsilon: f32,
}

impl Forward for LayerNorm {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        (self.scale.len() == input.channels && self.shift.len() == input.channels).then_some(input)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let channels = input.shape.channels;
        for (row, out) in input.values.chunks_exact(channels).zip(output.values.chunks_exact_mut(channels)) {
            let mean = Sum::new(row).dispatch() / channels as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / channels as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.shift),
            };
            out.copy_from_slice(row);
            Normalize::new_mut(out, options).dispatch();
        }
    }
}
