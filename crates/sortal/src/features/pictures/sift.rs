//! SIFT-style descriptors (Lowe, 2004) on a dense grid: 8 directions in each of 4×4 cells.

use super::gradients::{Gradients, normalise_with_clipping};
use crate::data::frame::DESCRIPTOR_LEN;

const DIRECTIONS: usize = 8;
/// Patches along each side of the picture.
const GRID: usize = 8;
pub const PER_PICTURE: usize = GRID * GRID;

/// The descriptors end to end, each value a whole number up to 255.
pub fn describe(gradients: &Gradients) -> Vec<f32> {
    let &Gradients { width, height, .. } = gradients;
    let pixels = gradients.soft_bins(DIRECTIONS, std::f32::consts::TAU);
    let cell = (width.min(height) / 16).max(2);
    let mut all = Vec::with_capacity(PER_PICTURE * DESCRIPTOR_LEN);
    for patch in 0..PER_PICTURE {
        let left = patch % GRID * (width - 4 * cell) / (GRID - 1);
        let top = patch / GRID * (height - 4 * cell) / (GRID - 1);
        let mut descriptor = [0.0; DESCRIPTOR_LEN];
        for y in 0..4 * cell {
            let cells = descriptor[y / cell * 4 * DIRECTIONS..].chunks_exact_mut(DIRECTIONS);
            for (histogram, run) in cells.zip(pixels[(top + y) * width + left..][..4 * cell].chunks_exact(cell)) {
                run.iter()
                    .flatten()
                    .for_each(|&(direction, strength)| histogram[direction] += strength / (cell * cell) as f32);
            }
        }
        // A flat patch stays faint, so that flatness is a word of its own and noise is not blown up.
        normalise_with_clipping(&mut descriptor, 0.1);
        all.extend(descriptor.map(|value| (512.0 * value).round().min(255.0)));
    }
    all
}
