use std::path::Path;
use std::time::Instant;

use rayon::prelude::*;
use sortal_core::{Context, Result, Unit};

use super::distributed::{self, Cluster, Refit};
use super::evaluation::Basis;
use super::evaluator::{Ruled, Rules, Source};
use super::model::Head;
use super::prepare::Split;
use super::{Evaluation, Exhibits, Model, Summary, Trainer, checks, suspects};
use crate::calibrate::Calibrator;
use crate::data::Data;
use crate::data::scores::{HeldOut, StoredScores};
use crate::data::split::{Fold, Rows, Training, Validation};
use crate::decide::novelty::{DEFAULT_RATE, Detector, OodDistance, OodThreshold};
use crate::decide::{Evidence, Policy};
use crate::explain::neighbours::{Fingerprints, MAX_EXAMPLES};
use crate::features::{BaselineValue, separations};
use crate::models::network::NetworkKind;
use crate::notice::Notice;
use crate::select::{self, Request, Selection};
use crate::shift::profile::Profile;

/// With up to this many rows and no test part, the whole choice of model is cross-validated.
/// Beyond, choosing among a few settings flatters the figures by less than their noise.
const NESTED_ROWS: usize = 1500;
/// The share of a time limit that goes to choosing and fitting; the rest is for what follows.
const SEARCH_SHARE: f64 = 0.85;

const BASELINE_ROWS: usize = 10_000;

/// A model, and how it did on rows that it never saw.
#[non_exhaustive]
pub struct Trained {
    pub model: Model,
    pub evaluation: Evaluation,
}

impl Trainer {
    /// Fits, calibrates and tests a model.
    pub fn train(&self, data: Data) -> Result<Trained> {
        self.run(data, None, true)
    }

    /// Fits and calibrates a model on all rows, for a caller who tests it. The model has no figures.
    pub fn fit(&self, data: Data) -> Result<(Model, Vec<Notice>)> {
        let Trained { model, evaluation } = Self { test_size: Some(0.0), ..self.clone() }.run(data, None, false)?;
        Ok((Model { evaluation: None, ..model }, evaluation.notices))
    }

    /// Trains on the rows of a cluster. `sample` has some of them, with every class, and has a
    /// validation part and a test part that are not among them.
    pub fn train_on(&self, cluster: &dyn Cluster, sample: Data) -> Result<Trained> {
        self.run(sample, Some(cluster), true)
    }

