//! A node's best split from its cumulative histogram. A side with the sums G and H of the gradient and the
//! second derivative has the quality `G² / (H + l2)`, and a split gains that of its sides less the node's own.

use std::ops::Range;

use rand::RngExt;
use rand::seq::index;
use sortal_core::Rng;
use sortal_core::kernels::vectorized;

use super::binned::{Binned, Column};
use super::histogram::Sums;
use crate::models::columns::between;
use crate::models::trees::split::{Rule, Split};

const LEAST_CURVATURE: f64 = 1e-3;
/// A thousandth of one row's loss is not worth a leaf.
const LEAST_GAIN: f64 = 1e-3;
/// Draws the mean gradient of a category with few rows towards 0.
const CATEGORY_SMOOTHING: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Scan {
    /// What one unit of a weight, a gradient and a second derivative stands for.
    pub units: [f64; 3],
    pub l2: f64,
    pub min_leaf: f64,
    /// How many columns a split may choose from, if not all.
    pub columns_per_split: Option<usize>,
    /// Whether each column of numbers offers only one cut, drawn by chance.
    pub cuts_at_random: bool,
}

/// The quality of the cuts of one node, in the units of its sums.
#[derive(Clone, Copy)]
struct Judge {
    total: Sums,
    l2: f64,
    least_weight: i32,
    least_curvature: i32,
}

impl Judge {
    /// 0 for a cut that leaves a side too light.
    #[inline(always)]
    fn quality(&self, left: Sums) -> f64 {
        let [Sums(left), Sums(right)] = [left, self.total - left];
        let is_allowed = (left[0].min(right[0]) >= self.least_weight) & (left[2].min(right[2]) >= self.least_curvature);
        let [g, other_g] = [left[1], right[1]].map(f64::from);
        let [h, other_h] = [f64::from(left[2]) + self.l2, f64::from(right[2]) + self.l2];
        let quality = (g * g * other_h + other_g * other_g * h) / (h * other_h);
        if is_allowed { quality } else { 0.0 }
    }

    /// The highest quality among some cuts, and the first cut that has it.
    fn best(&self, cuts: &[Sums], qualities: &mut Vec<f64>) -> (f64, usize) {
        qualities.resize(qualities.len().max(cuts.len()), 0.0);
        let qualities = &mut qualities[..cuts.len()];
        vectorized(
            #[inline(always)]
            || {
                // The bits of numbers from 0 up are in the numbers' order, and their maximum needs no care for NaN.
                let mut top = 0;
                for (quality, &left) in qualities.iter_mut().zip(cuts) {
                    *quality = self.quality(left);
                    top = top.max(quality.to_bits() as i64);
                }
                // Rounding must not break a tie.
                let least = f64::from_bits(top as u64) * (1.0 - 1e-12);
                let has_it = |run: &[f64]| run.iter().fold(false, |any, &quality| any | (quality >= least));
                let first = 32 * qualities.chunks(32).position(has_it).unwrap_or(0);
                let place = first + qualities[first..].iter().position(|&quality| quality >= least).unwrap_or(0);
                (f64::from_bits(top as u64), place)
            },
        )
    }
}

impl Scan {
    fn judge(&self, total: Sums) -> Judge {
        let [weight, _, curvature] = self.units;
        Judge {
            total,
            l2: self.l2 / curvature + 1e-9,
            least_weight: ((self.min_leaf * (1.0 - 1e-6) / weight).ceil() as i32).max(1),
            least_curvature: ((LEAST_CURVATURE / curvature).ceil() as i32).max(1),
        }
    }

    /// Whether a node is heavy enough for two children.
    pub fn may_split(&self, total: Sums) -> bool {
        let judge = self.judge(total);
        total.0[0] / 2 >= judge.least_weight && total.0[2] / 2 >= judge.least_curvature
    }

    /// Also gives the sums of its left side.
    pub fn best(
        &self,
        binned: &Binned,
        histogram: &[Sums],
        total: Sums,
        rng: &mut Rng,
        qualities: &mut Vec<f64>,
    ) -> Option<(Split, Sums)> {
        let judge = self.judge(total);
        let [_, gradient, curvature] = self.units;
        let to_gain = gradient * gradient / curvature;
        let own = f64::from(total.0[1]).powi(2) / (f64::from(total.0[2]) + judge.l2);
        let mut top = own + LEAST_GAIN / to_gain;
        let mut best_slot = None;
        let mut try_slots = |slots: Range<usize>| {
            let (quality, place) = if slots.len() == 1 {
                (judge.quality(histogram[slots.start]), 0)
            } else {
                judge.best(&histogram[slots.clone()], qualities)
            };
            if quality > top {
                (top, best_slot) = (quality, Some(slots.start + place));
            }
        };
        let chosen = self.columns_per_split.map(|count| index::sample(rng, binned.columns.len(), count).into_vec());
        let features = || {
            (0..chosen.as_ref().map_or(binned.columns.len(), Vec::len))
                .map(|at| chosen.as_ref().map_or(at, |chosen| chosen[at]))
        };
        if chosen.is_none() && !self.cuts_at_random {
            try_slots(0..binned.slots[0]);
        } else {
            for column in features().map(|feature| &binned.columns[feature]).filter(|column| !column.is_category) {
                let bins = if self.cuts_at_random {
                    random_cut(column, histogram, total, rng)
                } else {
                    0..column.ranges.len()
                };
                for start in [column.slots.start].into_iter().chain(column.mirror) {
                    try_slots(start + bins.start..start + bins.end);
                }
            }
        }
        let mut best = best_slot.map(|slot| number_split(binned, histogram, total, slot));
        for feature in features().filter(|&feature| binned.columns[feature].is_category) {
            if let Some((quality, split)) = self.category_split(&judge, binned, feature, histogram, top) {
                (top, best) = (quality, Some(split));
            }
        }
        best.map(|(split, left)| (Split { gain: (top - own) * to_gain, ..split }, left))
    }

