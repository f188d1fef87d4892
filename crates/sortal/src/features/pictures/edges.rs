//! Histograms of edge orientation, for the whole picture and for 2×2 and 4×4 parts of it.

use super::gradients::Gradients;

const BINS: usize = 8;
const GRIDS: [usize; 3] = [1, 2, 4];
pub const LEN: usize = (1 + 4 + 16) * BINS;

pub fn describe(gradients: &Gradients) -> Vec<f32> {
    let &Gradients { width, height, .. } = gradients;
    let pixels = gradients.soft_bins(BINS, std::f32::consts::PI);
    let mut all = Vec::with_capacity(LEN);
    for grid in GRIDS {
        let mut histograms = vec![0.0; grid * grid * BINS];
        for (place, bins) in pixels.iter().enumerate() {
            let part = place / width * grid / height * grid + place % width * grid / width;
            bins.iter().for_each(|&(bin, strength)| histograms[part * BINS + bin] += strength);
        }
        all.extend(super::root_shares(histograms));
    }
    all
}
