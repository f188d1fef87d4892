//! Setting the options of training one by one.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sortal_core::Context;
use sortal_nn::training::Checkpoints;

use crate::calibrate::Calibration;
use crate::data::augmentation::Augmentation;
use crate::decide::{Costs, Decisions};
use crate::features::{Dtype, FeatureChoice, Reduce};
use crate::models::Multiclass;
use crate::models::network::NetworkKind;
use crate::options::{ClassWeight, Training};

/// The options of training. Every default is meant to be left alone.
#[derive(Clone, Default)]
pub struct Trainer {
    pub(super) options: Training,
    pub(super) decisions: Decisions,
    pub(super) checkpoints: Option<Arc<dyn Checkpoints>>,
    pub(super) context: Context,
}

impl Trainer {
    /// Sets all options but the decisions at once, in place of any that were set.
    pub fn options(self, options: Training) -> Self {
        Self { options, ..self }
    }

    /// Adds a feature map. With none, the data decides.
    pub fn features(mut self, features: FeatureChoice) -> Self {
        self.options.features.features.push(features);
        self
    }

    /// How pretrained transformers compute.
    pub fn dtype(mut self, dtype: Dtype) -> Self {
        self.options.features.dtype = dtype;
        self
    }

    /// The kind of classifier, by its name in `--model`.
    pub fn model(mut self, name: &str) -> Self {
        self.options.model = Some(name.into());
        self
    }

    /// Fixes a hyperparameter; the others are tuned.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.options.set.push((key.into(), value.into()));
        self
    }

    pub fn multiclass(mut self, multiclass: Multiclass) -> Self {
        self.options.multiclass = multiclass;
        self
    }

    /// Reduces the features before the model sees them.
    pub fn reduce(mut self, reduce: Reduce) -> Self {
        (self.options.pca, self.options.whiten, self.options.lda) = match reduce {
            Reduce::Pca { components, whiten } => (Some(components), whiten, None),
            Reduce::Lda { components } => (None, false, Some(components)),
        };
        self
    }

    pub fn calibration(mut self, calibration: Calibration) -> Self {
        self.options.calibrating.calibration = calibration;
        self
    }

    /// Makes every class count the same in fitting and, unless there are costs, in deciding.
    pub fn balance_classes(mut self) -> Self {
        self.options.class_weight = Some(ClassWeight::Balanced);
        self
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
    pub fn test_size(mut self, share: f64) -> Self {
        self.options.test_size = Some(share);
        self
    }

    /// Bounds the time for choosing and fitting the model. Reading pictures is not counted.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.options.time_limit = Some(limit.as_secs_f64());
        self
    }

    /// How much `auto` may spend. A time limit caps any effort.
    pub fn effort(mut self, effort: crate::options::Effort) -> Self {
        self.options.effort = effort;
        self
    }

    /// Adds a kind of random change to the training pictures. It must never change a label.
    pub fn augment(mut self, change: Augmentation) -> Self {
        self.options.augment.push(change);
        self
    }

    /// The most passes that a network makes over the rows.
    pub fn epochs(mut self, epochs: usize) -> Self {
        self.options.epochs = Some(epochs);
        self
    }

    /// Trains a network against changes of up to `epsilon` in each pixel (of 0 to 1) or number (in standard deviations).
    pub fn adversarial(mut self, epsilon: f64) -> Self {
        self.options.adversarial = Some(epsilon);
        self
    }

    /// Whether the model is a network, whose training can keep a checkpoint.
    pub fn trains_network(&self) -> bool {
        self.network_kind().is_some()
    }

    pub(super) fn network_kind(&self) -> Option<NetworkKind> {
        NetworkKind::named(self.options.named_model()?)
    }

    /// Whether the run in progress has reached a checkpoint. A clone of the trainer can ask from another thread.
    pub fn has_checkpoint(&self) -> bool {
        self.checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.is_stored())
    }

    /// Removes the checkpoint, for when the model is safe.
    pub fn discard_checkpoint(&self) {
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.discard();
        }
    }

    pub(crate) fn with_checkpoints(self, checkpoints: impl Checkpoints + 'static) -> Self {
        Self { checkpoints: Some(Arc::new(checkpoints)), ..self }
    }

    /// Keeps no fingerprints or places of training rows, so that explanations name no nearest examples.
    pub fn without_examples(mut self) -> Self {
        self.options.no_examples = true;
        self
    }

    /// The seed, and where progress goes.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }
}
