//! How good a model is on rows that it never saw.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sortal_core::{Context, Result};

use super::evaluator::{Ruled, Source};
use super::{Delivery, Exhibits, Model, Robustness, examples};
use crate::calibrate::{Calibration, Calibrator};
use crate::data::Data;
use crate::data::scores::Scores;
use crate::data::split::{Rows, Test};
use crate::features::Instance;
use crate::metrics::{Answered, ClassMetrics, Curves, Metrics, Reliability};
use crate::notice::Notice;

/// The report shows heat maps of this many pictures.
const EXPLAINED: usize = 6;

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

/// Which rows the figures were earned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Test,
    CrossValidated,
    /// Rows given after training, which may or may not be new to the model.
    Given,
}

/// Always guessing the commonest training class, with the training shares as probabilities.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baseline {
    pub class: String,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The class that is cheapest to decide for every row, and what that costs per row.
    pub cheapest_class: String,
    pub cheapest_cost: f64,
}

/// Rows by true class (outer) and decision (inner).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Confusion {
    Classes(Vec<Vec<usize>>),
    /// For each label, no before yes.
    Labels(Vec<Vec<Vec<usize>>>),
}

/// The figures of a model on labelled rows. It dereferences to its [`Metrics`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    pub classes: Vec<String>,
    pub rows: RowCounts,
    /// What a row is: "row" or "picture".
    pub inputs: String,
    pub basis: Basis,
    /// Without costs, every mistake costs 1.
    pub has_costs: bool,
    pub metrics: Metrics,
    pub baseline: Baseline,
    pub decisions: Delivery,
    /// Of two classes, the one that the curves and the average precision are about.
    pub positive: Option<String>,
    pub per_class: IndexMap<String, ClassMetrics>,
    pub confusion: Confusion,
    pub curves: IndexMap<String, Curves>,
    pub reliability: Reliability,
    /// Of the model's scores before calibration, if it changed them.
    pub raw_reliability: Option<Reliability>,
    /// The error among the most confident rows, the fewest first.
    pub answered: Vec<Answered>,
    /// After adversarial training.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robustness: Option<Robustness>,
    pub notices: Vec<Notice>,
    #[serde(skip)]
    pub exhibits: Exhibits,
}

impl Deref for Evaluation {
    type Target = Metrics;
    fn deref(&self) -> &Metrics {
        &self.metrics
    }
}

impl Model {
    /// Scores the model on labelled data; of a folder that is split into parts, on its test part.
    pub fn evaluate(&self, data: Data, context: &Context) -> Result<Evaluation> {
        let data = data.into_test_part();
        data.labels()?;
        let mut notices = data.notices.clone();
        let frame = self.extractor.extract(&data, context)?;
        let examples =
            examples::gather(vec![(&data, frame)], &self.classes, self.is_multi_label(), context, &mut notices)?;
        let test = examples[0].all_for_testing();
        notices.extend(self.trained_on(&data, test.frame(), test.rows()));
        let rows = RowCounts { test: test.count(), skipped: data.rows() - test.count(), ..self.summary.rows };
        Ok(Evaluation { basis: Basis::Given, ..self.test(&data, &test, rows, notices, context) })
    }

    pub(super) fn test(
        &self,
        data: &Data,
        test: &Rows<Test>,
        counts: RowCounts,
        notices: Vec<Notice>,
        context: &Context,
    ) -> Evaluation {
        let (evaluator, scores) = (self.evaluator(), self.ensemble.scores(test.frame(), test.rows()));
        let raw_reliability = self.raw_reliability(&test.scored(scores.clone()));
        let is_familiar = self.are_familiar(&self.detector.measure(test.frame(), test.rows()));
        let ruled = Ruled::new(&evaluator.policies, test.scored(self.calibrated(scores)), is_familiar);
        let source = Source { data, rows: test.rows(), basis: Basis::Test, counts };
        let mut evaluation = Evaluation { raw_reliability, ..evaluator.evaluate(&ruled, &source, notices, context) };
        if self.takes_pictures() && self.explains_quickly() {
            let (labels, mut seen) = (&ruled.head_targets[0].labels, foldhash::HashSet::default());
            let images = self.extractor.images(data);
            let is_first_right = |&index: &usize| {
                ruled.rulings[0][index].decision == labels[index] as usize && seen.insert(labels[index])
            };
            let explain = |index: usize| {
                self.reasons(
                    &Instance::new(&self.extractor, data, images.as_ref(), test.frame(), test.rows()[index]).ok()?,
                    context,
                )
                .ok()?
                .into_iter()
                .next()
            };
            evaluation.exhibits.reasons =
                (0..labels.len()).filter(is_first_right).take(EXPLAINED).filter_map(explain).collect();
        }
        evaluation
    }

    /// From each head's scores, unless calibration leaves them as they are.
    pub(super) fn raw_reliability<Role>(&self, scores: &[Scores<Role>]) -> Option<Reliability> {
        self.heads.iter().any(|head| head.calibrator.method() != Calibration::None).then(|| {
            let raw = |(own, head): (&Scores<Role>, &super::Head)| {
                head.policy.at_priors(Calibrator::None.probabilities(own.values.clone()))
            };
            let raw: Vec<_> = scores.iter().zip(&self.heads).map(raw).collect();
            Reliability::of(scores.iter().map(|head| &head.targets).zip(&raw))
        })
    }
}
