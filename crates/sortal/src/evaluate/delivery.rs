//! What the decision rules did on labelled rows, beside what they promised.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Ruled;
use crate::decide::{Goal, Policy, Promise};
use crate::metrics::{ByGroup, weighted_mean};
use crate::stats::Estimate;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    pub accuracy: Estimate,
    pub cost: f64,
    /// Of two classes, for the positive one.
    pub recall: Option<Estimate>,
    pub precision: Option<Estimate>,
    /// The share of rows with each status.
    pub ok: Estimate,
    pub unsure: Estimate,
    pub unfamiliar: Estimate,
    pub error_when_ok: Estimate,
    pub sets: Option<Sets>,
    pub promises: Vec<Delivered>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sets {
    pub coverage: Estimate,
    pub mean_size: f64,
    pub coverage_per_class: IndexMap<String, Estimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivered {
    #[serde(flatten)]
    pub promise: Promise,
    pub delivered: Estimate,
}

impl Delivery {
    pub(crate) fn new(classes: &[String], policies: &[&Policy], ruled: &Ruled) -> Self {
        let targets = &ruled.head_targets[0];
        let rulings = &ruled.rulings[0];
        let policy = policies[0];
        let rows = ByGroup::new(targets);
        let label = |row: usize| targets.labels[row] as usize;
        let heads = || ruled.head_targets.iter().zip(&ruled.rulings).zip(policies);
        let is_right =
            |row: usize| heads().all(|((targets, rulings), _)| rulings[row].decision == targets.labels[row] as usize);
        let cost = |row: usize| {
            heads()
                .map(|((targets, rulings), policy)| policy.cost(targets.labels[row] as usize, rulings[row].decision))
                .sum::<f64>()
        };
        let mean = |value: &dyn Fn(usize) -> f64| {
            weighted_mean(&(0..rulings.len()).map(value).collect::<Vec<_>>(), &targets.weights)
        };
        let is_ok = |row: usize| ruled.is_familiar[row] && !rulings[row].is_unsure;
        let covers = |row: usize| rulings[row].set.contains(&label(row));
        let positive = policy.positive.filter(|_| policies.len() == 1 && classes.len() == 2);
        let mut delivery = Self {
            accuracy: rows.share(|row| Some(is_right(row))),
            cost: mean(&cost) / policies.len() as f64,
            recall: positive.map(|positive| rows.share(|row| (label(row) == positive).then(|| is_right(row)))),
            precision: positive
                .map(|positive| rows.share(|row| (rulings[row].decision == positive).then(|| is_right(row)))),
            ok: rows.share(|row| Some(is_ok(row))),
            unsure: rows.share(|row| Some(ruled.is_familiar[row] && rulings[row].is_unsure)),
            unfamiliar: rows.share(|row| Some(!ruled.is_familiar[row])),
            error_when_ok: rows.share(|row| is_ok(row).then(|| !is_right(row))),
            sets: policy.promise(Goal::Coverage).map(|_| Sets {
                coverage: rows.share(|row| Some(covers(row))),
                mean_size: mean(&|row| rulings[row].set.len() as f64),
                coverage_per_class: classes
                    .iter()
                    .cloned()
                    .zip((0..).map(|class| rows.share(|row| (label(row) == class).then(|| covers(row)))))
                    .collect(),
            }),
            promises: Vec::new(),
        };
        let delivered = |promise: &Promise| {
            let delivered = match promise.goal {
                Goal::MinRecall => delivery.recall,
                Goal::MinPrecision => delivery.precision,
                Goal::MaxError => Some(delivery.error_when_ok),
                Goal::Coverage => delivery.sets.as_ref().map(|sets| sets.coverage),
            };
            Delivered { promise: promise.clone(), delivered: delivered.unwrap_or(Estimate::UNDEFINED) }
        };
        delivery.promises = policy.promises.iter().map(delivered).collect();
        delivery
    }
}
