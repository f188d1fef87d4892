use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;

use super::{Activations, Forward, Shape, Window};

/// The largest value of each channel in each window.
#[derive(Clone, Serialize, Deserialize)]
pub struct MaxPool {
    pub window: Window,
}

impl Forward for MaxPool {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        self.window.slide_over(input, input.channels)
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let Shape { height, width, channels } = input.shape;
        for (position, out) in output.values.chunks_exact_mut(channels).enumerate() {
            let (rows, _) = self.window.cover(position / output.shape.width, height);
            let (cols, _) = self.window.cover(position % output.shape.width, width);
            out.fill(f32::NEG_INFINITY);
            for source in rows.flat_map(|row| cols.clone().map(move |col| row * width + col)) {
                for (out, &value) in out.iter_mut().zip(&input.values[source * channels..]) {
                    *out = if value > *out { value } else { *out };
                }
            }
        }
    }
}

/// The mean over all positions.
#[derive(Clone, Serialize, Deserialize)]
pub struct MeanPool {}

impl Forward for MeanPool {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        add_mean_row(&mut output.values, &input.values);
    }
}

/// The class token, then the mean of the other tokens.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClassAndMean {}

impl Forward for ClassAndMean {
    fn output_shape(&self, input: Shape) -> Option<Shape> {
        Some(Shape::sequence(1, 2 * input.channels))
    }

    fn forward(&self, input: &Activations, output: &mut Activations, _: usize) {
        let (class, patches) = input.values.split_at(input.shape.channels);
        let (class_out, mean_out) = output.values.split_at_mut(class.len());
        class_out.copy_from_slice(class);
        add_mean_row(mean_out, patches);
    }
}

fn add_mean_row(out: &mut [f32], rows: &[f32]) {
    let share = out.len() as f32 / rows.len() as f32;
    rows.chunks_exact(out.len()).for_each(|row| add_scaled(out, share, row));
}
