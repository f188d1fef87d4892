use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::add_scaled;

use super::{Activations, Backward, Pass, Shape};

/// Turns a grid of patches into a sequence: a class token first, unless `class` is empty, and a position added to each.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub class: Tensor<f32>,
    pub positions: Tensor<f32>,
}

impl Pass for Tokens {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let length = input.positions() + usize::from(!self.class.is_empty());
        let fits =
            [0, input.channels].contains(&self.class.len()) && self.positions.shape() == [length, input.channels];
        fits.then_some(Shape::sequence(length, input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        for (input, out) in input.each().zip(output.each_mut()) {
            let (class, patches) = out.split_at_mut(self.class.len());
            class.copy_from_slice(&self.class);
            patches.copy_from_slice(input);
            add_scaled(out, 1.0, &self.positions);
        }
    }

    fn backward(&self, Backward { output, gradients, mut parameter_gradient, .. }: Backward) -> Vec<f32> {
        let mut before = Vec::with_capacity(gradients.len());
        for gradients in gradients.chunks_exact(output.shape.values()) {
            if let Some((of_class, of_positions)) =
                parameter_gradient.as_mut().map(|all| all.split_at_mut(self.class.len()))
            {
                add_scaled(of_class, 1.0, gradients);
                add_scaled(of_positions, 1.0, gradients);
            }
            before.extend_from_slice(&gradients[self.class.len()..]);
        }
        before
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        [&self.class, &self.positions].into_iter().filter(|tensor| !tensor.is_empty()).collect()
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        [&mut self.class, &mut self.positions].into_iter().filter(|tensor| !tensor.is_empty()).collect()
    }
}
