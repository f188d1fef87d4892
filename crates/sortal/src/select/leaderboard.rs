use serde::{Deserialize, Serialize};

use super::search::{Outcome, Tried, rescaled};
use crate::metrics::weighted_mean;
use crate::models::learner::Params;
use crate::stats::argmax;

/// How one candidate did on held-out training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    pub model: String,
    pub settings: Params,
    pub log_loss: f64,
    pub accuracy: f64,
    /// The rows that these figures are from.
    pub rows: usize,
    /// Its share of the final model; 0 if it is not part of it.
    pub share: f64,
    /// Whether it was tried on a sample only.
    pub dropped_early: bool,
    pub tried: Vec<Tried>,
}

impl Standing {
    pub(super) fn new(model: &str, outcome: &Outcome, dropped_early: bool) -> Self {
        let heads = &outcome.best.held_out;
        let accuracy = |head| {
            let head = rescaled(head);
            let hits: Vec<f64> = head.iter().map(|(scores, label, _)| f64::from(argmax(scores) == label)).collect();
            weighted_mean(&hits, &head.targets.weights)
        };
        Self {
            model: model.into(),
            settings: outcome.best.params.clone(),
            log_loss: outcome.best.loss,
            accuracy: heads.iter().map(accuracy).sum::<f64>() / heads.len() as f64,
            rows: heads[0].rows(),
            share: 0.0,
            dropped_early,
            tried: outcome.tried.clone(),
        }
    }
}
