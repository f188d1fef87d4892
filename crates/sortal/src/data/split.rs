//! Divides labelled rows into parts whose types say what may be done with them.
//!
//! Whatever learns takes `Rows<Training>`; whatever calibrates or chooses takes scores of
//! `Rows<Validation>`; `Rows<Test>` can only be scored. Only this file gives rows a role.

use std::cmp::Reverse;
use std::marker::PhantomData;

use foldhash::{HashMap, HashSet};
use rand::seq::SliceRandom;
use sortal_core::Rng;
use sortal_core::matrix::Dense;

use super::frame::Frame;
use super::scores::Scores;

/// Rows that models and features are fitted on.
#[derive(Clone, Copy)]
pub struct Training;
/// Rows that the model scoring them was not fitted on.
#[derive(Clone, Copy)]
pub struct Validation;
/// Rows that fit nothing and choose nothing.
#[derive(Clone, Copy)]
pub struct Test;

/// The usable rows of a frame, with what is known of each.
pub struct Examples {
    pub frame: Frame,
    /// The frame's row for each example.
    pub rows: Vec<usize>,
    pub targets: Targets,
    pub classes: usize,
    /// Where rows may have several labels: for each label, 0 or 1 for each row of the frame.
    /// `targets.labels` then only guides the split.
    pub tags: Vec<Vec<u32>>,
    /// For an augmented row, the frame's rows that are variants of it. They are no examples.
    pub variants: HashMap<usize, Vec<usize>>,
}

/// The label, weight and group of each of some rows.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    /// Equal for copies and for rows of one group, which are not independent.
    pub groups: Vec<usize>,
}

impl Targets {
    pub fn select(&self, indices: &[usize]) -> Self {
        fn pick<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
            indices.iter().map(|&index| values[index]).collect()
        }
        Self {
            labels: pick(&self.labels, indices),
            weights: pick(&self.weights, indices),
            groups: pick(&self.groups, indices),
        }
    }

    /// How many independent rows each row is worth, between 0 and 1 (Kish, 1965).
    pub fn worth(&self) -> f64 {
        let mut sizes: HashMap<usize, usize> = HashMap::default();
        self.groups.iter().for_each(|&group| *sizes.entry(group).or_default() += 1);
        self.groups.len() as f64 / sizes.values().map(|size| size * size).sum::<usize>() as f64
    }

    /// The total weight of each class.
    pub fn class_totals(&self, classes: usize) -> Vec<f64> {
        crate::stats::class_totals(&self.labels, &self.weights, classes)
    }

    pub fn extend(&mut self, other: &Self) {
        self.labels.extend(&other.labels);
        self.weights.extend(&other.weights);
        self.groups.extend(&other.groups);
    }
}

/// Some examples in one role.
#[derive(Clone)]
pub struct Rows<'a, Role> {
    examples: &'a Examples,
    rows: Vec<usize>,
    targets: Targets,
    role: PhantomData<Role>,
}

/// Rows to fit on, and rows to score with what was fitted.
#[derive(Clone)]
pub struct Fold<'a> {
    pub training: Rows<'a, Training>,
    pub validation: Rows<'a, Validation>,
}

impl Examples {
    /// Every readable row, for features that are fitted without labels.
    pub fn unlabelled(frame: Frame) -> Self {
        let rows: Vec<usize> = (0..frame.rows).filter(|row| !frame.unreadable.contains_key(row)).collect();
        let targets = Targets { labels: vec![0; rows.len()], weights: vec![1.0; rows.len()], groups: rows.clone() };
        Self { frame, rows, targets, classes: 1, tags: Vec::new(), variants: HashMap::default() }
    }

    /// Records that the frame's last rows are variants of these.
    pub fn note_variants(&mut self, sources: &[usize]) {
        for (&source, row) in sources.iter().zip(self.frame.rows - sources.len()..) {
            self.variants.entry(source).or_default().push(row);
            self.tags.iter_mut().for_each(|tag| tag.push(tag[source]));
        }
    }

    fn all<Role>(&self) -> Rows<'_, Role> {
        Rows { examples: self, rows: self.rows.clone(), targets: self.targets.clone(), role: PhantomData }
    }

    pub fn all_for_training(&self) -> Rows<'_, Training> {
        self.all()
    }

    pub fn all_for_validation(&self) -> Rows<'_, Validation> {
        self.all()
    }

    pub fn all_for_testing(&self) -> Rows<'_, Test> {
        self.all()
    }

    /// Sets aside about `share` of each class. Every class keeps rows to train on.
    pub fn hold_out(&self, share: f64, rng: &mut Rng) -> (Rows<'_, Training>, Rows<'_, Test>) {
        let Fold { training, validation } = self.all_for_training().set_aside(share, rng);
        (training, validation.filter(|_| true))
    }
}

