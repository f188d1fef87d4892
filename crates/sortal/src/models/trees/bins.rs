use sortal_core::Result;

use crate::features::FeatureKind;
use crate::models::columns::{bin_of, bin_ranges, map_columns};
use crate::models::learner::{Problem, require};

/// A column with each value replaced by the number of its bin.
pub struct BinnedColumn {
    /// A gap has the number after the last bin.
    pub codes: Vec<u16>,
    /// The lowest and highest value of each bin.
    pub ranges: Vec<[f32; 2]>,
    pub is_category: bool,
}

impl BinnedColumn {
    pub fn gap(&self) -> usize {
        self.ranges.len()
    }
}

pub fn check_bins(max_bins: usize) -> Result<()> {
    require((2..=65_535).contains(&max_bins), "max_bins must lie between 2 and 65535")
}

pub fn bin(problem: &Problem, max_bins: usize) -> Vec<BinnedColumn> {
    let total = problem.weights.iter().sum();
    map_columns(problem.x, |col, entries| {
        let (ranges, is_category) = match problem.kind(col) {
            FeatureKind::Category { levels, .. } => ((0..levels).map(|level| [level as f32; 2]).collect(), true),
            // A word is mostly there or not, and a vocabulary has very many columns to scan.
            FeatureKind::Count => (bin_ranges(entries, problem.weights, total, max_bins.min(8)), false),
            FeatureKind::Number => (bin_ranges(entries, problem.weights, total, max_bins), false),
        };
        let mut codes = vec![bin_of(&ranges, 0.0) as u16; problem.x.rows()];
        entries.iter().for_each(|&(row, value)| {
            codes[row] = if value.is_nan() { ranges.len() } else { bin_of(&ranges, value) } as u16
        });
        BinnedColumn { codes, ranges, is_category }
    })
}
