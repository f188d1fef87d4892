//! A linear layer in whole numbers. Weights have a scale for each output and inputs one for each
//! position, so that no position's result depends on its batch.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::vectorized;

use super::{Activation, Activations, Backward, Kept, Linear, Noise, Pass, Shape, for_each_piece};

/// Seven bits, so that a pair of products cannot saturate the sixteen-bit sums of AVX2.
const LARGEST_WEIGHT: f32 = 63.0;
const LARGEST_INPUT: f32 = 127.0;
/// With more inputs, a sum could leave an i32.
const MAX_INPUTS: usize = 1 << 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Int8Linear {
    /// Outputs × inputs.
    weight: Tensor<i8>,
    scales: Tensor<f32>,
    bias: Tensor<f32>,
    activation: Activation,
    /// Gradients pass through this, as if nothing were rounded.
    #[serde(skip)]
    dequantised: Arc<OnceLock<Linear>>,
}

/// Appends `values` as whole numbers within `±largest`, and returns what one of those is worth.
fn quantise(values: &[f32], largest: f32, out: &mut Vec<i8>) -> f32 {
    let scale = values.iter().fold(f32::MIN_POSITIVE, |top, value| top.max(value.abs() / largest));
    out.extend(values.iter().map(|value| (value / scale).round() as i8));
    scale
}

impl Int8Linear {
    /// `None` for a layer that is too wide.
    pub fn new(Linear { weight, bias, activation, .. }: &Linear) -> Option<Self> {
        let inputs = Some(weight.shape()[1]).filter(|&inputs| inputs <= MAX_INPUTS)?;
        let mut whole = Vec::with_capacity(weight.len());
        let scales: Vec<f32> =
            weight.chunks_exact(inputs).map(|row| quantise(row, LARGEST_WEIGHT, &mut whole)).collect();
        Some(Self {
            weight: Tensor::new(weight.shape(), whole),
            scales: scales.into(),
            bias: bias.clone(),
            activation: *activation,
            dequantised: Arc::default(),
        })
    }

    pub fn dequantised(&self) -> &Linear {
        self.dequantised.get_or_init(|| {
            let rows = self.weight.chunks_exact(self.weight.shape()[1]).zip(&*self.scales);
            let weight = rows.flat_map(|(row, scale)| row.iter().map(move |&weight| scale * f32::from(weight)));
            Linear::new(weight.collect(), self.bias.to_vec(), self.activation)
        })
    }

    /// Stops before the activation.
    fn multiply(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let inputs = input.shape.channels;
        let outputs = output.shape.channels;
        let positions = input.values.chunks_exact(inputs).zip(output.values.chunks_exact_mut(outputs));
        for_each_piece(positions, shares, |_, (input, out)| {
            let mut whole = Vec::with_capacity(inputs);
            let input_scale = quantise(input, LARGEST_INPUT, &mut whole);
            vectorized(
                #[inline(always)]
                || {
                    for (unit, row) in self.weight.chunks_exact(inputs).enumerate() {
                        let sum: i32 = row.iter().zip(&whole).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
                        out[unit] = sum as f32 * input_scale * self.scales[unit] + self.bias[unit];
                    }
                },
            );
        });
    }
}

impl Pass for Int8Linear {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let outputs = self.bias.len();
        let fits = self.weight.shape() == [outputs, input.channels] && self.scales.len() == outputs;
        (fits && input.channels <= MAX_INPUTS).then_some(Shape { channels: outputs, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        self.multiply(input, output, shares);
        self.activation.apply(&mut output.values);
    }

    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.multiply(input, output, 1);
        Kept { values: self.activation.record(&mut output.values), ..Kept::default() }
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        self.dequantised().backward(Backward { parameter_gradient: None, ..pass })
    }

    fn work(&self, input: Shape, output: Shape) -> usize {
        input.values() + output.positions() * self.weight.len()
    }
}
