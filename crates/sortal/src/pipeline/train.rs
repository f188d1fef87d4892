use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use sortal_core::{Context, Error, Result, Unit};

use super::evaluation::{Basis, Evidence};
use super::model::Head;
use super::{Evaluation, Model, RowCounts, Summary, checks, contest, examples};
use crate::calibrate::{Calibration, Calibrator, MAX_MATRIX_CLASSES};
use crate::data::scores::{HeldOut, StoredScores};
use crate::data::split::{Examples, Rows, Test, Training, Validation};
use crate::data::{Data, Inputs};
use crate::decide::{Costs, Policy};
use crate::features::{Extractor, FeatureChoice, Reduce, separations};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::Params;
use crate::notice::Notice;
use crate::select::member::balancing_weights;
use crate::select::{self, Request, Selection};

/// With up to this many rows and no test part, the whole choice of model is cross-validated.
/// Beyond, choosing among a few settings flatters the figures by less than their rounding.
const NESTED_ROWS: usize = 1500;

/// The options of training. Every default is meant to be left alone.
#[derive(Clone, Default)]
pub struct Trainer {
    features: Vec<FeatureChoice>,
    model: Option<String>,
    settings: Params,
    multiclass: Multiclass,
    reduce: Option<Reduce>,
    calibration: Calibration,
    balances_classes: bool,
    costs: Option<Costs>,
    test_size: Option<f64>,
    time_limit: Option<Duration>,
    context: Context,
}

/// A model, and how it did on rows that it never saw.
#[non_exhaustive]
pub struct Trained {
    pub model: Model,
    pub evaluation: Evaluation,
}

struct Split<'a> {
    training: Rows<'a, Training>,
    validation: Option<Rows<'a, Validation>>,
    test: Option<Rows<'a, Test>>,
}

impl Trainer {
    /// Adds a feature map. With none, the data decides.
    pub fn features(mut self, features: FeatureChoice) -> Self {
        if !self.features.contains(&features) {
            self.features.push(features);
        }
        self
    }

    /// The kind of classifier, by its name in `--model`.
    pub fn model(self, name: &str) -> Self {
        Self { model: (name != "auto").then(|| name.into()), ..self }
    }

