//! How good a model is on rows that it never saw.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Delivery, Exhibits, UnknownClasses};
use crate::metrics::{Answered, ClassMetrics, Curves, Metrics, Reliability};
use crate::notice::{Notice, NoticeKind};
use crate::split::RowCounts;
use crate::stats::Estimate;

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
    /// Where Sortal found subjects: the accuracy on further rows of those that the model learned from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_subjects: Option<Estimate>,
    /// Where some rows are of classes that the model lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown_classes: Option<UnknownClasses>,
    /// Whether the saved model also learned from the test rows, after the same recipe was tested without them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refitted: bool,
    pub notices: Vec<Notice>,
    #[serde(skip)]
    pub exhibits: Exhibits,
}

impl Evaluation {
    /// Without what shows or quotes single rows.
    pub(crate) fn to_store(&self) -> Self {
        let without_cells = |notice: &Notice| match notice.kind {
            NoticeKind::StrayCells => Notice::new(notice.kind, "Some words among numbers or dates counted as missing."),
            NoticeKind::Outliers => Notice::new(notice.kind, "Some numbers lie very far from the rest."),
            _ => notice.clone(),
        };
        Self {
            exhibits: Exhibits::default(),
            notices: self.notices.iter().map(without_cells).collect(),
            ..self.clone()
        }
    }
}

impl Deref for Evaluation {
    type Target = Metrics;
    fn deref(&self) -> &Metrics {
        &self.metrics
    }
}

/// A model's accuracy with and without the attack that it was trained against.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Robustness {
    pub epsilon: f64,
    pub rows: usize,
    pub clean_accuracy: f64,
    pub robust_accuracy: f64,
}
