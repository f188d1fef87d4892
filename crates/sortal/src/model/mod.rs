//! A trained model: a predictor and its diagnostics. Each method hands their parts to the job's own module.

mod policy;
mod summary;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use sortal_core::archive::packed;
use sortal_core::{Context, Error, Result};

use crate::data::{Data, LabelType};
use crate::decide::Goal;
use crate::evaluate::{Contents, Evaluation, Evaluator, Tester, TrainingRows};
use crate::explain::neighbours::Fingerprints;
use crate::explain::{self, Explainer, Explanation};
use crate::features::BaselineValue;
use crate::models::Fitted;
use crate::monitor::{Monitor, Monitoring, Shift};
use crate::options::Configuration;
use crate::predict::{Prediction, Predictor};
use crate::read::Reader;
use crate::robustness::{Ordeal, Stress, Stressor};
use crate::split::RowCounts;
pub use policy::PolicyChange;
pub use summary::{Insight, Map, Summary, Suspect};

/// The version of the model file that this release writes.
pub const FORMAT_VERSION: u32 = 3;

/// A trained model: all that is needed to go from a file to a decision.
#[derive(Clone)]
pub struct Model {
    /// Of the file that it came from, or would go to.
    pub(crate) format: u32,
    pub(crate) predictor: Predictor,
    pub(crate) monitoring: Monitoring,
    pub(crate) record: Record,
}

/// What is kept of training for reports and explanations. No prediction needs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Absent for a model of format 1 or 2.
    pub options: Option<Configuration>,
    #[serde(with = "packed")]
    pub summary: Summary,
    /// Absent once the decision rules have been changed, since it was earned under the old ones.
    #[serde(with = "packed")]
    pub evaluation: Option<Evaluation>,
    /// For each column of the frame.
    pub baselines: Vec<BaselineValue>,
    pub fingerprints: Option<Fingerprints>,
    #[serde(default)]
    pub contents: Option<Contents>,
}

impl Model {
    pub fn classes(&self) -> &[String] {
        &self.predictor.classes
    }

    /// Whether a row may have several labels, each with a probability of its own.
    pub fn is_multi_label(&self) -> bool {
        self.predictor.is_multi_label()
    }

    /// The type that its labels had in training, unless they were text.
    pub fn label_type(&self) -> Option<LabelType> {
        self.predictor.layout.label_type.filter(|_| !self.is_multi_label())
    }