    /// Fixes a hyperparameter; the others are tuned.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    pub fn multiclass(self, multiclass: Multiclass) -> Self {
        Self { multiclass, ..self }
    }

    /// Reduces the features before the model sees them.
    pub fn reduce(self, reduce: Reduce) -> Self {
        Self { reduce: Some(reduce), ..self }
    }

    pub fn calibration(self, calibration: Calibration) -> Self {
        Self { calibration, ..self }
    }

    /// Makes every class count the same in fitting and, unless there are costs, in deciding.
    pub fn balance_classes(self) -> Self {
        Self { balances_classes: true, ..self }
    }

    pub fn costs(self, costs: Costs) -> Self {
        Self { costs: Some(costs), ..self }
    }

    /// The share of rows to test on, if the data has no test part. With 0, every row is trained
    /// on and the figures are cross-validated.
    pub fn test_size(self, share: f64) -> Self {
        Self { test_size: Some(share), ..self }
    }

    /// Bounds the time for choosing and fitting the model. Reading pictures is not counted.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// The seed, and where progress goes.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Fits, calibrates and tests a model.
    pub fn train(&self, data: Data) -> Result<Trained> {
        let (context, mut started) = (&self.context, Instant::now());
        let mut request = self.request(&data)?;
        let mut notices = Vec::new();
        let (extractor, classes, parts) = self.prepare(&data, &request, &mut notices)?;
        if let Inputs::Pictures(_) = data.inputs {
            started = Instant::now();
        }
        request.deadline = self.time_limit.and_then(|limit| started.checked_add(limit.mul_f64(0.9)));
        let Split { training, validation, test } = self.split(&data, &parts);
        let read: usize = parts.iter().map(|part| part.frame.rows).sum();
        let separation = separations(&extractor, &training, context).map_err(|error| error.at(&data.path))?;
        request.scores_all_rows = test.is_none();
        let mut rows = RowCounts {
            train: training.count(),
            validation: validation.as_ref().map_or(0, Rows::count),
            test: test.as_ref().map_or(0, Rows::count),
            skipped: 0,
        };
        rows.skipped = read - rows.train - rows.validation - rows.test;
        notices.extend(checks::of_training(
            &training,
            &classes,
            &extractor.column_names(),
            self.costs.is_some() || self.balances_classes,
        ));

        let selection = select::select(&training, validation, &request, context, &mut notices)
            .map_err(|error| error.at(&data.path))?;
        notices.extend(checks::of_solvers(&selection.ensemble));
        let _task = context.task("Calibrating and testing", 0, Unit::Items);
        let (heads, held_out) = self.heads(&training, &selection, &classes)?;
        let Selection { ensemble, held_out_rows, leaderboard, .. } = selection;
        let summary = Summary {
            version: env!("CARGO_PKG_VERSION").into(),
            data: file_name(&data.path),
            rows,
            seed: context.seed(),
            balanced_classes: self.balances_classes,
            multiclass: self.multiclass,
            separation,
            leaderboard,
        };
        let model =
            Model { classes, layout: data.layout.clone(), extractor, ensemble, heads, summary, evaluation: None };
        let evaluation = match &test {
            Some(test) => model.judge(model.test(data.test.as_deref().unwrap_or(&data), test), rows, notices, context),
            None => {
                let (probabilities, scored) = self.nested(&training, &request).unwrap_or((held_out, held_out_rows));
                let evidence = Evidence { data: &data, rows: &scored, probabilities, basis: Basis::CrossValidated };
                model.judge(evidence, rows, notices, context)
            }
        };
        context.check()?;
        Ok(Trained {
            model: Model { evaluation: Some(Evaluation { mistakes: Vec::new(), ..evaluation.clone() }), ..model },
            evaluation,
        })
    }

    /// The extractor, the classes, and the examples of each part of the data.
    fn prepare(
        &self,
        data: &Data,
        request: &Request,
        notices: &mut Vec<Notice>,
    ) -> Result<(Extractor, Vec<String>, Vec<Examples>)> {
        let context = &self.context;
        let datas: Vec<&Data> =
            [data].into_iter().chain(data.validation.as_deref()).chain(data.test.as_deref()).collect();
        notices.extend(datas.iter().flat_map(|part| part.notices.clone()));
        let mut chosen = Extractor::choose(data, &self.features, context, notices)?;
        if self.features.is_empty() && request.family.is_some_and(|family| family.counts_words) {
            chosen.count_words();
        }
        let designed = self.features.is_empty().then(|| Extractor::for_tiny_pictures(data)).flatten();

        let extractor = designed.as_ref().unwrap_or(&chosen);
        let mut frames = vec![(data, extractor.extract_training(data, context)?)];
        for &other in &datas[1..] {
            frames.push((other, extractor.extract(other, context)?));
        }
        let classes = data.classes(examples::usable(data, &frames[0].1)).map_err(|error| {
            match frames[0].1.unreadable.first_key_value() {
                Some((&row, problem)) => problem.clone().at(data.inputs.place(row)),
                None => error,
            }
        })?;
        let mut parts = examples::gather(frames, &classes, data.layout.tagging.is_some(), context, notices)?;
        let Some(designed) = designed else { return Ok((chosen, classes, parts)) };

        let mut sample = contest::backbone_wins(&chosen, data, &self.split(data, &parts).training, context)
            .map_err(|error| error.at(&data.path))?;
        if sample.is_none() {
            return Ok((designed, classes, parts));
        }
        for (part, data) in parts.iter_mut().zip(datas) {
            part.frame.columns = chosen.complete(data, sample.take(), context)?;
        }
        Ok((chosen, classes, parts))
    }

    /// With too few rows to spare any, there is no test part.
    fn split<'a>(&self, data: &Data, parts: &'a [Examples]) -> Split<'a> {
        let (training, test) = match (&data.test, self.test_size.unwrap_or(0.2)) {
            (Some(_), _) => (parts[0].all_for_training(), Some(parts[parts.len() - 1].all_for_testing())),
            (None, 0.0) => (parts[0].all_for_training(), None),
            (None, share) => match parts[0].hold_out(share, &mut self.context.rng("test rows")) {
                (training, test)
                    if test.count() > 0 && !training.folds(2, &mut self.context.rng("folds")).is_empty() =>
                {
                    (training, Some(test))
                }
                _ => (parts[0].all_for_training(), None),
            },
        };
        Split { training, validation: data.validation.as_ref().map(|_| parts[1].all_for_validation()), test }
    }

    /// Checks all that can be checked before the slow work begins.
    fn request(&self, data: &Data) -> Result<Request> {
        let family = self.model.as_deref().map(Family::named).transpose()?;
        // Settings without a model are for the model that the search starts from.
        let family =
            if family.is_none() && !self.settings.is_empty() { Some(Family::named("logistic")?) } else { family };
        family.map_or(Ok(()), |family| family.validate(&self.settings))?;
        match self.test_size {
            Some(share) if !(0.0..1.0).contains(&share) => {
                return Err(Error::input(format!("--test-size {share} is not a share of the rows"))
                    .help("give a number from 0 to below 1, such as 0.2"));
            }
            Some(_) if data.test.is_some() => {
                let error = Error::input("--test-size does not apply, since the test rows are given").at(&data.path);
                return Err(error.help("leave out --test-size, or name only the folder to train on"));
            }
            _ => {}
        }
        let classes = data.classes(0..data.rows())?;
        let meaningless = [
            ("--costs", self.costs.is_some()),
            ("--lda", matches!(self.reduce, Some(Reduce::Lda { .. }))),
            ("--multiclass", self.multiclass != Multiclass::Native),
        ];
        if let Some((option, _)) = meaningless.iter().find(|&&(_, is_given)| is_given && data.layout.tagging.is_some())
        {
            return Err(Error::input(format!("{option} has no meaning when a row may have several labels"))
                .help(format!("leave out {option}")));
        }
        if self.calibration == Calibration::Matrix
            && classes.len() > MAX_MATRIX_CLASSES
            && data.layout.tagging.is_none()
        {
            return Err(Error::input(format!("matrix scaling takes at most {MAX_MATRIX_CLASSES} classes"))
                .help("use --calibration vector"));
        }
        self.costs.as_ref().map(|costs| costs.for_classes(&classes)).transpose()?;
        data.test.as_ref().map(|test| test.labels()).transpose()?;
        Ok(Request {
            family,
            fixed: self.settings.clone(),
            multiclass: self.multiclass,
            reduce: self.reduce,
            calibrates: self.calibration != Calibration::None,
            balances_classes: self.balances_classes,
            scores_all_rows: false,
            deadline: None,
        })
    }

    /// The heads, and the cross-fitted probabilities of their held-out rows.
    fn heads(
        &self,
        training: &Rows<Training>,
        selection: &Selection,
        classes: &[String],
    ) -> Result<(Vec<Head>, Vec<HeldOut>)> {
        let (calibrators, probabilities): (Vec<Calibrator>, Vec<HeldOut>) =
            selection.held_out.iter().map(|scores| Calibrator::choose(self.calibration, scores)).unzip();
        let mut heads = Vec::new();
        for (index, truth) in training.heads().iter().enumerate() {
            let totals = truth.class_totals(training.classes());
            let policy = match &self.costs {
                Some(costs) => Policy { costs: Some(costs.for_classes(classes)?), ..Policy::default() },
                None if self.balances_classes => Policy::balancing(&balancing_weights(truth, training.classes())),
                None => probabilities
                    .get(index)
                    .filter(|_| training.is_multi_label())
                    .map_or_else(Policy::default, Policy::for_f1),
            };
            heads.push(Head {
                shares: totals.iter().map(|total| total / totals.iter().sum::<f64>()).collect(),
                // The rarer of two classes is usually the one that people are looking for.
                positive: (totals.len() == 2).then(|| usize::from(training.is_multi_label() || totals[1] <= totals[0])),
                calibrator: calibrators.get(index).cloned().unwrap_or(Calibrator::None),
                policy,
                held_out: probabilities.get(index).map(StoredScores::new),
            });
        }
        Ok((heads, probabilities))
    }

    /// For few rows: each fold's probabilities from a model that was chosen, fitted and calibrated
    /// without it, and their rows.
    fn nested(&self, training: &Rows<Training>, request: &Request) -> Option<(Vec<HeldOut>, Vec<usize>)> {
        if training.count() > NESTED_ROWS || request.deadline.is_some() {
            return None;
        }
        let score = |training: &Rows<Training>, held: &Rows<Validation>| {
            let selection = select::select(training, None, request, &self.context, &mut Vec::new()).ok()?;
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
        Some((heads, folds.iter().flat_map(|fold| fold.validation.rows()).copied().collect()))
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