    /// The best cut in the order of the categories' mean gradients (Fisher, 1958), if it is better than `top`.
    fn category_split(
        &self,
        judge: &Judge,
        binned: &Binned,
        feature: usize,
        histogram: &[Sums],
        mut top: f64,
    ) -> Option<(f64, (Split, Sums))> {
        let column = &binned.columns[feature];
        let slots = &histogram[column.slots.clone()];
        let own = |bin: usize| slots[bin] - bin.checked_sub(1).map_or(Sums::default(), |before| slots[before]);
        let missing = judge.total - slots[column.ranges.len() - 1];
        let smoothing = (CATEGORY_SMOOTHING / self.units[2]) as f32;
        // A key's bits in the order of its value, above the bin.
        let keyed = |bin: usize| {
            let bits = (own(bin).0[1] as f32 / (own(bin).0[2] as f32 + smoothing)).to_bits() as i32;
            i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 8 | bin as i64
        };
        let mut order = Vec::from_iter((0..column.ranges.len()).filter(|&bin| own(bin).0[0] > 0).map(keyed));
        order.sort_unstable();
        let saw_missing = missing.0[0] > 0;
        let mut best = None;
        for missing_go_left in [false, true].into_iter().take(1 + usize::from(saw_missing)) {
            let mut left = if missing_go_left { missing } else { Sums::default() };
            for (place, &key) in order.iter().enumerate() {
                left = left + own(usize::from(key as u8));
                let quality = judge.quality(left);
                if quality > top * (1.0 + 1e-12) {
                    (top, best) = (quality, Some((place, missing_go_left, left)));
                }
            }
        }
        let (place, missing_go_left, left) = best?;
        let missing_go_left = if saw_missing { missing_go_left } else { is_heavier(left, judge.total) };
        let rule = Rule::among(order.iter().map(|&key| usize::from(key as u8)), place, missing_go_left);
        Some((top, (Split { feature, rule, missing_go_left, saw_missing, gain: 0.0 }, left)))
    }
}

/// What training never saw in a node follows the heavier side.
fn is_heavier(left: Sums, total: Sums) -> bool {
    left.0[0] >= (total - left).0[0]
}

/// One bin from the node's first filled one up to before its last.
fn random_cut(column: &Column, histogram: &[Sums], total: Sums, rng: &mut Rng) -> Range<usize> {
    let slots = &histogram[column.slots.start..][..column.ranges.len()];
    let first = slots.partition_point(|left| left.0[0] == 0).min(slots.len() - 1);
    let end = slots.partition_point(|left| left.0[0] < total.0[0]);
    let bin = if first + 1 < end { rng.random_range(first..end) } else { first };
    bin..bin + 1
}

fn number_split(binned: &Binned, histogram: &[Sums], total: Sums, slot: usize) -> (Split, Sums) {
    let holds = |column: &Column| {
        column.slots.start <= slot && slot < column.slots.end + column.mirror.map_or(0, |_| column.ranges.len())
    };
    let feature = binned.columns.iter().position(holds).expect("every slot is a column's");
    let column = &binned.columns[feature];
    let is_mirrored = slot >= column.slots.end;
    let bin = slot - if is_mirrored { column.slots.end } else { column.slots.start };
    let slots = &histogram[column.slots.start..][..column.ranges.len()];
    let saw_missing = slots[slots.len() - 1].0[0] < total.0[0];
    // Half way to the next bin that has rows here. With none, the cut parts the missing values from all others.
    let next = (bin + 1..slots.len()).find(|&next| slots[next].0[0] > slots[bin].0[0]);
    let value = next.map_or(f32::MAX, |next| between(column.ranges[bin][1], column.ranges[next][0]));
    let missing_go_left = if saw_missing { is_mirrored } else { is_heavier(histogram[slot], total) };
    (Split { feature, rule: Rule::AtMost { bin, value }, missing_go_left, saw_missing, gain: 0.0 }, histogram[slot])
}
