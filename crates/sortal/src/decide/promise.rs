//! Cut-offs that keep a promise on new rows.
//!
//! Recall is an order statistic with an exact binomial bound. Error and precision do not fall
//! steadily with the cut-off, so cut-offs are tested in an order that was fixed beforehand, until
//! one fails (Angelopoulos et al., 2021, "Learn then Test"). Sets are split conformal prediction
//! with the score 1 − p (Sadinle, Lei and Wasserman, 2019).

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::flags::{COVERAGE, Flag, MAX_ERROR, MIN_PRECISION, MIN_RECALL};

use super::Policy;
use crate::split::HeldOut;
use crate::stats::argmax;
use crate::stats::tails::{binomial_at_most, upper_bound};

/// The chance that a promise is allowed to fail.
const RISK: f64 = 0.05;
/// People check a promise on a finite test, whose own noise would break it far more often than
/// that. So where the rows allow, cut-offs pass at this level, which leaves room for the noise of
/// a test of the same size: √2 × 1.645 standard errors.
const CAUTIOUS_RISK: f64 = 0.01;
/// A cut-off that no probability reaches.
const NEVER: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Goal {
    MinRecall,
    MinPrecision,
    MaxError,
    Coverage,
}

/// What a promise rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Footing {
    /// Reserved rows that chose nothing, scored by the model that ships.
    Guaranteed,
    /// Out-of-fold scores, with the same margin.
    Estimated,
    /// Even flawless scores of this many rows could not support it.
    TooFewRows,
    /// The model is not good enough.
    OutOfReach,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Promise {
    pub goal: Goal,
    pub asked: f64,
    pub footing: Footing,
    /// The rows that it rests on.
    pub rows: usize,
    /// If it cannot be made, the most that could be.
    pub reachable: Option<f64>,
    /// The probability from which a row is positive, is `ok`, or has a class in its set.
    pub cutoff: f64,
}

/// Calibrated probabilities of held-out rows, and which of the rows are familiar.
#[derive(Clone)]
pub struct Evidence {
    pub probabilities: HeldOut,
    pub is_familiar: Vec<bool>,
}

impl Evidence {
    pub fn of_heads(heads: Vec<HeldOut>, is_familiar: &[bool]) -> Vec<Self> {
        heads.into_iter().map(|probabilities| Self { probabilities, is_familiar: is_familiar.into() }).collect()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            probabilities: self.probabilities.select(rows),
            is_familiar: rows.iter().map(|&row| self.is_familiar[row]).collect(),
        }
    }
}

/// One row as a promise sees it.
#[derive(Clone, Copy)]
struct Case {
    score: f64,
    is_bad: bool,
    weight: f64,
    group: usize,
}

/// Rows taken so far. Those of one group, or of unequal weight, count for fewer (Kish, 1965).
#[derive(Default)]
struct Taken {
    bad: f64,
    total: f64,
    squares: f64,
    groups: HashMap<usize, f64>,
}

impl Taken {
    fn add(&mut self, case: &Case) {
        let group = self.groups.entry(case.group).or_default();
        self.squares += case.weight * (2.0 * *group + case.weight);
        (*group, self.total) = (*group + case.weight, self.total + case.weight);
        self.bad += if case.is_bad { case.weight } else { 0.0 };
    }

    /// The effective number of bad rows, and of all.
    fn counts(&self) -> (f64, f64) {
        if self.total > 0.0 {
            (self.bad * self.total / self.squares, self.total * self.total / self.squares)
        } else {
            (0.0, 0.0)
        }
    }
}

impl Goal {
    /// The option that asks for it.
    pub fn flag(self) -> Flag {
        match self {
            Self::MinRecall => MIN_RECALL,
            Self::MinPrecision => MIN_PRECISION,
            Self::MaxError => MAX_ERROR,
            Self::Coverage => COVERAGE,
        }
    }

    /// The share of bad cases that `asked` allows, and the other way round.
    fn allowance(self, asked: f64) -> f64 {
        if self == Self::MaxError { asked } else { 1.0 - asked }
    }

    /// The fewest flawless cases that could support the promise.
    pub(crate) fn fewest_cases(self, asked: f64) -> f64 {
        if self == Self::Coverage { asked / (1.0 - asked) } else { RISK.ln() / (1.0 - self.allowance(asked)).ln() }
    }
}

