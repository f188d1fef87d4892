use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Activations, Forward, Linear, Shape, for_each_piece};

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
}

impl Convolution {
    /// Copies the window at output row `y` and column `x` into `patch`, which holds zeros.
    fn gather(&self, input: &Activations, y: usize, x: usize, patch: &mut [f32]) {
        let Shape { height, width, channels } = input.shape;
        let ((rows, top), (cols, left)) = (self.window.cover(y, height), self.window.cover(x, width));
        let len = cols.len() * channels;
        for (offset, row) in rows.enumerate() {
            let source = &input.values[(row * width + cols.start) * channels..][..len];
            patch[((top + offset) * self.window.size + left) * channels..][..len].copy_from_slice(source);
        }
    }
}

impl Forward for Convolution {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let shape = self.window.slide_over(input, 0)?;
        Some(Shape { channels: self.linear.outputs(self.window.size.pow(2) * input.channels)?, ..shape })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        /// Windows gathered at a time: enough to be worth reading the weights for.
        const MAX_ROWS: usize = 132;
        let Shape { width, channels, .. } = output.shape;
        let (positions, depth) = (output.shape.positions(), self.window.size.pow(2) * input.shape.channels);
        let rows = positions.div_ceil(shares.max(positions.div_ceil(MAX_ROWS)));
        for_each_piece(output.values.chunks_mut(rows * channels), shares, |piece, out| {
            let mut patches = vec![0.0; out.len() / channels * depth];
            for (position, patch) in (piece * rows..).zip(patches.chunks_exact_mut(depth)) {
                self.gather(input, position / width, position % width, patch);
            }
            self.linear.apply(&patches, out);
        });
    }
}
