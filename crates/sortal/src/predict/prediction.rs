use serde::Serialize;
use sortal_core::Error;

use super::Unknown;
use crate::decide::{Policy, Ruling};
use crate::notice::NoticeKind;

/// Whether a prediction can be acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    Unreadable,
    /// Unlike the training data, so the probabilities may not hold.
    Unfamiliar,
    /// Better left to a person.
    Unsure,
    Ok,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::Unfamiliar => "unfamiliar",
            Self::Unsure => "unsure",
            Self::Ok => "ok",
        }
    }
}

/// What the model says of one input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// The file's path as given, the row's number from 1, or the value of the id column.
    pub id: String,
    /// The decision of least expected cost. Several labels are joined by `|`.
    pub label: Option<String>,
    /// The probability of `label`; with several labels, of the least certain yes or no.
    pub confidence: Option<f64>,
    pub status: Status,
    /// The distance from the training data; above 1 is unfamiliar.
    pub novelty: Option<f64>,
    /// Why it is unfamiliar, where one cause can be named.
    pub reason: Option<String>,
    pub(crate) unknowns: Vec<Unknown>,
    /// With a coverage, the classes that cannot be ruled out, likeliest first.
    pub set: Vec<String>,
    /// One per class, in the order of [`crate::Model::classes`]; empty if the input is unreadable.
    pub probabilities: Vec<f64>,
    /// Why the input is unreadable.
    pub problem: Option<Error>,
}

impl Prediction {
    pub(super) fn unreadable(id: String, problem: Error) -> Self {
        Self {
            id,
            label: None,
            confidence: None,
            status: Status::Unreadable,
            novelty: None,
            reason: None,
            unknowns: Vec::new(),
            set: Vec::new(),
            probabilities: Vec::new(),
            problem: Some(problem),
        }
    }

    /// The columns whose category training never had, each with that category. It counted as no evidence.
    pub fn unseen(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unknowns.iter().filter(|it| it.kind == NoticeKind::UnseenCategories).map(|it| (&*it.column, &*it.cell))
    }

    /// As `predict --json` and the server give it.
    pub fn to_json(&self, classes: &[String], has_sets: bool) -> serde_json::Value {
        let Self { id, label, confidence, status, novelty, .. } = self;
        let probabilities: serde_json::Value = classes.iter().zip(self.probabilities.iter().copied()).collect();
        let mut row = serde_json::json!({"id": id, "label": label, "confidence": confidence, "status": status, "novelty": novelty, "probabilities": probabilities});
        if let Some(reason) = &self.reason {
            row["reason"] = reason.as_str().into();
        }
        if self.unseen().next().is_some() {
            row["unseen"] = self.unseen().collect();
        }
        if has_sets {
            row["set"] = self.set.clone().into();
        }
        row
    }
}

/// The classes and how they are decided.
pub struct Labeller<'a> {
    pub classes: &'a [String],
    pub policies: Vec<&'a Policy>,
    pub is_multi_label: bool,
}

impl Labeller<'_> {
    /// The label that stands for one choice of each head.
    pub fn label(&self, choices: impl Iterator<Item = usize>) -> String {
        let chosen = choices.enumerate().filter_map(|(head, choice)| {
            if self.is_multi_label { (choice == 1).then_some(head) } else { Some(choice) }
        });
        chosen.map(|class| self.classes[class].as_str()).collect::<Vec<_>>().join("|")
    }

    /// From each head's probabilities and ruling.
    pub fn prediction<'a>(
        &self,
        id: String,
        heads: impl Iterator<Item = (&'a [f64], Ruling)>,
        novelty: Option<f64>,
    ) -> Prediction {
        let heads: Vec<(&[f64], Ruling)> = heads.collect();
        Prediction {
            id,
            label: Some(self.label(heads.iter().map(|(_, ruling)| ruling.decision))),
            confidence: heads
                .iter()
                .map(|(probabilities, ruling)| probabilities[ruling.decision])
                .min_by(f64::total_cmp),
            status: match novelty {
                Some(novelty) if novelty > 1.0 => Status::Unfamiliar,
                _ if heads[0].1.is_unsure => Status::Unsure,
                _ => Status::Ok,
            },
            novelty,
            reason: None,
            unknowns: Vec::new(),
            set: heads[0].1.set.iter().map(|&class| self.classes[class].clone()).collect(),
            probabilities: heads
                .iter()
                .flat_map(|(probabilities, _)| &probabilities[self.is_multi_label.into()..])
                .copied()
                .collect(),
            problem: None,
        }
    }
}
