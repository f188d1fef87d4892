//! Histograms of oriented gradients (Dalal and Triggs, 2005), as scikit-image computes them with
//! 9 orientations, blocks of 2×2 cells and the L2-Hys norm.

use sortal_core::kernels::vectorized;

use super::gradients::{Gradients, normalise_with_clipping};

const BINS: usize = 9;

/// The side of a cell in pixels.
fn cell_side(width: usize, height: usize) -> usize {
    if width.min(height) <= 32 { 4 } else { 8 }
}

pub fn len(width: usize, height: usize) -> usize {
    let side = cell_side(width, height);
    (width / side - 1) * (height / side - 1) * 4 * BINS
}

pub fn describe(gradients: &Gradients) -> Vec<f32> {
    vectorized(
        #[inline(always)]
        || blocks(gradients),
    )
}

#[inline(always)]
fn blocks(gradients: &Gradients) -> Vec<f32> {
    let side = cell_side(gradients.width, gradients.height);
    let across = gradients.width / side;
    let down = gradients.height / side;
    // Counting the bin edges that a direction has passed is far faster than an arctangent.
    let edges: [(f32, f32); BINS - 1] = std::array::from_fn(|edge| (20.0 * (edge + 1) as f32).to_radians().sin_cos());
    let mut votes = vec![(0, 0.0); gradients.changes.len()];
    for (vote, &[dx, dy]) in votes.iter_mut().zip(&gradients.changes) {
        let sign = if (dy < 0.0) | ((dy == 0.0) & (dx < 0.0)) { -1.0 } else { 1.0 };
        let dx = sign * dx;
        let dy = sign * dy;
        let mut bin = 0u32;
        for (sin, cos) in edges {
            bin += u32::from(dy * cos >= dx * sin);
        }
        *vote = (bin, (dx * dx + dy * dy).sqrt() / (side * side) as f32);
    }
    let mut cells = vec![[0.0f32; BINS]; across * down];
    for (y, row) in votes.chunks_exact(gradients.width).take(down * side).enumerate() {
        for (cell, votes) in cells[y / side * across..].iter_mut().zip(row.chunks_exact(side)) {
            votes.iter().for_each(|&(bin, strength)| cell[bin as usize] += strength);
        }
    }
    let mut blocks = Vec::with_capacity(len(gradients.width, gradients.height));
    for corner in (0..down - 1).flat_map(|y| (0..across - 1).map(move |x| y * across + x)) {
        let mut block = [0, 1, across, across + 1].map(|offset| cells[corner + offset]);
        normalise_with_clipping(block.as_flattened_mut(), 1e-5);
        blocks.extend_from_slice(block.as_flattened());
    }
    blocks
}
