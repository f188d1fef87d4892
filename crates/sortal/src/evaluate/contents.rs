//! Hashes of the training rows, by which they are known under any name and in any order.

use foldhash::HashMap;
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
        let distinct = training.without_repeats();
        let mut rows_with: HashMap<u64, usize> = HashMap::default();
        distinct.view().hashes().for_each(|hash| *rows_with.entry(hash).or_default() += 1);
        let twins = rows_with.values().filter(|&&rows| rows > 1).sum::<usize>() as f64 / distinct.count() as f64;
        let mut hashes: Vec<u64> = rows_with.into_keys().collect();
        others.for_each(|rows| hashes.extend(rows.view().hashes()));
        hashes.sort_unstable();
        hashes.dedup();
        let is_complete = hashes.len() <= MAX_ROWS;
        hashes.truncate(MAX_ROWS);
        (twins <= MAX_TWINS).then(|| Self { hashes: hashes.into(), is_complete, twins })
    }

    /// The positions of the training rows among these, unless they are no more than nature gives.
    pub fn among(&self, hashes: impl Iterator<Item = u64>) -> Vec<usize> {
        let is_known: Vec<bool> = hashes.map(|hash| self.hashes.binary_search(&hash).is_ok()).collect();
        let known: Vec<usize> = (0..is_known.len()).filter(|&position| is_known[position]).collect();
        let expected = self.twins * is_known.len() as f64;
        // Twins that training took for copies occur by nature too.
        let few = 0.005 * is_known.len().min(self.hashes.len()) as f64;
        if known.len() as f64 > 1.5 * expected + 4.0 * expected.sqrt() + few { known } else { Vec::new() }
    }
}
