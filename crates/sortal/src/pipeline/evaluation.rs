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
use crate::metrics::{ClassMetrics, Curves, Metrics, Outcomes, Reliability, multi_label, weighted_mean};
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
    pub basis: Basis,
    pub metrics: Metrics,
    pub baseline: Baseline,
    /// Of two classes, the one that the curves and the average precision are about.
    pub positive: Option<String>,
    pub per_class: IndexMap<String, ClassMetrics>,
    pub confusion: Confusion,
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
        let examples =
            examples::gather(vec![(&data, frame)], &self.classes, self.is_multi_label(), context, &mut notices)?;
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
        let count = evidence.rows.len();
        let costs: Vec<_> =
            self.heads.iter().map(|head| |truth: usize, decision: usize| head.policy.cost(truth, decision)).collect();
        let shares: Vec<Dense<f64>> =
            self.heads.iter().map(|head| Dense::new(count, head.shares.len(), head.shares.repeat(count))).collect();
        let (mut outcomes, mut guesses, mut cheapest_cost) = (Vec::new(), Vec::new(), 0.0);
        for (index, (head, Scores { values, truth, .. })) in self.heads.iter().zip(&evidence.probabilities).enumerate()
        {
            let decisions = values.iter_rows().map(|row| head.policy.decide(row)).collect();
            let own =
                Outcomes { truth, probabilities: values, decisions, cost: &costs[index], positive: head.positive };
            guesses.push(Outcomes {
                probabilities: &shares[index],
                decisions: vec![argmax(&head.shares); count],
                ..own
            });
            outcomes.push(own);
            let cheapest = head.policy.cheapest(&head.shares);
            let paid: Vec<f64> = truth.labels.iter().map(|&label| head.policy.cost(label as usize, cheapest)).collect();
            cheapest_cost += weighted_mean(&paid, &truth.weights) / self.heads.len() as f64;
        }
        let is_multi_label = self.is_multi_label();
        let metrics = |heads: &[Outcomes]| {
            if is_multi_label { multi_label::metrics(heads, context) } else { heads[0].metrics(context) }
        };
        let name = |head: usize, class: usize| self.classes[if is_multi_label { head } else { class }].clone();
        let curves = |(head, own): (usize, &Outcomes)| {
            own.curves().into_iter().map(move |(class, curves)| (name(head, class), curves))
        };
        let mut evaluation = Evaluation {
            classes: self.classes.clone(),
            rows,
            basis: evidence.basis,
            metrics: metrics(&outcomes),
            baseline: Baseline {
                class: self.label(self.heads.iter().map(|head| argmax(&head.shares))),
                metrics: metrics(&guesses),
                cheapest_class: self.label(self.heads.iter().map(|head| head.policy.cheapest(&head.shares))),
                cheapest_cost,
            },
            positive: outcomes[0].positive.filter(|_| !is_multi_label).map(|class| name(0, class)),
            per_class: self
                .classes
                .iter()
                .cloned()
                .zip(outcomes.iter().flat_map(|own| own.per_class().split_off(is_multi_label.into())))
                .collect(),
            confusion: if is_multi_label {
                Confusion::Labels(outcomes.iter().map(Outcomes::confusion).collect())
            } else {
                Confusion::Classes(outcomes[0].confusion())
            },
            curves: outcomes.iter().enumerate().flat_map(curves).collect(),
            reliability: if is_multi_label { multi_label::reliability(&outcomes) } else { outcomes[0].reliability() },
            notices,
            mistakes: mistakes::most_confident(self, evidence.data, evidence.rows, &outcomes),
        };
        evaluation.notices.extend(checks::of_result(&evaluation));
        evaluation
    }
}
