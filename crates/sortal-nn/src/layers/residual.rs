use serde::{Deserialize, Serialize};

use super::{Activation, Activations, Forward, Layer, Shape, forward, output_shape};

/// `activation(body(x) + shortcut(x))`; an empty shortcut passes `x` on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Residual {
    pub body: Vec<Layer>,
    pub shortcut: Vec<Layer>,
    pub activation: Activation,
}

impl Forward for Residual {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        output_shape(&self.body, input).filter(|&shape| Some(shape) == output_shape(&self.shortcut, input))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let (body, shortcut) = (forward(&self.body, input, shares), forward(&self.shortcut, input, shares));
        for ((out, body), shortcut) in output.values.iter_mut().zip(&body.values).zip(&shortcut.values) {
            *out = body + shortcut;
        }
        self.activation.apply(&mut output.values);
    }
}
