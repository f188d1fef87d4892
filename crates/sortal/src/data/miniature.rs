//! Tiny copies of pictures, by which copies of them are found.

use xxhash_rust::xxh3::xxh3_64;

use super::picture::{Picture, brightness, to_bytes};

pub const SIDE: usize = 32;
/// Each of red, green and blue falls into this many ranges.
const RANGES: usize = 4;
pub const COLOURS: usize = RANGES.pow(3);

#[derive(Clone)]
pub struct Miniature {
    /// The brightness of a square, row by row.
    pub grey: Vec<u8>,
    /// The root of each colour's share in the middle.
    pub colours: [u8; COLOURS],
    pub hash: u64,
}

pub struct Miniatures {
    /// None for a picture that could not be read.
    pub rows: Vec<Option<Miniature>>,
    /// Whether the frame's vectors come from a pretrained network, and so are alike for copies.
    pub are_embedded: bool,
}

impl Miniature {
    pub fn new(picture: &Picture) -> Self {
        let rgb = picture.smoothed(SIDE);
        let bytes = to_bytes(&rgb);
        let mut counts = [0.0f32; COLOURS];
        // Turning a picture fills its corners.
        let is_central = |place: &usize| {
            [place % SIDE, place / SIDE].map(|at| (2 * at + 1).abs_diff(SIDE).pow(2)).iter().sum::<usize>()
                < (SIDE - 2).pow(2)
        };
        for pixel in (0..SIDE * SIDE).filter(is_central).map(|place| &bytes[3 * place..][..3]) {
            counts[pixel.iter().fold(0, |colour, &value| RANGES * colour + usize::from(value) * RANGES / 256)] += 1.0;
        }
        Self {
            grey: to_bytes(&brightness(&rgb)),
            colours: counts.map(|count| (255.0 * count.sqrt() / SIDE as f32) as u8),
            hash: xxh3_64(&bytes),
        }
    }
}
