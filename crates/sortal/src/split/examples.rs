//! Featurised rows with their targets, before they have a role.

use foldhash::{HashMap, HashSet};

use super::{Rows, SplitKind, Targets, Test, Training, Validation};
use crate::data::Data;
use crate::data::frame::Frame;

/// The usable rows of some data, with what is known of each.
pub struct Examples<'d> {
    pub data: &'d Data,
    /// One row for each of the data's, and then any variants.
    pub frame: Frame,
    /// The row of each example.
    pub(super) rows: Vec<usize>,
    pub(super) targets: Targets,
    pub(super) classes: usize,
    /// Where rows may have several labels: for each label, 0 or 1 for each row of the frame.
    /// `targets.labels` then only guides the split.
    pub(super) tags: Vec<Vec<u32>>,
    /// For an augmented row, the frame's rows that are variants of it. They are no examples.
    pub(super) variants: HashMap<usize, Vec<usize>>,
    /// The frame's rows that are exact copies of an earlier one.
    pub(super) repeats: HashSet<usize>,
    pub(super) kind: SplitKind,
    /// The frame's rows whose class is none of the model's. They are no examples.
    pub(super) strangers: Vec<usize>,
}

/// Augmented copies of some rows, from [`Rows::variants`].
pub struct Variants {
    pub(super) sources: Vec<usize>,
    pub(super) frame: Frame,
}

/// The examples of data that may have come with parts of its own.
pub struct Parts<'d> {
    pub main: Examples<'d>,
    pub validation: Option<Examples<'d>>,
    pub test: Option<Examples<'d>>,
}

impl<'d> Parts<'d> {
    pub fn iter(&self) -> impl Iterator<Item = &Examples<'d>> {
        [&self.main].into_iter().chain(&self.validation).chain(&self.test)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Examples<'d>> {
        [&mut self.main].into_iter().chain(&mut self.validation).chain(&mut self.test)
    }
}

impl<'d> Examples<'d> {
    /// `labels` has one for each of `rows`, and each row is a group of its own.
    pub(super) fn new(data: &'d Data, frame: Frame, rows: Vec<usize>, labels: Vec<u32>, classes: usize) -> Self {
        let of_rows = |all: &Vec<f64>| rows.iter().map(|&row| all[row]).collect();
        let weights = data.weights.as_ref().map_or_else(|| vec![1.0; rows.len()], of_rows);
        let times = data.times.as_ref().map(of_rows).unwrap_or_default();
        let targets = Targets { labels, weights, groups: rows.clone(), times };
        let kind = match (&data.times, &data.groups) {
            (Some(_), _) => SplitKind::Temporal,
            (None, Some(_)) => SplitKind::Grouped,
            (None, None) => SplitKind::Stratified,
        };
        Self {
            data,
            frame,
            rows,
            targets,
            classes,
            tags: Vec::new(),
            variants: HashMap::default(),
            repeats: HashSet::default(),
            kind,
            strangers: Vec::new(),
        }
    }

    /// Every readable row, each counting once, for features that are fitted without labels.
    pub fn unlabelled(data: &'d Data, frame: Frame) -> Self {
        let rows: Vec<usize> = (0..frame.rows).filter(|row| !frame.unreadable.contains_key(row)).collect();
        let count = rows.len();
        let mut examples = Self::new(data, frame, rows, vec![0; count], 1);
        examples.targets.weights.fill(1.0);
        examples
    }

    pub fn add_variants(&mut self, Variants { sources, frame }: Variants) {
        for (&source, row) in sources.iter().zip(self.frame.rows..) {
            self.variants.entry(source).or_default().push(row);
            self.tags.iter_mut().for_each(|tag| tag.push(tag[source]));
        }
        self.frame.append_variants(&sources, frame);
    }

    /// `times` has one for each row of the data.
    pub fn order_by(&mut self, times: &[f64]) {
        self.targets.times = self.rows.iter().map(|&row| times[row]).collect();
        self.kind = SplitKind::Temporal;
    }

    pub fn split_kind(&self) -> SplitKind {
        self.kind
    }

    pub fn all_for_training(&self) -> Rows<'_, Training> {
        Rows::all(self, self.kind)
    }

    pub fn all_for_validation(&self) -> Rows<'_, Validation> {
        Rows::all(self, self.kind)
    }

    pub fn all_for_testing(&self) -> Rows<'_, Test> {
        Rows::all(self, self.kind)
    }
}
