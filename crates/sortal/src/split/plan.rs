//! Which rows have which role, decided once for a run.

use serde::{Deserialize, Serialize};
use sortal_core::{Context, Result};

use super::{Fold, Parts, Rows, SplitKind, Test, Training, Validation};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    pub train: usize,
    /// Of those, the rows that only set the cut-offs of promises.
    pub reserved: usize,
    /// In a validation part that came with the data.
    pub validation: usize,
    pub test: usize,
    /// Unreadable, or without a known label or any weight.
    pub skipped: usize,
}

/// How the rows were split, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SplitSummary {
    pub kind: SplitKind,
    /// The column of groups or of times.
    pub column: Option<String>,
    pub reason: String,
}

/// The roles of the main part's examples, by their positions. It outlasts changes to their features.
pub struct SplitPlan {
    kind: SplitKind,
    training: Vec<usize>,
    reserved: Vec<usize>,
    test: Vec<usize>,
}

/// A plan, applied to the examples that it was made for.
pub struct Split<'a> {
    pub training: Rows<'a, Training>,
    /// A part that came with the data.
    pub validation: Option<Rows<'a, Validation>>,
    /// Training rows that fit and choose nothing but the cut-offs of promises.
    pub reserved: Option<Rows<'a, Validation>>,
    pub test: Option<Rows<'a, Test>>,
    pub counts: RowCounts,
}

impl SplitPlan {
    /// `test_share` applies if there is no test part; with too few rows to spare any, nothing is tested.
    /// `reserved_share` says how much of the training rows the promises need.
    pub fn new(
        parts: &Parts,
        test_share: f64,
        reserved_share: impl FnOnce(&Rows<Training>) -> Result<Option<f64>>,
        context: &Context,
    ) -> Result<Self> {
        let kind = parts.main.split_kind();
        let all: Rows<Training> = Rows::all(&parts.main, kind);
        let mut plan = Self { kind, training: (0..all.count()).collect(), reserved: Vec::new(), test: Vec::new() };
        if parts.test.is_none() && test_share > 0.0 {
            let partition = all.hold_out(test_share, &mut context.rng("test rows"));
            if !all.select(&partition.fitted).folds(2, &mut context.rng("folds")).is_empty() {
                plan.training = partition.fitted;
                plan.test = partition.held_out;
            }
        }
        // Reserved rows buy a guarantee, which holds only if new rows are drawn as they are.
        let is_tested = parts.test.is_some() || !plan.test.is_empty();
        if is_tested && kind.splitter().is_exchangeable() {
            let training = all.select(&plan.training);
            if let Some(share) = reserved_share(&training)? {
                let partition = training.hold_out(share, &mut context.rng("reserved rows"));
                let in_all = |positions: Vec<usize>| positions.iter().map(|&index| plan.training[index]).collect();
                (plan.training, plan.reserved) = (in_all(partition.fitted), in_all(partition.held_out));
            }
        }
        Ok(plan)
    }

    pub fn apply<'a>(&self, parts: &'a Parts) -> Split<'a> {
        let all: Rows<Training> = Rows::all(&parts.main, self.kind);
        let validation = parts.validation.as_ref().map(|part| part.all_for_validation());
        let test = match &parts.test {
            Some(part) => Some(part.all_for_testing()),
            None => (!self.test.is_empty()).then(|| all.recast(&self.test)),
        };
        let mut counts = RowCounts {
            train: self.training.len() + self.reserved.len(),
            reserved: self.reserved.len(),
            validation: validation.as_ref().map_or(0, Rows::count),
            test: test.as_ref().map_or(0, Rows::count),
            skipped: 0,
        };
        let read: usize = parts.iter().map(|part| part.data.rows()).sum();
        counts.skipped = read - counts.train - counts.validation - counts.test;
        let reserved = (!self.reserved.is_empty()).then(|| all.recast(&self.reserved));
        Split { training: all.select(&self.training), validation, reserved, test, counts }
    }

    pub fn summary(&self, parts: &Parts) -> SplitSummary {
        let data = parts.main.data;
        let (column, reason) = match self.kind {
            SplitKind::Stratified => (None, "no groups or times were named"),
            SplitKind::Grouped => (data.layout.group.clone(), "groups were named"),
            SplitKind::Temporal => (data.options.order.time.clone(), "a column of times was named"),
        };
        SplitSummary { kind: self.kind, column, reason: reason.into() }
    }
}

impl<'a> Split<'a> {
    /// The training rows beside the validation part, which takes the place of folds.
    pub fn given_fold(&self) -> Option<Fold<'a>> {
        self.validation.clone().map(|validation| Fold { training: self.training.clone(), validation })
    }
}
