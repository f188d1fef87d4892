use sortal_core::Result;

use super::{Decisions, Evidence, Footing, Goal, Policy, Promise};
use crate::notice::{Notice, NoticeKind};
use crate::words::count;

/// Policies whose cut-offs are still to be fitted.
pub struct Rules {
    pub policies: Vec<Policy>,
    pub goals: Vec<(Goal, f64)>,
    /// Whether each head is a label that needs a threshold of its own.
    pub aims_at_f1: bool,
}

impl Rules {
    /// From the weight of each class, for each head.
    pub fn new(
        decisions: &Decisions,
        totals: &[Vec<f64>],
        classes: &[String],
        is_multi_label: bool,
        balances_classes: bool,
    ) -> Result<Self> {
        let mut rules =
            Self { policies: Vec::new(), goals: Vec::new(), aims_at_f1: is_multi_label && !balances_classes };
        for totals in totals {
            let mut policy = Policy::new(totals);
            if is_multi_label {
                policy.positive = Some(1);
            }
            if balances_classes && !decisions.choose_labels() {
                policy.balance();
            }
            rules.goals = decisions.apply(&mut policy, classes)?;
            rules.policies.push(policy);
        }
        Ok(rules)
    }

    /// The share of `rows` to set aside for the promises, if there are promises and enough rows to keep them all.
    pub fn reserved_share(&self, rows: usize) -> Option<f64> {
        const MIN_ROWS: f64 = 200.0;
        /// More rows would narrow the margins little, unless a promise is very strict.
        const ENOUGH_ROWS: f64 = 10_000.0;
        let policy = &self.policies[0];
        let needed = |&(goal, asked): &(Goal, f64)| {
            let relevant = policy.positive.filter(|_| matches!(goal, Goal::MinRecall | Goal::MinPrecision));
            2.0 * goal.fewest_cases(asked) / relevant.map_or(1.0, |positive| policy.shares[positive])
        };
        let needed = self.goals.iter().map(needed).reduce(f64::max)?;
        let reserved = (rows as f64 / 4.0).min(ENOUGH_ROWS.max(5.0 * needed));
        (reserved >= needed.max(MIN_ROWS)).then(|| reserved / rows as f64)
    }

    pub fn fit(&self, policy: &Policy, out_of_fold: &Evidence, reserved: Option<&Evidence>) -> Policy {
        let mut policy = policy.clone();
        if self.aims_at_f1 {
            policy.aim_at_f1(&out_of_fold.probabilities);
        }
        policy.keep_promises(&self.goals, out_of_fold, reserved);
        policy
    }
}

impl Policy {
    /// A notice for each promise that could not be made.
    pub fn unmade_promises(&self) -> Vec<Notice> {
        let of_promise = |promise: &Promise| {
            let reachable = promise.reachable?;
            let option = promise.goal.flag();
            let why = match promise.footing {
                Footing::TooFewRows => format!("{} are too few", count(promise.rows, "held-out row")),
                _ => format!("the model is not good enough on {}", count(promise.rows, "held-out row")),
            };
            let (meanwhile, rounded) = match promise.goal {
                Goal::MaxError => ("Every row is marked unsure", (reachable * 1000.0).ceil()),
                Goal::Coverage => ("Every set holds all classes", (reachable * 1000.0).floor()),
                Goal::MinRecall | Goal::MinPrecision => {
                    ("The threshold is the one that comes closest", (reachable * 1000.0).floor())
                }
            };
            let message = format!(
                "Cannot promise {option} {}: {why}. About {option} {} is within reach; set it with sortal policy. {meanwhile}.",
                promise.asked,
                rounded / 1000.0
            );
            Some(Notice::new(NoticeKind::CannotPromise, message))
        };
        self.promises.iter().filter_map(of_promise).collect()
    }
}
