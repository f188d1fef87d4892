//! Stratified splits of groups: each class is divided in the same proportions, and no group is divided.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rand::seq::SliceRandom;
use sortal_core::Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::Targets;
use super::splitter::{Partition, Splitter};

pub struct StratifiedGroups;

fn holding_out(part: usize, parts: &[Option<usize>]) -> Partition {
    let (held_out, fitted) = (0..parts.len()).partition(|&index| parts[index] == Some(part));
    Partition { fitted, held_out }
}

fn each_held_out(count: usize, parts: &[Option<usize>]) -> Vec<Partition> {
    (0..count).map(|part| holding_out(part, parts)).filter(|partition| !partition.held_out.is_empty()).collect()
}

impl Splitter for StratifiedGroups {
    fn is_exchangeable(&self) -> bool {
        true
    }

    /// Every class keeps rows to fit on.
    fn hold_out(&self, targets: &Targets, classes: usize, share: f64, rng: &mut Rng) -> Partition {
        holding_out(1, &deal(targets, classes, &[1.0 - share, share], rng))
    }

    /// A row whose class has no other group is never held out.
    fn folds(&self, targets: &Targets, classes: usize, count: usize, rng: &mut Rng) -> Vec<Partition> {
        // With more folds than any class has groups, the class that is held out is always the rarest in training.
        let mut groups = vec![HashSet::default(); classes];
        for (&label, &group) in targets.labels.iter().zip(&targets.groups) {
            if groups[label as usize].len() < count {
                groups[label as usize].insert(group);
            }
        }
        let count = count.min(groups.iter().map(HashSet::len).fold(2, usize::max));
        each_held_out(count, &deal(targets, classes, &vec![1.0; count], rng))
    }

    fn cross_fit(&self, targets: &Targets, count: usize) -> Vec<Partition> {
        let part = |&group: &usize| Some((xxh3_64(&(group as u64).to_le_bytes()) % count as u64) as usize);
        each_held_out(count, &Vec::from_iter(targets.groups.iter().map(part)))
    }
}

/// Gives each row a part, so that each class is divided in proportion to `shares` and no group
/// is divided. No part gets all of a class: a class's only group gets no part.
fn deal(targets: &Targets, classes: usize, shares: &[f64], rng: &mut Rng) -> Vec<Option<usize>> {
    let Targets { labels, groups, .. } = targets;
    let mut order: Vec<usize> = (0..labels.len()).collect();
    order.sort_by_key(|&index| (groups[index], labels[index]));
    let mut members: Vec<&[usize]> = order.chunk_by(|&a, &b| groups[a] == groups[b]).collect();
    members.shuffle(rng);
    members.sort_by_key(|group| Reverse(group.len()));

    let totals = crate::stats::class_totals(labels, &vec![1.0; labels.len()], classes);
    let mut held: HashMap<(usize, usize), f64> = HashMap::default();
    let mut sizes = vec![0.0; shares.len()];
    let mut parts = vec![None; labels.len()];
    for group in members {
        let runs = group.chunk_by(|&a, &b| labels[a] == labels[b]);
        let by_class: Vec<(usize, f64)> = runs.map(|run| (labels[run[0]] as usize, run.len() as f64)).collect();
        if by_class.iter().any(|&(class, rows)| rows == totals[class]) {
            continue;
        }
        let has = |part: usize, class: usize| held.get(&(part, class)).copied().unwrap_or(0.0);
        let takes_all = |part: usize| by_class.iter().any(|&(class, rows)| has(part, class) + rows == totals[class]);
        // Sainte-Laguë's rule: the group goes where its classes are furthest below their share.
        let fullness = |part: usize| {
            let by_class: f64 =
                by_class.iter().map(|&(class, rows)| rows * (has(part, class) + rows / 2.0) / totals[class]).sum();
            (by_class / shares[part], sizes[part] / shares[part])
        };
        let is_open = |&part: &usize| !takes_all(part) || (part == 0 && shares[0] != shares[1]);
        let open = (0..shares.len()).filter(is_open).map(|part| (fullness(part), part));
        let Some((_, part)) = open.min_by(|a, b| a.0.0.total_cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1))) else {
            continue;
        };
        by_class.iter().for_each(|&(class, rows)| *held.entry((part, class)).or_default() += rows);
        sizes[part] += group.len() as f64;
        group.iter().for_each(|&index| parts[index] = Some(part));
    }
    parts
}