impl<'a, Role> Rows<'a, Role> {
    pub fn frame(&self) -> &'a Frame {
        &self.examples.frame
    }

    /// The rows' places in the frame.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    pub fn is_multi_label(&self) -> bool {
        !self.examples.tags.is_empty()
    }

    /// The truth for each head: one choice among all classes, or a yes or no for each label.
    pub fn heads(&self) -> Vec<Targets> {
        let of_tag = |tag: &Vec<u32>| Targets {
            labels: self.rows.iter().map(|&row| tag[row]).collect(),
            ..self.targets.clone()
        };
        if self.is_multi_label() { self.examples.tags.iter().map(of_tag).collect() } else { vec![self.targets.clone()] }
    }

    /// The number of classes that each head chooses among.
    pub fn classes(&self) -> usize {
        if self.is_multi_label() { 2 } else { self.examples.classes }
    }

    /// Ties each head's scores of these rows to their role.
    pub fn scored(&self, heads: Vec<Dense<f64>>) -> Vec<Scores<Role>> {
        heads
            .into_iter()
            .zip(self.heads())
            .map(|(values, targets)| Scores { values, targets, role: PhantomData })
            .collect()
    }

    /// About `limit` of the rows, with every class among them.
    pub fn sample(&self, limit: usize, rng: &mut Rng) -> Self {
        let share = limit as f64 / self.count() as f64;
        let mut order: Vec<usize> = (0..self.count()).collect();
        order.shuffle(rng);
        order.sort_by_key(|&index| self.targets.labels[index]);
        let mut is_kept = vec![false; self.count()];
        for class in order.chunk_by(|&a, &b| self.targets.labels[a] == self.targets.labels[b]) {
            let wanted = ((class.len() as f64 * share).round() as usize).max(5);
            class.iter().take(wanted).for_each(|&index| is_kept[index] = true);
        }
        self.filter(|index| is_kept[index])
    }

    /// Those at these places of the frame, which are sorted.
    pub fn among(&self, rows: &[usize]) -> Self {
        self.filter(|index| rows.binary_search(&self.rows[index]).is_ok())
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    fn filter<New>(&self, keep: impl Fn(usize) -> bool) -> Rows<'a, New> {
        let kept: Vec<usize> = (0..self.count()).filter(|&index| keep(index)).collect();
        let rows = kept.iter().map(|&index| self.rows[index]).collect();
        Rows { examples: self.examples, rows, targets: self.targets.select(&kept), role: PhantomData }
    }
}

impl<'a> Rows<'a, Training> {
    /// The same examples with other features: `frame` has one row for each, in order.
    pub fn with_frame(&self, frame: Frame) -> Examples {
        let tags = self.heads().into_iter().filter(|_| self.is_multi_label()).map(|targets| targets.labels).collect();
        Examples {
            frame,
            rows: (0..self.count()).collect(),
            targets: self.targets.clone(),
            classes: self.examples.classes,
            tags,
            variants: HashMap::default(),
        }
    }

    /// Each row followed by its variants, which share its weight.
    pub fn with_variants(&self) -> Self {
        let (mut rows, mut sources, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (index, row) in self.rows.iter().enumerate() {
            let variants = self.examples.variants.get(row).map_or(&[][..], Vec::as_slice);
            rows.extend([row].into_iter().chain(variants));
            sources.resize(rows.len(), index);
            weights.resize(rows.len(), self.targets.weights[index] / (1 + variants.len()) as f64);
        }
        Self { rows, targets: Targets { weights, ..self.targets.select(&sources) }, ..*self }
    }

    /// Sets aside about `share` of each class.
    pub fn set_aside(&self, share: f64, rng: &mut Rng) -> Fold<'a> {
        let parts = self.deal(&[1.0 - share, share], rng);
        Fold {
            training: self.filter(|index| parts[index] != Some(1)),
            validation: self.filter(|index| parts[index] == Some(1)),
        }
    }

