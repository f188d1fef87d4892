use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;
use sortal_core::{Error, Result, Tensor};

use super::evaluator::Evaluator;
use super::{Evaluation, RowCounts, Summary};
use crate::calibrate::Calibrator;
use crate::data::Layout;
use crate::data::frame::Frame;
use crate::data::scores::{HeldOut, StoredScores};
use crate::decide::novelty::{Detector, OodDistance, OodThreshold};
use crate::decide::{Goal, Policy};
use crate::explain::neighbours::Fingerprints;
use crate::features::{BaselineValue, Extractor};
use crate::models::Fitted;
use crate::read::Reader;
use crate::select::member::{Ensemble, Member};
use crate::shift::profile::Profile;

/// The version of the model file that this release writes.
pub const FORMAT_VERSION: u32 = 2;
/// A row is shown by some of this many columns.
const SHOWN_COLUMNS: usize = 12;

/// A trained model: all that is needed to go from a file to a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    /// Of the file that it came from, or would go to.
    #[serde(skip)]
    pub(crate) format: u32,
    pub(crate) classes: Vec<String>,
    pub(crate) layout: Layout,
    pub(crate) extractor: Extractor,
    pub(crate) ensemble: Ensemble,
    pub(crate) heads: Vec<Head>,
    pub(crate) detector: Detector,
    #[serde(rename = "frontier")]
    pub(crate) ood_threshold: OodThreshold,
    /// Of the rows of the heads' held-out probabilities.
    #[serde(rename = "held_out_remoteness")]
    pub(crate) held_out_distances: Tensor<OodDistance>,
    pub(crate) profile: Profile,
    /// For each column.
    #[serde(rename = "typical")]
    pub(crate) baselines: Vec<BaselineValue>,
    pub(crate) fingerprints: Option<Fingerprints>,
    pub(crate) summary: Summary,
    /// Absent once the decision rules have been changed, since it was earned under the old ones.
    pub(crate) evaluation: Option<Evaluation>,
}

/// What turns one set of scores into a decision.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub calibrator: Calibrator,
    pub policy: Policy,
    /// Calibrated probabilities of held-out training rows.
    pub held_out: StoredScores,
}

impl Model {
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Whether a row may have several labels, each with a probability of its own.
    pub fn is_multi_label(&self) -> bool {
        self.layout.tagging.is_some()
    }

    /// Whether it reads pictures, alone or beside other columns.
    pub fn reads_pictures(&self) -> bool {
        self.extractor.reads_pictures()
    }

    /// Whether its training columns had no names, so that it reads columns by their position.
    pub fn is_headerless(&self) -> bool {
        self.layout.headerless.is_some()
    }

    /// Whether predictions come with a set of classes.
    pub fn gives_sets(&self) -> bool {
        self.heads[0].policy.promise(Goal::Coverage).is_some()
    }

    /// What the model is and how it was chosen.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Its figures when it was trained, unless its decision rules have been changed since.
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
        self.extractor.reader(&self.layout)
    }

    pub(crate) fn evaluator(&self) -> Evaluator<'_> {
        let relied_on =
            self.summary.insight.iter().flat_map(|insight| &insight.reliance).map(|(name, _)| name.as_str());
        let fields = self.extractor.fields().iter().map(|field| field.name.as_str());
        let mut columns: IndexSet<&str> = relied_on.chain(fields.take(SHOWN_COLUMNS)).collect();
        columns.truncate(SHOWN_COLUMNS);
        Evaluator {
            classes: &self.classes,
            policies: self.heads.iter().map(|head| &head.policy).collect(),
            is_multi_label: self.is_multi_label(),
            columns: columns.into_iter().collect(),
        }
    }

    /// The names of what one head chooses among.
    pub(crate) fn head_classes(&self, head: usize) -> Vec<String> {
        match self.is_multi_label() {
            true => vec![format!("not {}", self.classes[head]), self.classes[head].clone()],
            false => self.classes.clone(),
        }
    }

    /// The member with the largest share.
    pub(crate) fn leading_member(&self) -> &Member {
        let share = |member: &Member| {
            self.summary.leaderboard.iter().find(|it| it.model == member.name).map_or(0.0, |it| it.share)
        };
        let members = &self.ensemble.members;
        members.iter().max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or(&members[0])
    }

    /// Each head's scores as probabilities at the training shares.
    pub(crate) fn calibrated(&self, scores: Vec<Dense<f64>>) -> Vec<Dense<f64>> {
        scores.into_iter().zip(&self.heads).map(|(scores, head)| head.calibrator.probabilities(scores)).collect()
    }

    /// Those probabilities, and how far each row is from the training rows.
    pub(crate) fn assess(&self, frame: &Frame, rows: &[usize]) -> (Vec<Dense<f64>>, Vec<OodDistance>) {
        (self.calibrated(self.ensemble.scores(frame, rows)), self.detector.measure(frame, rows))
    }

    pub(crate) fn are_familiar(&self, distances: &[OodDistance]) -> Vec<bool> {
        distances.iter().map(|&distances| self.ood_threshold.novelty(distances) <= 1.0).collect()
    }

    pub(crate) fn held_out(&self) -> Vec<HeldOut> {
        self.heads.iter().map(|head| head.held_out.restore()).collect()
    }

    /// Fails unless every shape and index is in order, so that no stored model can cause a panic.
    pub(crate) fn check(&self) -> Result<()> {
        let (heads, classes) = if self.is_multi_label() { (self.classes.len(), 2) } else { (1, self.classes.len()) };
        Error::unless_sound(classes >= 2 && heads >= 1 && self.heads.len() == heads, "the classes")?;
        let RowCounts { train, reserved, validation, test, skipped } = self.summary.rows;
        Error::unless_sound(
            [train, reserved, validation, test, skipped].iter().all(|&rows| rows < usize::MAX / 8),
            "the rows",
        )?;
        let frame = self.extractor.empty_frame()?;
        self.ensemble.check(&frame, heads, classes)?;
        self.detector.check(&frame)?;
        Error::unless_sound(self.baselines.len() == frame.columns.len(), "the typical values and the columns")?;
        self.fingerprints.iter().try_for_each(Fingerprints::check)?;
        self.profile.check(&self.detector.space, &frame, if self.is_multi_label() { 1 } else { classes })?;
        for head in &self.heads {
            Error::unless_sound(
                head.held_out.fits(self.held_out_distances.len(), classes),
                "the held-out scores and the classes",
            )?;
            head.calibrator.check(classes)?;
            head.policy.check(classes)?;
        }
        Ok(())
    }
}
