//! Calibration and decision rules for the scores of any classifier.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Error, Result};

use super::{Labeller, Prediction};
use crate::calibrate::{Calibration, Calibrator};

use crate::decide::{Decisions, Evidence, Policy};
use crate::models::learner::check_rows;
use crate::notice::Notice;
use crate::split::{HeldOut, Targets};

/// Turns scores into calibrated probabilities and decisions. A score is a logit, the logarithm of
/// a probability or a margin; there is one for each class.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decider {
    classes: Vec<String>,
    calibrator: Calibrator,
    policy: Policy,
}

fn check_scores(scores: &Dense<f64>, classes: usize) -> Result<()> {
    if classes > 1 && scores.cols() == classes && scores.values().iter().all(|score| score.is_finite()) {
        Ok(())
    } else {
        Err(Error::input("there must be two or more classes, and a finite score for each"))
    }
}

impl Decider {
    /// The scores must come from a classifier that never saw their rows. `labels` are places in `classes`.
    pub fn fit(
        classes: Vec<String>,
        scores: Dense<f64>,
        labels: &[u32],
        weights: &[f64],
        calibration: Calibration,
        decisions: &Decisions,
    ) -> Result<Self> {
        check_scores(&scores, classes.len())?;
        check_rows(scores.rows(), labels, weights, classes.len())?;
        decisions.check(&classes, false, false)?;
        let rows: Vec<usize> = (0..labels.len()).filter(|&row| weights[row] > 0.0).collect();
        let targets = Targets::independent(labels.into(), weights.into()).select(&rows);
        let mut policy = Policy::new(&targets.class_totals(classes.len()));
        let (calibrator, probabilities) =
            Calibrator::choose(calibration, &HeldOut::given(scores.select(&rows), targets));
        let goals = decisions.apply(&mut policy, &classes)?;
        policy.keep_promises(&goals, &Evidence { probabilities, is_familiar: vec![true; rows.len()] }, None);
        Ok(Self { classes, calibrator, policy })
    }

    /// The promises that could not be made.
    pub fn notices(&self) -> Vec<Notice> {
        self.policy.unmade_promises()
    }

    /// The same calibration, deciding by these costs alone.
    pub fn with_costs(&self, costs: &crate::Costs) -> Result<Self> {
        let costs = Some(costs.for_classes(&self.classes)?);
        Ok(Self { policy: Policy { costs, threshold: None, ..self.policy.clone() }, ..self.clone() })
    }

    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    pub fn predict(&self, scores: Dense<f64>) -> Result<Vec<Prediction>> {
        check_scores(&scores, self.classes.len())?;
        let labeller = Labeller { classes: &self.classes, policies: vec![&self.policy], is_multi_label: false };
        let probabilities = self.policy.at_priors(self.calibrator.probabilities(scores));
        let predict = |(row, number): (&[f64], usize)| {
            labeller.prediction(number.to_string(), [(row, self.policy.rule(row))].into_iter(), None)
        };
        Ok(probabilities.iter_rows().zip(1..).map(predict).collect())
    }
}
