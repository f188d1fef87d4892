use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use super::{Activation, Activations, Backward, Kept, Layer, Noise, Pass, Shape, Tape};
use super::{forward, output_shape, parameters, parameters_mut, size, update, work};

/// `activation(body(x) + shortcut(x))`; an empty shortcut passes `x` on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Residual {
    pub body: Vec<Layer>,
    pub shortcut: Vec<Layer>,
    pub activation: Activation,
}

fn add([first, second]: [&Activations; 2], output: &mut Activations) {
    output.values.iter_mut().zip(&first.values).zip(&second.values).for_each(|((out, a), b)| *out = a + b);
}

impl Pass for Residual {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        output_shape(&self.body, input).filter(|&shape| Some(shape) == output_shape(&self.shortcut, input))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        add([&forward(&self.body, input, shares), &forward(&self.shortcut, input, shares)], output);
        self.activation.apply(&mut output.values);
    }

    fn record(&self, input: &Activations, output: &mut Activations, noise: Option<Noise>) -> Kept {
        let branches = [&self.body, &self.shortcut].map(|layers| Tape::record(layers, input, noise));
        add(branches.each_ref().map(|tape| tape.output(input)), output);
        Kept { values: self.activation.record(&mut output.values), branches: branches.into() }
    }

    fn backward(
        &self,
        Backward { input, output, kept, mut gradients, parameter_gradient, wants_input }: Backward,
    ) -> Vec<f32> {
        self.activation.backward(&mut gradients, &output.values, &kept.values);
        let (of_body, of_shortcut) = parameter_gradient.map(|all| all.split_at_mut(size(&self.body))).unzip();
        let mut before = kept.branches[0].backward(&self.body, input, gradients.clone(), of_body, wants_input);
        let bypassed = kept.branches[1].backward(&self.shortcut, input, gradients, of_shortcut, wants_input);
        update(&mut before, &bypassed, |a, b| a + b);
        before
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        [parameters(&self.body), parameters(&self.shortcut)].concat()
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        parameters_mut(&mut self.body).into_iter().chain(parameters_mut(&mut self.shortcut)).collect()
    }

    fn work(&self, input: Shape, _: Shape) -> usize {
        work(&self.body, input) + work(&self.shortcut, input)
    }
}
