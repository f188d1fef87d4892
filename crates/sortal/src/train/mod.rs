//! Training. [`Trainer::run`] names its stages, and each has a file.

mod checks;
mod compatibility;
mod distributed;
mod feature_selection;
mod featurise;
mod figures;
mod fit;
mod insight;
mod monitoring;
mod networks;
mod record;
mod run;
mod suspects;
mod trainer;

use sortal_core::Result;

use crate::data::Data;
use crate::evaluate::{Evaluation, Exhibits};
use crate::model::{FORMAT_VERSION, Model};
use crate::notice::Notice;
pub use distributed::{Cluster, Worker};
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
        let plan = run.plan_split(&featurised)?;

        // Improve the features, from training rows alone.
        feature_selection::settle(run, &mut featurised, &plan)?;
        let network = networks::learn_features(run, &mut featurised, &plan)?;
        featurise::augment(run, &mut featurised, &plan)?;

        // Choose, fit and calibrate the predictor.
        let split = plan.apply(&featurised.parts);
        run.notices.extend(checks::of_rows(run, &featurised, &split));
        let (mut predictor, fit) = fit::predictor(run, &featurised, &split, network)?;

        // Learn what is familiar, and set the cut-offs of the decisions.
        let (monitoring, evidence) = monitoring::fit(run, &split, &fit)?;
        fit::policies(&mut predictor, &monitoring.novelty, &split, &fit, &evidence);

        // Describe the model, and test it.
        let record = record::new(run, &featurised, &plan, &fit, &predictor, &monitoring)?;
        let mut model = Model { format: FORMAT_VERSION, predictor, monitoring, record };
        let evaluation = figures::evaluate(run, &mut model, &split, &fit, evidence)?;
        record::add_curves(run, &mut model, &fit);

        self.context.check()?;
        model.record.evaluation = Some(Evaluation { exhibits: Exhibits::default(), ..evaluation.clone() });
        Ok(Trained { model, evaluation })
    }
}
