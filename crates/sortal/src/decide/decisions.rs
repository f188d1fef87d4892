//! The decision options, and how they change a policy.

use clap::Args;
use serde::{Deserialize, Serialize};
use sortal_core::flags::{
    ABSTAIN_COST, COSTS, Flag, MAX_ERROR, MIN_PRECISION, MIN_RECALL, POSITIVE, PRIORS, THRESHOLD, UNFAMILIAR_RATE,
};
use sortal_core::{Error, Result};

use super::{Costs, Goal, Policy};
use crate::data::classes::find_class;
use crate::words::{names, quoted};

/// How a model should decide. What is left as `None` stays as it is.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Decisions", allow_negative_numbers = true)]
pub struct Decisions {
    /// What each mistake costs
    #[arg(skip)]
    pub costs: Option<Costs>,
    /// Mark a row unsure when its decision is expected to cost more than asking a person
    #[arg(long, value_name = "COST")]
    pub abstain_cost: Option<f64>,
    /// Mark rows unsure so that at most this share of the ok rows is wrong
    #[arg(long, value_name = "RATE")]
    pub max_error: Option<f64>,
    /// Of two classes, the one to look for
    #[arg(long, value_name = "CLASS")]
    pub positive: Option<String>,
    /// Decide the positive class from this probability on
    #[arg(long, value_name = "P")]
    pub threshold: Option<f64>,
    /// Find at least this share of the positive class
    #[arg(long, value_name = "SHARE")]
    pub min_recall: Option<f64>,
    /// Be right in at least this share of positive decisions
    #[arg(long, value_name = "SHARE")]
    pub min_precision: Option<f64>,
    /// Add a set of classes that holds the true one this often
    #[arg(long, value_name = "SHARE")]
    pub coverage: Option<f64>,
    /// The share of ordinary inputs that may be marked unfamiliar; 0 marks none [default: 0.01]
    #[arg(long, value_name = "RATE")]
    pub unfamiliar_rate: Option<f64>,
    /// The class shares where the model is used, as a=0.9,b=0.1
    #[arg(long, value_name = "CLASS=SHARE,...", allow_hyphen_values = true, value_parser = crate::parsers::shares)]
    pub priors: Option<Shares>,
}

/// Each class's name and share. It is one value of its option, not a list of them.
type Shares = Vec<(String, f64)>;

fn class(classes: &[String], name: &str, option: Flag) -> Result<usize> {
    let unknown = || {
        Error::input(format!("{} is not a class of this model", quoted(name)))
            .at(option)
            .help(format!("the classes are {}", names(classes)))
    };
    find_class(classes, name).ok_or_else(unknown)
}

impl Decisions {
    /// The promises that are asked for, in the order in which they must be fitted.
    pub(crate) fn goals(&self) -> Vec<(Goal, f64)> {
        let all = [
            (Goal::MinRecall, self.min_recall),
            (Goal::MinPrecision, self.min_precision),
            (Goal::MaxError, self.max_error),
            (Goal::Coverage, self.coverage),
        ];
        all.into_iter().filter_map(|(goal, asked)| Some((goal, asked?))).collect()
    }

    /// Whether they say which label a row gets.
    pub(crate) fn choose_labels(&self) -> bool {
        self.costs.is_some() || self.sets_a_cut()
    }

    fn sets_a_cut(&self) -> bool {
        self.threshold.or(self.min_recall).or(self.min_precision).is_some()
    }

