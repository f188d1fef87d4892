//! Hashes of the training rows, by which they are known under any name and in any order.

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use crate::split::{Rows, Training, Validation};

const MAX_ROWS: usize = 100_000;
/// Where more rows have a twin by nature, being equal to a training row means nothing.
const MAX_TWINS: f64 = 0.2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Contents {
    /// In order; of very many, the least.
    hashes: Tensor<u64>,
    pub is_complete: bool,
    /// The share of new rows that will equal one of them by nature.
    twins: f64,
}

impl Contents {
    /// `others` fitted nothing, but chose or calibrated.
    pub fn new<'a>(training: &Rows<Training>, others: impl Iterator<Item = &'a Rows<'a, Validation>>) -> Option<Self> {
        let mut hashes = training.without_repeats().view().hashes();
        hashes.sort_unstable();
        let with_twins: usize = hashes.chunk_by(|a, b| a == b).map(<[_]>::len).filter(|&rows| rows > 1).sum();
        let twins = with_twins as f64 / hashes.len() as f64;
        others.for_each(|rows| hashes.extend(rows.view().hashes()));
        hashes.sort_unstable();
        hashes.dedup();
        let is_complete = hashes.len() <= MAX_ROWS;
        hashes.truncate(MAX_ROWS);
        (twins <= MAX_TWINS).then(|| Self { hashes: hashes.into(), is_complete, twins })
    }

    /// The positions of the training rows among these, unless they are no more than nature gives.
    pub fn among(&self, hashes: Vec<u64>) -> Vec<usize> {
        let is_known: Vec<bool> = hashes.iter().map(|hash| self.hashes.binary_search(hash).is_ok()).collect();
        let known: Vec<usize> = (0..is_known.len()).filter(|&position| is_known[position]).collect();
        let expected = self.twins * is_known.len() as f64;
        // Twins that training took for copies occur by nature too.
        let few = 0.005 * is_known.len().min(self.hashes.len()) as f64;
        if known.len() as f64 > 1.5 * expected + 4.0 * expected.sqrt() + few { known } else { Vec::new() }
    }
}
