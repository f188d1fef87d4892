use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::add_scaled;

use super::int8::Int8Rows;
use super::{Activations, Backward, Pass, Shape};

/// An f32 holds every whole number up to this.
const MAX_WORDS: usize = 1 << 24;
/// Fills up a sequence of token ids.
pub const PADDING: f32 = -1.0;

/// One row per token id.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Words {
    F32(Tensor<f32>),
    /// These no longer learn.
    Int8(Int8Rows),
}

impl Words {
    /// Its rows and columns, if it is sound.
    pub fn shape(&self) -> Option<[usize; 2]> {
        match self {
            Self::F32(words) => words.shape().try_into().ok(),
            Self::Int8(words) => words.shape(),
        }
    }

    pub fn quantised(&self) -> Self {
        if let Self::F32(words) = self { Self::Int8(Int8Rows::new(words, i8::MAX)) } else { self.clone() }
    }

    pub fn dequantised(&self) -> Self {
        match (self, self.shape()) {
            (Self::Int8(words), Some(shape)) => Self::F32(Tensor::new(&shape, words.dequantised())),
            _ => self.clone(),
        }
    }
}

/// Turns a sequence of token ids into one of vectors: each token's own, plus that of its position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Embedding {
    pub words: Words,
    /// One row per position, for the longest sequence that it takes.
    pub positions: Tensor<f32>,
}

impl Embedding {
    /// A token's row, if it has one.
    fn row(&self, id: f32) -> Option<usize> {
        Some(id as usize).filter(|&row| self.words.shape().is_some_and(|[rows, _]| row < rows))
    }
}

impl Pass for Embedding {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let [words, width] = self.words.shape()?;
        let &[longest, same_width] = self.positions.shape() else { return None };
        let fits = input.channels == 1 && input.positions() <= longest && width == same_width && words <= MAX_WORDS;
        fits.then_some(Shape::sequence(input.positions(), width))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let width = output.shape.channels;
        for (ids, out) in input.each().zip(output.each_mut()) {
            out.copy_from_slice(&self.positions[..out.len()]);
            for (&id, out) in ids.iter().zip(out.chunks_exact_mut(width)) {
                match (&self.words, self.row(id)) {
                    (Words::F32(words), Some(row)) => add_scaled(out, 1.0, &words[row * width..][..width]),
                    (Words::Int8(words), Some(row)) => {
                        out.iter_mut().zip(words.row(row)).for_each(|(out, own)| *out += own)
                    }
                    (_, None) => {}
                }
            }
        }
    }

    fn backward(&self, Backward { input, output, gradients, parameter_gradient, .. }: Backward) -> Vec<f32> {
        if let Some(parameter_gradient) = parameter_gradient {
            let width = output.shape.channels;
            let (of_words, of_positions) =
                parameter_gradient.split_at_mut(parameter_gradient.len() - self.positions.len());
            output.cut(&gradients).for_each(|gradients| add_scaled(of_positions, 1.0, gradients));
            for (&id, gradients) in input.values.iter().zip(gradients.chunks_exact(width)) {
                if let (Words::F32(_), Some(row)) = (&self.words, self.row(id)) {
                    add_scaled(&mut of_words[row * width..], 1.0, gradients);
                }
            }
        }
        // An id cannot change by a little.
        vec![0.0; input.values.len()]
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        match &self.words {
            Words::F32(words) => vec![words, &self.positions],
            Words::Int8(_) => vec![&self.positions],
        }
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        match &mut self.words {
            Words::F32(words) => vec![words, &mut self.positions],
            Words::Int8(_) => vec![&mut self.positions],
        }
    }

    fn work(&self, _: Shape, output: Shape) -> usize {
        output.values()
    }
}
