//! What a learner fits on one matrix of features.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result, parallel};
use sortal_nn::Network;

use super::Multiclass;
use super::classifier::Classifier;
use super::learner::{Fit, Problem, Scorer, WarmStart};
use super::network::TrainingLog;

/// One classifier, or one for each label if a row may have several.
#[derive(Clone, Serialize, Deserialize)]
pub struct Heads {
    /// The layers of a multi-layer perceptron, which come between the features and the classifiers.
    pub(crate) hidden: Option<Network>,
    pub(crate) classifiers: Vec<Classifier>,
    /// Of a network that has just been trained.
    #[serde(skip)]
    pub(crate) log: Option<Arc<TrainingLog>>,
}

impl Heads {
    pub(crate) fn new(classifiers: Vec<Classifier>) -> Self {
        Self { hidden: None, classifiers, log: None }
    }

    /// Each head on its own.
    pub(super) fn fit(
        multiclass: Multiclass,
        [training, validation]: [&[Problem]; 2],
        warm_starts: &mut [WarmStart],
        fit: Fit,
    ) -> Result<Self> {
        let fit_head = |(head, warm_start): (usize, &mut WarmStart)| {
            Classifier::fit(multiclass, &training[head], validation.get(head), warm_start, fit)
        };
        Ok(Self::new(parallel::try_map(warm_starts.iter_mut().enumerate(), fit_head)?))
    }

    pub(crate) fn scores(&self, x: &Matrix) -> Vec<Dense<f64>> {
        const BLOCK_ROWS: usize = 96;
        let hidden = self.hidden.as_ref().map(|network| {
            let block =
                |first: usize| network.apply(x.dense_rows(first..x.rows().min(first + BLOCK_ROWS)).into_values());
            let values = parallel::map((0..x.rows()).step_by(BLOCK_ROWS), block).concat();
            Matrix::Dense(Dense::new(x.rows(), network.outputs(), values))
        });
        self.classifiers.iter().map(|classifier| classifier.scores(hidden.as_ref().unwrap_or(x))).collect()
    }

    /// Fails unless every shape and index suits these many features, heads and classes.
    pub(crate) fn check(&self, mut features: usize, heads: usize, classes: usize) -> Result<()> {
        Error::unless_sound(self.classifiers.len() == heads, "the labels and the models")?;
        if let Some(hidden) = &self.hidden {
            let outputs = hidden.check()?;
            Error::unless_sound(hidden.input().values() == features, "the network and the features")?;
            features = outputs;
        }
        self.classifiers.iter().try_for_each(|classifier| classifier.check(features, classes))
    }
}
