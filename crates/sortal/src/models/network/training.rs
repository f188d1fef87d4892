//! One network's training, from its recipe to a body with linear heads.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::{Error, Result};
use sortal_nn::Network;
use sortal_nn::training::{Dataset, History};

use super::{Criterion, Recipe};
use crate::models::heads::Heads;
use crate::models::learner::{Budget, Params};

/// How a network was trained.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NetworkRun {
    pub fitting_rows: usize,
    pub stopping_rows: usize,
    pub calibration_rows: usize,
    /// The size of the attack that it trained against.
    pub adversarial: Option<f64>,
    #[serde(flatten)]
    pub history: History,
}

impl NetworkRun {
    /// The passes over the rows that it made.
    pub(crate) fn passes(&self) -> f64 {
        self.history.epochs.last().map_or(0.0, |last| last.epoch)
    }
}

pub struct TrainingLog {
    pub history: History,
    /// The main settings that it used, and all that the user gave.
    pub settings: Params,
}

impl Recipe {
    /// Trains `network`, whose body `described` describes, and cuts it before its last layer.
    /// `fingerprint` tells these rows from those of another run's checkpoint.
    pub fn train(
        &self,
        (network, described): (Network, Value),
        [(training, criterion), (validation, validation_criterion)]: [(&dyn Dataset, &Criterion); 2],
        fingerprint: u64,
        budget: &Budget,
    ) -> Result<Heads> {
        let mut training_loop = self.training_loop(training.count(), criterion, fingerprint);
        training_loop.deadline = budget.deadline;
        let validate = |outputs: &[f32]| validation_criterion.verdict(outputs);
        // It meets its deadline by a shorter schedule, not by failing.
        let context = budget.context.until(None);
        let (mut body, history) = training_loop.run(
            self.initial_state(network),
            [training, validation],
            &validate,
            budget.checkpoints,
            &context,
        )?;
        let last_layer = body.take_head().ok_or_else(|| Error::model("the network has no head"))?;
        let log = TrainingLog { history, settings: self.described(described, &training_loop) };
        Ok(Heads { hidden: Some(body), classifiers: criterion.classifiers(last_layer), log: Some(Arc::new(log)) })
    }
}
