//! Examples in a role. Their row numbers are private, and come out only with their own frame or data.

use std::marker::PhantomData;

use foldhash::HashMap;
use rand::seq::SliceRandom;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Error, Result, Rng};

use super::examples::Variants;
use super::splitter::Partition;
use super::{Examples, Scores, SplitKind, Targets};
use crate::data::frame::Frame;
use crate::data::view::{Origin, View};

/// Rows that models and features are fitted on.
#[derive(Clone, Copy)]
pub struct Training;
/// Rows that the model scoring them was not fitted on.
#[derive(Clone, Copy)]
pub struct Validation;
/// Rows that fit nothing and choose nothing.
#[derive(Clone, Copy)]
pub struct Test;

/// Some examples in one role.
#[derive(Clone)]
pub struct Rows<'a, Role> {
    examples: &'a Examples<'a>,
    rows: Vec<usize>,
    targets: Targets,
    split: SplitKind,
    role: PhantomData<Role>,
}

/// Rows to fit on, and rows to score with what was fitted.
#[derive(Clone)]
pub struct Fold<'a> {
    pub training: Rows<'a, Training>,
    pub validation: Rows<'a, Validation>,
}

pub fn too_few_rows() -> Error {
    Error::input("there are too few rows to check a model on")
        .help("give at least two different examples (or groups) of each class, and preferably ten or more")
}

impl<'a, Role> Rows<'a, Role> {
    pub(super) fn all(examples: &'a Examples, split: SplitKind) -> Self {
        Self { examples, rows: examples.rows.clone(), targets: examples.targets.clone(), split, role: PhantomData }
    }

    /// Their features.
    pub fn view(&self) -> View<'_> {
        View::new(&self.examples.frame, &self.rows)
    }

    /// Them as they were read.
    pub fn origin(&self) -> Origin<'_> {
        Origin::new(self.examples.data, &self.rows)
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    pub fn is_multi_label(&self) -> bool {
        !self.examples.tags.is_empty()
    }

    /// The targets of each head: one choice among all classes, or a yes or no for each label.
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

    /// See [`Targets::balanced_size`]. Of several labels, the rare ones do not count.
    pub fn balanced_size(&self) -> f64 {
        if self.is_multi_label() { self.count() as f64 } else { self.targets.balanced_size(self.classes()) }
    }

    /// Ties each head's scores of these rows to their role.
    pub fn scored(&self, heads: Vec<Dense<f64>>) -> Vec<Scores<Role>> {
        heads.into_iter().zip(self.heads()).map(|(values, targets)| Scores::new(values, targets, self.split)).collect()
    }

    pub fn select(&self, positions: &[usize]) -> Self {
        self.recast(positions)
    }

    /// About `limit` of the rows, with every class among them.
    pub fn sample(&self, limit: usize, rng: &mut Rng) -> Self {
        self.select(&self.sampled(limit, 5, rng))
    }

    /// The same with more of a rare class, whose rows then weigh less.
    pub fn weighted_sample(&self, limit: usize, rng: &mut Rng) -> Self {
        const ENOUGH_PER_CLASS: usize = 100;
        let classes = self.examples.classes;
        let least = ENOUGH_PER_CLASS.min(limit / (4 * classes)).max(5);
        let mut sample = self.select(&self.sampled(limit, least, rng));
        let [all, kept] = [self, &sample]
            .map(|rows| crate::stats::class_totals(&rows.targets.labels, &vec![1.0; rows.count()], classes));
        let share = (limit as f64 / self.count() as f64).min(1.0);
        for (weight, &label) in sample.targets.weights.iter_mut().zip(&sample.targets.labels) {
            let due = share * all[label as usize];
            if due < least as f64 {
                *weight *= due / kept[label as usize];
            }
        }
        sample
    }

    /// Without the rows that are exact copies of an earlier one.
    pub fn without_repeats(&self) -> Self {
        self.select(&Vec::from_iter(
            (0..self.count()).filter(|&index| !self.examples.repeats.contains(&self.rows[index])),
        ))
    }

    fn sampled(&self, limit: usize, least_per_class: usize, rng: &mut Rng) -> Vec<usize> {
        let share = limit as f64 / self.count() as f64;
        let labels = &self.targets.labels;
        let mut order: Vec<usize> = (0..self.count()).collect();
        order.shuffle(rng);
        order.sort_by_key(|&index| labels[index]);
        let mut kept = Vec::new();
        for class in order.chunk_by(|&a, &b| labels[a] == labels[b]) {
            let wanted = ((class.len() as f64 * share).round() as usize).max(least_per_class);
            kept.extend(class.iter().take(wanted));
        }
        kept.sort_unstable();
        kept
    }

    /// Those that are among the given rows of the same data, which are in order.
    pub fn among(&self, origin: &Origin) -> Self {
        let (data, rows) = origin.rows();
        assert!(std::ptr::eq(data, self.examples.data), "the rows are of other data");
        self.select(&Vec::from_iter((0..self.count()).filter(|&index| rows.binary_search(&self.rows[index]).is_ok())))
    }

    pub(super) fn recast<New>(&self, positions: &[usize]) -> Rows<'a, New> {
        let rows = positions.iter().map(|&index| self.rows[index]).collect();
        Rows {
            examples: self.examples,
            rows,
            targets: self.targets.select(positions),
            split: self.split,
            role: PhantomData,
        }
    }
}

