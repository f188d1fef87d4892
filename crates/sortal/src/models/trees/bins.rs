use std::sync::Arc;

use rayon::prelude::*;
use sortal_core::Result;

use crate::features::FeatureKind;
use crate::models::columns::{bin_of, bin_ranges, map_columns};
use crate::models::learner::{Problem, require};

/// A column with each value replaced by the number of its bin.
pub struct BinnedColumn {
    /// A missing value has the number after the last bin.
    pub codes: Vec<u16>,
    /// The lowest and highest value of each bin.
    pub ranges: Vec<[f32; 2]>,
    pub is_category: bool,
    /// All columns' codes row by row, the number of columns, and this one's place.
    by_row: Option<(Arc<Vec<u16>>, usize, usize)>,
}

/// So many codes stay in cache.
const CACHED_CODES: usize = 1 << 20;

impl BinnedColumn {
    pub fn missing_code(&self) -> usize {
        self.ranges.len()
    }

    /// Sets `out` to the codes of some rows. A loop that does nothing else can wait for many at once.
    #[inline(always)]
    pub fn gather(&self, rows: &[u32], out: &mut Vec<u16>) {
        out.clear();
        match &self.by_row {
            Some((all, cols, col)) if rows.len() * cols <= CACHED_CODES => {
                let own = &all[*col..];
                out.extend(rows.iter().map(|&row| own[row as usize * cols]))
            }
            _ => out.extend(rows.iter().map(|&row| self.codes[row as usize])),
        }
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
        BinnedColumn { codes, ranges, is_category, by_row: None }
    })
}

/// The same for deep trees. The rows of a small node lie far apart in a column, so wide data is also
/// kept row by row, where all nodes below it find their rows in cache.
pub fn bin_for_depth(problem: &Problem, max_bins: usize) -> Vec<BinnedColumn> {
    const BLOCK_ROWS: usize = 64;
    let mut columns = bin(problem, max_bins);
    let rows = problem.x.rows();
    let cols = problem.x.cols();
    if cols >= 32 && (2 * CACHED_CODES..=256 * CACHED_CODES).contains(&(rows * cols)) {
        let mut all = vec![0; rows * cols];
        all.par_chunks_mut(BLOCK_ROWS * cols).enumerate().for_each(|(block, out)| {
            for (col, column) in columns.iter().enumerate() {
                out.chunks_exact_mut(cols)
                    .zip(&column.codes[block * BLOCK_ROWS..])
                    .for_each(|(row, &code)| row[col] = code);
            }
        });
        let all = Arc::new(all);
        columns.iter_mut().zip(0..).for_each(|(column, col)| column.by_row = Some((all.clone(), cols, col)));
    }
    columns
}
