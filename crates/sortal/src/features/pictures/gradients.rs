//! The direction and strength of change at each pixel of a grey picture.

pub struct Gradients {
    pub width: usize,
    pub height: usize,
    /// For each pixel: the change to the right and downwards; 0 across the border.
    pub changes: Vec<[f32; 2]>,
}

impl Gradients {
    pub fn new(grey: &[f32], width: usize, height: usize) -> Self {
        let change = |place: usize, at: usize, len: usize, step: usize| {
            if at == 0 || at + 1 == len { 0.0 } else { grey[place + step] - grey[place - step] }
        };
        let mut changes = Vec::with_capacity(grey.len());
        for y in 0..height {
            changes.extend(
                (0..width).map(|x| [change(y * width + x, x, width, 1), change(y * width + x, y, height, width)]),
            );
        }
        Self { width, height, changes }
    }

    /// For each pixel: the two bins nearest to its direction and the strength that each gets,
    /// where `bins` go once around a `turn` of π or 2π.
    pub fn soft_bins(&self, bins: usize, turn: f32) -> Vec<[(usize, f32); 2]> {
        let share_out = |&[right, down]: &[f32; 2]| {
            let (place, strength) =
                (down.atan2(right).rem_euclid(turn) / turn * bins as f32, (right * right + down * down).sqrt());
            let (lower, upper_share) = (place as usize, place - (place as usize) as f32);
            [(lower % bins, strength * (1.0 - upper_share)), ((lower + 1) % bins, strength * upper_share)]
        };
        self.changes.iter().map(share_out).collect()
    }
}

/// Unit length, clipped at 0.2 so that no one edge dominates, and unit length again (Lowe, 2004).
/// Values much below `floor` stay small.
pub fn normalise_with_clipping(values: &mut [f32], floor: f32) {
    let length = |values: &[f32]| (values.iter().map(|value| value * value).sum::<f32>() + floor * floor).sqrt();
    let first = length(values);
    values.iter_mut().for_each(|value| *value = (*value / first).min(0.2));
    let second = length(values);
    values.iter_mut().for_each(|value| *value /= second);
}
