use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{Packed, Rows};

use super::{Activation, Activations, Forward, Shape, for_each_piece};

/// `activation(x · weightᵀ + bias)` at every position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Linear {
    /// Outputs × inputs.
    weight: Tensor<f32>,
    bias: Tensor<f32>,
    activation: Activation,
    #[serde(skip)]
    packed: OnceLock<Packed>,
}

impl Linear {
    pub fn new(weight: Vec<f32>, bias: Vec<f32>, activation: Activation) -> Self {
        let weight = Tensor::new(&[bias.len(), weight.len() / bias.len()], weight);
        Self { weight, bias: bias.into(), activation, packed: OnceLock::new() }
    }

    /// The number of outputs, if the weights take this many inputs.
    pub(super) fn outputs(&self, inputs: usize) -> Option<usize> {
        (self.weight.shape() == [self.bias.len(), inputs]).then_some(self.bias.len())
    }

    /// Fills `out` from as many rows of `input` as it has room for.
    pub(super) fn apply(&self, input: &[f32], out: &mut [f32]) {
        let (outputs, inputs) = (self.bias.len(), self.weight.shape()[1]);
        let packed = self.packed.get_or_init(|| Packed::from_columns(&self.weight, inputs));
        let rows = Rows { values: input, count: out.len() / outputs, stride: inputs };
        packed.multiply(rows, Some(&self.bias), out, outputs);
        self.activation.apply(out);
    }
}

impl Forward for Linear {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape { channels: self.outputs(input.channels)?, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        const MAX_ROWS: usize = 384;
        let positions = input.shape.positions();
        let rows = positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS)));
        let pieces = input
            .values
            .chunks(rows * input.shape.channels)
            .zip(output.values.chunks_mut(rows * output.shape.channels));
        for_each_piece(pieces, shares, |_, (input, out)| self.apply(input, out));
    }
}
