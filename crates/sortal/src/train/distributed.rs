//! Training on rows that lie in blocks on other machines. A sample of them chooses the columns and
//! the settings; the scales, the categories and the classifier are then fitted on all rows, from
//! sums. Moving bytes between machines is left to a [`Cluster`].

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sortal_core::archive::{self, Archive};
use sortal_core::flags::{AUGMENT, FEATURES, LDA, MULTICLASS, PCA, TIME};
use sortal_core::{Context, Error, Result, Tensor};

use super::featurise::Featurised;
use super::run::Run;
use crate::data::{Data, Layout};
use crate::features::{ColumnStatistics, Encoder, Extractor, FeatureKind};
use crate::models::classifier::Classifier;
use crate::models::heads::Heads;
use crate::models::summable::{Question, Sums};
use crate::models::{Problem, StoredRows};
use crate::options;
use crate::read::Reader;
use crate::select::{Pipeline, Request, Selection, Weighting};
use crate::split::{Examples, Rows, Training, labelling};

/// Runs the steps of [`Worker`] on every block of the training rows. All bytes are Sortal's own.
pub trait Cluster: Sync {
    /// [`Worker::survey`] of each block, joined by [`Worker::merge`].
    fn survey(&self, worker: &[u8]) -> Result<Vec<u8>>;

    /// Keeps [`Worker::encode`] of each block.
    fn encode(&self, worker: &[u8]) -> Result<()>;

    /// [`Worker::answer`] of each block that was kept, joined by [`Worker::merge`].
    fn ask(&self, question: &[u8]) -> Result<Vec<u8>>;
}

/// What a machine needs to turn its rows into features.
#[derive(Serialize, Deserialize)]
pub struct Worker {
    classes: Vec<String>,
    layout: Layout,
    extractor: Extractor,
    encoder: Encoder,
    /// What the weights of each class are multiplied by.
    factors: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    statistics: ColumnStatistics,
    /// The weight of each class.
    pub totals: Vec<f64>,
    pub rows: usize,
    pub skipped: usize,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Survey(Survey),
    Sums(Sums),
}

/// An archive holds only finite numbers, and no feature is this large.
const MISSING: f32 = f32::MAX;

#[derive(Serialize, Deserialize)]
struct Block {
    x: StoredRows,
    labels: Tensor<u32>,
    weights: Tensor<f64>,
    classes: usize,
    kinds: Vec<FeatureKind>,
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Archive::open(bytes.into())?.read()
}

fn no_answer() -> Error {
    Error::input("the workers' answers are not those that were asked for")
}

impl Worker {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    /// Reads a block as the sample was read.
    pub fn reader(&self) -> Reader {
        self.extractor.reader(&self.layout, &self.classes)
    }

    fn examples<'d>(&self, block: &'d Data, context: &Context) -> Result<Examples<'d>> {
        labelling::labelled(block, self.extractor.extract_training(block, context)?, &self.classes)
    }

    pub fn survey(&self, block: &Data, context: &Context) -> Result<Vec<u8>> {
        // Pictures have nothing to count, and describing them is the costly step.
        let examples = if block.has_pictures() {
            labelling::labelled(block, self.extractor.unread_frame(block.rows())?, &self.classes)?
        } else {
            self.examples(block, context)?
        };
        let rows = examples.all_for_training();
        let targets = rows.targets();
        archive::write(&Answer::Survey(Survey {
            statistics: self.encoder.statistics(&rows.view(), &targets.weights),
            totals: targets.class_totals(self.classes.len()),
            rows: rows.count(),
            skipped: block.rows() - rows.count(),
        }))
    }

    fn block(&self, rows: &Rows<Training>) -> Block {
        let targets = rows.targets();
        let weights =
            targets.weights.iter().zip(&targets.labels).map(|(weight, &label)| weight * self.factors[label as usize]);
        Block {
            x: StoredRows::new(self.encoder.transform(&rows.view()))
                .mapped(|value| if value.is_nan() { MISSING } else { value }),
            labels: targets.labels.clone().into(),
            weights: weights.collect::<Vec<_>>().into(),
            classes: self.classes.len(),
            kinds: self.encoder.kinds(),
        }
    }

    pub fn encode(&self, block: &Data, context: &Context) -> Result<Vec<u8>> {
        archive::write(&self.block(&self.examples(block, context)?.all_for_training()))
    }

    pub fn answer(question: &[u8], encoded: &[u8], context: &Context) -> Result<Vec<u8>> {
        let sums =
            decode::<Block>(encoded)?.with_problem(|problem| decode::<Question>(question)?.answer(problem, context))?;
        archive::write(&Answer::Sums(sums))
    }

    /// Joins one or more results of [`Self::survey`], of [`Self::answer`], or of itself.
    pub fn merge(answers: &[&[u8]]) -> Result<Vec<u8>> {
        let mut answers = answers.iter().map(|bytes| decode::<Answer>(bytes));
        let first = answers.next().ok_or_else(no_answer)??;
        archive::write(&answers.try_fold(first, |all, more| match (all, more?) {
            (Answer::Sums(sums), Answer::Sums(more)) => sums.merge(more).map(Answer::Sums),
            (Answer::Survey(all), Answer::Survey(more)) => Ok(Answer::Survey(Survey {
                statistics: all.statistics.merge(more.statistics),
                totals: all.totals.iter().zip(more.totals).map(|(total, more)| total + more).collect(),
                rows: all.rows + more.rows,
                skipped: all.skipped + more.skipped,
            })),
            _ => Err(no_answer()),
        })?)
    }
}

