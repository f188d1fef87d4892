//! Forward splits: whatever is held out is later than all that is fitted on. Rows of one moment stay together.

use sortal_core::Rng;

use super::Targets;
use super::splitter::{Partition, Splitter};

pub struct Temporal;

/// For each of `shares`, the time that has about this share of the rows before it, and never none of them.
fn cuts(times: &[f64], shares: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted = times.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let starts: Vec<usize> = (1..sorted.len()).filter(|&index| sorted[index - 1] < sorted[index]).collect();
    let nearest = |share: f64| {
        let wanted = (share * sorted.len() as f64).round() as usize;
        starts.iter().min_by_key(|start| start.abs_diff(wanted)).map(|&start| sorted[start])
    };
    let mut cuts: Vec<f64> = shares.filter_map(nearest).collect();
    cuts.dedup();
    cuts
}

fn between(times: &[f64], start: f64, end: f64) -> Partition {
    Partition {
        fitted: (0..times.len()).filter(|&index| times[index] < start).collect(),
        held_out: (0..times.len()).filter(|&index| (start..end).contains(&times[index])).collect(),
    }
}

/// Up to `count` periods of about equal size, the earliest first, each with the rows before it.
fn periods(times: &[f64], count: usize) -> Vec<Partition> {
    let mut bounds = cuts(times, (1..count).map(|period| period as f64 / count as f64));
    bounds.insert(0, f64::NEG_INFINITY);
    bounds.push(f64::INFINITY);
    bounds.windows(2).map(|period| between(times, period[0], period[1])).collect()
}

impl Splitter for Temporal {
    fn is_exchangeable(&self) -> bool {
        false
    }

    fn hold_out(&self, Targets { times, .. }: &Targets, _: usize, share: f64, _: &mut Rng) -> Partition {
        let start = cuts(times, [1.0 - share].into_iter()).pop().unwrap_or(f64::INFINITY);
        between(times, start, f64::INFINITY)
    }

    /// The earliest period is only fitted on. The latest comes first, since it is most like new rows.
    fn folds(&self, targets: &Targets, _: usize, count: usize, _: &mut Rng) -> Vec<Partition> {
        periods(&targets.times, count + 1).into_iter().skip(1).rev().collect()
    }

    fn cross_fit(&self, targets: &Targets, count: usize) -> Vec<Partition> {
        periods(&targets.times, count)
    }
}
