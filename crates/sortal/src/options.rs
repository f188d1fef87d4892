//! Each option is declared once, as a field of a struct here or of [`Decisions`] or [`crate::Ordeal`].
//! Its attributes give the command's parsing, help and completions. Python's keywords are generated
//! from those, and arrive through serde. An option that names a file belongs to the command or the
//! function that opens it.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use clap::builder::PossibleValuesParser;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sortal_core::flags::{LDA, PCA, TIME_LIMIT, WHITEN};
use sortal_core::{Context, Device, Error, Result};

use crate::calibrate::Calibration;
use crate::data::augmentation::Augmentation;
pub use crate::data::options::{Columns, Format, Naming, Order, Reading, Roles, Target};
use crate::decide::Decisions;
use crate::features::{Dtype, FeatureChoice, Reduce, usual_cache};
use crate::models::Multiclass;
use crate::models::learner::Params;
use crate::parsers::{self, Offering, from_one, one_of};
pub use crate::select::Effort;
use crate::select::Preset;

/// Those of every job.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "General")]
pub struct General {
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Threads to work with [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = parsers::threads)]
    pub threads: Option<NonZeroUsize>,
    /// The same data and seed give the same model
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Neither use nor keep the vectors that pretrained networks make of pictures and texts
    #[arg(long, global = true)]
    pub no_cache: bool,
}

impl General {
    /// Only a job that may see the same pictures again `caches` them. Progress and threads are the caller's.
    pub fn context(&self, caches: bool) -> Context {
        Context::default().with_seed(self.seed).with_cache(if caches && !self.no_cache { usual_cache() } else { None })
    }
}

/// How inputs are described.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Features")]
pub struct Features {
    /// Any of the names below, hf:OWNER/NAME[@REVISION], or a folder of weights
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = Offering { names: FeatureChoice::names(), parse: |name| Ok(FeatureChoice::from(name.to_owned())) })]
    pub features: Vec<FeatureChoice>,
    /// How pretrained transformers compute; auto is int8 in train where that hardly changes the vectors, and f32 in embed
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = one_of::<Dtype>())]
    pub dtype: Dtype,
}

impl Features {
    /// Those that ask for something, each once.
    pub fn choices(&self) -> Vec<FeatureChoice> {
        let mut choices = Vec::new();
        for choice in &self.features {
            if *choice != FeatureChoice::Auto && !choices.contains(choice) {
                choices.push(choice.clone());
            }
        }
        choices
    }
}

/// Where networks run.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Features")]
pub struct Hardware {
    /// Where networks run; gpu needs a build with the cargo feature gpu
    #[arg(long, value_name = "NAME", default_value = "cpu", value_parser = one_of::<Device>())]
    pub device: Device,
}

/// How scores become probabilities.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Model")]
pub struct Calibrating {
    /// How scores become probabilities
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = one_of::<Calibration>())]
    pub calibration: Calibration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClassWeight {
    Balanced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    Focal,
}