impl Rows<'_, Test> {
    /// The features of the rows beside them whose class the model lacks.
    pub fn of_unknown_classes(&self) -> View<'_> {
        View::new(&self.examples.frame, &self.examples.strangers)
    }
}

impl<'a> Fold<'a> {
    /// The validation rows of one or more folds, end to end.
    pub fn held_out(folds: &[Self]) -> Rows<'a, Validation> {
        let mut all = folds[0].validation.clone();
        for Self { validation, .. } in &folds[1..] {
            assert!(std::ptr::eq(validation.examples, all.examples), "the folds are of different parts");
            all.rows.extend(&validation.rows);
            all.targets.extend(&validation.targets);
        }
        all
    }
}

impl<'a, Role> Rows<'a, Role> {
    /// The same examples with other features. `frame` has a row for each of the data's.
    pub fn with_frame(&self, frame: Frame) -> Examples<'a> {
        let Examples { data, classes, tags, repeats, .. } = self.examples;
        Examples {
            data,
            frame,
            rows: self.rows.clone(),
            targets: self.targets.clone(),
            classes: *classes,
            tags: tags.clone(),
            variants: HashMap::default(),
            repeats: repeats.clone(),
            kind: self.split,
            strangers: Vec::new(),
        }
    }
}

impl<'a> Rows<'a, Training> {
    /// `frame` has one variant of each of these rows.
    pub fn variants(&self, frame: Frame) -> Variants {
        Variants { sources: self.rows.clone(), frame }
    }

    /// Each row followed by its variants, which share its weight.
    pub fn with_variants(&self) -> Self {
        let mut rows = Vec::new();
        let mut sources = Vec::new();
        let mut weights = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let variants = self.examples.variants.get(row).map_or(&[][..], Vec::as_slice);
            rows.extend([row].into_iter().chain(variants));
            sources.resize(rows.len(), index);
            weights.resize(rows.len(), self.targets.weights[index] / (1 + variants.len()) as f64);
        }
        Self { rows, targets: Targets { weights, ..self.targets.select(&sources) }, ..*self }
    }

    pub(super) fn hold_out(&self, share: f64, rng: &mut Rng) -> Partition {
        self.split.splitter().hold_out(&self.targets, self.examples.classes, share, rng)
    }

    fn fold(&self, partition: Partition) -> Fold<'a> {
        Fold { training: self.recast(&partition.fitted), validation: self.recast(&partition.held_out) }
    }

    /// A fold that takes no heed of groups, as if new rows came from the same subjects.
    pub fn fold_within_groups(&self, context: &Context) -> Fold<'a> {
        let mut rows = self.without_repeats();
        rows.targets.groups = (0..rows.count()).collect();
        rows.fold(rows.hold_out(0.2, &mut context.rng("known subjects")))
    }

    /// Up to `count` folds, the most telling first.
    pub fn folds(&self, count: usize, rng: &mut Rng) -> Vec<Fold<'a>> {
        let partitions = self.split.splitter().folds(&self.targets, self.examples.classes, count, rng);
        partitions.into_iter().map(|partition| self.fold(partition)).collect()
    }

    /// A value for each row from something that was fitted without it; see [`Scores::cross_fit_rows`].
    pub fn cross_fit<T: Send + Default + Clone>(
        &self,
        fit_and_apply: impl Fn(&[usize], &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        super::scores::cross_fit(self.split, &self.targets, fit_and_apply)
    }

    /// Holds out a tenth of the rows: more of few, and no more than `enough`.
    fn tenth(&self, enough: usize, rng: &mut Rng) -> Fold<'a> {
        let count = self.count() as f64;
        self.fold(self.hold_out((60.0 / count).clamp(0.1, 0.2).min(enough as f64 / count), rng))
    }

    /// The one fold of a model that is too costly to fit several times.
    pub fn single_fold(&self, context: &Context) -> Result<Fold<'a>> {
        const ENOUGH_ROWS: usize = 5000;
        let rng = &mut context.rng("calibration rows");
        let fold = self.tenth(ENOUGH_ROWS, rng);
        if fold.validation.count() > 0 {
            return Ok(fold);
        }
        self.folds(2, rng).pop().ok_or_else(too_few_rows)
    }

    /// Holds out up to `enough` rows for early stopping, or none if they would be too few to tell epochs apart.
    pub fn stopping_fold(&self, enough: usize, context: &Context) -> Fold<'a> {
        const MIN_ROWS: usize = 5;
        if enough >= MIN_ROWS {
            let fold = self.tenth(enough, &mut context.rng("stopping rows"));
            if fold.validation.count() >= MIN_ROWS {
                return fold;
            }
        }
        Fold { training: self.clone(), validation: self.recast(&[]) }
    }
}
