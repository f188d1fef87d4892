//! What a model keeps of its training for reports and explanations.

use std::path::Path;

use sortal_core::{Context, Result};

use super::fit::Fit;
use super::insight::insight;
use super::run::Run;
use crate::evaluate::Contents;
use crate::explain::neighbours::{Fingerprints, MAX_EXAMPLES};
use crate::features::{BaselineValue, Space, separations};
use crate::model::{Model, Record, Summary};
use crate::monitor::Monitoring;
use crate::options::Configuration;
use crate::predict::Predictor;
use crate::split::{Rows, Split, Training};

const BASELINE_ROWS: usize = 10_000;

/// Without the split, the figures, the doubtful labels and the curves, which come later.
pub fn new(
    run: &Run,
    Split { training, reserved, validation, .. }: &Split,
    fit: &Fit,
    predictor: &Predictor,
    monitoring: &Monitoring,
    reliance: Vec<(String, f64)>,
) -> Result<Record> {
    let Run { options, context, .. } = *run;
    let data = training.origin().data();
    let space = &monitoring.novelty.detector.space;
    let mut summary = Summary {
        version: env!("CARGO_PKG_VERSION").into(),
        data: file_name(&data.path),
        rows: fit.counts,
        split: None,
        seed: context.seed(),
        calibration: options.calibrating.calibration,
        balanced_classes: run.request.balances_classes,
        multiclass: options.multiclass,
        separation: Vec::new(),
        leaderboard: fit.leaderboard.clone(),
        suspects: Vec::new(),
        insight: None,
        importances: reliance.clone(),
        augmentations: options.augmentations(),
        network: fit.network.clone(),
    };
    // A network separates its own training rows well even if it has learned nothing useful.
    if !fit.has_learned_features {
        summary.separation =
            separations(&predictor.extractor, training, context).map_err(|error| error.at(&data.path))?;
    }
    if run.needs_figures {
        summary.insight = Some(insight(predictor, space, &fit.leaderboard, reliance, training, context)?);
    }
    // The rows of a cluster's sample have no place that could be looked up.
    let keeps_examples = run.needs_figures && run.cluster.is_none() && !options.no_examples;
    let mut configuration = Configuration {
        seed: context.seed(),
        reading: data.options.clone(),
        training: options.clone(),
        decisions: run.decisions.clone(),
    };
    configuration.training.model = options.named_model().map(String::from);
    Ok(Record {
        options: Some(configuration),
        summary,
        evaluation: None,
        baselines: BaselineValue::of(&training.sample(BASELINE_ROWS, &mut context.rng("typical"))),
        fingerprints: keeps_examples.then(|| fingerprints(predictor, space, training, context)),
        contents: keeps_examples.then(|| Contents::new(training, reserved.iter().chain(validation))).flatten(),
    })
}

/// The curves come last, so that a time limit, or a fit that fails on few rows, costs nothing else.
pub fn add_curves(run: &Run, model: &mut Model, fit: &Fit) {
    if let (Some(insight), Some(leader), None) = (&mut model.record.summary.insight, &fit.leader, run.cluster) {
        insight.curves = leader.curves(&fit.folds, &run.context.until(run.end())).ok();
    }
}

fn fingerprints(predictor: &Predictor, space: &Space, training: &Rows<Training>, context: &Context) -> Fingerprints {
    let examples = training.sample(MAX_EXAMPLES, &mut context.rng("examples"));
    let labeller = predictor.labeller();
    let heads = examples.heads();
    let origin = examples.origin();
    let name =
        |index: usize| [origin.locate(index), labeller.label(heads.iter().map(|head| head.labels[index] as usize))];
    Fingerprints::new(&examples, space, name, context)
}

/// The last part of a path, with the one before it if that part is only called "train".
fn file_name(path: &str) -> String {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match path.parent() {
        Some(parent) if name(&path).eq_ignore_ascii_case("train") => name(parent),
        _ => name(&path),
    }
}