    fn run(&self, mut data: Data, cluster: Option<&dyn Cluster>, needs_figures: bool) -> Result<Trained> {
        let (context, mut started) = (&self.context, Instant::now());
        let (recipe, mut request, mut notices) = (self.recipe()?, self.request(&data)?, Vec::new());
        cluster.map_or(Ok(()), |_| distributed::check(self, &request, &data))?;
        let (mut extractor, classes, mut parts) = self.prepare(&mut data, &request, &mut notices)?;
        let read = parts.iter().map(|part| part.frame.rows).sum();
        if data.groups.is_some() {
            let training = self.split(&data, &parts, &classes, cluster.is_none())?.training;
            checks::of_groups(&training, &classes).map_err(|error| error.at(&data.path))?;
        }
        // The other networks draw fresh variants in each epoch.
        if recipe.as_ref().is_none_or(|recipe| recipe.kind == NetworkKind::Mlp) {
            self.add_variants(&data, &classes, &extractor, &mut parts)?;
        }
        if extractor.reads_pictures() {
            started = Instant::now();
        }
        request.deadline = self.time_limit.and_then(|limit| started.checked_add(limit.mul_f64(SEARCH_SHARE)));
        let (mut network, mut network_run) = (None, None);
        if let Some(recipe) = &recipe {
            (network, network_run) =
                self.train_network((recipe, &request), (&data, &classes), &mut extractor, &mut parts, &mut notices)?;
            if network.is_none() {
                self.add_variants(&data, &classes, &extractor, &mut parts)?;
                request = self.frozen_request(&request)?;
            }
        }
        let split = self.split(&data, &parts, &classes, cluster.is_none())?;
        let mut counts = split.counts(read);
        let Split { training, validation, reserved, test } = split;
        request.scores_all_rows = test.is_none() && needs_figures;
        let mut rules = self.rules(&training, &classes)?;
        notices.extend(checks::outliers(&data, &training, &extractor.column_names()));
        notices.extend(checks::of_training(
            &training,
            &classes,
            &extractor.column_names(),
            self.decisions.choose_labels() || self.balances_classes,
        ));

        let in_data = |error: sortal_core::Error| error.at(&data.path);
        let has_learned_features = network.as_ref().is_some_and(|member| member.hidden.is_none());
        // Learned features part the rows that taught them, however poor they are.
        let separation = match has_learned_features {
            true => Vec::new(),
            false => separations(&extractor, &training, context).map_err(in_data)?,
        };
        let detector = Detector::fit(&training, context).map_err(in_data)?;
        let mut selection = match network {
            Some(member) => Selection::of(member, self.calibration_fold(&training, validation)?),
            None => select::select(&training, validation, &request, context, &mut notices).map_err(in_data)?,
        };
        // Features that were learned from the training rows look different on any others.
        let profile = match has_learned_features {
            true => Profile::fit(&selection.folds[0].validation, &detector.space, context),
            false => Profile::fit(&training, &detector.space, context),
        };
        if let Some(cluster) = cluster {
            let refit =
                Refit { data: &data, classes: &classes, extractor: &extractor, sample: &training, request: &request };
            let survey = refit.run(cluster, &mut selection, context)?;
            (counts.train, counts.skipped) = (survey.rows, survey.skipped);
            rules = self.rules_for(vec![survey.totals], false, &classes)?;
        }
        // The final model never saw a validation part, so it can be calibrated on its own scores.
        if data.validation.is_some() && selection.ensemble.members.len() == 1 {
            let held = &selection.folds[0].validation;
            selection.held_out = held.scored(selection.ensemble.scores(held.frame(), held.rows()));
        }
        let Selection { ensemble, held_out: scores, folds, leaderboard, leader, .. } = selection;
        notices.extend(checks::of_solvers(&ensemble));

        let _task = context.task("Calibrating and testing", 0, Unit::Items);
        let (calibrators, held_out): (Vec<Calibrator>, Vec<HeldOut>) =
            scores.iter().map(|scores| Calibrator::choose(self.calibration, scores)).unzip();
        let distances = self.held_out_distances(&folds)?;
        let held_out_rows: Vec<usize> = folds.iter().flat_map(|fold| fold.validation.rows()).copied().collect();
        let stored = StoredScores::bounded_rows(&held_out[0].targets.labels, classes.len());
        let head = |((calibrator, policy), held_out): ((Calibrator, &Policy), &HeldOut)| Head {
            calibrator,
            policy: policy.clone(),
            held_out: StoredScores::new(&held_out.select(&stored)),
        };
        let mut model = Model {
            format: super::FORMAT_VERSION,
            heads: calibrators.into_iter().zip(&rules.policies).zip(&held_out).map(head).collect(),
            ood_threshold: OodThreshold::fit(&distances, self.decisions.unfamiliar_rate.unwrap_or(DEFAULT_RATE)),
            held_out_distances: stored.iter().map(|&row| distances[row]).collect::<Vec<_>>().into(),
            summary: Summary {
                version: env!("CARGO_PKG_VERSION").into(),
                data: file_name(&data.path),
                rows: counts,
                seed: context.seed(),
                calibration: self.calibration,
                balanced_classes: self.balances_classes,
                multiclass: self.multiclass,
                separation,
                leaderboard,
                suspects: Vec::new(),
                insight: None,
                augmentations: self.augmentations.clone(),
                network: network_run,
            },
            layout: data.layout.clone(),
            classes,
            extractor,
            ensemble,
            detector,
            profile,
            baselines: BaselineValue::of(&training.sample(BASELINE_ROWS, &mut context.rng("typical"))),
            fingerprints: None,
            evaluation: None,
        };
        if needs_figures {
            // The rows of a sample have no place that could be looked up.
            model.fingerprints =
                (cluster.is_none() && !self.forgets_examples).then(|| model.fingerprints(&data, &training, context));
            model.summary.insight = Some(model.insight(&training, context)?);
        }
        let shown_suspects;
        (model.summary.suspects, shown_suspects) = suspects::find(
            &model.evaluator(),
            data.validation.as_deref().unwrap_or(&data),
            &held_out_rows,
            &held_out,
            &mut notices,
        );
        let evidence = model.evidence(held_out, &distances);
        model.fit_policies(&rules, &evidence, reserved.as_ref());
        notices.extend(checks::of_promises(&model.heads[0].policy.promises));

        let mut evaluation = match &test {
            Some(test) => model.test(data.test.as_deref().unwrap_or(&data), test, counts, notices, context),
            None => {
                let nested = (needs_figures && leader.is_some()).then(|| self.nested(&training, &request)).flatten();
                let (evidence, rows, scored) = match nested {
                    Some((held_out, folds)) => {
                        let rows = folds.iter().flat_map(|fold| fold.validation.rows()).copied().collect();
                        (model.evidence(held_out, &self.held_out_distances(&folds)?), rows, &data)
                    }
                    None => (evidence, held_out_rows, data.validation.as_deref().unwrap_or(&data)),
                };
                if rows.len() < counts.train && needs_figures {
                    let why = match leader {
                        Some(_) => "The others belong with all of some class, and can never be held out.",
                        None => "A network is fitted once, so only the rows that calibrate it are new to it.",
                    };
                    let message = format!("The figures rest on {} of the {} rows. {why}", rows.len(), counts.train);
                    notices.push(Notice::new("rows-not-scored", message));
                }
                let source = Source { data: scored, rows: &rows, basis: Basis::CrossValidated, counts };
                let evaluation =
                    model.evaluator().evaluate(&Ruled::cross_fitted(&rules, &evidence), &source, notices, context);
                Evaluation { raw_reliability: model.raw_reliability(&scores), ..evaluation }
            }
        };
        if let Some(epsilon) = self.adversarial.filter(|_| needs_figures) {
            for notice in evaluation.notices.iter_mut().filter(|notice| notice.kind == "no-signal") {
                notice.message += " Or attacks of this size hide the label: try a smaller --adversarial.";
            }
            evaluation.robustness = Some(match &test {
                Some(test) => model.robustness(data.test.as_deref().unwrap_or(&data), test, epsilon, context)?,
                None => model.robustness(
                    data.validation.as_deref().unwrap_or(&data),
                    &folds[0].validation,
                    epsilon,
                    context,
                )?,
            });
        }
        if let Some((insight, leader)) = model.summary.insight.as_mut().zip(leader).filter(|_| cluster.is_none()) {
            // The curves come last, so that a time limit, or a fit that fails on few rows, costs nothing else.
            let end = self.time_limit.and_then(|limit| started.checked_add(limit));
            insight.curves = leader.curves(&folds, &context.until(end)).ok();
        }
        evaluation.exhibits.suspects = shown_suspects;
        context.check()?;
        model.evaluation = Some(Evaluation { exhibits: Exhibits::default(), ..evaluation.clone() });
        Ok(Trained { model, evaluation })
    }

