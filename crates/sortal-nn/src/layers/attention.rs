use rten_simd::SimdOp;
use rten_vecmath::Softmax;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::{Packed, Rows, dot, transposed};

use super::{Activations, Backward, Pass, Shape, for_each_piece};

/// Queries scored at a time, so that their scores stay in the first-level cache.
const QUERY_BLOCK: usize = 24;

/// `softmax(Q · Kᵀ) · V` for each head. The input holds Q, K and V side by side, and the layer
/// before has already divided Q by the square root of the head's width.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attention {
    pub heads: usize,
}

impl Pass for Attention {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let fits = input.channels.is_multiple_of(self.heads.saturating_mul(3));
        fits.then_some(Shape { channels: input.channels / 3, ..input })
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let width = output.shape.channels;
        let stride = input.shape.channels;
        let head_width = width / self.heads;
        let rows = input.shape.positions().div_ceil(shares);
        let pieces = input.each().zip(output.each_mut()).flat_map(|(input, out)| {
            out.chunks_mut(rows * width).enumerate().map(move |(piece, out)| (input, piece, out))
        });
        for_each_piece(pieces, shares, |_, (input, piece, out)| {
            let tokens = input.len() / stride;
            let mut keys = Packed::new(head_width, tokens);
            let mut values = Packed::new(tokens, head_width);
            let mut scores = vec![0.0; QUERY_BLOCK * tokens];
            for head in (0..width).step_by(head_width) {
                keys.set_columns(&input[width + head..], stride);
                values.set_rows(&input[2 * width + head..], stride);
                for (block, out) in out.chunks_mut(QUERY_BLOCK * width).enumerate() {
                    let first = piece * rows + block * QUERY_BLOCK;
                    let count = out.len() / width;
                    let queries = Rows { values: &input[first * stride + head..], count, stride };
                    keys.multiply(queries, None, &mut scores, tokens);
                    for row in scores.chunks_exact_mut(tokens).take(count) {
                        Softmax::new_mut(row).dispatch();
                    }
                    values.multiply(Rows { values: &scores, count, stride: tokens }, None, &mut out[head..], width);
                }
            }
        });
    }

    /// The weights are worked out again, since keeping them would take the square of the tokens.
    fn backward(&self, Backward { input, output, gradients, .. }: Backward) -> Vec<f32> {
        let width = output.shape.channels;
        let stride = input.shape.channels;
        let head_width = width / self.heads;
        let mut before = input.zeros_like(input.shape);
        for ((input, gradients), before) in input.each().zip(output.cut(&gradients)).zip(before.each_mut()) {
            let tokens = input.len() / stride;
            let mut wide = Packed::new(head_width, tokens);
            let mut tall = Packed::new(tokens, head_width);
            let mut weights = vec![0.0; tokens * tokens];
            let mut in_scores = vec![0.0; tokens * tokens];
            for head in (0..width).step_by(head_width) {
                let [query, key, value] = [0, 1, 2].map(|part| part * width + head);
                wide.set_columns(&input[key..], stride);
                wide.multiply(Rows { values: &input[query..], count: tokens, stride }, None, &mut weights, tokens);
                wide.set_columns(&input[value..], stride);
                let upstream = Rows { values: &gradients[head..], count: tokens, stride: width };
                wide.multiply(upstream, None, &mut in_scores, tokens);
                for (weights, gradients) in weights.chunks_exact_mut(tokens).zip(in_scores.chunks_exact_mut(tokens)) {
                    Softmax::new_mut(weights).dispatch();
                    let mean = dot(weights, gradients) as f32;
                    gradients
                        .iter_mut()
                        .zip(weights)
                        .for_each(|(derivative, weight)| *derivative = *weight * (*derivative - mean));
                }
                let mut fill = |place: usize, square: &[f32], right: &[f32], right_stride: usize| {
                    tall.set_rows(right, right_stride);
                    tall.multiply(
                        Rows { values: square, count: tokens, stride: tokens },
                        None,
                        &mut before[place..],
                        stride,
                    );
                };
                fill(query, &in_scores, &input[key..], stride);
                fill(key, &transposed(&in_scores, tokens), &input[query..], stride);
                fill(value, &transposed(&weights, tokens), &gradients[head..], width);
            }
        }
        before.values
    }

    fn work(&self, input: Shape, output: Shape) -> usize {
        2 * input.positions() * output.values()
    }
}
