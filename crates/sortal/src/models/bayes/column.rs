//! What naive Bayes needs to know of one column, class by class.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;

use crate::features::FeatureKind;
use crate::models::columns::{Entries, between, bin_of, bin_ranges};
use crate::models::learner::Problem;
use crate::stats::Moments;

/// Up to this many values of a column are categories as they stand.
const MAX_LEVELS: usize = 256;
/// More go into this many bins.
const BINS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub enum Summary {
    Normal {
        classes: Vec<Moments>,
        overall: Moments,
    },
    /// The lowest value or 0, and each class's sum of the values and of their weights.
    Counts {
        lowest: f32,
        sums: Vec<[f64; 2]>,
    },
    /// For each level, the highest value in it and each class's weight; no weights for a missing value.
    Levels(Vec<(f32, Vec<f64>)>),
}

impl Summary {
    pub fn normal(classes: Vec<Moments>) -> Self {
        Self::Normal { overall: classes.iter().copied().fold(Moments::default(), Moments::merge), classes }
    }

    /// Adds other rows of the same column, which may have more levels.
    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Normal { classes, overall }, Self::Normal { classes: more, overall: all }) => classes
                .iter_mut()
                .chain([overall])
                .zip(more.iter().chain([all]))
                .for_each(|(own, more)| *own = own.merge(*more)),
            (Self::Counts { lowest, sums }, Self::Counts { lowest: low, sums: more }) => {
                *lowest = lowest.min(*low);
                add_scaled(sums.as_flattened_mut(), 1.0, more.as_flattened());
            }
            (Self::Levels(levels), Self::Levels(more)) => {
                levels.iter_mut().zip(more).for_each(|(own, more)| add_scaled(&mut own.1, 1.0, &more.1));
                levels.extend(more.iter().skip(levels.len()).cloned());
            }
            _ => {}
        }
    }

    /// Appends rows of one number per class: means and variances, sums, or the weight at each level.
    pub fn tabulate(&self, table: &mut Vec<f64>) {
        match self {
            Self::Normal { classes, .. } => {
                table.extend(classes.iter().map(Moments::mean).chain(classes.iter().map(Moments::variance)))
            }
            Self::Counts { sums, .. } => table.extend(sums.iter().map(|[sum, _]| *sum)),
            Self::Levels(levels) => table.extend(levels.iter().flat_map(|(_, weights)| weights)),
        }
    }
}

pub struct Tallies<'a> {
    problem: &'a Problem<'a>,
    totals: Vec<f64>,
}

impl<'a> Tallies<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Self { problem, totals: problem.class_totals() }
    }

    /// Calls `add` with the class, value and weight of all that is not a missing value, the zeros included.
    fn visit(&self, entries: &Entries, mut add: impl FnMut(usize, f32, f64)) {
        let mut zeros = self.totals.clone();
        for &(row, value) in entries {
            let class = self.problem.labels[row] as usize;
            let weight = self.problem.weights[row];
            zeros[class] -= weight;
            if !value.is_nan() && weight > 0.0 {
                add(class, value, weight);
            }
        }
        zeros
            .into_iter()
            .enumerate()
            .filter(|&(class, weight)| weight > 1e-9 * self.totals[class])
            .for_each(|(class, weight)| add(class, 0.0, weight));
    }

    fn overall(&self, entries: &Entries) -> Moments {
        let mut overall = Moments::default();
        self.visit(entries, |_, value, weight| overall.add(value.into(), weight));
        overall
    }

    pub fn normal(&self, entries: &Entries) -> Summary {
        let mut classes = vec![Moments::default(); self.totals.len()];
        self.visit(entries, |class, value, weight| classes[class].add(value.into(), weight));
        Summary::normal(classes)
    }

    pub fn counts(&self, entries: &Entries) -> Summary {
        let mut lowest = 0.0f32;
        let mut sums = vec![[0.0; 2]; self.totals.len()];
        self.visit(entries, |class, value, weight| {
            lowest = lowest.min(value);
            sums[class] = [sums[class][0] + weight * f64::from(value), sums[class][1] + weight];
        });
        Summary::Counts { lowest, sums }
    }

    pub fn above(&self, entries: &Entries, threshold: Option<f64>) -> Summary {
        let threshold = threshold.unwrap_or_else(|| self.overall(entries).mean()) as f32;
        self.tally(entries, &[threshold, f32::MAX], |value| usize::from(value > threshold), None)
    }

    pub fn levels(&self, entries: &Entries, kind: FeatureKind) -> Summary {
        if let FeatureKind::Category { levels, gap } = kind {
            return self.tally(
                entries,
                &(0..levels).map(|level| level as f32).collect::<Vec<_>>(),
                |value| value as usize,
                gap,
            );
        }
        let ranges = |bins: usize| bin_ranges(entries, self.problem.weights, self.totals.iter().sum(), bins);
        let is_category = |range: &[f32; 2]| range[0] == range[1] && range[0].fract() == 0.0;
        let ranges =
            Some(ranges(MAX_LEVELS)).filter(|ranges| ranges.iter().all(is_category)).unwrap_or_else(|| ranges(BINS));
        let edges: Vec<f32> = ranges.windows(2).map(|pair| between(pair[0][1], pair[1][0])).chain([f32::MAX]).collect();
        self.tally(entries, &edges, |value| bin_of(&ranges, value), None)
    }

    /// A summary of the same kind as `other`, and with its levels.
    pub fn like(&self, entries: &Entries, other: &Summary) -> Summary {
        match other {
            Summary::Normal { .. } => self.normal(entries),
            Summary::Counts { .. } => self.counts(entries),
            Summary::Levels(levels) => {
                let edges: Vec<f32> = levels.iter().map(|(edge, _)| *edge).collect();
                let level_of = |value: f32| edges[..edges.len() - 1].partition_point(|&edge| edge < value);
                self.tally(entries, &edges, level_of, levels.iter().position(|(_, weights)| weights.is_empty()))
            }
        }
    }

    fn tally(&self, entries: &Entries, edges: &[f32], level_of: impl Fn(f32) -> usize, gap: Option<usize>) -> Summary {
        let mut levels: Vec<(f32, Vec<f64>)> = edges.iter().map(|&edge| (edge, vec![0.0; self.totals.len()])).collect();
        self.visit(entries, |class, value, weight| levels[level_of(value)].1[class] += weight);
        if let Some(gap) = gap {
            levels[gap].1.clear();
        }
        Summary::Levels(levels)
    }
}
