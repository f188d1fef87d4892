//! Fits what judges new data: the distance from the training rows, and their histograms.

use sortal_core::{Context, Result, parallel};

use super::fit::Fit;
use super::run::Run;
use crate::decide::Evidence;
use crate::monitor::{Monitoring, Profile};
use crate::novelty::{DEFAULT_RATE, Detector, Doubt, Limits, Novelty, OodDistance, OodThreshold};
use crate::predict::Predictor;
use crate::split::{Fold, Split, StoredScores};

/// Also gives each head's held-out probabilities, with which of their rows are familiar.
pub fn fit(
    run: &Run,
    predictor: &Predictor,
    reliance: &[(String, f64)],
    split: &Split,
    fit: &Fit,
) -> Result<(Monitoring, Vec<Evidence>)> {
    let in_data = |error: sortal_core::Error| error.at(&split.training.origin().data().path);
    let detector = Detector::fit(&split.training, run.context).map_err(in_data)?;
    // Features that were learned from the training rows look different on any others.
    let profile = if fit.has_learned_features {
        Profile::fit(&fit.held_out, &detector.space, run.context)
    } else {
        Profile::fit(&split.training, &detector.space, run.context)
    };
    let distances = held_out_distances(&fit.folds, run.context)?;
    let is_embedded = predictor.extractor.dtype().is_some();
    let doubt = if is_embedded { Doubt::fit(&distances, &fit.probabilities[0].values) } else { Doubt::default() };
    let distances = doubt.stretched(distances, &fit.probabilities[0].values);
    let is_bounded = is_embedded && !crate::select::is_table(&split.training);
    let threshold = OodThreshold::fit(&distances, run.decisions.unfamiliar_rate.unwrap_or(DEFAULT_RATE), is_bounded);
    let labels = &fit.probabilities[0].targets.labels;
    let names = if split.training.is_multi_label() { fit.probabilities.len() } else { split.training.classes() };
    let stored = StoredScores::bounded_rows(labels, names);
    let limits = Limits::fit(&split.training, &predictor.extractor.column_names(), reliance);
    let monitoring = Monitoring {
        novelty: Novelty { detector, threshold, limits, doubt },
        profile,
        held_out_scores: fit.probabilities.iter().map(|head| StoredScores::new(&head.select(&stored))).collect(),
        held_out_distances: Vec::from_iter(stored.iter().map(|&row| distances[row])).into(),
    };
    Ok((monitoring, Evidence::of_heads(fit.probabilities.clone(), &threshold.are_familiar(&distances))))
}

/// How far each held-out row is from the other rows of its fold.
pub fn held_out_distances(folds: &[Fold], context: &Context) -> Result<Vec<OodDistance>> {
    let measure =
        |Fold { training, validation }: &Fold| Ok(Detector::fit(training, context)?.measure(&validation.view()));
    Ok(parallel::try_map(folds.iter(), measure)?.concat())
}
