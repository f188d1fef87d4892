//! Nested cross-validation: each outer fold's probabilities come from a model that was chosen, fitted and calibrated without it.

use super::run::Run;
use crate::calibrate::Calibrator;
use crate::select;
use crate::split::{Fold, HeldOut, Rows, Training};

pub struct Nested<'a> {
    pub folds: Vec<Fold<'a>>,
    /// For each head, of the folds' validation rows end to end.
    pub probabilities: Vec<HeldOut>,
}

pub fn cross_validate<'a>(run: &Run, training: &Rows<'a, Training>) -> Option<Nested<'a>> {
    if training.count() > select::NESTED_ROWS || run.request.deadline.is_some() {
        return None;
    }
    let score = |Fold { training, validation }: &Fold| {
        let selection = select::select(training, None, &run.request, run.context, &mut Vec::new()).ok()?;
        // Calibration that meets one class alone learns to be sure of it.
        let labels = &selection.held_out[0].targets.labels;
        if selection.held_out.len() == 1 && labels.iter().min() == labels.iter().max() {
            return None;
        }
        let calibrated = |(scores, held_out)| {
            Calibrator::choose(run.options.calibrating.calibration, held_out).0.probabilities(scores)
        };
        let scores = selection.ensemble.scores(&validation.view());
        Some(validation.scored(scores.into_iter().zip(&selection.held_out).map(calibrated).collect()))
    };
    let folds = training.folds(5, &mut run.context.rng("outer folds"));
    let by_fold: Vec<_> = folds.iter().map(score).collect::<Option<_>>()?;
    (!folds.is_empty()).then(|| Nested { probabilities: HeldOut::joined(by_fold), folds })
}
