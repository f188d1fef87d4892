//! Which rows have which role, decided once for a run.

use serde::{Deserialize, Serialize};
use sortal_core::{Context, Result};

use super::{Fold, Parts, Rows, SplitKind, Targets, Test, Training, Validation};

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
    /// Those that the saved model was fitted on. Absent for a model from before they were counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fitted: Option<usize>,
}

/// How the rows were split, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SplitSummary {
    pub kind: SplitKind,
    /// The column of groups or of times.
    pub column: Option<String>,
    pub reason: String,
    /// Whether Sortal found the groups or the order itself.
    #[serde(default)]
    pub was_found: bool,
}

const TEST_SHARE: f64 = 0.2;
/// A test of fewer independent rows, in equally common classes, says too little.
const TELLING_TEST: f64 = 36.0;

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
    /// `test_share` applies if there is no test part. Without one, rows are kept aside only if they are enough to tell something,
    /// or if the model `is_fitted_once` and so cannot be cross-validated.
    /// `reserved_share` says how much of the training rows the promises need.
    pub fn new(
        parts: &Parts,
        test_share: Option<f64>,
        is_fitted_once: bool,
        reserved_share: impl FnOnce(&Rows<Training>) -> Result<Option<f64>>,
        context: &Context,
    ) -> Result<Self> {
        let kind = parts.main.split_kind();
        let all: Rows<Training> = Rows::all(&parts.main, kind);
        let mut plan = Self::without_test(parts);
        let share = test_share.unwrap_or(TEST_SHARE);
        if parts.test.is_none() && share > 0.0 {
            let partition = all.hold_out(share, &mut context.rng("test rows"));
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
        let can_cross_validate = !is_fitted_once && parts.validation.is_none() && plan.reserved.is_empty();
        if test_share.is_none() && can_cross_validate && share * telling_rows(&all, kind) < TELLING_TEST {
            return Ok(Self::without_test(parts));
        }
        Ok(plan)
    }

    /// Every row of the main part is for training.
    pub fn without_test(parts: &Parts) -> Self {
        let training = (0..parts.main.rows.len()).collect();
        Self { kind: parts.main.kind, training, reserved: Vec::new(), test: Vec::new() }
    }

    /// Whether its test rows are the latest, which the saved model should not go without.
    pub fn tests_on_the_latest(&self) -> bool {
        self.kind == SplitKind::Temporal && !self.test.is_empty()
    }

    pub fn apply<'a>(&self, parts: &'a Parts) -> Split<'a> {
        let all: Rows<Training> = Rows::all(&parts.main, self.kind);
        let validation = parts.validation.as_ref().map(|part| part.all_for_validation());
        let test = match &parts.test {
            Some(part) => Some(part.all_for_testing()),
            None => (!self.test.is_empty()).then(|| all.recast(&self.test)),
        };
        let mut counts = RowCounts {
            train: all.count() - self.test.len(),
            reserved: self.reserved.len(),
            validation: validation.as_ref().map_or(0, Rows::count),
            test: test.as_ref().map_or(0, Rows::count),
            skipped: 0,
            fitted: None,
        };
        let read: usize = parts.iter().map(|part| part.data.rows()).sum();
        counts.skipped = read - counts.train - counts.validation - counts.test;
        let reserved = (!self.reserved.is_empty()).then(|| all.recast(&self.reserved));
        Split { training: all.select(&self.training), validation, reserved, test, counts }
    }
}

fn telling_rows(all: &Rows<Training>, kind: SplitKind) -> f64 {
    if kind != SplitKind::Temporal || all.is_multi_label() {
        return all.balanced_size();
    }
    // The latest rows say more of the future than earlier folds do, so each counts here, however alike they are.
    let Targets { labels, weights, .. } = all.targets().clone();
    Targets::independent(labels, weights).balanced_size(all.classes())
}

impl<'a> Split<'a> {
    /// The training rows beside the validation part, which takes the place of folds.
    pub fn given_fold(&self) -> Option<Fold<'a>> {
        self.validation.clone().map(|validation| Fold { training: self.training.clone(), validation })
    }
}
