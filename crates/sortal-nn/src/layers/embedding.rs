use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::add_scaled;

use super::{Activations, Backward, Pass, Shape};

/// An f32 holds every whole number up to this.
const MAX_WORDS: usize = 1 << 24;

/// Turns a sequence of token ids into one of vectors: each token's own, plus that of its position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Embedding {
    /// One row per token id.
    pub words: Tensor<f32>,
    /// One row per position, for the longest sequence that it takes.
    pub positions: Tensor<f32>,
}

impl Embedding {
    /// Where a token's row begins, if it has one.
    fn start(&self, id: f32, width: usize) -> Option<usize> {
        let id = id as usize;
        (id < self.words.shape()[0]).then(|| id * width)
    }
}

impl Pass for Embedding {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let (&[words, width], &[longest, same_width]) = (self.words.shape(), self.positions.shape()) else {
            return None;
        };
        let fits = input.channels == 1 && input.positions() <= longest && width == same_width && words <= MAX_WORDS;
        fits.then_some(Shape::sequence(input.positions(), width))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let width = output.shape.channels;
        for (ids, out) in input.each().zip(output.each_mut()) {
            out.copy_from_slice(&self.positions[..out.len()]);
            for (&id, out) in ids.iter().zip(out.chunks_exact_mut(width)) {
                if let Some(start) = self.start(id, width) {
                    add_scaled(out, 1.0, &self.words[start..start + width]);
                }
            }
        }
    }

    fn backward(&self, Backward { input, output, gradients, parameter_gradient, .. }: Backward) -> Vec<f32> {
        if let Some(parameter_gradient) = parameter_gradient {
            let width = output.shape.channels;
            let (of_words, of_positions) = parameter_gradient.split_at_mut(self.words.len());
            for gradients in gradients.chunks_exact(output.shape.values()) {
                add_scaled(&mut of_positions[..gradients.len()], 1.0, gradients);
            }
            for (&id, gradients) in input.values.iter().zip(gradients.chunks_exact(width)) {
                if let Some(start) = self.start(id, width) {
                    add_scaled(&mut of_words[start..start + width], 1.0, gradients);
                }
            }
        }
        // An id cannot change by a little.
        vec![0.0; input.values.len()]
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        vec![&self.words, &self.positions]
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        vec![&mut self.words, &mut self.positions]
    }

    fn work(&self, _: Shape, output: Shape) -> usize {
        output.values()
    }
}
