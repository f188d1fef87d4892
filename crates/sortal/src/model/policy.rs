//! Changes how a model decides, from the held-out scores that it carries.

use serde::Serialize;
use sortal_core::Result;

use super::Model;
use crate::decide::{Decisions, Evidence, Policy};
use crate::evaluate::{Delivery, Ruled};
use crate::notice::{Notice, NoticeKind};
use crate::novelty::{DEFAULT_RATE, OodThreshold};
use crate::split::HeldOut;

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
    /// A copy without its figures, which marks this share of ordinary rows unfamiliar if that is given.
    fn revised(&self, unfamiliar_rate: Option<f64>) -> Self {
        let mut model = self.clone();
        model.record.evaluation = None;
        if let Some(rate) = unfamiliar_rate {
            let threshold = &mut model.monitoring.novelty.threshold;
            *threshold = OodThreshold::fit(&self.monitoring.held_out_distances, rate, threshold.is_bounded);
        }
        model
    }

    /// The same model with the default decision rules: the likeliest class, and no promises.
    pub fn without_policy(&self) -> Self {
        let mut model = self.revised(Some(DEFAULT_RATE));
        if !self.is_multi_label() {
            model.predictor.heads[0].policy = Policy::new(&self.predictor.heads[0].policy.shares);
        }
        model
    }

    /// The same model under other decision rules. Those that `decisions` leaves open are kept.
    pub fn with_policy(&self, decisions: &Decisions) -> Result<Self> {
        decisions.check(self.classes(), self.is_multi_label(), self.predictor.heads[0].policy.threshold.is_some())?;
        let mut model = self.revised(decisions.unfamiliar_rate);
        let evidence = Evidence {
            probabilities: self.monitoring.held_out_scores[0].restore(),
            is_familiar: model.monitoring.novelty.threshold.are_familiar(&self.monitoring.held_out_distances),
        };
        let policy = &mut model.predictor.heads[0].policy;
        let goals = decisions.apply(policy, self.classes())?;
        policy.keep_promises(&goals, &evidence, None);
        Ok(model)
    }

    /// What its decision rules do, beside those of the model that it was made from.
    pub fn change_from(&self, earlier: &Self) -> PolicyChange {
        let held_out = self.monitoring.held_out();
        let now = self.predictor.labeller().policies;
        let deliver = |model: &Self| {
            let weighted =
                |(head, policy): (&HeldOut, &&Policy)| policy.held_out_at_priors(head).with_values(head.values.clone());
            let ruled = Ruled::new(
                &model.predictor.labeller().policies,
                held_out.iter().zip(&now).map(weighted).collect(),
                model.monitoring.novelty.threshold.are_familiar(&self.monitoring.held_out_distances),
            );
            // Both are charged the new costs, and are asked about the same class.
            let terms = |(own, now): (&Policy, &&Policy)| Policy {
                costs: now.costs.clone(),
                positive: now.positive,
                ..own.clone()
            };
            let policies: Vec<Policy> = model.predictor.labeller().policies.into_iter().zip(&now).map(terms).collect();
            Delivery::new(self.classes(), &policies.iter().collect::<Vec<_>>(), &ruled)
        };
        let mut notices = now[0].unmade_promises();
        let dropped =
            earlier.predictor.heads[0].policy.promises.iter().filter(|promise| now[0].promise(promise.goal).is_none());
        notices.extend(dropped.map(|promise| {
            Notice::new(
                NoticeKind::PromiseDropped,
                format!("The new rules replace {} {}.", promise.goal.flag(), promise.asked),
            )
        }));
        PolicyChange { rows: held_out[0].rows(), before: deliver(earlier), after: deliver(self), notices }
    }
}
