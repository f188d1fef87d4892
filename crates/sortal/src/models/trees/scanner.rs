//! Makes one column's histogram over the rows of a node, and finds its best split.

use sortal_core::kernels::{add_scaled, vectorized};

use super::bins::BinnedColumn;
use super::criterion::{Criterion, Sample};
use super::sorted::{self, Sorter};
use super::sparse::Entry;
use super::split::{Histogram, NodeScan, Split};

/// A feature and its bins.
type Column<'a> = (usize, &'a BinnedColumn);

/// Whether the column varies in the node, and its best split.
type Found = (bool, Option<Split>);

#[derive(Default)]
pub struct Scanner {
    /// These two are all zeros between uses.
    sums: Vec<f64>,
    marks: Vec<u64>,
    filled: Vec<usize>,
    buffer: Vec<f64>,
    codes: Vec<u16>,
    sorter: Sorter,
}

impl Scanner {
    pub fn dense<C: Criterion>(
        &mut self,
        scan: &NodeScan<C>,
        (feature, column): Column,
        rows: &[u32],
        samples: &[Sample],
        cut: Option<f32>,
    ) -> Found {
        vectorized(
            #[inline(always)]
            || {
                column.gather(rows, &mut self.codes);
                if let (Some(gini), None) = (scan.criterion.gini(), cut)
                    && sorted::is_quicker(rows.len(), column, gini.classes)
                {
                    let [lowest, highest] = self.sorter.sort(&self.codes, column);
                    if lowest == highest {
                        return (false, None);
                    } else if highest != column.missing_code() {
                        return (true, self.sorter.best(scan, gini, (feature, column), samples));
                    }
                }
                let width = scan.criterion.width();
                self.make_room(column, width);
                let marks_rows = rows.len() < column.missing_code();
                let (sums, marks) = (&mut self.sums[..], &mut self.marks[..]);
                for (&code, &sample) in self.codes.iter().zip(samples) {
                    let bin = usize::from(code);
                    C::add(sample, &mut sums[bin * width..][..width]);
                    if marks_rows {
                        marks[bin / 64] |= 1 << (bin % 64);
                    }
                }
                if marks_rows {
                    self.list_marked(column);
                } else {
                    self.list_filled(column, width);
                }
                self.finish(scan, (feature, column), cut)
            },
        )
    }

    /// The bin of zero gets what the `entries` leave of the node's `rows`.
    pub fn sparse<'a, C: Criterion>(
        &mut self,
        scan: &NodeScan<C>,
        (feature, column): Column,
        entries: impl Iterator<Item = &'a Entry>,
        rows: usize,
        cut: Option<f32>,
    ) -> Found {
        let width = scan.criterion.width();
        self.make_room(column, width);
        self.buffer.clear();
        self.buffer.resize(width, 0.0);
        let mut listed = 0;
        for &(row, code) in entries {
            let (bin, sample) = (usize::from(code), scan.criterion.sample(row as usize));
            C::add(sample, &mut self.sums[bin * width..][..width]);
            C::add(sample, &mut self.buffer);
            self.marks[bin / 64] |= 1 << (bin % 64);
            listed += 1;
        }
        if listed == 0 {
            return (false, None);
        } else if listed < rows {
            let zero = &mut self.sums[column.zero_code * width..][..width];
            zero.copy_from_slice(scan.total);
            add_scaled(zero, -1.0, &self.buffer);
            self.marks[column.zero_code / 64] |= 1 << (column.zero_code % 64);
        }
        self.list_marked(column);
        self.finish(scan, (feature, column), cut)
    }

    #[inline(always)]
    fn make_room(&mut self, column: &BinnedColumn, width: usize) {
        self.sums.resize(self.sums.len().max((column.missing_code() + 1) * width), 0.0);
        self.marks.resize(self.marks.len().max(column.missing_code() / 64 + 1), 0);
    }

    #[inline(always)]
    fn list_marked(&mut self, column: &BinnedColumn) {
        self.filled.clear();
        for (word, marks) in self.marks[..=column.missing_code() / 64].iter_mut().enumerate() {
            while *marks != 0 {
                self.filled.push(word * 64 + marks.trailing_zeros() as usize);
                *marks &= *marks - 1;
            }
        }
    }

    /// Lists the bins that have weight, without a branch to mispredict.
    #[inline(always)]
    fn list_filled(&mut self, column: &BinnedColumn, width: usize) {
        self.filled.resize(column.missing_code() + 1, 0);
        let mut count = 0;
        for (bin, sums) in self.sums.chunks_exact(width).take(column.missing_code() + 1).enumerate() {
            self.filled[count] = bin;
            count += usize::from(sums[0] > 0.0);
        }
        self.filled.truncate(count);
    }

    #[inline(always)]
    fn finish<C: Criterion>(&mut self, scan: &NodeScan<C>, (feature, column): Column, cut: Option<f32>) -> Found {
        let width = scan.criterion.width();
        let histogram = Histogram { feature, column, sums: &self.sums, filled: &mut self.filled };
        let split = scan.best(histogram, cut, &mut self.buffer);
        self.filled.iter().for_each(|bin| self.sums[bin * width..][..width].fill(0.0));
        (self.filled.len() > 1, split)
    }
}
