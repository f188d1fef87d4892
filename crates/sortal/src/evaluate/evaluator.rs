//! Applies policies to probabilities of labelled rows, and works out every figure.

use sortal_core::Context;
use sortal_core::matrix::Dense;

use super::evaluation::{Baseline, Basis, Confusion, Evaluation};
use super::{Delivery, Exhibits, checks};
use crate::data::view::Origin;
use crate::decide::{Evidence, Policy, Rules, Ruling};
use crate::metrics::{Claim, Outcomes, answered, multi_label, weighted_mean};
use crate::notice::Notice;
use crate::predict::Labeller;
use crate::split::RowCounts;
use crate::split::Scores;
use crate::split::Targets;
use crate::stats::argmax;

/// Labelled rows with what was decided of them. Each list but the last has one entry per head.
#[derive(Default)]
pub struct Ruled {
    pub head_targets: Vec<Targets>,
    /// At the priors.
    pub probabilities: Vec<Dense<f64>>,
    /// What to rank by, if probabilities would lose the order; otherwise empty.
    pub ranks: Vec<Dense<f64>>,
    pub rulings: Vec<Vec<Ruling>>,
    pub is_familiar: Vec<bool>,
}

impl Ruled {
    pub fn new<Role>(policies: &[&Policy], heads: Vec<Scores<Role>>, is_familiar: Vec<bool>) -> Self {
        let mut ruled = Self { is_familiar, ..Self::default() };
        for (policy, Scores { values, targets, .. }) in policies.iter().zip(heads) {
            let probabilities = policy.at_priors(values);
            ruled.rulings.push(probabilities.iter_rows().map(|row| policy.rule(row)).collect());
            ruled.probabilities.push(probabilities);
            ruled.head_targets.push(targets);
        }
        ruled
    }

    /// For the very rows that the policies were fitted on: each row is ruled by one fitted without it.
    pub fn cross_fitted(rules: &Rules, evidence: &[Evidence]) -> Self {
        let mut ruled = Self { is_familiar: evidence[0].is_familiar.clone(), ..Self::default() };
        for (policy, evidence) in rules.policies.iter().zip(evidence) {
            let probabilities = policy.at_priors(evidence.probabilities.values.clone());
            ruled.rulings.push(evidence.probabilities.cross_fit_rows(|kept, held| {
                let policy = rules.fit(policy, &evidence.select(kept), None);
                held.iter().map(|&row| policy.rule(probabilities.row(row))).collect()
            }));
            ruled.probabilities.push(probabilities);
            ruled.head_targets.push(evidence.probabilities.targets.clone());
        }
        ruled
    }
}

/// All that evaluating needs of a model.
pub struct Evaluator<'a> {
    pub labeller: Labeller<'a>,
    /// The columns to show of a row.
    pub columns: Vec<&'a str>,
}

/// Where evaluated rows came from.
pub struct Source<'a> {
    pub origin: Origin<'a>,
    pub basis: Basis,
    pub counts: RowCounts,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, ruled: &Ruled, source: &Source, notices: Vec<Notice>, context: &Context) -> Evaluation {
        let &Labeller { classes, ref policies, is_multi_label } = &self.labeller;
        let count = source.origin.count();
        let costs: Vec<_> =
            policies.iter().map(|policy| |truth: usize, decision: usize| policy.cost(truth, decision)).collect();
        let shares: Vec<Dense<f64>> = policies
            .iter()
            .map(|policy| Dense::new(count, policy.shares.len(), policy.expected_shares().repeat(count)))
            .collect();
        let commonest: Vec<usize> = policies.iter().map(|policy| argmax(policy.expected_shares())).collect();
        let cheapest: Vec<usize> = policies.iter().map(|policy| policy.cheapest(policy.expected_shares())).collect();
        let mut outcomes = Vec::new();
        let mut guesses = Vec::new();
        let mut cheapest_cost = 0.0;
        for (head, (policy, targets)) in policies.iter().zip(&ruled.head_targets).enumerate() {
            let decisions = ruled.rulings[head].iter().map(|ruling| ruling.decision).collect();
            let own = Outcomes {
                targets,
                probabilities: &ruled.probabilities[head],
                ranks: ruled.ranks.get(head),
                decisions,
                cost: &costs[head],
                positive: policy.positive,
            };
            guesses.push(Outcomes {
                probabilities: &shares[head],
                ranks: None,
                decisions: vec![commonest[head]; count],
                ..own
            });
            outcomes.push(own);
            let paid: Vec<f64> =
                targets.labels.iter().map(|&label| policy.cost(label as usize, cheapest[head])).collect();
            cheapest_cost += weighted_mean(&paid, &targets.weights) / policies.len() as f64;
        }
        let metrics = |heads: &[Outcomes]| {
            if is_multi_label { multi_label::metrics(heads, context) } else { heads[0].metrics(context) }
        };
        let claim = match source.basis {
            Basis::Given => Claim::SameModel,
            _ if !ruled.head_targets[0].times.is_empty() => Claim::NextPeriod,
            Basis::CrossValidated => Claim::CrossValidated,
            Basis::Test => Claim::SameModel,
        };
        let name = |head: usize, class: usize| classes[if is_multi_label { head } else { class }].clone();
        let curves = |(head, own): (usize, &Outcomes)| {
            own.curves().into_iter().map(move |(class, curves)| (name(head, class), curves))
        };
        let per_class = outcomes.iter().flat_map(|own| own.per_class().split_off(is_multi_label.into()));
        let mut evaluation = Evaluation {
            classes: classes.to_vec(),
            rows: source.counts,
            inputs: source.origin.data().inputs.noun().into(),
            basis: source.basis,
            has_costs: policies.iter().any(|policy| policy.costs.is_some()),
            metrics: metrics(&outcomes).allowing_for_few_rows(&outcomes, claim),
            baseline: Baseline {
                class: self.labeller.label(commonest.into_iter()),
                metrics: metrics(&guesses).allowing_for_few_rows(&guesses, Claim::SameModel),
                cheapest_class: self.labeller.label(cheapest.into_iter()),
                cheapest_cost,
            },
            decisions: Delivery::new(classes, policies, ruled),
            positive: outcomes[0].positive.filter(|_| !is_multi_label).map(|class| name(0, class)),
            per_class: classes.iter().cloned().zip(per_class).collect(),
            confusion: if is_multi_label {
                Confusion::Labels(outcomes.iter().map(Outcomes::confusion).collect())
            } else {
                Confusion::Classes(outcomes[0].confusion())
            },
            curves: outcomes.iter().enumerate().flat_map(curves).collect(),
            reliability: if is_multi_label { multi_label::reliability(&outcomes) } else { outcomes[0].reliability() },
            notices,
            raw_reliability: None,
            robustness: None,
            known_subjects: None,
            unknown_classes: None,
            is_refitted: false,
            answered: answered(&outcomes),
            exhibits: Exhibits::new(self, &source.origin, &outcomes),
        };
        evaluation.notices.extend(checks::of_result(&evaluation, policies[0].priors.as_deref()));
        evaluation
    }
}
