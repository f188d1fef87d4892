//! The options of training.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sortal_core::{Context, Error, Result};
use sortal_nn::training::Checkpoints;

use crate::calibrate::{Calibration, MAX_MATRIX_CLASSES};
use crate::data::Data;
use crate::data::augmentation::Augmentation;
use crate::decide::{Costs, Decisions};
use crate::features::{FeatureChoice, Reduce};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::Params;
use crate::models::network::NetworkKind;
use crate::select::Request;

/// The options of training. Every default is meant to be left alone.
#[derive(Clone, Default)]
pub struct Trainer {
    pub(super) features: Vec<FeatureChoice>,
    pub(super) model: Option<String>,
    pub(super) settings: Params,
    pub(super) multiclass: Multiclass,
    pub(super) reduce: Option<Reduce>,
    pub(super) calibration: Calibration,
    pub(super) balances_classes: bool,
    pub(super) decisions: Decisions,
    pub(super) test_size: Option<f64>,
    pub(super) time_limit: Option<Duration>,
    pub(super) forgets_examples: bool,
    pub(super) augmentations: Vec<Augmentation>,
    pub(super) epochs: Option<usize>,
    pub(super) adversarial: Option<f64>,
    pub(super) checkpoints: Option<Arc<dyn Checkpoints>>,
    pub(super) context: Context,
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

    pub fn costs(mut self, costs: Costs) -> Self {
        self.decisions.costs = Some(costs);
        self
    }

    /// Sets all decision options at once, the costs among them.
    pub fn decisions(self, decisions: Decisions) -> Self {
        Self { decisions, ..self }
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

    /// Adds a kind of random change to the training pictures. It must never change a label.
    pub fn augment(mut self, change: Augmentation) -> Self {
        if let Err(place) = self.augmentations.binary_search(&change) {
            self.augmentations.insert(place, change);
        }
        self
    }

    /// The most passes that a network makes over the rows.
    pub fn epochs(self, epochs: usize) -> Self {
        Self { epochs: Some(epochs), ..self }
    }

    /// Trains a network against changes of up to `epsilon` in each pixel (of 0 to 1) or number (in standard deviations).
    pub fn adversarial(self, epsilon: f64) -> Self {
        Self { adversarial: Some(epsilon), ..self }
    }

    /// Whether the model is a network, whose training can keep a checkpoint.
    pub fn trains_network(&self) -> bool {
        self.network_kind().is_some()
    }

    pub(super) fn network_kind(&self) -> Option<NetworkKind> {
        NetworkKind::named(self.model.as_deref()?)
    }

    /// Whether the run in progress has reached a checkpoint. A clone of the trainer can ask from another thread.
    pub fn has_checkpoint(&self) -> bool {
        self.checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.is_stored())
    }

    /// Removes the checkpoint, for when the model is safe.
    pub fn discard_checkpoint(&self) {
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.discard());
    }

    pub(crate) fn with_checkpoints(self, checkpoints: impl Checkpoints + 'static) -> Self {
        Self { checkpoints: Some(Arc::new(checkpoints)), ..self }
    }

    /// Keeps no fingerprints or places of training rows, so that explanations name no nearest examples.
    pub fn without_examples(self) -> Self {
        Self { forgets_examples: true, ..self }
    }

    /// The seed, and where progress goes.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Checks all that can be checked before the slow work begins.
    pub(super) fn request(&self, data: &Data) -> Result<Request> {
        sortal_nn::check_device(self.context.device())?;
        // Settings without a model are for the model that the search starts from.
        let name = self.model.as_deref().or((!self.settings.is_empty()).then_some("logistic"));
        let family = name.filter(|_| !self.trains_network()).map(Family::named).transpose()?;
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
        self.decisions.check(&classes, data.layout.tagging.is_some(), false)?;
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
}
