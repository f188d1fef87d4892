use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;
use sortal_core::{Error, Result};

use super::{Evaluation, Summary};
use crate::calibrate::Calibrator;
use crate::data::Layout;
use crate::data::frame::Frame;
use crate::data::scores::StoredScores;
use crate::decide::Policy;
use crate::features::Extractor;
use crate::models::Fitted;
use crate::read::Reader;
use crate::select::member::Ensemble;

/// A trained model: all that is needed to go from a file to a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub(crate) classes: Vec<String>,
    pub(crate) layout: Layout,
    pub(crate) extractor: Extractor,
    pub(crate) ensemble: Ensemble,
    pub(crate) heads: Vec<Head>,
    pub(crate) summary: Summary,
    /// Absent only until training has tested the model.
    pub(crate) evaluation: Option<Evaluation>,
}

/// What turns one set of scores into a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    /// Each class's share of the training rows.
    pub shares: Vec<f64>,
    /// Of two classes, the one that is looked for.
    pub positive: Option<usize>,
    pub calibrator: Calibrator,
    pub policy: Policy,
    /// Calibrated probabilities of held-out training rows.
    pub held_out: Option<StoredScores>,
}

impl Model {
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Whether a row may have several labels, each with a probability of its own.
    pub fn is_multi_label(&self) -> bool {
        self.layout.tagging.is_some()
    }

    /// The label that stands for one choice of each head.
    pub(crate) fn label(&self, choices: impl Iterator<Item = usize>) -> String {
        let chosen = choices.enumerate().filter_map(|(head, choice)| {
            if self.is_multi_label() { (choice == 1).then_some(head) } else { Some(choice) }
        });
        chosen.map(|class| self.classes[class].as_str()).collect::<Vec<_>>().join("|")
    }

    /// What the model is and how it was chosen.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Its figures when it was trained.
    pub fn evaluation(&self) -> Option<&Evaluation> {
        self.evaluation.as_ref()
    }

    /// The fitted classifiers inside: for each member of a blend, one per label if a row may have
    /// several. They work on the model's own features and give scores, not probabilities.
    pub fn classifiers(&self) -> impl Iterator<Item = &Fitted> {
        self.ensemble.members.iter().flat_map(|member| &member.heads).filter_map(|classifier| classifier.fitted())
    }

    /// A reader that knows the training table's target, columns and header.
    pub fn reader(&self) -> Reader {
        Reader::remembering(
            self.layout.clone(),
            self.extractor.fields().iter().map(|field| field.name.clone()).collect(),
        )
    }

    /// For each head.
    pub(crate) fn probabilities(&self, frame: &Frame, rows: &[usize]) -> Vec<Dense<f64>> {
        self.ensemble
            .scores(frame, rows)
            .into_iter()
            .zip(&self.heads)
            .map(|(scores, head)| head.calibrator.probabilities(scores))
            .collect()
    }

    /// Fails unless every shape and index is in order, so that no stored model can cause a panic.
    pub(crate) fn check(&self) -> Result<()> {
        let (heads, classes) = if self.is_multi_label() { (self.classes.len(), 2) } else { (1, self.classes.len()) };
        Error::unless_sound(classes >= 2 && heads >= 1 && self.heads.len() == heads, "the classes")?;
        self.ensemble.check(&self.extractor.empty_frame()?, self.heads.len(), classes)?;
        for head in &self.heads {
            let scores_fit = head.held_out.as_ref().is_none_or(|stored| stored.fits(classes));
            Error::unless_sound(
                head.shares.len() == classes
                    && head.positive.is_none_or(|class| class < 2 && classes == 2)
                    && scores_fit,
                "the held-out scores and the classes",
            )?;
            head.calibrator.check(classes)?;
            head.policy.check(classes)?;
        }
        Ok(())
    }
}
