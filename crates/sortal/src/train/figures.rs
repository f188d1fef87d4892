//! The figures of a model that has just been trained: on its test rows, or else cross-validated.

use sortal_core::Result;
use sortal_core::flags::ADVERSARIAL;

use super::fit::Fit;
use super::nested::Nested;
use super::run::Run;
use super::{monitoring, suspects};
use crate::calibrate::{Calibration, Calibrator};
use crate::decide::Evidence;
use crate::evaluate::{Basis, Evaluation, Ruled, Source};
use crate::metrics::ByGroup;
use crate::model::Model;
use crate::notice::{Notice, NoticeKind};
use crate::predict::Head;

use crate::split::{Fold, HeldOut, Split, SplitKind, SplitSummary};
use crate::stats::Estimate;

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
        Some(test) => tester.test(test, Basis::Test, fit.counts, std::mem::take(&mut run.notices), run.context),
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

/// Where subjects were found, new rows may yet come from the known ones. This is the accuracy on those.
pub fn of_known_subjects(
    run: &Run,
    splitting: &SplitSummary,
    model: &Model,
    split: &Split,
    fit: &Fit,
) -> Option<Estimate> {
    let is_open = run.needs_figures && splitting.was_found && splitting.kind == SplitKind::Grouped;
    let leader = fit.leader.as_ref().filter(|_| is_open)?;
    let fold = split.training.fold_within_groups(run.context);
    let heads = leader.held_out(&fold, &run.context.until(run.end())).ok()?;
    let decisions = |(scores, head): (&HeldOut, &Head)| {
        // The leader of a blend is on a scale of its own.
        let is_alone = model.predictor.ensemble.members.len() == 1;
        let calibrator =
            if is_alone { head.calibrator.clone() } else { Calibrator::choose(Calibration::Platt, scores).0 };
        let probabilities = head.policy.at_priors(calibrator.probabilities(scores.values.clone()));
        Vec::from_iter(probabilities.iter_rows().map(|row| head.policy.decide(row)))
    };
    let decisions: Vec<Vec<usize>> = heads.iter().zip(&model.predictor.heads).map(decisions).collect();
    let is_right =
        |row: usize| heads.iter().zip(&decisions).all(|(head, own)| own[row] == head.targets.labels[row] as usize);
    Some(ByGroup::new(&heads[0].targets).share(|row| Some(is_right(row))))
}

fn cross_validated(
    run: &mut Run,
    model: &Model,
    split: &Split,
    fit: &Fit,
    mut evidence: Vec<Evidence>,
) -> Result<Evaluation> {
    let mut rows = fit.held_out.clone();
    let is_on_validation_part = match &fit.nested {
        Some(Nested { folds, probabilities }) => {
            rows = Fold::held_out(folds);
            let distances = monitoring::held_out_distances(folds, run.context)?;
            let distances = model.monitoring.novelty.doubt.stretched(distances, &probabilities[0].values);
            let is_familiar = model.monitoring.novelty.threshold.are_familiar(&distances);
            evidence = Evidence::of_heads(probabilities.clone(), &is_familiar);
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
        } else if !rows.targets().times.is_empty() {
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
    evaluation.is_refitted = !rows.targets().times.is_empty() && !is_on_validation_part && fit.leader.is_some();
    Ok(evaluation)
}
