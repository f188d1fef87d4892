use rten_simd::SimdOp;
use rten_vecmath::Softmax;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::{Packed, Rows};

use super::{Activations, Forward, Shape, for_each_piece};

/// Queries scored at a time, so that their scores stay in the first-level cache.
const QUERY_BLOCK: usize = 24;

/// `softmax(Q · Kᵀ) · V` for each head. The input holds Q, K and V side by side, and the layer
/// before has already divided Q by the square root of the head's width.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attention {
    pub heads: usize,
}

impl Forward for Attention {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let fits = input.channels.is_multiple_of(self.heads.saturating_mul(3));
        fits.then_some(Shape { channels: input.channels / 3, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let (tokens, width, stride) = (input.shape.positions(), output.shape.channels, input.shape.channels);
        let (head_width, rows) = (width / self.heads, tokens.div_ceil(shares));
        for_each_piece(output.values.chunks_mut(rows * width), shares, |piece, out| {
            let (mut keys, mut values) = (Packed::new(head_width, tokens), Packed::new(tokens, head_width));
            let mut scores = vec![0.0; QUERY_BLOCK * tokens];
            for head in (0..width).step_by(head_width) {
                keys.set_columns(&input.values[width + head..], stride);
                values.set_rows(&input.values[2 * width + head..], stride);
                for (block, out) in out.chunks_mut(QUERY_BLOCK * width).enumerate() {
                    let (first, count) = (piece * rows + block * QUERY_BLOCK, out.len() / width);
                    let queries = Rows { values: &input.values[first * stride + head..], count, stride };
                    keys.multiply(queries, None, &mut scores, tokens);
                    for row in scores.chunks_exact_mut(tokens).take(count) {
                        Softmax::new_mut(row).dispatch();
                    }
                    values.multiply(Rows { values: &scores, count, stride: tokens }, None, &mut out[head..], width);
                }
            }
        });
    }
}