    /// The columns of a table that it reads.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.predictor.extractor.fields().map(|field| field.name.as_str())
    }

    /// Whether its inputs are pictures, not the rows of a table.
    pub fn takes_pictures(&self) -> bool {
        self.predictor.extractor.takes_pictures()
    }

    /// Whether it reads pictures, alone or beside other columns.
    pub fn reads_pictures(&self) -> bool {
        self.predictor.extractor.reads_pictures()
    }

    /// Whether its training columns had no names, so that it reads columns by their position.
    pub fn is_headerless(&self) -> bool {
        self.predictor.layout.headerless.is_some()
    }

    /// Whether predictions come with a set of classes.
    pub fn gives_sets(&self) -> bool {
        self.predictor.heads[0].policy.promise(Goal::Coverage).is_some()
    }

    /// What the model is and how it was chosen.
    pub fn summary(&self) -> &Summary {
        &self.record.summary
    }

    /// The options that it was trained with, unless it is of format 1 or 2.
    pub fn options(&self) -> Option<&Configuration> {
        self.record.options.as_ref()
    }

    /// Its figures when it was trained, unless its decision rules have been changed since.
    pub fn evaluation(&self) -> Option<&Evaluation> {
        self.record.evaluation.as_ref()
    }

    /// The fitted classifiers inside: for each member of a blend, one per label if a row may have
    /// several. They work on the model's own features and give scores, not probabilities.
    pub fn classifiers(&self) -> impl Iterator<Item = &Fitted> {
        self.predictor
            .ensemble
            .pipelines()
            .flat_map(|pipeline| &pipeline.heads.classifiers)
            .filter_map(|it| it.fitted())
    }

    /// A reader that knows the training table's target, columns and header.
    pub fn reader(&self) -> Reader {
        self.predictor.extractor.reader(&self.predictor.layout, self.classes())
    }

    /// One prediction for each row of `data`, in order.
    pub fn predict(&self, data: &Data, context: &Context) -> Result<Vec<Prediction>> {
        let mut predictions = Vec::new();
        for batch in self.predict_in_batches(data, context) {
            predictions.append(&mut batch?);
        }
        Ok(predictions)
    }

    /// The same, a bounded number of pictures at a time.
    pub fn predict_in_batches<'a>(
        &'a self,
        data: &'a Data,
        context: &'a Context,
    ) -> impl Iterator<Item = Result<Vec<Prediction>>> + 'a {
        self.predictor.extractor.extract_in_batches(data, context).map(|batch| {
            let (first, frame) = batch?;
            Ok(self.predictor.predict(&self.monitoring.novelty, data, first, &frame))
        })
    }

    /// Scores the model on labelled data; of a folder that is split into parts, on its test part.
    pub fn evaluate(&self, data: Data, context: &Context) -> Result<Evaluation> {
        self.tester().evaluate(data, &self.training_rows(), context)
    }

    /// Labelled data, or its test part, without the rows that the model was trained on.
    pub fn unseen(&self, data: Data, context: &Context) -> Result<Data> {
        self.training_rows().leave_out(&self.predictor, data, context)
    }

    /// Explains the first `limit` rows of `data`.
    pub fn explain(&self, data: &Data, limit: usize, context: &Context) -> Result<Vec<Explanation>> {
        self.explainer().explain(&self.monitoring.novelty, self.record.fingerprints.as_ref(), data, limit, context)
    }

    /// Looks the nearest examples up in the data that the model was trained on, so that a report can show them.
    pub fn show_nearest(&self, explanations: &mut [Explanation], training: &Data) -> Result<()> {
        explain::show_nearest(&self.predictor, &self.shown_columns(), explanations, training)
    }

    /// Compares `data`, with or without labels, to the training data.
    pub fn shift(&self, data: Data, context: &Context) -> Result<Shift> {
        Monitor { predictor: &self.predictor, monitoring: &self.monitoring, columns: self.shown_columns() }
            .shift(data, context)
    }

    /// Scores the model on changed copies of labelled data; of a split folder, on its test part.
    pub fn stress(&self, data: Data, ordeal: &Ordeal, context: &Context) -> Result<Stress> {
        self.stressor().stress(data, ordeal, &self.training_rows(), context)
    }

    pub(crate) fn tester(&self) -> Tester<'_> {
        Tester {
            predictor: &self.predictor,
            novelty: &self.monitoring.novelty,
            evaluator: Evaluator { labeller: self.predictor.labeller(), columns: self.shown_columns() },
            explainer: self.explainer(),
        }
    }

    pub(crate) fn explainer(&self) -> Explainer<'_> {
        Explainer { predictor: &self.predictor, baselines: &self.record.baselines }
    }

    pub(crate) fn stressor(&self) -> Stressor<'_> {
        Stressor { predictor: &self.predictor, novelty: &self.monitoring.novelty }
    }

    fn training_rows(&self) -> TrainingRows<'_> {
        let space = &self.monitoring.novelty.detector.space;
        TrainingRows {
            contents: self.record.contents.as_ref(),
            fingerprints: self.record.fingerprints.as_ref(),
            space,
            counts: self.summary().rows,
        }
    }

    /// Those that a row is shown by, the ones that it relies on first.
    fn shown_columns(&self) -> Vec<&str> {
        const SHOWN: usize = 12;
        let relied_on =
            self.summary().insight.iter().flat_map(|insight| &insight.reliance).map(|(name, _)| name.as_str());
        let fields = self.predictor.extractor.fields().map(|field| field.name.as_str());
        relied_on.chain(fields.take(SHOWN)).collect::<IndexSet<_>>().into_iter().take(SHOWN).collect()
    }

    /// Fails unless every shape and index is in order, so that no stored model can cause a panic.
    pub(crate) fn check(&self) -> Result<()> {
        let frame = self.predictor.check()?;
        self.monitoring.check(&self.predictor, &frame)?;
        let RowCounts { train, reserved, validation, test, skipped, .. } = self.summary().rows;
        let can_be_added = [train, reserved, validation, test, skipped].iter().all(|&rows| rows < usize::MAX / 8);
        Error::unless_sound(can_be_added, "the rows")?;
        Error::unless_sound(self.record.baselines.len() == frame.columns.len(), "the baseline values and the columns")?;
        self.record.fingerprints.iter().try_for_each(Fingerprints::check)
    }
}
