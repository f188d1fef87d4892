//! How good a model is on rows that it never saw.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;
use sortal_core::{Context, Result};

use super::mistakes::{self, Mistake};
use super::{Model, checks, examples};
use crate::data::Data;
use crate::data::scores::Scores;
use crate::data::split::{Rows, Test};
use crate::metrics::{ClassMetrics, Curves, Metrics, Outcomes, Reliability};
use crate::notice::Notice;
use crate::stats::argmax;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    pub train: usize,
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

/// The figures of a model on labelled rows. It dereferences to its [`Metrics`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    pub classes: Vec<String>,
    pub rows: RowCounts,
    pub basis: Basis,
    pub metrics: Metrics,
    pub baseline: Baseline,
    /// Of two classes, the one that the curves and the average precision are about.
    pub positive: Option<String>,
    pub per_class: IndexMap<String, ClassMetrics>,
    /// Rows by true class (outer) and decision (inner).
    pub confusion: Vec<Vec<usize>>,
    pub curves: IndexMap<String, Curves>,
    pub reliability: Reliability,
    pub notices: Vec<Notice>,
    /// The most confident first. They show the data, so only the report holds them.
    #[serde(skip)]
    pub mistakes: Vec<Mistake>,
}

impl Deref for Evaluation {
    type Target = Metrics;
    fn deref(&self) -> &Metrics {
        &self.metrics
    }
}

/// Probabilities of labelled rows, and where those rows are.
pub(super) struct Evidence<'a, Role> {
    pub data: &'a Data,
    pub rows: &'a [usize],
    /// For each head.
    pub probabilities: Vec<Scores<Role>>,
    pub basis: Basis,
}

impl Model {
    /// Scores the model on labelled data; of a folder that is split into parts, on its test part.
    pub fn evaluate(&self, data: Data, context: &Context) -> Result<Evaluation> {
        let data = data.into_test_part();
        data.labels()?;
        let mut notices = data.notices.clone();
        let frame = self.extractor.extract(&data, context)?;
        let examples = examples::gather(vec![(&data, frame)], &self.classes, context, &mut notices)?;
        let test = examples[0].all_for_testing();
        let rows = RowCounts { test: test.count(), skipped: data.rows() - test.count(), ..self.summary.rows };
        Ok(self.judge(self.test(&data, &test), rows, notices, context))
    }

    pub(super) fn test<'a>(&self, data: &'a Data, test: &'a Rows<Test>) -> Evidence<'a, Test> {
        Evidence {
            data,
            rows: test.rows(),
            probabilities: test.scored(self.probabilities(test.frame(), test.rows())),
            basis: Basis::Test,
        }
    }

    pub(super) fn judge<Role>(
        &self,
        evidence: Evidence<Role>,
        rows: RowCounts,
        notices: Vec<Notice>,
        context: &Context,
    ) -> Evaluation {
        let (head, Scores { values: probabilities, truth, .. }) = (&self.heads[0], &evidence.probabilities[0]);
        let cost = |truth: usize, decision: usize| head.policy.cost(truth, decision);
        let decisions = probabilities.iter_rows().map(|row| head.policy.decide(row)).collect();
        let outcomes = Outcomes { truth, probabilities, decisions, cost: &cost, positive: head.positive() };

        let (count, commonest) = (truth.labels.len(), argmax(&head.shares));
        let shares = Dense::new(count, head.shares.len(), head.shares.repeat(count));
        let guesses = Outcomes { probabilities: &shares, decisions: vec![commonest; count], ..outcomes };
        let cheapest = head.policy.decide(&head.shares);
        let costs: Vec<f64> = truth.labels.iter().map(|&label| cost(label as usize, cheapest)).collect();
        let name = |class: usize| self.classes[class].clone();
        let mut evaluation = Evaluation {
            classes: self.classes.clone(),
            rows,
            basis: evidence.basis,
            metrics: outcomes.metrics(context),
            baseline: Baseline {
                class: name(commonest),
                metrics: guesses.metrics(context),
                cheapest_class: name(cheapest),
                cheapest_cost: crate::metrics::weighted_mean(&costs, &truth.weights),
            },
            positive: outcomes.positive.map(name),
            per_class: self.classes.iter().cloned().zip(outcomes.per_class()).collect(),
            confusion: outcomes.confusion(),
            curves: outcomes.curves().into_iter().map(|(class, curves)| (name(class), curves)).collect(),
            reliability: outcomes.reliability(),
            notices,
            mistakes: mistakes::most_confident(self, evidence.data, evidence.rows, &outcomes),
        };
        evaluation.notices.extend(checks::of_result(&evaluation));
        evaluation
    }
}
