//! Chooses, fits and calibrates a predictor on featurised data. No diagnostic is paid for here.

use sortal_core::{Result, Task, Unit};

use super::featurise::Featurised;
use super::nested::{self, Nested};
use super::networks::{self, Learned};
use super::run::Run;
use super::{checks, distributed};
use crate::calibrate::{Calibration, Calibrator, Hedge};
use crate::decide::{Evidence, Rules};
use crate::features::{Plan, Style};
use crate::models::network::NetworkRun;
use crate::novelty::Novelty;
use crate::predict::{Head, Predictor};
use crate::select::{self, Ensemble, Leader, Selection, Standing};
use crate::split::{Fold, HeldOut, RowCounts, Rows, Split, Validation};

/// How a predictor came about.
pub struct Fit<'a> {
    pub folds: Vec<Fold<'a>>,
    /// The folds' validation rows, end to end.
    pub held_out: Rows<'a, Validation>,
    /// Each head's scores of those rows, and their cross-fitted probabilities.
    pub scores: Vec<HeldOut>,
    pub probabilities: Vec<HeldOut>,
    /// With few rows and no test part.
    pub nested: Option<Nested<'a>>,
    pub rules: Rules,
    pub counts: RowCounts,
    pub leaderboard: Vec<Standing>,
    pub leader: Option<Leader>,
    pub network: Option<NetworkRun>,
    /// Whether the features themselves were learned from the training rows.
    pub has_learned_features: bool,
    /// Shows progress for as long as the run goes on.
    _task: Task,
}

/// The predictor's cut-offs are left to [`policies`].
pub fn predictor<'a>(
    run: &mut Run,
    featurised: &Featurised,
    split: &Split<'a>,
    learned: Learned,
) -> Result<(Predictor, Fit<'a>)> {
    let Featurised { extractor, classes, parts, layout, .. } = featurised;
    let data = parts.main.data;
    run.request.scores_all_rows = split.test.is_none() && run.needs_figures && run.request.recipe.is_empty();
    let has_learned_features = learned.member.is_some();
    let mut selection = match learned.member {
        Some(member) => already_fitted(
            Ensemble::of(member),
            learned.run.as_ref().map_or(0, |it| it.fitting_rows),
            networks::calibration_fold(run, split)?,
        ),
        None => select::select(&split.training, split.given_fold(), &run.request, run.context, &mut run.notices)
            .map_err(|error| error.at(&data.path))?,
    };
    let mut network = learned.run;
    if let Some(log) = &selection.ensemble.members[0].first().heads.log {
        let [fitting, stopping] = selection.fold_rows;
        network =
            Some(networks::describe(run, &log.history, [fitting, stopping, selection.folds[0].validation.count()]));
    }
    let mut counts = RowCounts { fitted: Some(selection.fitted), ..split.counts };
    let mut rules = run.rules(&split.training, classes)?;
    if let Some(cluster) = run.cluster {
        let survey = distributed::refit(run, cluster, featurised, &split.training, &mut selection)?;
        counts.train = survey.rows;
        counts.fitted = Some(survey.rows);
        counts.skipped = survey.skipped;
        rules = Rules::new(run.decisions, &[survey.totals], classes, false, run.request.balances_classes)?;
    }
    let Selection { ensemble, held_out: mut scores, folds, leaderboard, leader, .. } = selection;
    let held_out = Fold::held_out(&folds);
    // The final model never saw a validation part, so it can be calibrated on its own scores.
    if split.validation.is_some() && ensemble.members.len() == 1 {
        scores = held_out.scored(ensemble.scores(&held_out.view()));
    }
    run.notices.extend(checks::of_solvers(&ensemble));

    let _task = run.context.task("Calibrating and testing", 0, Unit::Items);
    let mut heads = Vec::new();
    let mut probabilities = Vec::new();
    let is_nested = run.request.scores_all_rows && (leader.is_some() || leaderboard.len() > 1);
    let mut nested = is_nested.then(|| nested::cross_validate(run, &split.training)).flatten();
    let method = run.options.calibrating.calibration;
    for (head, (scores, policy)) in scores.iter().zip(&rules.policies).enumerate() {
        let (mut calibrator, mut calibrated) = Calibrator::choose(method, scores);
        let outer = nested.as_mut().map(|nested| &mut nested.probabilities[head]);
        if let Some(hedge) = Hedge::fit(&calibrated, outer.as_deref()).filter(|_| method == Calibration::Auto) {
            for own in outer.into_iter().chain([&mut calibrated]) {
                own.values = hedge.apply(own.values.clone());
            }
            calibrator = calibrator.hedged(hedge);
        }
        heads.push(Head { calibrator, policy: policy.clone() });
        probabilities.push(calibrated);
    }
    let predictor =
        Predictor { classes: classes.clone(), layout: layout.clone(), extractor: extractor.clone(), ensemble, heads };
    let fit = Fit {
        folds,
        held_out,
        scores,
        probabilities,
        nested,
        rules,
        counts,
        leaderboard,
        leader,
        network,
        has_learned_features,
        _task,
    };
    Ok((predictor, fit))
}

/// Of a model that was fitted without the fold's validation rows.
fn already_fitted(ensemble: Ensemble, fitted: usize, fold: Fold) -> Selection {
    Selection {
        held_out: fold.validation.scored(ensemble.scores(&fold.validation.view())),
        fold_rows: [fold.training.count(), 0],
        fitted,
        folds: vec![fold],
        ensemble,
        leaderboard: Vec::new(),
        plan: Plan::new(Style::Scaled, 0),
        leader: None,
    }
}

/// Fits each head's cut-offs: on the reserved rows if there are any, with the folds' evidence as the guide.
pub fn policies(predictor: &mut Predictor, novelty: &Novelty, split: &Split, fit: &Fit, out_of_fold: &[Evidence]) {
    let reserved = split.reserved.as_ref().map(|rows| {
        let probabilities = predictor.probabilities(&rows.view());
        let is_familiar = novelty.are_familiar(&rows.view(), &probabilities);
        Evidence::of_heads(rows.scored(probabilities), &is_familiar)
    });
    for (index, head) in predictor.heads.iter_mut().enumerate() {
        head.policy = fit.rules.fit(&head.policy, &out_of_fold[index], reserved.as_ref().map(|heads| &heads[index]));
    }
}
