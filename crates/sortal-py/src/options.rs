//! Keyword options, which arrive as JSON.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use sortal::models::Multiclass;
use sortal::{
    Calibration, Context, Costs, DateOrder, DecimalMark, Decisions, Destination, Device, Error, FeatureChoice, Norm,
    Ordeal, Reader, Reduce, Result, Trainer,
};

use crate::job::Job;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum CostSource {
    File(PathBuf),
    Matrix { classes: Vec<String>, values: Vec<Vec<f64>> },
}

impl CostSource {
    pub fn read(&self) -> Result<Costs> {
        match self {
            Self::File(path) => Costs::read(path),
            Self::Matrix { classes, values } => Costs::new(classes, values.clone()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ClassWeight {
    Balanced,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Loss {
    Focal,
}

/// Python has checked which of them a function takes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    seed: u64,
    threads: Option<NonZeroUsize>,
    quiet: bool,
    no_cache: bool,
    device: Device,

    no_header: bool,
    decimal: Option<DecimalMark>,
    dates: Option<DateOrder>,
    encoding: Option<String>,
    sheet: Option<String>,
    pub test_sheet: Option<String>,
    target: Option<String>,
    label_separator: Option<String>,
    weight: Option<String>,
    group: Option<String>,
    id: Option<String>,
    ignore: Vec<String>,
    keep: Vec<String>,
    categories: Vec<String>,

    features: Vec<String>,
    model: Option<String>,
    set: Map<String, Value>,
    class_weight: Option<ClassWeight>,
    multiclass: Multiclass,
    loss: Option<Loss>,
    pca: Option<NonZeroUsize>,
    whiten: bool,
    lda: Option<NonZeroUsize>,
    time_limit: Option<f64>,
    test_size: Option<f64>,
    no_examples: bool,
    augment: Vec<String>,
    epochs: Option<NonZeroUsize>,
    adversarial: Option<f64>,
    checkpoint: Option<PathBuf>,
    pub calibration: Calibration,
    pub limit: Option<usize>,
    pub unseen: bool,
    only: Vec<String>,
    epsilon: Vec<f64>,
    norm: Norm,

    costs: Option<CostSource>,
    abstain_cost: Option<f64>,
    max_error: Option<f64>,
    positive: Option<String>,
    threshold: Option<f64>,
    min_recall: Option<f64>,
    min_precision: Option<f64>,
    coverage: Option<f64>,
    unfamiliar_rate: Option<f64>,
    priors: Option<Vec<(String, f64)>>,
    pub reset: bool,
}

impl Options {
    pub fn job(&self) -> Job {
        let context = Context::default().with_seed(self.seed).with_device(self.device);
        Job {
            context: if self.quiet { context } else { context.with_progress(sortal_cli::Bars::default()) },
            threads: self.threads,
        }
    }

    /// For work that may see the same pictures again.
    pub fn caching_job(&self) -> Job {
        let job = self.job();
        Job { context: job.context.with_cache(sortal::usual_cache().filter(|_| !self.no_cache)), ..job }
    }

    pub fn reader(&self, reader: Reader) -> Result<Reader> {
        type Setter = fn(Reader, String) -> Reader;
        let named: [(&[String], Setter); 9] = [
            (self.sheet.as_slice(), Reader::sheet),
            (self.target.as_slice(), Reader::target),
            (self.label_separator.as_slice(), Reader::label_separator),
            (self.weight.as_slice(), Reader::weight),
            (self.group.as_slice(), Reader::group),
            (self.id.as_slice(), Reader::id),
            (&self.categories, Reader::category),
            (&self.ignore, Reader::ignore),
            (&self.keep, Reader::keep),
        ];
        let reader = if self.no_header { reader.no_header() } else { reader };
        let reader = named.iter().fold(reader, |reader, (names, set)| names.iter().cloned().fold(reader, set));
        let reader = self.dates.into_iter().fold(self.decimal.into_iter().fold(reader, Reader::decimal), Reader::dates);
        self.encoding.as_deref().into_iter().try_fold(reader, Reader::encoding)
    }

    pub fn features(&self) -> Result<Vec<FeatureChoice>> {
        self.features.iter().filter(|&name| name != "auto").map(|name| name.parse()).collect()
    }

    pub fn decisions(&self) -> Result<Decisions> {
        let Self { abstain_cost, max_error, threshold, min_recall, min_precision, coverage, unfamiliar_rate, .. } =
            *self;
        let (positive, priors) = (self.positive.clone(), self.priors.clone());
        let costs = self.costs.as_ref().map(CostSource::read).transpose()?;
        Ok(Decisions {
            costs,
            abstain_cost,
            max_error,
            positive,
            threshold,
            min_recall,
            min_precision,
            coverage,
            unfamiliar_rate,
            priors,
        })
    }

    pub fn ordeal(&self) -> Ordeal {
        Ordeal { only: self.only.clone(), epsilons: self.epsilon.clone(), norm: self.norm, limit: self.limit }
    }

    pub fn trainer(&self, context: &Context) -> Result<Trainer> {
        let reduce = match (self.pca, self.whiten, self.lda) {
            (Some(components), whiten, None) => Some(Reduce::Pca { components: components.get(), whiten }),
            (None, false, components) => components.map(|components| Reduce::Lda { components: components.get() }),
            _ => return Err(Error::input("--whiten needs --pca, and --pca does not go with --lda")),
        };
        let seconds = |seconds: f64| {
            Duration::try_from_secs_f64(seconds).map_err(|_| Error::input("--time-limit must be a number of seconds"))
        };
        let mut trainer = Trainer::default()
            .context(context.clone())
            .model(self.model.as_deref().unwrap_or("auto"))
            .calibration(self.calibration)
            .multiclass(self.multiclass)
            .decisions(self.decisions()?);
        trainer = self.loss.iter().fold(trainer, |trainer, Loss::Focal| trainer.set("loss", "focal"));
        trainer = self.class_weight.iter().fold(trainer, |trainer, ClassWeight::Balanced| trainer.balance_classes());
        trainer = self.set.iter().fold(trainer, |trainer, (key, value)| trainer.set(key, value.clone()));
        trainer = if self.no_examples { trainer.without_examples() } else { trainer };
        trainer = self.augment.iter().try_fold(trainer, |trainer, name| name.parse().map(|it| trainer.augment(it)))?;
        trainer = self.epochs.map(NonZeroUsize::get).into_iter().fold(trainer, Trainer::epochs);
        trainer = self.adversarial.into_iter().fold(trainer, Trainer::adversarial);
        let checkpoint = self.checkpoint.as_ref().map(Destination::checkpoint).transpose()?;
        trainer = checkpoint.into_iter().fold(trainer, Trainer::checkpoint);
        trainer = self.time_limit.map(seconds).transpose()?.into_iter().fold(trainer, Trainer::time_limit);
        trainer =
            self.test_size.into_iter().fold(reduce.into_iter().fold(trainer, Trainer::reduce), Trainer::test_size);
        Ok(self.features()?.into_iter().fold(trainer, Trainer::features))
    }
}
