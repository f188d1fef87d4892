//! The best split of one column, from its histogram.

use std::hint::select_unpredictable;

use sortal_core::kernels::add_scaled;

use super::bins::BinnedColumn;
use super::criterion::Criterion;
use crate::models::columns::between;

#[derive(Clone, Copy)]
pub enum Rule {
    /// Up to this bin, which is to say up to this value, goes left.
    AtMost { bin: usize, value: f32 },
    /// The categories whose bit is set go left.
    Among([u64; 4]),
}

impl Rule {
    /// The categories up to the place `last` in this order go left, and any that are not in it go with the missing values.
    pub fn among(order: impl Iterator<Item = usize>, last: usize, missing_go_left: bool) -> Self {
        let mut set = [if missing_go_left { u64::MAX } else { 0 }; 4];
        let listed = order.enumerate().filter(|&(place, _)| (place <= last) != missing_go_left);
        listed.for_each(|(_, bin)| set[bin / 64] ^= 1 << (bin % 64));
        Self::Among(set)
    }
}

#[derive(Clone, Copy)]
pub struct Split {
    pub feature: usize,
    pub rule: Rule,
    pub missing_go_left: bool,
    pub saw_missing: bool,
    pub gain: f64,
}

impl Split {
    /// The better of two; rounding does not break a tie, so the earlier one wins it.
    pub fn better(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        later.filter(|later| earlier.is_none_or(|earlier| beats(later.gain, earlier.gain))).or(earlier)
    }
}

pub fn beats(gain: f64, other: f64) -> bool {
    gain > other + 1e-7 * other.abs()
}

/// What is the same for every column of a node.
pub struct NodeScan<'a, C> {
    pub criterion: &'a C,
    pub total: &'a [f64],
    pub min_leaf: f64,
    pub quality: f64,
    pub least_gain: f64,
}

/// One column's sums over the rows of a node.
pub struct Histogram<'a> {
    pub feature: usize,
    pub column: &'a BinnedColumn,
    pub sums: &'a [f64],
    /// The bins that have rows, in order, with that of the missing values last.
    pub filled: &'a mut [usize],
}

impl<C: Criterion> NodeScan<'_, C> {
    /// The place of the first cut that is as good as the `top` one, but for rounding.
    #[inline(always)]
    pub fn first_best(&self, qualities: &[f64], top: f64) -> Option<usize> {
        qualities.iter().position(|quality| !beats(top - self.quality, quality - self.quality) && quality.is_finite())
    }

    /// Whether a side of this size has at least half of the node.
    pub fn is_heavier(&self, size: f64) -> bool {
        2.0 * size >= self.total[0]
    }

    /// Minus infinity for a cut that is not offered, or that leaves a side too light.
    #[inline(always)]
    fn cut_quality(&self, left: &[f64], right: &[f64], is_offered: bool) -> f64 {
        if is_offered && left[0] >= self.min_leaf && right[0] >= self.min_leaf {
            self.criterion.quality(left) + self.criterion.quality(right)
        } else {
            f64::NEG_INFINITY
        }
    }

    /// With `random_cut` in 0..1, only the cut at that share of a number's range is tried.
    #[inline(always)]
    pub fn best(&self, histogram: Histogram, random_cut: Option<f32>, buffer: &mut Vec<f64>) -> Option<Split> {
        let Histogram { feature, column, sums, filled } = histogram;
        let width = self.criterion.width();
        let slot = |bin: usize| &sums[bin * width..][..width];
        let has_missing = filled.last() == Some(&column.missing_code());
        let bins = filled.split_at_mut(filled.len() - usize::from(has_missing)).0;
        if column.is_category {
            let key = self.criterion.category_key(self.total);
            bins.sort_by(|&a, &b| key(slot(a)).total_cmp(&key(slot(b))));
        }
        let lowest = column.ranges[*bins.first()?][0];
        let highest = column.ranges[bins[bins.len() - 1]][1];
        let only_place = random_cut.filter(|_| !column.is_category && bins.len() > 1).map(|share| {
            bins.partition_point(|&bin| column.ranges[bin][0] <= lowest + share * (highest - lowest))
                .clamp(1, bins.len() - 1)
                - 1
        });

        buffer.resize(2 * width + bins.len(), 0.0);
        let (qualities, wide) = buffer.split_at_mut(bins.len());
        let (left, right) = wide.split_at_mut(width);
        let mut best = None;
        let mut best_gain = self.least_gain;
        for missing_go_left in [false, true].into_iter().take(1 + usize::from(has_missing)) {
            if missing_go_left {
                left.copy_from_slice(slot(column.missing_code()))
            } else {
                left.fill(0.0)
            }
            // The last cut parts the missing values from everything else.
            let cuts = (bins.len() - usize::from(missing_go_left || !has_missing))
                .min(only_place.map_or(usize::MAX, |only| only + 1));
            // Which cut is best cannot be predicted, so all are scored before any is compared.
            let mut top = f64::NEG_INFINITY;
            let first_place = only_place.unwrap_or(0);
            let cuts = bins[..cuts].iter().zip(&mut *qualities).enumerate();
            for (place, (&bin, quality)) in cuts {
                add_scaled(left, 1.0, slot(bin));
                right.iter_mut().zip(self.total).zip(&*left).for_each(|((right, total), left)| *right = total - left);
                *quality = self.cut_quality(left, right, place >= first_place);
                top = select_unpredictable(*quality > top, *quality, top);
            }
            if beats(top - self.quality, best_gain) {
                let place = self.first_best(qualities, top)?;
                (best, best_gain) = (Some((place, missing_go_left)), top - self.quality);
            }
        }
        let (place, missing_go_left) = best?;
        // What training never saw here follows the heavier side.
        let missing_go_left = if has_missing {
            missing_go_left
        } else {
            self.is_heavier(bins[..=place].iter().map(|&bin| slot(bin)[0]).sum())
        };
        let rule = if column.is_category {
            Rule::among(bins.iter().copied(), place, missing_go_left)
        } else {
            let value = bins
                .get(place + 1)
                .map_or(f32::MAX, |&next| between(column.ranges[bins[place]][1], column.ranges[next][0]));
            Rule::AtMost { bin: bins[place], value }
        };
        Some(Split { feature, rule, missing_go_left, saw_missing: has_missing, gain: best_gain })
    }
}
