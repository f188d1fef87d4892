//! The direction and strength of change at each pixel of a grey picture.

pub struct Gradients {
    pub width: usize,
    pub height: usize,
    /// For each pixel: the change to the right and downwards; 0 across the border.
    pub changes: Vec<[f32; 2]>,
}

impl Gradients {
    pub fn new(grey: &[f32], width: usize, height: usize) -> Self {
        let mut changes = vec![[0.0; 2]; grey.len()];
        for (out, row) in changes.chunks_exact_mut(width).zip(grey.chunks_exact(width)) {
            out[1..].iter_mut().zip(row).zip(&row[2..]).for_each(|((out, left), right)| out[0] = right - left);
        }
        changes[width..]
            .iter_mut()
            .zip(grey)
            .zip(&grey[2 * width..])
            .for_each(|((out, above), below)| out[1] = below - above);
        Self { width, height, changes }
    }

    /// For each pixel: the two bins nearest to its direction and the strength that each gets,
    /// where `bins` go once around a `turn` of π or 2π.
    pub fn soft_bins(&self, bins: usize, turn: f32) -> Vec<[(usize, f32); 2]> {
        let share_out = |&[right, down]: &[f32; 2]| {
            let place = down.atan2(right).rem_euclid(turn) / turn * bins as f32;
            let strength = (right * right + down * down).sqrt();
            let lower = place as usize;
            let upper_share = place - (place as usize) as f32;
            [(lower % bins, strength * (1.0 - upper_share)), ((lower + 1) % bins, strength * upper_share)]
        };
        self.changes.iter().map(share_out).collect()
    }
}

/// Unit length, clipped at 0.2 so that no one edge dominates, and unit length again (Lowe, 2004).
/// Values much below `floor` stay small.
#[inline(always)]
pub fn normalise_with_clipping(values: &mut [f32], floor: f32) {
    for most in [0.2, f32::INFINITY] {
        let mut squares = [0.0; 4];
        values.chunks(4).for_each(|run| squares.iter_mut().zip(run).for_each(|(sum, value)| *sum += value * value));
        let factor = (squares.iter().sum::<f32>() + floor * floor).sqrt().recip();
        values.iter_mut().for_each(|value| *value = if *value * factor < most { *value * factor } else { most });
    }
}
