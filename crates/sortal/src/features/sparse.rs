use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::matrix::{Csr, Design};

use super::Entries;

/// The indices of a sparse column that training saw. Values beyond ±1 are scaled down to that, and
/// none is centred, so that zeros stay zeros.
#[derive(Clone, Serialize, Deserialize)]
pub struct Indices {
    /// Ascending.
    indices: Tensor<u32>,
    scales: Tensor<f32>,
    /// Whether no value was negative.
    pub are_counts: bool,
    /// The mean number of entries in a row.
    filled: usize,
}

impl Indices {
    /// Keeps at most `limit`, those in the most rows first.
    pub fn fit(matrix: &Csr<f64>, rows: &[usize], limit: usize, is_scaled: bool) -> Self {
        let mut seen = HashMap::<usize, (usize, f64)>::default();
        let mut are_counts = true;
        for (index, value) in rows.iter().flat_map(|&row| matrix.entries(row)).filter(|(_, value)| !value.is_nan()) {
            let (rows, largest) = seen.entry(index).or_insert((0, 1.0));
            (*rows, *largest) = (*rows + 1, if is_scaled { largest.max(value.abs()) } else { 1.0 });
            are_counts &= value > 0.0;
        }
        let mut kept: Vec<(usize, (usize, f64))> = seen.into_iter().collect();
        kept.sort_unstable_by_key(|&(index, (rows, _))| (Reverse(rows), index));
        kept.truncate(limit);
        kept.sort_unstable_by_key(|&(index, _)| index);
        Self {
            indices: kept.iter().map(|&(index, _)| index as u32).collect::<Vec<_>>().into(),
            scales: kept.iter().map(|(_, (_, largest))| largest.recip() as f32).collect::<Vec<_>>().into(),
            are_counts,
            filled: kept.iter().map(|(_, (rows, _))| rows).sum::<usize>().div_ceil(rows.len().max(1)),
        }
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn filled(&self) -> usize {
        self.filled.min(self.indices.len())
    }

    pub fn is_sound(&self) -> bool {
        self.indices.len() == self.scales.len() && self.indices.is_sorted()
    }

    pub fn place(&self, index: usize) -> Option<usize> {
        self.indices.binary_search(&(index as u32)).ok()
    }

    /// A missing value counts as 0.
    pub fn encode(&self, matrix: &Csr<f64>, row: usize, entries: &mut Entries) {
        let known = matrix.entries(row).filter_map(|(index, value)| Some((self.place(index)?, value)));
        let scaled =
            |(place, value): (usize, f64)| (place, (value * f64::from(self.scales[place])).clamp(-1e9, 1e9) as f32);
        entries.extend(known.map(scaled).filter(|(_, value)| !value.is_nan()));
    }
}
