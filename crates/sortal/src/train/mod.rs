//! Training. [`Trainer::run`] names its stages, and each has a file.

mod checks;
mod class_list;
mod compatibility;
mod distributed;
mod feature_selection;
mod featurise;
mod figures;
mod finetuning;
mod fit;
mod insight;
mod leaks;
mod monitoring;
mod nested;
mod networks;
mod pretrained;
mod record;
mod refit;
mod relations;
mod run;
mod suspects;
mod trainer;

use sortal_core::Result;

use crate::data::Data;
use crate::decide::Evidence;
use crate::evaluate::Evaluation;
use crate::model::{FORMAT_VERSION, Model};
use crate::notice::Notice;
use crate::split::{Split, SplitPlan};
pub use distributed::{Cluster, Worker};
use featurise::Featurised;
use fit::Fit;
use run::Run;
pub use trainer::Trainer;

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
        let Trained { mut model, evaluation } = self.clone().test_size(0.0).run(data, None, false)?;
        model.record.evaluation = None;
        Ok((model, evaluation.notices))
    }

    /// Trains on the rows of a cluster. `sample` has some of them, with every class, and has a
    /// validation part and a test part that are not among them.
    pub fn train_on(&self, cluster: &dyn Cluster, sample: Data) -> Result<Trained> {
        self.run(sample, Some(cluster), true)
    }

    fn run(&self, mut data: Data, cluster: Option<&dyn Cluster>, needs_figures: bool) -> Result<Trained> {
        let run = &mut Run::new(self, &data, cluster, needs_figures)?;

        // Featurise every row, and decide once which rows play which role.
        let extractor = featurise::choose_extractor(run, &mut data)?;
        let mut featurised = featurise::extract(run, &data, extractor)?;
        let splitting = relations::settle(run, &mut featurised)?;
        let plan = run.plan_split(&featurised)?;
        feature_selection::settle(run, &mut featurised, &plan)?;
        pretrained::weigh_second_opinion(run, &mut featurised, &plan)?;
        pretrained::add_text_encoder(run, &mut featurised, &plan)?;
        let untrained = featurised.extractor.clone();

        // Make a model of the training rows, and test it.
        let Built { mut model, split, fit, evidence } = build(run, &mut featurised, &plan)?;
        let mut evaluation = figures::evaluate(run, &mut model, &split, &fit, evidence)?;
        evaluation.known_subjects = figures::of_known_subjects(run, &splitting, &model, &split, &fit);
        record::add_curves(run, &mut model, &fit);
        drop(fit);

        // In time, the test rows are those that tell most of what comes next.
        if plan.tests_on_the_latest() {
            refit::with_latest_rows(run, &mut featurised, untrained, &mut model, &mut evaluation)?;
        }
        self.context.check()?;
        model.record.summary.split = Some(splitting);
        model.record.evaluation = Some(evaluation.to_store());
        Ok(Trained { model, evaluation })
    }
}

/// A model without figures, and what they are worked out from.
struct Built<'a> {
    model: Model,
    split: Split<'a>,
    fit: Fit<'a>,
    evidence: Vec<Evidence>,
}

fn build<'a>(run: &mut Run, featurised: &'a mut Featurised, plan: &SplitPlan) -> Result<Built<'a>> {
    // Improve the features, from training rows alone.
    let network = networks::learn_features(run, featurised, plan)?;
    featurise::augment(run, featurised, plan)?;

    // Choose, fit and calibrate the predictor.
    let split = plan.apply(&featurised.parts);
    run.notices.extend(checks::of_rows(run, featurised, &split));
    let (mut predictor, fit) = fit::predictor(run, featurised, &split, network)?;

    // Learn what is familiar, and set the cut-offs of the decisions.
    let reliance = insight::reliance(&predictor, &split.training, run.context)?;
    let (monitoring, evidence) = monitoring::fit(run, &predictor, &reliance, &split, &fit)?;
    fit::policies(&mut predictor, &monitoring.novelty, &split, &fit, &evidence);

    let record = record::new(run, &split, &fit, &predictor, &monitoring, reliance)?;
    Ok(Built { model: Model { format: FORMAT_VERSION, predictor, monitoring, record }, split, fit, evidence })
}