    /// Refuses what is out of range, has no meaning for these classes, or conflicts.
    pub(crate) fn check(&self, classes: &[String], is_multi_label: bool, has_cut: bool) -> Result<()> {
        let rates = self
            .goals()
            .into_iter()
            .map(|(goal, asked)| (goal.flag(), asked))
            .chain(self.threshold.map(|at| (THRESHOLD, at)));
        let unfamiliar = self.unfamiliar_rate.filter(|&rate| rate != 0.0).map(|rate| (UNFAMILIAR_RATE, rate));
        if let Some((option, value)) = rates.clone().chain(unfamiliar).find(|&(_, value)| !(value > 0.0 && value < 1.0))
        {
            return Err(Error::input(format!("{option} {value} is not between 0 and 1"))
                .help("write a share such as 0.05 or 0.9"));
        }
        if self.abstain_cost.is_some_and(|cost| !(0.0..f64::INFINITY).contains(&cost)) {
            return Err(Error::input(format!("{ABSTAIN_COST} must be 0 or more"))
                .help(format!("give it in the units of {COSTS}, or as a share of one mistake")));
        }
        let others = [
            (COSTS, self.costs.is_some()),
            (ABSTAIN_COST, self.abstain_cost.is_some()),
            (POSITIVE, self.positive.is_some()),
            (PRIORS, self.priors.is_some()),
        ];
        let given: Vec<Flag> = rates
            .map(|(option, _)| option)
            .chain(others.iter().filter(|(_, is_given)| *is_given).map(|&(option, _)| option))
            .collect();
        let among =
            |options: &[Flag]| given.iter().copied().filter(|option| options.contains(option)).collect::<Vec<_>>();
        if let Some(option) = given.first().filter(|_| is_multi_label) {
            return Err(Error::input(format!("{option} has no meaning when a row may have several labels"))
                .help(format!("leave out {option}")));
        }
        let cuts = [THRESHOLD, MIN_RECALL, MIN_PRECISION];
        for (rivals, what) in [
            (&[&cuts[..], &[COSTS]].concat(), "which label a row gets"),
            (&vec![ABSTAIN_COST, MAX_ERROR], "which rows are unsure"),
        ] {
            if let [first, second, ..] = among(rivals)[..] {
                return Err(
                    Error::input(format!("{first} and {second} conflict: each says {what}")).help("give one of them")
                );
            }
        }
        if let Some(option) = among(&[&cuts[..], &[POSITIVE]].concat()).first() {
            if classes.len() != 2 {
                return Err(Error::input(format!("{option} is for two classes, and there are {}", classes.len()))
                    .help(format!("use {COSTS}")));
            } else if self.positive.is_none() && !has_cut {
                return Err(Error::input(format!("{option} needs {POSITIVE}"))
                    .help(format!("name the class to look for: {}", names(classes))));
            }
        }
        // Applying them finds unknown names and bad priors.
        self.apply(&mut Policy::new(&vec![1.0; classes.len()]), classes).map(drop)
    }

    /// Changes `policy`. Returns the promises to be fitted: new ones, and those whose ground has moved.
    pub(crate) fn apply(&self, policy: &mut Policy, classes: &[String]) -> Result<Vec<(Goal, f64)>> {
        let before = policy.clone();
        if let Some(costs) = &self.costs {
            (policy.costs, policy.is_balanced) = (Some(costs.for_classes(classes)?), false);
        }
        if let Some(name) = &self.positive {
            policy.positive = Some(class(classes, name, POSITIVE)?);
        }
        if let Some(priors) = &self.priors {
            policy.priors = Some(shares(priors, classes).map_err(|error| error.at(PRIORS))?);
        }
        if policy.is_balanced {
            policy.balance();
        }
        if self.choose_labels() {
            policy.threshold = self.threshold;
        } else if policy.positive != before.positive && policy.threshold.is_some() {
            let error = Error::input("the model's threshold is for the other class").at(POSITIVE);
            return Err(error.help(format!("give {THRESHOLD}, {MIN_RECALL} or {MIN_PRECISION} with it")));
        }
        let sets_unsure = self.abstain_cost.or(self.max_error).is_some();
        if sets_unsure {
            policy.abstain_cost = self.abstain_cost;
        }
        let priors_moved = policy.priors != before.priors;
        let mut goals = self.goals();
        policy.promises.retain(|promise| {
            let (is_replaced, has_moved) = match promise.goal {
                Goal::MinRecall | Goal::MinPrecision => (self.choose_labels(), priors_moved),
                Goal::MaxError => (sets_unsure, priors_moved || self.choose_labels() || self.unfamiliar_rate.is_some()),
                Goal::Coverage => (self.coverage.is_some(), priors_moved),
            };
            goals.extend((has_moved && !is_replaced).then_some((promise.goal, promise.asked)));
            !is_replaced && !has_moved
        });
        goals.sort_by_key(|&(goal, _)| goal);
        Ok(goals)
    }
}

fn shares(priors: &[(String, f64)], classes: &[String]) -> Result<Vec<f64>> {
    let mut shares = vec![None; classes.len()];
    for (name, share) in priors {
        if shares[class(classes, name, PRIORS)?].replace(*share).is_some() || !(0.0..=1.0).contains(share) {
            return Err(Error::input(format!("{} needs one share from 0 to 1", quoted(name)))
                .help("write, for example, a=0.9,b=0.1"));
        }
    }
    let missing = |class: &String| {
        Error::input(format!("there is no share for {}", quoted(class))).help("give every class its share")
    };
    let shares: Vec<f64> =
        shares.iter().zip(classes).map(|(share, class)| share.ok_or_else(|| missing(class))).collect::<Result<_>>()?;
    match shares.iter().sum::<f64>() {
        total @ 0.98..=1.02 => Ok(shares.iter().map(|share| share / total).collect()),
        total => Err(Error::input(format!("the shares add up to {total:.3}")).help("make them add up to 1")),
    }
}
