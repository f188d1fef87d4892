use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::add_scaled;

use super::{Activations, Forward, Shape};

/// Turns a grid of patches into a sequence: a class token first, and a position added to each.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub class: Tensor<f32>,
    pub positions: Tensor<f32>,
}

impl Forward for Tokens {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let length = input.positions() + 1;
        let fits = self.class.len() == input.channels && self.positions.shape() == [length, input.channels];
        fits.then_some(Shape::sequence(length, input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let (class, patches) = output.values.split_at_mut(self.class.len());
        class.copy_from_slice(&self.class);
        patches.copy_from_slice(&input.values);
        add_scaled(&mut output.values, 1.0, &self.positions);
    }
}
