use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{Packed, Rows, Strassen, add_scaled, transposed, vectorized};

use super::{Activation, Activations, Backward, Kept, Noise, Pass, Shape, for_each_piece};

const MAX_ROWS: usize = 384;
/// The fewest positions, inputs and outputs at which Strassen's method saves more than its sums cost.
const STRASSEN_FROM: [usize; 3] = [96, 384, 384];

/// `activation(x · weightᵀ + bias)` at every position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Linear {
    /// Outputs × inputs.
    pub weight: Tensor<f32>,
    pub bias: Tensor<f32>,
    pub activation: Activation,
    /// For the forward pass and for the backward one. Clones share them.
    #[serde(skip)]
    packed: Arc<[OnceLock<Packed>; 2]>,
    #[serde(skip)]
    strassen: Arc<OnceLock<Strassen>>,
}

impl Linear {
    pub fn new(weight: Vec<f32>, bias: Vec<f32>, activation: Activation) -> Self {
        let weight = Tensor::new(&[bias.len(), weight.len() / bias.len()], weight);
        Self { weight, bias: bias.into(), activation, packed: Default::default(), strassen: Default::default() }
    }

    /// The number of outputs, if the weights take this many inputs.
    pub(super) fn outputs(&self, inputs: usize) -> Option<usize> {
        (self.weight.shape() == [self.bias.len(), inputs]).then_some(self.bias.len())
    }

    /// Fills `out` from as many rows of `input` as it has room for, and stops before the activation.
    pub(super) fn multiply(&self, input: &[f32], out: &mut [f32]) {
        let outputs = self.bias.len();
        let inputs = self.weight.shape()[1];
        let packed = self.packed[0].get_or_init(|| Packed::from_columns(&self.weight, inputs));
        packed.multiply(
            Rows { values: input, count: out.len() / outputs, stride: inputs },
            Some(&self.bias),
            out,
            outputs,
        );
    }

    /// Fills `out` with the gradients of the inputs, given those before the activation.
    pub(super) fn pull_back(&self, gradients: &[f32], out: &mut [f32]) {
        let outputs = self.bias.len();
        let inputs = self.weight.shape()[1];
        let packed = self.packed[1].get_or_init(|| Packed::from_rows(&self.weight, inputs));
        packed.multiply(
            Rows { values: gradients, count: gradients.len() / outputs, stride: outputs },
            None,
            out,
            inputs,
        );
    }

    pub(super) fn add_weight_gradient(&self, input: &[f32], gradients: &[f32], parameter_gradient: &mut [f32]) {
        let outputs = self.bias.len();
        let inputs = self.weight.shape()[1];
        let by_output =
            Rows { values: &transposed(gradients, outputs), count: outputs, stride: gradients.len() / outputs };
        Packed::from_rows(input, inputs).add_product(by_output, parameter_gradient, inputs);
    }

    /// `parameter_gradient` is that of the whole layer.
    pub(super) fn add_bias_gradient(&self, gradients: &[f32], parameter_gradient: &mut [f32]) {
        let outputs = self.bias.len();
        let of_bias = &mut parameter_gradient[self.weight.len()..];
        vectorized(
            #[inline(always)]
            || {
                for row in gradients.chunks_exact(outputs) {
                    add_scaled(of_bias, 1.0, row);
                }
            },
        );
    }

    fn run(&self, input: &Activations, output: &mut Activations, shares: usize, activation: Activation) {
        let positions = input.values.len() / input.shape.channels;
        let rows = positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS)));
        let pieces = input
            .values
            .chunks(rows * input.shape.channels)
            .zip(output.values.chunks_mut(rows * output.shape.channels));
        for_each_piece(pieces, shares, |_, (input, out)| {
            self.multiply(input, out);
            activation.apply(out);
        });
    }
}

impl Pass for Linear {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape { channels: self.outputs(input.channels)?, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let positions = input.shape.positions();
        let inputs = input.shape.channels;
        let outputs = output.shape.channels;
        let is_large = [positions, inputs, outputs].iter().zip(STRASSEN_FROM).all(|(&size, least)| size >= least);
        if !(is_large && input.lengths.is_none() && inputs.is_multiple_of(2) && outputs.is_multiple_of(2)) {
            return self.run(input, output, shares, self.activation);
        }
        let strassen = self.strassen.get_or_init(|| Strassen::from_columns(&self.weight, inputs));
        // Rows are paired within one input, so that no other input changes its result.
        let rows = positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS))).next_multiple_of(2);
        let pieces = input
            .each()
            .zip(output.each_mut())
            .flat_map(|(input, out)| input.chunks(rows * inputs).zip(out.chunks_mut(rows * outputs)));
        for_each_piece(pieces, shares, |_, (input, out)| {
            strassen.multiply(input, &self.bias, out);
            self.activation.apply(out);
        });
    }

    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.run(input, output, 1, Activation::Identity);
        Kept { values: self.activation.record(&mut output.values), ..Kept::default() }
    }

    fn backward(
        &self,
        Backward { input, output, kept, mut gradients, mut parameter_gradient, wants_input }: Backward,
    ) -> Vec<f32> {
        self.activation.backward(&mut gradients, &output.values, &kept.values);
        let inputs = input.shape.channels;
        let outputs = output.shape.channels;
        let mut before = vec![0.0; if wants_input { input.values.len() } else { 0 }];
        parameter_gradient
            .iter_mut()
            .for_each(|parameter_gradient| self.add_bias_gradient(&gradients, parameter_gradient));
        let mut pieces = before.chunks_mut(MAX_ROWS * inputs);
        for (input, gradients) in input.values.chunks(MAX_ROWS * inputs).zip(gradients.chunks(MAX_ROWS * outputs)) {
            parameter_gradient
                .iter_mut()
                .for_each(|parameter_gradient| self.add_weight_gradient(input, gradients, parameter_gradient));
            if let Some(out) = pieces.next() {
                self.pull_back(gradients, out);
            }
        }
        before
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        vec![&self.weight, &self.bias]
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        (self.packed, self.strassen) = Default::default();
        vec![&mut self.weight, &mut self.bias]
    }
}
