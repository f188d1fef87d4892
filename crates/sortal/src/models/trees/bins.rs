use std::sync::Arc;

use rayon::prelude::*;
use sortal_core::Result;
use sortal_core::matrix::Matrix;

use super::sparse::{Entry, SparseCodes};
use crate::features::FeatureKind;
use crate::models::columns::{Entries, bin_of, bin_ranges, map_columns};
use crate::models::learner::{Problem, require};

/// A column with each value replaced by the number of its bin.
pub struct BinnedColumn {
    /// A missing value has the number after the last bin. Empty where the codes are kept sparse.
    pub codes: Vec<u16>,
    pub zero_code: usize,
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

/// The lowest and highest value of each of a column's bins. `total` is the weight of all rows.
pub fn ranges_of(kind: FeatureKind, entries: &Entries, weights: &[f64], total: f64, max_bins: usize) -> Vec<[f32; 2]> {
    match kind {
        FeatureKind::Category { levels, .. } => (0..levels).map(|level| [level as f32; 2]).collect(),
        // A word is mostly there or not, and a vocabulary has very many columns to scan.
        FeatureKind::Count => bin_ranges(entries, weights, total, max_bins.min(8)),
        FeatureKind::Number => bin_ranges(entries, weights, total, max_bins),
    }
}

/// The binned columns of a problem.
pub struct Bins {
    pub columns: Vec<BinnedColumn>,
    pub sparse: Option<SparseCodes>,
    pub rows: usize,
}

impl Bins {
    pub fn new(problem: &Problem, max_bins: usize) -> Self {
        let (rows, cols) = (problem.x.rows(), problem.x.cols());
        let is_sparse =
            matches!(problem.x, Matrix::Sparse(x) if x.stored() < (rows * cols / 16).min(u32::MAX as usize));
        let total = problem.weights.iter().sum();
        let bin = |col: usize, entries: &Entries| {
            let ranges = ranges_of(problem.kind(col), entries, problem.weights, total, max_bins);
            let is_category = matches!(problem.kind(col), FeatureKind::Category { .. });
            let zero_code = bin_of(&ranges, 0.0);
            let code_of = |value: f32| if value.is_nan() { ranges.len() } else { bin_of(&ranges, value) } as u16;
            let coded = entries.iter().map(|&(row, value)| (row as u32, code_of(value)));
            let (mut codes, mut listed) = (Vec::new(), Vec::<Entry>::new());
            if is_sparse {
                listed.extend(coded.filter(|&(_, code)| usize::from(code) != zero_code));
            } else {
                codes.resize(rows, zero_code as u16);
                coded.for_each(|(row, code)| codes[row as usize] = code);
            }
            (BinnedColumn { codes, zero_code, ranges, is_category, by_row: None }, listed)
        };
        let (mut columns, listed): (Vec<_>, Vec<_>) = map_columns(problem.x, bin).into_iter().unzip();
        if !is_sparse {
            keep_by_row(&mut columns, rows);
        }
        Self { columns, sparse: is_sparse.then(|| SparseCodes::new(listed, rows)), rows }
    }
}

/// The rows of a small node lie far apart in a column, so wide data is also kept row by row, where all nodes
/// below it find their rows in cache.
fn keep_by_row(columns: &mut [BinnedColumn], rows: usize) {
    const BLOCK_ROWS: usize = 64;
    let cols = columns.len();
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
}
