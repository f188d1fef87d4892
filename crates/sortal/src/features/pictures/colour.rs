//! Colour histograms: one over all three channels together, and a finer one for each alone.

const JOINT_BINS: usize = 6;
const CHANNEL_BINS: usize = 24;
pub const LEN: usize = JOINT_BINS.pow(3) + 3 * CHANNEL_BINS;

/// The two bins around a value in 0..1, and its share in each.
fn neighbours(value: f32, bins: usize) -> [(usize, f32); 2] {
    let place = value * (bins - 1) as f32;
    let lower = (place as usize).min(bins - 2);
    [(lower, (lower + 1) as f32 - place), (lower + 1, place - lower as f32)]
}

pub fn describe(rgb: &[f32]) -> Vec<f32> {
    let mut joint = vec![0.0; JOINT_BINS.pow(3)];
    let mut channels = vec![0.0; 3 * CHANNEL_BINS];
    for pixel in rgb.as_chunks::<3>().0 {
        let [reds, greens, blues] = pixel.map(|value| neighbours(value, JOINT_BINS));
        for corner in 0..8 {
            let red = reds[corner / 4];
            let green = greens[corner / 2 % 2];
            let blue = blues[corner % 2];
            joint[(red.0 * JOINT_BINS + green.0) * JOINT_BINS + blue.0] += red.1 * green.1 * blue.1;
        }
        for (histogram, &value) in channels.chunks_exact_mut(CHANNEL_BINS).zip(pixel) {
            neighbours(value, CHANNEL_BINS).iter().for_each(|&(bin, share)| histogram[bin] += share);
        }
    }
    super::root_shares(joint).chain(super::root_shares(channels)).collect()
}
