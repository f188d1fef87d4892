//! A column's best cut by Gini impurity, from a node's rows in the order of their codes. Where a histogram would be
//! nearly empty, this costs the same for each row, however many bins and classes there are.

use std::hint::select_unpredictable;

use super::bins::BinnedColumn;
use super::criterion::{Criterion, Gini, Sample};
use super::split::{NodeScan, Rule, Split, beats};
use crate::models::columns::between;

/// A key has a row's code in its upper half, and its place in the node in the lower.
const MAX_ROWS: usize = 1 << 16;
/// Fewer keys are sorted by comparing them.
const RADIX_FROM: usize = 48;

#[derive(Default)]
pub struct Sorter {
    keys: Vec<u32>,
    spare: Vec<u32>,
    qualities: Vec<f64>,
    class_weights: Vec<f64>,
}

/// Whether sorting so many rows is quicker than making and scanning a histogram.
pub fn is_quicker(rows: usize, column: &BinnedColumn, classes: usize) -> bool {
    !column.is_category && rows <= MAX_ROWS && 8 * rows < column.missing_code() * (classes + 6)
}

/// One side of a cut, as rows join it.
#[derive(Default)]
struct Side {
    size: f64,
    weight: f64,
    squares: f64,
}

impl Side {
    /// Returns the side's quality, or minus infinity if it is too small.
    #[inline(always)]
    fn add(&mut self, (class, weight): Sample, class_weights: &mut [f64], gini: Gini, min_leaf: f64) -> f64 {
        let own = &mut class_weights[class as usize];
        self.squares += weight * (2.0 * *own + weight);
        *own += weight;
        self.weight += weight;
        self.size += if gini.counts_rows { 1.0 } else { weight };
        let is_allowed = (self.size >= min_leaf) & (self.weight >= gini.least_weight);
        select_unpredictable(is_allowed, self.squares / self.weight, f64::NEG_INFINITY)
    }
}

impl Sorter {
    /// Returns the lowest and the highest code.
    #[inline(always)]
    pub fn sort(&mut self, codes: &[u16], column: &BinnedColumn) -> [usize; 2] {
        self.keys.clear();
        self.keys.extend(codes.iter().zip(0..).map(|(&code, place)| u32::from(code) << 16 | place));
        if codes.len() < RADIX_FROM {
            self.keys.sort_unstable();
        } else {
            self.sort_by_byte(2);
            if column.missing_code() > 255 {
                self.sort_by_byte(3);
            }
        }
        [self.keys[0], self.keys[codes.len() - 1]].map(|key| key as usize >> 16)
    }

    fn sort_by_byte(&mut self, byte: usize) {
        let digit = |key: u32| usize::from((key >> (8 * byte)) as u8);
        let mut starts = [0u32; 256];
        self.keys.iter().for_each(|&key| starts[digit(key)] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        self.spare.resize(self.keys.len(), 0);
        for &key in &self.keys {
            self.spare[starts[digit(key)] as usize] = key;
            starts[digit(key)] += 1;
        }
        std::mem::swap(&mut self.keys, &mut self.spare);
    }

    /// Of the rows that were sorted last, none of which lacks its value.
    #[inline(always)]
    pub fn best(
        &mut self,
        scan: &NodeScan<impl Criterion>,
        gini: Gini,
        (feature, column): (usize, &BinnedColumn),
        samples: &[Sample],
    ) -> Option<Split> {
        let Self { keys, qualities, class_weights, .. } = self;
        let sample = |key: u32| samples[key as u16 as usize];
        qualities.resize(keys.len() - 1, 0.0);
        class_weights.clear();
        class_weights.resize(2 * gini.classes, 0.0);
        let (of_left, of_right) = class_weights.split_at_mut(gini.classes);
        // Each side is summed from its own end, since taking rows away would lose the digits of light ones.
        let [mut left, mut right] = [Side::default(), Side::default()];
        for (quality, &key) in qualities.iter_mut().zip(&keys[1..]).rev() {
            *quality = right.add(sample(key), of_right, gini, scan.min_leaf);
        }
        let mut top = f64::NEG_INFINITY;
        for (quality, pair) in qualities.iter_mut().zip(keys.windows(2)) {
            let both = *quality + left.add(sample(pair[0]), of_left, gini, scan.min_leaf);
            *quality = select_unpredictable(pair[0] >> 16 == pair[1] >> 16, f64::NEG_INFINITY, both);
            top = select_unpredictable(*quality > top, *quality, top);
        }
        if !beats(top - scan.quality, scan.least_gain) {
            return None;
        }
        let place = scan.first_best(qualities, top)?;
        let [bin, next] = [keys[place], keys[place + 1]].map(|key| key as usize >> 16);
        let left_size =
            if gini.counts_rows { (place + 1) as f64 } else { keys[..=place].iter().map(|&key| sample(key).1).sum() };
        Some(Split {
            feature,
            rule: Rule::AtMost { bin, value: between(column.ranges[bin][1], column.ranges[next][0]) },
            missing_go_left: scan.is_heavier(left_size),
            saw_missing: false,
            gain: top - scan.quality,
        })
    }
}