impl Policy {
    /// Fits the cut-off of each goal: on the `reserved` rows if there are any, with `out_of_fold`
    /// as the guide, and otherwise on `out_of_fold` itself.
    pub fn keep_promises(&mut self, goals: &[(Goal, f64)], out_of_fold: &Evidence, reserved: Option<&Evidence>) {
        let evidence = reserved.unwrap_or(out_of_fold);
        // The bounds are exact only for rows that are drawn alike and count alike.
        let is_exact =
            self.priors.is_none() && evidence.probabilities.targets.weights.windows(2).all(|pair| pair[0] == pair[1]);
        for &(goal, asked) in goals {
            let cases = self.cases(goal, evidence);
            let allowance = goal.allowance(asked);
            let (cutoff, bound) = match goal {
                Goal::MinRecall => {
                    let are_few = |missed, all| {
                        binomial_at_most(missed, all, allowance) <= if missed == 0.0 { RISK } else { CAUTIOUS_RISK }
                    };
                    lowest_cases(&cases, are_few, |all| upper_bound(0.0, all))
                }
                Goal::Coverage => lowest_cases(
                    &cases,
                    |missed, all| missed + 1.0 <= allowance * (all + 1.0) + 1e-9,
                    |all| (all + 1.0).recip(),
                ),
                Goal::MinPrecision | Goal::MaxError => highest_cases(&cases, &self.cases(goal, out_of_fold), allowance),
            };
            let usable = cases.iter().filter(|case| goal != Goal::MinPrecision || !case.is_bad).count();
            let footing = match bound {
                None if reserved.is_some() && is_exact => Footing::Guaranteed,
                None => Footing::Estimated,
                Some(_)
                    if matches!(goal, Goal::MinRecall | Goal::Coverage)
                        || (usable as f64) < goal.fewest_cases(asked) =>
                {
                    Footing::TooFewRows
                }
                Some(_) => Footing::OutOfReach,
            };
            let cutoff = match goal {
                // What cannot be promised errs on the safe side.
                Goal::MaxError if bound.is_some() => NEVER,
                Goal::Coverage if bound.is_some() => 0.0,
                _ => cutoff,
            };
            if matches!(goal, Goal::MinRecall | Goal::MinPrecision) {
                self.threshold = Some(cutoff);
            }
            let reachable = bound.map(|bound| goal.allowance(bound));
            self.promises.push(Promise { goal, asked, footing, rows: evidence.is_familiar.len(), reachable, cutoff });
        }
    }

    /// From the highest score to the lowest.
    fn cases(&self, goal: Goal, evidence: &Evidence) -> Vec<Case> {
        let held_out = self.held_out_at_priors(&evidence.probabilities);
        let positive = self.positive.unwrap_or(0);
        let case = |(row, (probabilities, label, weight)): (usize, (&[f64], usize, f64))| {
            let (score, is_bad) = match goal {
                Goal::MinRecall => (label == positive).then_some((probabilities[positive], false))?,
                Goal::MinPrecision => (probabilities[positive], label != positive),
                Goal::MaxError => {
                    let decision = self.decide(probabilities);
                    evidence.is_familiar[row].then_some((probabilities[decision], decision != label))?
                }
                // The likeliest class is in every set.
                Goal::Coverage => (if argmax(probabilities) == label { 1.0 } else { probabilities[label] }, false),
            };
            Some(Case { score, is_bad, weight, group: held_out.targets.groups[row] })
        };
        let mut cases: Vec<Case> = held_out.iter().enumerate().filter_map(case).collect();
        cases.sort_by(|a, b| b.score.total_cmp(&a.score));
        cases
    }
}

/// The highest cut-off that leaves few enough cases below it. If none does: the lowest case's, and
/// the share below that could be promised.
fn lowest_cases(
    cases: &[Case],
    are_few: impl Fn(f64, f64) -> bool,
    least_share: impl Fn(f64) -> f64,
) -> (f64, Option<f64>) {
    let mut all = Taken::default();
    cases.iter().for_each(|case| all.add(case));
    let (_, count) = all.counts();
    let mut below = 0.0;
    let mut cutoff = None;
    for case in cases.iter().rev() {
        if !are_few(below / all.total * count, count) {
            break;
        }
        (cutoff, below) = (Some(case.score), below + case.weight);
    }
    cutoff.map_or((cases.last().map_or(0.0, |case| case.score), Some(least_share(count))), |cutoff| (cutoff, None))
}

/// The lowest cut-off above which few enough cases are bad. If there is none: the most promising
/// one, and the share of bad cases that could be promised there.
fn highest_cases(cases: &[Case], guide: &[Case], allowance: f64) -> (f64, Option<f64>) {
    let ranks = std::iter::successors(Some(1usize), |&rank| {
        (rank < guide.len()).then(|| (rank + rank.div_ceil(50)).min(guide.len()))
    });
    let mut cutoffs: Vec<f64> =
        ranks.filter_map(|rank| guide.get(rank - 1)).map(|case| case.score).chain([0.0]).collect();
    cutoffs.dedup();
    let counts_above = |cases: &[Case]| -> Vec<(f64, f64)> {
        let mut taken = Taken::default();
        let mut rest = cases.iter().peekable();
        let count = |&cutoff: &f64| {
            std::iter::from_fn(|| rest.next_if(|case| case.score >= cutoff)).for_each(|case| taken.add(case));
            taken.counts()
        };
        cutoffs.iter().map(count).collect()
    };
    // The tests begin where the guide says that they are likeliest to pass.
    let scale = cases.len() as f64 / guide.len().max(1) as f64;
    let guided = counts_above(guide);
    let lowest = |values: Vec<f64>| argmax(&values.iter().map(|value| -value).collect::<Vec<_>>());
    let start =
        lowest(guided.iter().map(|&(bad, all)| binomial_at_most(bad * scale, all * scale, allowance)).collect());
    let counts = counts_above(cases);
    let chance = |place: usize| binomial_at_most(counts[place].0, counts[place].1, allowance);
    let passed: Vec<usize> = (start..cutoffs.len()).take_while(|&place| chance(place) <= RISK).collect();
    let passed = passed.iter().copied().rfind(|&place| chance(place) <= CAUTIOUS_RISK).or(passed.first().copied());
    passed.map(|place| (cutoffs[place], None)).unwrap_or_else(|| {
        let best = lowest(guided.iter().map(|&(bad, all)| upper_bound(bad * scale, all * scale)).collect());
        let at_start = upper_bound(counts[start].0, counts[start].1);
        (
            cutoffs[best],
            Some(
                Some(upper_bound(counts[best].0, counts[best].1))
                    .filter(|&bound| bound > allowance)
                    .unwrap_or(at_start),
            ),
        )
    })
}
