//! Weights, and a linear layer, in whole numbers. Weights have a scale for each output and inputs one for each
//! position, so that no position's result depends on its batch.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::int8::{LARGEST_WEIGHT, MAX_DEPTH, PackedInt8};

use super::{Activation, Activations, Backward, Kept, Linear, Noise, Pass, Shape, for_each_piece};

/// So many positions stay in cache from their rounding to their activation.
const MAX_ROWS: usize = 96;

/// A matrix whose rows are whole numbers, each with a scale.
#[derive(Clone, Serialize, Deserialize)]
pub struct Int8Rows {
    values: Tensor<i8>,
    scales: Tensor<f32>,
}

impl Int8Rows {
    /// The numbers lie within `±largest`.
    pub fn new(matrix: &Tensor<f32>, largest: i8) -> Self {
        /// Adding it leaves the nearest whole number in the lowest bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        let mut values = Vec::with_capacity(matrix.len());
        let round = |row: &[f32]| {
            let top = f32::from_bits(row.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
            let scale = (top / f32::from(largest)).max(1e-30);
            values.extend(row.iter().map(|value| (value / scale + ROUNDER).to_bits() as i8));
            scale
        };
        let scales = Vec::from_iter(matrix.chunks_exact(matrix.shape()[1]).map(round));
        Self { values: Tensor::new(matrix.shape(), values), scales: scales.into() }
    }

    /// Its rows and columns, if it is sound.
    pub fn shape(&self) -> Option<[usize; 2]> {
        self.values.shape().try_into().ok().filter(|&[rows, _]: &[usize; 2]| rows == self.scales.len())
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        let cols = self.values.shape()[1];
        let scale = self.scales[row];
        self.values[row * cols..][..cols].iter().map(move |&value| scale * f32::from(value))
    }

    pub fn dequantised(&self) -> Vec<f32> {
        (0..self.scales.len()).flat_map(|row| self.row(row)).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Int8Linear {
    /// Outputs × inputs.
    weight: Int8Rows,
    bias: Tensor<f32>,
    activation: Activation,
    #[serde(skip)]
    packed: Arc<OnceLock<PackedInt8>>,
    /// Gradients pass through this, as if nothing were rounded.
    #[serde(skip)]
    dequantised: Arc<OnceLock<Linear>>,
}

impl Int8Linear {
    /// `None` for a layer that is too wide.
    pub fn new(Linear { weight, bias, activation, .. }: &Linear) -> Option<Self> {
        (weight.shape()[1] <= MAX_DEPTH).then(|| Self {
            weight: Int8Rows::new(weight, LARGEST_WEIGHT),
            bias: bias.clone(),
            activation: *activation,
            packed: Arc::default(),
            dequantised: Arc::default(),
        })
    }

    pub fn dequantised(&self) -> &Linear {
        self.dequantised.get_or_init(|| Linear::new(self.weight.dequantised(), self.bias.to_vec(), self.activation))
    }

    fn run(&self, input: &Activations, output: &mut Activations, shares: usize, activation: Activation) {
        let packed = self.packed.get_or_init(|| PackedInt8::from_columns(&self.weight.values, &self.weight.scales));
        let positions = input.values.len() / input.shape.channels;
        let rows = positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS))).next_multiple_of(12);
        let inputs = input.values.chunks(rows * input.shape.channels);
        for_each_piece(inputs.zip(output.values.chunks_mut(rows * self.bias.len())), shares, |_, (input, out)| {
            packed.multiply(input, &self.bias, out);
            activation.apply(out);
        });
    }
}

impl Pass for Int8Linear {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let outputs = self.bias.len();
        let fits = self.weight.shape() == Some([outputs, input.channels]);
        (fits && input.channels <= MAX_DEPTH).then_some(Shape { channels: outputs, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        self.run(input, output, shares, self.activation);
    }

    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.run(input, output, 1, Activation::Identity);
        Kept { values: self.activation.record(&mut output.values), ..Kept::default() }
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        self.dequantised().backward(Backward { parameter_gradient: None, ..pass })
    }

    fn work(&self, input: Shape, output: Shape) -> usize {
        input.values() + output.positions() * self.weight.values.len()
    }
}