impl Block {
    fn with_problem<T>(&self, job: impl FnOnce(&Problem) -> Result<T>) -> Result<T> {
        job(&Problem::among(
            &self.x.mapped(|value| if value == MISSING { f32::NAN } else { value }).matrix(),
            &self.labels,
            &self.weights,
            self.classes,
        )?
        .with_kinds(&self.kinds))
    }
}

/// Fails unless the request is for a model that sums can fit.
pub(super) fn check(options: &options::Training, request: &Request, data: &Data) -> Result<()> {
    if request.encodes_targets {
        return Err(
            Error::input("target encoding is not done on a cluster").help(format!("leave it out of {FEATURES}"))
        );
    }
    if data.times.is_some() {
        return Err(Error::input("rows on a cluster are not split by time")
            .help(format!("give later rows to validate and test on, and leave out {TIME}")));
    }
    if !options.augment.is_empty() {
        return Err(Error::input("pictures cannot be augmented on a cluster").help(format!("leave out {AUGMENT}")));
    }
    let is_plain =
        request.reduce.is_none() && request.preset.is_none() && request.multiclass == crate::models::Multiclass::Native;
    if !request.family.is_some_and(|family| family.is_summable()) || !is_plain || data.layout.tagging.is_some() {
        return Err(Error::input(
            "only logistic, lda, qda and naive Bayes can be trained on a cluster, for one label per row",
        )
        .help(format!("choose one of those, without {PCA}, {LDA} or {MULTICLASS}; or train on a sample")));
    }
    if data.validation.is_none() || data.test.is_none() {
        return Err(Error::input("training on a cluster needs rows to calibrate on and rows to test on"));
    }
    Ok(())
}

/// Replaces the model that was chosen on the `sample` by one that is fitted on all rows.
pub(super) fn refit(
    run: &Run,
    cluster: &dyn Cluster,
    featurised: &Featurised,
    sample: &Rows<Training>,
    selection: &mut Selection,
) -> Result<Survey> {
    let Run { request, context, .. } = run;
    let Featurised { extractor, classes, parts, .. } = featurised;
    let family = request.family.ok_or_else(no_answer)?;
    let chosen = &mut selection.ensemble.members[0];
    let mut worker = Worker {
        classes: classes.clone(),
        layout: parts.main.data.layout.clone(),
        extractor: extractor.clone(),
        encoder: (*chosen.first().encoder).clone(),
        factors: Vec::new(),
    };
    let Answer::Survey(survey) = decode(&cluster.survey(&archive::write(&worker)?)?)? else {
        return Err(no_answer());
    };
    let weighting = Weighting::new(survey.totals.iter().sum::<f64>() / survey.rows as f64, request);
    let by_class = weighting.by_class(&survey.totals);
    worker.factors = by_class.iter().map(|weight| weight * weighting.factor).collect();
    worker.encoder = worker.encoder.with_statistics(&survey.statistics, selection.plan);
    cluster.encode(&archive::write(&worker)?)?;

    let task = context.task("Passes over all rows", 0, sortal_core::Unit::Items);
    let ask = |question: Question| {
        task.advance(1);
        let Answer::Sums(sums) = decode(&cluster.ask(&archive::write(&question)?)?)? else {
            return Err(no_answer());
        };
        Ok(sums)
    };
    let total = sortal_core::kernels::dot(&survey.totals, &worker.factors);
    let sample = worker.block(sample);
    let fitted = sample.with_problem(|sample| family.fit_summed(&chosen.settings, sample, total, ask, context))?;
    chosen.models = vec![Pipeline {
        encoder: Arc::new(worker.encoder),
        heads: Heads::new(vec![Classifier::of_all(classes.len(), fitted)]),
        log_class_weights: vec![by_class.iter().map(|weight| weight.ln()).collect()],
    }];
    Ok(survey)
}
