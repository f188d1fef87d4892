//! The figures of a model that has just been trained: on its test rows, or else cross-validated.

use sortal_core::Result;
use sortal_core::flags::ADVERSARIAL;

use super::fit::Fit;
use super::run::Run;
use super::{monitoring, suspects};
use crate::calibrate::Calibrator;
use crate::decide::Evidence;
use crate::evaluate::{Basis, Evaluation, Ruled, Source};
use crate::model::Model;
use crate::notice::{Notice, NoticeKind};
use crate::select;
use crate::split::{Fold, HeldOut, Rows, Split, Training};

/// With up to this many rows and no test part, the whole choice of model is cross-validated.
/// Beyond, choosing among a few settings flatters the figures by less than their noise.
const NESTED_ROWS: usize = 1500;

/// The run's notices go into the evaluation, and the labels that look wrong into the model.
pub fn evaluate(
    run: &mut Run,
    model: &mut Model,
    split: &Split,
    fit: &Fit,
    evidence: Vec<Evidence>,
) -> Result<Evaluation> {
    let tester = model.tester();
    let (suspects, shown) =
        suspects::find(&tester.evaluator, &fit.held_out.origin(), &fit.probabilities, &mut run.notices);
    run.notices.extend(model.predictor.heads[0].policy.unmade_promises());
    let mut evaluation = match &split.test {
        Some(test) => tester.test(test, fit.counts, std::mem::take(&mut run.notices), run.context),
        None => cross_validated(run, model, split, fit, evidence)?,
    };
    if let Some(epsilon) = run.options.adversarial.filter(|_| run.needs_figures) {
        for notice in evaluation.notices.iter_mut().filter(|notice| notice.kind == NoticeKind::NoSignal) {
            notice.append(format!(" Or attacks of this size hide the label: try a smaller {ADVERSARIAL}."));
        }
        evaluation.robustness = Some(match &split.test {
            Some(test) => model.stressor().robustness(test, epsilon, run.context)?,
            None => model.stressor().robustness(&fit.folds[0].validation, epsilon, run.context)?,
        });
    }
    evaluation.exhibits.suspects = shown;
    model.record.summary.suspects = suspects;
    Ok(evaluation)
}

fn cross_validated(
    run: &mut Run,
    model: &Model,
    split: &Split,
    fit: &Fit,
    mut evidence: Vec<Evidence>,
) -> Result<Evaluation> {
    let mut rows = fit.held_out.clone();
    let can_nest = run.needs_figures && fit.leader.is_some() && run.request.deadline.is_none();
    let is_on_validation_part = match can_nest.then(|| nested(run, &split.training)).flatten() {
        Some((probabilities, folds)) => {
            rows = Fold::held_out(&folds);
            let is_familiar = if split.validation.is_some() {
                // The distances so far are of the validation part's rows.
                model.monitoring.novelty.threshold.are_familiar(&monitoring::held_out_distances(&folds, run.context)?)
            } else {
                let positions = rows.origin().positions_in(&fit.held_out.origin());
                positions.iter().map(|at| at.is_none_or(|at| evidence[0].is_familiar[at])).collect()
            };
            evidence = Evidence::of_heads(probabilities, &is_familiar);
            false
        }
        None => split.validation.is_some(),
    };
    let scored = rows.count();
    let all = fit.counts.train;
    if run.needs_figures && is_on_validation_part {
        let message = format!(
            "The figures rest on the {scored} validation rows, which also chose the model. Test rows would be a fairer check."
        );
        run.notices.push(Notice::new(NoticeKind::RowsNotScored, message));
    } else if run.needs_figures && scored < all {
        let why = if fit.leader.is_none() && fit.folds.len() == 1 {
            "A network is fitted once, so only the rows that calibrate it are new to it."
        } else if rows.origin().data().times.is_some() {
            "The earliest have none before them to learn from."
        } else {
            "The others belong with all of some class, and can never be held out."
        };
        run.notices.push(Notice::new(
            NoticeKind::RowsNotScored,
            format!("The figures rest on {scored} of the {all} rows. {why}"),
        ));
    }
    let tester = model.tester();
    let source = Source { origin: rows.origin(), basis: Basis::CrossValidated, counts: fit.counts };
    let ruled = Ruled::cross_fitted(&fit.rules, &evidence);
    let mut evaluation = tester.evaluator.evaluate(&ruled, &source, std::mem::take(&mut run.notices), run.context);
    evaluation.raw_reliability = tester.raw_reliability(&fit.scores);
    Ok(evaluation)
}

/// For few rows: each outer fold's probabilities from a model that was chosen, fitted and calibrated without it.
fn nested<'a>(run: &Run, training: &Rows<'a, Training>) -> Option<(Vec<HeldOut>, Vec<Fold<'a>>)> {
    if training.count() > NESTED_ROWS {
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
    (!folds.is_empty()).then(|| (HeldOut::joined(by_fold), folds))
}
