//! A matrix column by column, and the binning of a column's values.

use sortal_core::matrix::{Dense, Design, Matrix, Real};
use sortal_core::parallel;

/// The row and value of each entry of a column that is not zero. NaN is a missing value.
pub type Entries = [(usize, f32)];

/// `describe` of each column, in parallel.
pub fn map_columns<R: Send>(x: &Matrix, describe: impl Fn(usize, &Entries) -> R + Sync) -> Vec<R> {
    match x {
        Matrix::Sparse(x) => {
            let columns = x.transposed();
            parallel::map(0..x.cols(), |col| describe(col, &columns.entries(col).collect::<Vec<_>>()))
        }
        Matrix::Dense(x) => map_dense_columns(x, describe),
        Matrix::Wide(x) => map_dense_columns(x, describe),
    }
}

fn map_dense_columns<T: Real, R: Send>(x: &Dense<T>, describe: impl Fn(usize, &Entries) -> R + Sync) -> Vec<R> {
    /// Dense columns are gathered this many at a time, which is one cache line of each row.
    const GROUP: usize = 16;
    let size = if x.rows() > 100_000 { 4 } else { GROUP.min(x.cols().div_ceil(4)).max(1) };
    let group = |first: usize| {
        let mut columns = vec![(vec![(0, 0.0); x.rows()], 0); size.min(x.cols() - first)];
        for (row, values) in x.iter_rows().enumerate() {
            // A zero is written and then overwritten, as a branch here could not be predicted.
            for ((entries, len), &value) in columns.iter_mut().zip(&values[first..]) {
                entries[*len] = (row, value.wide() as f32);
                *len += usize::from(value != T::ZERO);
            }
        }
        columns.iter().zip(first..).map(|((entries, len), col)| describe(col, &entries[..*len])).collect::<Vec<_>>()
    };
    parallel::map((0..x.cols()).step_by(size), group).into_iter().flatten().collect()
}

/// The lowest and highest value of each bin: one bin per distinct value if there are at most
/// `max_bins`, and otherwise bins of about equal weight. `total` is the weight of all rows.
pub fn bin_ranges(entries: &Entries, weights: &[f64], total: f64, max_bins: usize) -> Vec<[f32; 2]> {
    let mut values: Vec<(f32, f64)> = entries.iter().map(|&(row, value)| (value, weights[row])).collect();
    let zeros = total - values.iter().map(|&(_, weight)| weight).sum::<f64>();
    values.extend((zeros > 1e-9 * total).then_some((0.0, zeros)));
    values.retain(|&(value, weight)| !value.is_nan() && weight > 0.0);
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let distinct: Vec<(f32, f64)> =
        values.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|&(_, weight)| weight).sum())).collect();

    let mut ranges: Vec<[f32; 2]> = Vec::new();
    let mut left: f64 = distinct.iter().map(|&(_, weight)| weight).sum();
    let mut filled: f64 = 0.0;
    for (place, &(value, weight)) in distinct.iter().enumerate() {
        let free_bins = max_bins - ranges.len();
        let is_full = distinct.len() - place <= free_bins
            || (filled + weight / 2.0) * (free_bins + 1) as f64 > (left + filled) * (1.0 + 1e-9);
        match ranges.last_mut() {
            Some(last) if !is_full || free_bins == 0 => last[1] = value,
            _ => {
                ranges.push([value; 2]);
                filled = 0.0;
            }
        }
        (filled, left) = (filled + weight, left - weight);
    }
    ranges
}

/// The bin of a value, given each bin's range.
pub fn bin_of(ranges: &[[f32; 2]], value: f32) -> usize {
    ranges.partition_point(|range| range[1] < value).min(ranges.len().saturating_sub(1))
}

/// A value that `low` is at most and `high` is above.
pub fn between(low: f32, high: f32) -> f32 {
    Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_are_exact_and_many_share_bins_evenly() {
        let entries: Vec<(usize, f32)> = (0..8).map(|row| (row, row as f32 + 1.0)).chain([(8, f32::NAN)]).collect();
        assert_eq!(bin_ranges(&entries[..2], &[1.0; 9], 9.0, 3), [[0.0; 2], [1.0; 2], [2.0; 2]]);
        assert_eq!(bin_ranges(&entries, &[1.0; 9], 9.0, 4), [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]);
    }
}
