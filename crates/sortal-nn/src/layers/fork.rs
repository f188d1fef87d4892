use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use super::{Activations, Backward, Kept, Layer, Noise, Pass, Shape, Tape};
use super::{forward, output_shape, parameters, parameters_mut, size, update, work};

/// The vector that `side` makes of the input, followed by that of `main`. With it, a network also gives what its middle layers see.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fork {
    pub side: Vec<Layer>,
    pub main: Vec<Layer>,
}

fn join([side, main]: [&Activations; 2], output: &mut Activations) {
    for ((out, side), main) in output.each_mut().zip(side.each()).zip(main.each()) {
        out[..side.len()].copy_from_slice(side);
        out[side.len()..].copy_from_slice(main);
    }
}

impl Pass for Fork {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        let width = |layers: &[Layer]| Some(output_shape(layers, input).filter(|it| it.positions() == 1)?.channels);
        Some(Shape::sequence(1, width(&self.side)? + width(&self.main)?))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        join([&forward(&self.side, input, shares), &forward(&self.main, input, shares)], output);
    }

    fn record(&self, input: &Activations, output: &mut Activations, noise: Option<Noise>) -> Kept {
        let branches = [&self.side, &self.main].map(|layers| Tape::record(layers, input, noise));
        join(branches.each_ref().map(|tape| tape.output(input)), output);
        Kept { branches: branches.into(), ..Kept::default() }
    }

    fn backward(
        &self,
        Backward { input, output, kept, gradients, parameter_gradient, wants_input }: Backward,
    ) -> Vec<f32> {
        let width = kept.branches[0].output(input).shape.channels;
        let (from_side, from_main): (Vec<_>, Vec<_>) = output.cut(&gradients).map(|all| all.split_at(width)).unzip();
        let (of_side, of_main) = parameter_gradient.map(|all| all.split_at_mut(size(&self.side))).unzip();
        let mut before = kept.branches[0].backward(&self.side, input, from_side.concat(), of_side, wants_input);
        let more = kept.branches[1].backward(&self.main, input, from_main.concat(), of_main, wants_input);
        update(&mut before, &more, |a, b| a + b);
        before
    }

    fn parameters(&self) -> Vec<&Tensor<f32>> {
        [parameters(&self.side), parameters(&self.main)].concat()
    }

    fn parameters_mut(&mut self) -> Vec<&mut Tensor<f32>> {
        parameters_mut(&mut self.side).into_iter().chain(parameters_mut(&mut self.main)).collect()
    }

    fn work(&self, input: Shape, _: Shape) -> usize {
        work(&self.side, input) + work(&self.main, input)
    }
}
