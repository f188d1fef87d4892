//! Layers that turn many positions into fewer.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{add_scaled, vectorized};

use super::{Activations, Backward, Pass, Shape, Window};

/// The largest value of each channel in each window.
#[derive(Clone, Serialize, Deserialize)]
pub struct MaxPool {
    pub window: Window,
}

impl MaxPool {
    /// Calls `visit` with the place of each output position's values, and of each position under it in turn.
    #[inline(always)]
    fn for_each_pair(&self, input: &Activations, output: Shape, mut visit: impl FnMut(usize, usize)) {
        let Shape { height, width, channels } = input.shape;
        for line in 0..input.count() * output.height {
            let (rows, _) = self.window.cover(line % output.height, height);
            let top = line / output.height * height;
            for x in 0..output.width {
                for row in rows.clone() {
                    for col in self.window.cover(x, width).0 {
                        visit((line * output.width + x) * channels, ((top + row) * width + col) * channels);
                    }
                }
            }
        }
    }
}

impl Pass for MaxPool {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        self.window.slide_over(input, input.channels)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let shape = output.shape;
        let out = &mut output.values[..];
        out.fill(f32::NEG_INFINITY);
        vectorized(
            #[inline(always)]
            || {
                self.for_each_pair(
                    input,
                    shape,
                    #[inline(always)]
                    |to, from| {
                        for (out, &value) in out[to..][..shape.channels].iter_mut().zip(&input.values[from..]) {
                            *out = if value > *out { value } else { *out };
                        }
                    },
                )
            },
        );
    }

    /// Of equal values the first takes the derivative, as in PyTorch.
    fn backward(&self, Backward { input, output, mut gradients, .. }: Backward) -> Vec<f32> {
        #[inline(always)]
        fn hand_over(gradients: &mut [f32], largest: &[f32], values: &[f32], before: &mut [f32]) {
            for (((derivative, largest), value), before) in gradients.iter_mut().zip(largest).zip(values).zip(before) {
                let taken = f32::from_bits(derivative.to_bits() & u32::from(value == largest).wrapping_neg());
                (*before, *derivative) = (*before + taken, *derivative - taken);
            }
        }
        let channels = input.shape.channels;
        let mut before = vec![0.0; input.values.len()];
        vectorized(
            #[inline(always)]
            || {
                self.for_each_pair(
                    input,
                    output.shape,
                    #[inline(always)]
                    |to, from| {
                        let largest = &output.values[to..];
                        let values = &input.values[from..];
                        hand_over(&mut gradients[to..][..channels], largest, values, &mut before[from..])
                    },
                )
            },
        );
        before
    }
}

/// The mean over all positions.
#[derive(Clone, Serialize, Deserialize)]
pub struct MeanPool {}

impl Pass for MeanPool {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        output.each_mut().zip(input.each()).for_each(|(out, input)| add_mean_row(out, input));
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        for_each_input(pass, spread_over_rows)
    }
}

/// The class token, then the mean of the other tokens.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClassAndMean {}

impl Pass for ClassAndMean {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, 2 * input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        for (out, (class, patches)) in output.each_mut().zip(input.each().map(|all| all.split_at(input.shape.channels)))
        {
            out[..class.len()].copy_from_slice(class);
            add_mean_row(&mut out[class.len()..], patches);
        }
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        for_each_input(pass, |gradients, before| {
            let (class, mean) = gradients.split_at(gradients.len() / 2);
            before[..class.len()].copy_from_slice(class);
            spread_over_rows(mean, &mut before[class.len()..]);
        })
    }
}

/// The class token alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClassToken {}

impl Pass for ClassToken {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        output.each_mut().zip(input.each()).for_each(|(out, input)| add_scaled(out, 1.0, input));
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        for_each_input(pass, |gradients, before| add_scaled(before, 1.0, gradients))
    }
}

/// All positions side by side.
#[derive(Clone, Serialize, Deserialize)]
pub struct Flatten {}

impl Pass for Flatten {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, input.values()))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        output.values.copy_from_slice(&input.values);
    }

    fn backward(&self, pass: Backward) -> Vec<f32> {
        pass.gradients
    }
}

fn add_mean_row(out: &mut [f32], rows: &[f32]) {
    let share = out.len() as f32 / rows.len() as f32;
    rows.chunks_exact(out.len()).for_each(|row| add_scaled(out, share, row));
}

fn spread_over_rows(gradients: &[f32], rows: &mut [f32]) {
    let share = gradients.len() as f32 / rows.len() as f32;
    rows.chunks_exact_mut(gradients.len()).for_each(|row| add_scaled(row, share, gradients));
}

/// Lets `fill` turn each output's gradients into its input's, which begin as zeros.
fn for_each_input(Backward { input, output, gradients, .. }: Backward, fill: impl Fn(&[f32], &mut [f32])) -> Vec<f32> {
    let mut before = input.zeros_like(input.shape);
    gradients
        .chunks_exact(output.shape.values())
        .zip(before.each_mut())
        .for_each(|(gradients, before)| fill(gradients, before));
    before.values
}
