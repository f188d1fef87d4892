//! Changes how a model decides, from the held-out scores that it carries.

use serde::Serialize;
use sortal_core::Result;

use super::evaluator::Ruled;
use super::{Delivery, Model, checks};
use crate::data::scores::HeldOut;
use crate::decide::novelty::{DEFAULT_RATE, OodThreshold};
use crate::decide::{Decisions, Evidence, Policy};
use crate::notice::Notice;

/// The rules before and after, both on held-out training rows at the new priors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyChange {
    pub rows: usize,
    pub before: Delivery,
    pub after: Delivery,
    pub notices: Vec<Notice>,
}

impl Model {
    /// The same model with the default decision rules: the likeliest class, and no promises.
    pub fn without_policy(&self) -> Self {
        let mut model = Self {
            ood_threshold: OodThreshold::fit(&self.held_out_distances, DEFAULT_RATE),
            evaluation: None,
            ..self.clone()
        };
        if !self.is_multi_label() {
            model.heads[0].policy = Policy::new(&self.heads[0].policy.shares);
        }
        model
    }

    /// The same model under other decision rules. Those that `decisions` leaves open are kept.
    pub fn with_policy(&self, decisions: &Decisions) -> Result<Self> {
        decisions.check(&self.classes, self.is_multi_label(), self.heads[0].policy.threshold.is_some())?;
        let ood_threshold = decisions
            .unfamiliar_rate
            .map_or(self.ood_threshold, |rate| OodThreshold::fit(&self.held_out_distances, rate));
        let mut model = Self { ood_threshold, evaluation: None, ..self.clone() };
        let evidence = Evidence {
            probabilities: self.heads[0].held_out.restore(),
            is_familiar: model.are_familiar(&self.held_out_distances),
        };
        let policy = &mut model.heads[0].policy;
        let goals = decisions.apply(policy, &self.classes)?;
        policy.keep_promises(&goals, &evidence, None);
        Ok(model)
    }

    /// What its decision rules do, beside those of the model that it was made from.
    pub fn change_from(&self, earlier: &Self) -> PolicyChange {
        let (held_out, now) = (self.held_out(), self.evaluator().policies);
        let deliver = |model: &Self| {
            let weighted =
                |(head, policy): (&HeldOut, &&Policy)| policy.held_out_at_priors(head).with_values(head.values.clone());
            let ruled = Ruled::new(
                &model.evaluator().policies,
                held_out.iter().zip(&now).map(weighted).collect(),
                model.are_familiar(&self.held_out_distances),
            );
            // Both are charged the new costs, and are asked about the same class.
            let terms = |(own, now): (&Policy, &&Policy)| Policy {
                costs: now.costs.clone(),
                positive: now.positive,
                ..own.clone()
            };
            let policies: Vec<Policy> = model.evaluator().policies.into_iter().zip(&now).map(terms).collect();
            Delivery::new(&self.classes, &policies.iter().collect::<Vec<_>>(), &ruled)
        };
        let mut notices = checks::of_promises(&now[0].promises);
        let dropped = earlier.heads[0].policy.promises.iter().filter(|promise| now[0].promise(promise.goal).is_none());
        notices.extend(dropped.map(|promise| {
            Notice::new(
                "promise-dropped",
                format!("The new rules replace {} {}.", promise.goal.option(), promise.asked),
            )
        }));
        PolicyChange { rows: held_out[0].rows(), before: deliver(earlier), after: deliver(self), notices }
    }
}
