//! Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002): which of eight neighbours are at
//! least as bright as a pixel. Patterns with more than two changes around the ring share one bin.

const BINS: usize = 59;
const RADII: [usize; 3] = [1, 2, 3];
pub const LEN: usize = RADII.len() * BINS;

const BIN_OF_PATTERN: [u8; 256] = {
    let mut bins = [BINS as u8 - 1; 256];
    let mut pattern = 0;
    let mut next = 0;
    while pattern < 256 {
        if (pattern as u8 ^ (pattern as u8).rotate_left(1)).count_ones() <= 2 {
            bins[pattern] = next;
            next += 1;
        }
        pattern += 1;
    }
    bins
};

pub fn describe(grey: &[f32], width: usize, height: usize) -> Vec<f32> {
    let of_radius = |radius: usize| {
        let mut histogram = vec![0.0; BINS];
        let ring =
            [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)].map(|(x, y)| radius * (y * width + x));
        for corner in (0..height - 2 * radius).flat_map(|y| (0..width - 2 * radius).map(move |x| y * width + x)) {
            let centre = grey[corner + radius * (width + 1)];
            let pattern =
                ring.iter().fold(0, |pattern, offset| pattern << 1 | usize::from(grey[corner + offset] >= centre));
            histogram[usize::from(BIN_OF_PATTERN[pattern])] += 1.0;
        }
        super::root_shares(histogram)
    };
    RADII.into_iter().flat_map(of_radius).collect()
}
