use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;
use sortal_core::{Error, Result};

use super::{Labeller, Prediction};
use crate::calibrate::Calibrator;
use crate::data::frame::Frame;
use crate::data::view::View;
use crate::data::{Data, Layout};
use crate::decide::Policy;
use crate::features::Extractor;
use crate::novelty::Novelty;
use crate::select::Ensemble;

/// All that is needed to go from a file to probabilities and a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Predictor {
    pub classes: Vec<String>,
    pub layout: Layout,
    pub extractor: Extractor,
    pub ensemble: Ensemble,
    /// One, or one for each label if a row may have several.
    pub heads: Vec<Head>,
}

/// What turns one set of scores into a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub calibrator: Calibrator,
    pub policy: Policy,
}

impl Predictor {
    pub fn is_multi_label(&self) -> bool {
        self.layout.tagging.is_some()
    }

    /// The number of classes that each head chooses among.
    pub fn head_width(&self) -> usize {
        if self.is_multi_label() { 2 } else { self.classes.len() }
    }

    /// The names of what one head chooses among.
    pub fn head_classes(&self, head: usize) -> Vec<String> {
        if self.is_multi_label() {
            vec![format!("not {}", self.classes[head]), self.classes[head].clone()]
        } else {
            self.classes.clone()
        }
    }

    pub fn labeller(&self) -> Labeller<'_> {
        let policies = self.heads.iter().map(|head| &head.policy).collect();
        Labeller { classes: &self.classes, policies, is_multi_label: self.is_multi_label() }
    }

    /// Each head's scores as probabilities at the training shares.
    pub fn calibrated(&self, scores: Vec<Dense<f64>>) -> Vec<Dense<f64>> {
        scores.into_iter().zip(&self.heads).map(|(scores, head)| head.calibrator.probabilities(scores)).collect()
    }

    /// Each head's probabilities at the training shares.
    pub fn probabilities(&self, view: &View) -> Vec<Dense<f64>> {
        self.calibrated(self.ensemble.scores(view))
    }

    /// The same at the class shares where the model is used.
    pub fn probabilities_at_priors(&self, view: &View) -> Vec<Dense<f64>> {
        self.at_priors(self.probabilities(view))
    }

    fn at_priors(&self, probabilities: Vec<Dense<f64>>) -> Vec<Dense<f64>> {
        probabilities.into_iter().zip(&self.heads).map(|(own, head)| head.policy.at_priors(own)).collect()
    }

    /// For each row of `frame`, which holds those of `data` from `first` on.
    pub fn predict(&self, novelty: &Novelty, data: &Data, first: usize, frame: &Frame) -> Vec<Prediction> {
        let view = frame.all();
        let labeller = self.labeller();
        let probabilities = self.probabilities(&view);
        let novelties = novelty.with_reasons(&view, &probabilities);
        let probabilities = self.at_priors(probabilities);
        let mut unknowns = self.unknowns(&novelty.limits, data, frame);
        let predict = |(row, (novelty, reason)): (usize, (f64, Option<String>))| {
            let id = data.inputs.id(first + row);
            if let Some(problem) = frame.unreadable.get(&row) {
                return Prediction::unreadable(id, problem.clone().at(data.inputs.place(first + row)));
            }
            let heads = labeller
                .policies
                .iter()
                .zip(&probabilities)
                .map(|(policy, own)| (own.row(row), policy.rule(own.row(row))));
            Prediction {
                reason,
                unknowns: std::mem::take(&mut unknowns[row]),
                ..labeller.prediction(id, heads, Some(novelty))
            }
        };
        novelties.into_iter().enumerate().map(predict).collect()
    }

    /// Fails unless every shape and index is in order. Returns a frame of no rows, to check other parts against.
    pub fn check(&self) -> Result<Frame> {
        let heads = if self.is_multi_label() { self.classes.len() } else { 1 };
        let classes = self.head_width();
        Error::unless_sound(classes >= 2 && heads >= 1 && self.heads.len() == heads, "the classes")?;
        let frame = self.extractor.empty_frame()?;
        self.ensemble.check(&frame, heads, classes)?;
        for head in &self.heads {
            head.calibrator.check(classes)?;
            head.policy.check(classes)?;
        }
        Ok(frame)
    }
}