    /// Up to `count` folds. A row whose class has no other group is never held out.
    pub fn folds(&self, count: usize, rng: &mut Rng) -> Vec<Fold<'a>> {
        // With more folds than any class has groups, the class that is held out is always the rarest in training.
        let mut groups = vec![HashSet::default(); self.examples.classes];
        for (&label, &group) in self.targets.labels.iter().zip(&self.targets.groups) {
            if groups[label as usize].len() < count {
                groups[label as usize].insert(group);
            }
        }
        let count = count.min(groups.iter().map(HashSet::len).fold(2, usize::max));
        let parts = self.deal(&vec![1.0; count], rng);
        let fold = |fold: usize| Fold {
            training: self.filter(|index| parts[index] != Some(fold)),
            validation: self.filter(|index| parts[index] == Some(fold)),
        };
        (0..count).map(fold).filter(|fold| fold.validation.count() > 0).collect()
    }

    /// Gives each row a part, so that each class is divided in proportion to `shares` and no group
    /// is divided. No part gets all of a class: a class's only group gets no part.
    fn deal(&self, shares: &[f64], rng: &mut Rng) -> Vec<Option<usize>> {
        let Targets { labels, groups, .. } = &self.targets;
        let mut order: Vec<usize> = (0..self.count()).collect();
        order.sort_by_key(|&index| (groups[index], labels[index]));
        let mut members: Vec<&[usize]> = order.chunk_by(|&a, &b| groups[a] == groups[b]).collect();
        members.shuffle(rng);
        members.sort_by_key(|group| Reverse(group.len()));

        let totals = crate::stats::class_totals(labels, &vec![1.0; labels.len()], self.examples.classes);
        let mut held: HashMap<(usize, usize), f64> = HashMap::default();
        let mut sizes = vec![0.0; shares.len()];
        let mut parts = vec![None; self.count()];
        for group in members {
            let runs = group.chunk_by(|&a, &b| labels[a] == labels[b]);
            let by_class: Vec<(usize, f64)> = runs.map(|run| (labels[run[0]] as usize, run.len() as f64)).collect();
            if by_class.iter().any(|&(class, rows)| rows == totals[class]) {
                continue;
            }
            let has = |part: usize, class: usize| held.get(&(part, class)).copied().unwrap_or(0.0);
            let takes_all =
                |part: usize| by_class.iter().any(|&(class, rows)| has(part, class) + rows == totals[class]);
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
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::RngExt;
    use sortal_core::Context;

    use super::*;

    fn examples(labels: Vec<u32>, groups: Vec<usize>) -> Examples {
        let rows = labels.len();
        let frame = Frame::without_columns(rows);
        Examples {
            frame,
            rows: (0..rows).collect(),
            targets: Targets { labels, weights: vec![1.0; rows], groups },
            classes: 4,
            tags: Vec::new(),
            variants: HashMap::default(),
        }
    }

    #[test]
    fn each_class_gives_its_share_and_a_single_row_stays_in_training() {
        let labels = [vec![0; 700], vec![1; 295], vec![2; 5], vec![3]].concat();
        let examples = examples(labels, (0..1001).collect());
        let (training, test) = examples.hold_out(0.2, &mut Context::default().rng("split"));
        assert_eq!(test.targets().class_totals(4), [140.0, 59.0, 1.0, 0.0]);
        assert_eq!(training.targets().class_totals(4), [560.0, 236.0, 4.0, 1.0]);
    }

    #[test]
    fn variants_go_where_their_source_is_fitted_and_nowhere_else() {
        let mut examples = examples((0..40).map(|row| row % 4).collect(), (0..40).collect());
        examples.frame.rows = 80;
        examples.note_variants(&Vec::from_iter(0..40));
        for Fold { training, validation } in examples.all_for_training().folds(5, &mut Context::default().rng("folds"))
        {
            let fitted = training.with_variants();
            assert_eq!(fitted.rows(), training.rows().iter().flat_map(|&row| [row, row + 40]).collect::<Vec<_>>());
            assert_eq!(fitted.targets().class_totals(4), training.targets().class_totals(4));
            assert!(validation.rows().iter().all(|row| *row < 40 && !fitted.rows().contains(&(row + 40))));
        }
    }

    #[test]
    fn no_unit_straddles_a_split_and_no_class_leaves_training() {
        let rng = &mut Context::default().rng("cases");
        for _ in 0..300 {
            let (rows, groups) = (rng.random_range(2..60), rng.random_range(1..40));
            let labels: Vec<u32> = (0..rows).map(|_| rng.random_range(0..4)).collect();
            let examples = examples(labels.clone(), (0..rows).map(|_| rng.random_range(0..groups)).collect());
            let check = |kept: &Targets, held: &Targets, total: usize| {
                assert_eq!(kept.labels.len() + held.labels.len(), total);
                assert!(held.groups.iter().all(|group| !kept.groups.contains(group)));
                assert_eq!(kept.labels.iter().collect::<HashSet<_>>(), labels.iter().collect());
            };
            let (training, test) = examples.hold_out(rng.random_range(0.1..0.9), rng);
            check(training.targets(), test.targets(), rows);
            for fold in training.folds(5, rng) {
                check(fold.training.targets(), fold.validation.targets(), training.count());
            }
        }
    }
}
