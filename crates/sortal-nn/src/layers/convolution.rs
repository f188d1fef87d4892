use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{add_scaled, vectorized};

use super::winograd::Winograd;
use super::{Activation, Activations, Backward, Kept, Linear, Noise, Pass, Shape, for_each_piece};

/// Windows gathered at a time: enough to be worth reading the weights for.
const MAX_ROWS: usize = 198;

/// A square window that slides over a picture.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    pub(super) fn slide_over(self, input: Shape, channels: usize) -> Option<Shape> {
        const MAX_SIZE: usize = 256;
        if self.padding >= self.size || self.size > MAX_SIZE {
            return None;
        }
        let steps = |len: usize| Some((len + 2 * self.padding).checked_sub(self.size)?.checked_div(self.stride)? + 1);
        Some(Shape { height: steps(input.height)?, width: steps(input.width)?, channels })
    }

    /// Along one axis of `len` inputs: those under the window at `step`, and how much padding
    /// comes before them.
    pub(super) fn cover(self, step: usize, len: usize) -> (Range<usize>, usize) {
        let start = step * self.stride;
        let inputs = start.saturating_sub(self.padding)..(start + self.size - self.padding).min(len);
        (inputs, self.padding.saturating_sub(start))
    }
}

/// A linear layer on each window, whose values are ordered by row, column and channel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Convolution {
    pub window: Window,
    pub linear: Linear,
    #[serde(skip)]
    winograd: Arc<OnceLock<Winograd>>,
}

impl Convolution {
    pub fn new(window: Window, linear: Linear) -> Self {
        Self { window, linear, winograd: Arc::default() }
    }

    /// It goes by the shapes alone, so that a picture's result never depends on its batch.
    fn winograd(&self, input: Shape) -> Option<&Winograd> {
        let suits = matches!(self.window, Window { size: 3, stride: 1, padding: 1 })
            && Winograd::suits(input, self.linear.bias.len());
        suits.then(|| self.winograd.get_or_init(|| Winograd::new(&self.linear)))
    }

    fn depth(&self, input: Shape) -> usize {
        self.window.size.pow(2) * input.channels
    }

    /// For the windows at some positions of the output, which count through all inputs: calls
    /// `visit` with each run of input values under them, and the run's place among their patches.
    #[inline(always)]
    fn for_each_run(
        &self,
        [from, to]: [Shape; 2],
        positions: Range<usize>,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let size = self.window.size;
        let channels = from.channels;
        let depth = self.depth(from);
        let mut line = positions.start / to.width;
        let mut x = positions.start % to.width;
        let mut patch = 0;
        while patch < positions.len() {
            let picture = line / to.height;
            let (rows, top) = self.window.cover(line % to.height, from.height);
            for x in x..to.width.min(x + positions.len() - patch) {
                let (cols, left) = self.window.cover(x, from.width);
                for (offset, row) in rows.clone().enumerate() {
                    let start = ((picture * from.height + row) * from.width + cols.start) * channels;
                    visit(
                        start..start + cols.len() * channels,
                        patch * depth + ((top + offset) * size + left) * channels,
                    );
                }
                patch += 1;
            }
            (line, x) = (line + 1, 0);
        }
    }

    fn patches(&self, input: &Activations, output: Shape, positions: Range<usize>) -> Vec<f32> {
        let mut patches = vec![0.0; positions.len() * self.depth(input.shape)];
        self.for_each_run([input.shape, output], positions, |run, place| {
            patches[place..][..run.len()].copy_from_slice(&input.values[run])
        });
        patches
    }

    fn run(&self, input: &Activations, output: &mut Activations, shares: usize, activation: Activation) {
        if let Some(winograd) = self.winograd(input.shape) {
            output
                .values
                .chunks_exact_mut(output.shape.channels)
                .for_each(|out| out.copy_from_slice(&self.linear.bias));
            winograd.forward(input, output, shares);
            return activation.apply(&mut output.values);
        }
        let shape = output.shape;
        let rows = piece_rows(output, shares);
        for_each_piece(output.values.chunks_mut(rows * shape.channels), shares, |piece, out| {
            let positions = piece * rows..piece * rows + out.len() / shape.channels;
            self.linear.multiply(&self.patches(input, shape, positions), out);
            activation.apply(out);
        });
    }
}

fn piece_rows(output: &Activations, shares: usize) -> usize {
    let positions = output.values.len() / output.shape.channels;
    positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS)))
}

impl Pass for Convolution {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let shape = self.window.slide_over(input, 0)?;
        Some(Shape { channels: self.linear.outputs(self.depth(input))?, ..shape })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        self.run(input, output, shares, self.linear.activation);
    }

    fn record(&self, input: &Activations, output: &mut Activations, _: Option<Noise>) -> Kept {
        self.run(input, output, 1, Activation::Identity);
        Kept { values: self.linear.activation.record(&mut output.values), ..Kept::default() }
    }

    fn backward(
        &self,
        Backward { input, output, kept, mut gradients, mut parameter_gradient, wants_input }: Backward,
    ) -> Vec<f32> {
        self.linear.activation.backward(&mut gradients, &output.values, &kept.values);
        let rows = piece_rows(output, 1);
        let channels = output.shape.channels;
        let zeros = |len: usize| vec![0.0; if wants_input { len } else { 0 }];
        let mut before = zeros(input.values.len());
        parameter_gradient
            .iter_mut()
            .for_each(|parameter_gradient| self.linear.add_bias_gradient(&gradients, parameter_gradient));
        if let Some(winograd) = self.winograd(input.shape) {
            winograd.backward(
                input,
                &Activations::new(output.shape, gradients),
                parameter_gradient,
                wants_input.then_some(&mut before),
            );
            return before;
        }
        let mut in_patches = zeros(rows * self.depth(input.shape));
        for (piece, gradients) in gradients.chunks(rows * channels).enumerate() {
            let positions = piece * rows..piece * rows + gradients.len() / channels;
            if let Some(parameter_gradient) = &mut parameter_gradient {
                self.linear.add_weight_gradient(
                    &self.patches(input, output.shape, positions.clone()),
                    gradients,
                    parameter_gradient,
                );
            }
            if wants_input {
                self.linear.pull_back(gradients, &mut in_patches);
                vectorized(
                    #[inline(always)]
                    || {
                        self.for_each_run(
                            [input.shape, output.shape],
                            positions,
                            #[inline(always)]
                            |run, place| add_scaled(&mut before[run], 1.0, &in_patches[place..]),
                        )
                    },
                );
            }
        }
        before
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        self.linear.parameters()
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        self.winograd = Arc::default();
        self.linear.parameters_mut()
    }
}