/// Those of a [`crate::Trainer`], besides its decisions. Every default is meant to be left alone.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Model")]
pub struct Training {
    /// The kind of classifier; auto tries several and may blend them
    #[arg(long, value_name = "NAME", default_value = "auto")]
    #[arg(value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(crate::models::names()).chain(Preset::ids())))]
    pub model: Option<String>,
    /// Fix a hyperparameter, such as C=1; the others are tuned
    #[arg(long, value_name = "KEY=VALUE", value_parser = parsers::setting)]
    #[serde(serialize_with = "as_map", deserialize_with = "from_map")]
    pub set: Vec<(String, Value)>,
    /// Make every class count the same, however rare
    #[arg(long, value_name = "HOW", value_parser = one_of::<ClassWeight>())]
    pub class_weight: Option<ClassWeight>,
    /// The model's own way, each class against the rest, or each pair of classes
    #[arg(long, value_name = "HOW", default_value = "native", value_parser = one_of::<Multiclass>())]
    pub multiclass: Multiclass,
    /// For logistic regression and networks: let easy rows count less
    #[arg(long, value_name = "NAME", value_parser = one_of::<Loss>())]
    pub loss: Option<Loss>,
    /// Reduce the features to this many principal components first
    #[arg(long, value_name = "N", value_parser = from_one)]
    pub pca: Option<usize>,
    /// Give each principal component the same variance
    #[arg(long)]
    pub whiten: bool,
    /// Reduce the features to this many discriminant directions first
    #[arg(long, value_name = "N", value_parser = from_one)]
    pub lda: Option<usize>,
    /// How much auto may spend on choosing the model
    #[arg(long, value_name = "HOW", default_value = "normal", value_parser = one_of::<Effort>())]
    pub effort: Effort,
    /// The time for choosing and fitting the model
    #[arg(long, value_name = "SECONDS", value_parser = parsers::seconds)]
    pub time_limit: Option<f64>,
    /// Train also on changed pictures. Name only what cannot change a label
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = Offering { names: Augmentation::names(), parse: |name| Augmentation::try_from(name.to_owned()) })]
    pub augment: Vec<Augmentation>,
    /// For a network: the most passes over the data
    #[arg(long, value_name = "N", value_parser = from_one)]
    pub epochs: Option<usize>,
    /// For a network: train against attacks of this size, for pixels of 0 to 1 or in standard deviations
    #[arg(long, value_name = "EPSILON", allow_negative_numbers = true, value_parser = parsers::fraction)]
    pub adversarial: Option<f64>,
    /// The share of rows kept aside to test on; 0 trains on all and cross-validates [default: 0.2]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    pub test_size: Option<f64>,
    /// Keep no names or fingerprints of training rows in the model; explain then names no nearest examples
    #[arg(long)]
    pub no_examples: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub calibrating: Calibrating,
    #[command(flatten)]
    #[serde(flatten)]
    pub features: Features,
}

fn as_map<S: Serializer>(pairs: &[(String, Value)], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    Params::from_iter(pairs.iter().cloned()).serialize(serializer)
}

fn from_map<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<(String, Value)>, D::Error> {
    Ok(Params::deserialize(deserializer)?.into_iter().collect())
}

impl Training {
    /// `None` lets the data choose.
    pub(crate) fn named_model(&self) -> Option<&str> {
        self.model.as_deref().filter(|&name| name != "auto")
    }

    /// The hyperparameters that are fixed.
    pub(crate) fn settings(&self) -> Params {
        let loss = self.loss.map(|Loss::Focal| ("loss".into(), "focal".into()));
        loss.into_iter().chain(self.set.iter().cloned()).collect()
    }

    /// In one order however they were named, so that equal requests give equal models.
    pub(crate) fn augmentations(&self) -> Vec<Augmentation> {
        std::collections::BTreeSet::from_iter(self.augment.iter().copied()).into_iter().collect()
    }

    pub(crate) fn reduce(&self) -> Result<Option<Reduce>> {
        match (self.pca, self.lda) {
            (Some(0), _) | (_, Some(0)) => Err(Error::input(format!("{PCA} and {LDA} take a whole number from 1 up"))),
            (Some(_), Some(_)) => Err(Error::input(format!("{PCA} does not go with {LDA}")).help("leave one out")),
            (Some(components), None) => Ok(Some(Reduce::Pca { components, whiten: self.whiten })),
            (None, _) if self.whiten => {
                Err(Error::input(format!("{WHITEN} needs {PCA}")).help(format!("add it, or leave out {WHITEN}")))
            }
            (None, lda) => Ok(lda.map(|components| Reduce::Lda { components })),
        }
    }

    pub(crate) fn duration(&self) -> Result<Option<Duration>> {
        match self.time_limit {
            Some(seconds) if seconds.is_nan() || seconds < 0.0 => {
                Err(Error::input(format!("{TIME_LIMIT} must be a number of seconds")).help("give a number above 0"))
            }
            limit => Ok(limit.map(|seconds| Duration::from_secs_f64(seconds.min(1e9)))),
        }
    }
}

/// Those of scoring a model on labelled data.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scoring {
    /// Leave out the rows that the model was trained on
    #[arg(long)]
    pub unseen: bool,
}

/// Those of explaining.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explaining {
    /// Explain only this many inputs [default: all, but 20 as text]
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
}

/// Those of changing a model's decision rules.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Revising {
    /// Start from the default rules, not from the model's own
    #[arg(long)]
    pub reset: bool,
}

/// All the options that a model was trained with. It holds no path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Configuration {
    pub seed: u64,
    #[serde(flatten)]
    pub reading: Reading,
    #[serde(flatten)]
    pub training: Training,
    #[serde(flatten)]
    pub decisions: Decisions,
}