    /// How far each held-out row is from the other rows of its fold.
    fn held_out_distances(&self, folds: &[Fold]) -> Result<Vec<OodDistance>> {
        let measure = |Fold { training, validation }: &Fold| {
            Ok(Detector::fit(training, &self.context)?.measure(validation.frame(), validation.rows()))
        };
        Ok(folds.par_iter().map(measure).collect::<Result<Vec<_>>>()?.concat())
    }

    /// For few rows: each fold's probabilities from a model that was chosen, fitted and calibrated
    /// without it, and their rows.
    fn nested<'a>(&self, training: &Rows<'a, Training>, request: &Request) -> Option<(Vec<HeldOut>, Vec<Fold<'a>>)> {
        if training.count() > NESTED_ROWS || request.deadline.is_some() {
            return None;
        }
        let score = |training: &Rows<Training>, held: &Rows<Validation>| {
            let selection = select::select(training, None, request, &self.context, &mut Vec::new()).ok()?;
            // Calibration that meets one class alone learns to be sure of it.
            let labels = selection.folds.iter().flat_map(|fold| &fold.validation.targets().labels);
            (labels.clone().min() != labels.max() || selection.held_out.len() > 1).then_some(())?;
            let scores = selection.ensemble.scores(held.frame(), held.rows()).into_iter().zip(&selection.held_out);
            Some(
                held.scored(
                    scores
                        .map(|(scores, held_out)| {
                            Calibrator::choose(self.calibration, held_out).0.probabilities(scores)
                        })
                        .collect(),
                ),
            )
        };
        let folds = training.folds(5, &mut self.context.rng("outer folds"));
        let mut scored = folds.iter().map(|fold| score(&fold.training, &fold.validation));
        let mut heads = scored.next()??;
        for more in scored {
            heads.iter_mut().zip(&more?).for_each(|(head, more)| head.extend(more));
        }
        Some((heads, folds))
    }
}

impl Model {
    fn fingerprints(&self, data: &Data, training: &Rows<Training>, context: &Context) -> Fingerprints {
        let examples = training.sample(MAX_EXAMPLES, &mut context.rng("examples"));
        let (evaluator, heads) = (self.evaluator(), examples.heads());
        let name = |index: usize| {
            [
                data.inputs.locate(examples.rows()[index]),
                evaluator.label(heads.iter().map(|head| head.labels[index] as usize)),
            ]
        };
        Fingerprints::new(&examples, &self.detector.space, name, context)
    }

    fn evidence(&self, heads: Vec<HeldOut>, distances: &[OodDistance]) -> Vec<Evidence> {
        heads
            .into_iter()
            .map(|probabilities| Evidence { probabilities, is_familiar: self.are_familiar(distances) })
            .collect()
    }

    fn fit_policies(&mut self, rules: &Rules, out_of_fold: &[Evidence], reserved: Option<&Rows<Validation>>) {
        let reserved = reserved.map(|rows| {
            let (probabilities, distances) = self.assess(rows.frame(), rows.rows());
            self.evidence(rows.scored(probabilities), &distances)
        });
        for (index, head) in self.heads.iter_mut().enumerate() {
            head.policy = rules.fit(&head.policy, &out_of_fold[index], reserved.as_ref().map(|heads| &heads[index]));
        }
    }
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
