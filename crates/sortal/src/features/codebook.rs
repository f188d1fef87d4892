//! A bag of visual words (Csurka et al., 2004): k-means centres of local descriptors are the
//! words, and a picture is how often each is the nearest.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Tensor};

use super::Entries;
use crate::data::frame::{DESCRIPTOR_LEN, Descriptors};
use crate::optim::kmeans::{self, Centres};

const WORDS: usize = 256;
const SAMPLE: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Codebook {
    words: Tensor<f32>,
}

fn widened(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.iter().map(|&byte| byte.into())
}

impl Codebook {
    pub fn fit(descriptors: &Descriptors, rows: &[usize], context: &Context) -> Self {
        let rng = &mut context.rng("codebook");
        let count = SAMPLE.min(rows.len() * descriptors.per_row);
        let draw = |_| {
            let all = descriptors.row(rows[rng.random_range(0..rows.len())]);
            widened(&all[rng.random_range(0..descriptors.per_row) * DESCRIPTOR_LEN..][..DESCRIPTOR_LEN])
        };
        let sample = Dense::new(count, DESCRIPTOR_LEN, (0..count).flat_map(draw).collect());
        let words = kmeans::centres(&sample, WORDS.min(count / 20), 15, rng);
        Self { words: Tensor::new(&[words.rows(), DESCRIPTOR_LEN], words.into_values()) }
    }

    pub fn width(&self) -> usize {
        self.words.len() / DESCRIPTOR_LEN
    }

    pub fn is_sound(&self) -> bool {
        self.width() > 0 && self.words.shape() == [self.width(), DESCRIPTOR_LEN]
    }

    pub fn centres(&self) -> Centres {
        Centres::new(&self.words, DESCRIPTOR_LEN)
    }
}

/// The root of each word's share among one picture's descriptors, which has unit length.
pub fn encode(centres: &Centres, words: usize, descriptors: &[u8], entries: &mut Entries) {
    let mut counts = vec![0.0f32; words];
    let nearest = centres.nearest(&widened(descriptors).collect::<Vec<_>>());
    for &(word, _) in &nearest {
        counts[word] += 1.0;
    }
    entries.extend(counts.iter().map(|count| (count / nearest.len() as f32).sqrt()).enumerate());
}
