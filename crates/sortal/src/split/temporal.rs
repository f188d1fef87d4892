//! Forward splits: whatever is held out is later than all that is fitted on. Rows of one moment stay together,
//! and the earlier rows of a held-out group are purged (López de Prado, 2018).

use foldhash::{HashMap, HashSet};
use sortal_core::Rng;

use super::Targets;
use super::splitter::{Partition, Splitter};

pub struct Temporal;

/// A model of a smaller share of the rows says too little of one that has all.
const LEAST_FITTED: f64 = 1.0 / 3.0;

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

/// Where most of a class's earlier rows would be purged, groups come again by nature, and none is.
fn between(Targets { labels, times, groups, .. }: &Targets, start: f64, end: f64) -> Partition {
    const SMALL_CLASS: usize = 20;
    let held_out: Vec<usize> = (0..times.len()).filter(|&index| (start..end).contains(&times[index])).collect();
    let held_groups: HashSet<usize> = held_out.iter().map(|&index| groups[index]).collect();
    let earlier: Vec<usize> = (0..times.len()).filter(|&index| times[index] < start).collect();
    let apart: Vec<usize> = earlier.iter().copied().filter(|&index| !held_groups.contains(&groups[index])).collect();
    let mut sizes: HashMap<u32, [usize; 2]> = HashMap::default();
    for (side, rows) in [&earlier, &apart].into_iter().enumerate() {
        rows.iter().for_each(|&index| sizes.entry(labels[index]).or_default()[side] += 1);
    }
    let keeps_most =
        2 * apart.len() > earlier.len() && sizes.values().all(|&[all, kept]| all < SMALL_CLASS || 2 * kept > all);
    Partition { fitted: if keeps_most { apart } else { earlier }, held_out }
}

/// A long run of one label at the end of the fitted rows goes on into the held-out ones, which it would give away.
fn with_embargo(Targets { labels, times, .. }: &Targets, mut partition: Partition) -> Partition {
    const LONG_RUN: usize = 8;
    let by_time = |a: &&usize, b: &&usize| times[**a].total_cmp(&times[**b]);
    let Some(&last) = partition.fitted.iter().max_by(by_time) else { return partition };
    let Some(&before) = partition.fitted.iter().filter(|&&index| labels[index] != labels[last]).max_by(by_time) else {
        return partition;
    };
    let run = partition.fitted.iter().filter(|&&index| times[index] > times[before]).count();
    if run >= LONG_RUN && 3 * run <= partition.fitted.len() {
        partition.fitted.retain(|&index| times[index] <= times[before]);
    }
    partition
}

fn latest(targets: &Targets, share: f64) -> Partition {
    let start = cuts(&targets.times, [1.0 - share].into_iter()).pop().unwrap_or(f64::INFINITY);
    between(targets, start, f64::INFINITY)
}

impl Targets {
    /// Whether the groups last so long that no split by time keeps them on one side.
    pub fn groups_recur(&self) -> bool {
        let Partition { fitted, held_out } = latest(self, 0.2);
        let later: HashSet<usize> = held_out.iter().map(|&index| self.groups[index]).collect();
        fitted.iter().any(|&index| later.contains(&self.groups[index]))
    }
}

/// The `first` share of the rows, and up to `count` more periods of about equal size, each with the rows before it.
fn periods(targets: &Targets, first: f64, count: usize) -> Vec<Partition> {
    let mut bounds =
        cuts(&targets.times, (0..count).map(|period| first + (1.0 - first) * period as f64 / count as f64));
    bounds.insert(0, f64::NEG_INFINITY);
    bounds.push(f64::INFINITY);
    bounds.windows(2).map(|period| between(targets, period[0], period[1])).collect()
}

impl Splitter for Temporal {
    fn is_exchangeable(&self) -> bool {
        false
    }

    fn hold_out(&self, targets: &Targets, _: usize, share: f64, _: &mut Rng) -> Partition {
        with_embargo(targets, latest(targets, share))
    }

    /// The earliest period is only fitted on. The latest comes first, since it is most like new rows.
    fn folds(&self, targets: &Targets, _: usize, count: usize, _: &mut Rng) -> Vec<Partition> {
        periods(targets, (1.0 / (count + 1) as f64).max(LEAST_FITTED), count)
            .into_iter()
            .skip(1)
            .rev()
            .map(|fold| with_embargo(targets, fold))
            .collect()
    }

    fn cross_fit(&self, targets: &Targets, count: usize) -> Vec<Partition> {
        periods(targets, 1.0 / count as f64, count - 1)
    }
}
