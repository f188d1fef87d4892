//! Drift. Tells three kinds of change apart: in the inputs, in the class shares, and in how the label
//! follows from the inputs. The three tests share one budget of false alarms.

mod accuracy;
mod concept;
mod drift;
mod findings;
mod inputs;
mod profile;
mod shares;

use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Tensor};

use crate::data::frame::Frame;
use crate::novelty::{Novelty, OodDistance};
use crate::predict::Predictor;
use crate::split::{HeldOut, StoredScores};
pub use drift::Monitor;
pub use findings::{Change, ConceptShift, CovariateShift, LabelShift, Shift};
pub use profile::Profile;

/// The chance of a false alarm that each test may use; together, 5%.
pub const INPUTS_RISK: f64 = 0.02;
pub const SHARES_RISK: f64 = 0.015;
pub const CONCEPT_RISK: f64 = 0.015;

/// How many independent rows one row is worth, given groups and copies.
#[derive(Clone, Copy)]
pub struct Worth {
    pub batch: f64,
    pub reference: f64,
}

/// What a model keeps of its training in order to judge new data, and to change its decision rules.
#[derive(Clone, Serialize, Deserialize)]
pub struct Monitoring {
    pub novelty: Novelty,
    pub profile: Profile,
    /// For each head, calibrated probabilities of held-out training rows.
    pub held_out_scores: Vec<StoredScores>,
    /// Of the same rows.
    pub held_out_distances: Tensor<OodDistance>,
}

impl Monitoring {
    pub fn held_out(&self) -> Vec<HeldOut> {
        self.held_out_scores.iter().map(StoredScores::restore).collect()
    }

    /// Fails unless it suits the predictor, whose frames are like `frame`.
    pub fn check(&self, predictor: &Predictor, frame: &Frame) -> Result<()> {
        let classes = predictor.head_width();
        self.novelty.detector.check(frame)?;
        self.profile.check(
            &self.novelty.detector.space,
            frame,
            if predictor.is_multi_label() { 1 } else { classes },
        )?;
        let scores_fit = self.held_out_scores.len() == predictor.heads.len()
            && self.held_out_scores.iter().all(|scores| scores.fits(self.held_out_distances.len(), classes));
        Error::unless_sound(scores_fit, "the held-out scores and the classes")
    }
}
