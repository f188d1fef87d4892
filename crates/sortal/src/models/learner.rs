//! What every classifier offers: settings that fit, and a fitted model that scores.

use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sortal_core::flags::MULTICLASS;
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result};
use sortal_nn::training::Checkpoints;

pub(super) use super::cost::Size;
use super::heads::Heads;
pub(super) use super::problem::count_classes;
pub(crate) use super::problem::{Problem, check_rows};
pub(crate) use super::tuning::{Grid, Validating, Walk, WarmStart};
use super::{Fitted, Multiclass};
use crate::optim::lbfgs::Convergence;

/// Hyperparameters by name.
pub type Params = serde_json::Map<String, Value>;

/// The logarithm of each class's share: as given, or else of the `totals`. A class without any is all but ruled out.
pub(super) fn log_priors(given: &Option<Vec<f64>>, totals: &[f64]) -> Result<Vec<f64>> {
    let shares = given.as_deref().unwrap_or(totals);
    let total: f64 = shares.iter().sum();
    require(
        shares.len() == totals.len() && total > 0.0 && shares.iter().all(|&share| share >= 0.0),
        format!(
            "priors needs one number from 0 up for each class, in their sorted order, and does not go with {MULTICLASS}"
        ),
    )?;
    Ok(shares.iter().map(|share| (share / total).max(1e-300).ln()).collect())
}

pub(super) fn require(holds: bool, rule: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::input(rule)) }
}

/// Turns shares of votes into scores, leaving a little to classes that got none.
pub(super) fn log_votes(votes: &mut [f64]) {
    const UNHEARD: f64 = 0.005;
    let total = votes.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let even = UNHEARD / votes.len() as f64;
    votes.iter_mut().for_each(|vote| *vote = (*vote / total * (1.0 - UNHEARD) + even).ln());
}

/// Scores in parallel blocks of rows; `score` gets a block's rows and fills their scores.
pub(super) fn score_blocks(x: &Matrix, classes: usize, score: impl Fn(Range<usize>, &mut [f64]) + Sync) -> Dense<f64> {
    score_in_blocks_of(96, x, classes, score)
}

pub(super) fn score_in_blocks_of(
    rows: usize,
    x: &Matrix,
    classes: usize,
    score: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Dense<f64> {
    let mut scores = Dense::zeros(x.rows(), classes);
    let blocks = scores.values_mut().par_chunks_mut(rows * classes).enumerate();
    blocks.for_each(|(block, scores)| score(block * rows..block * rows + scores.len() / classes, scores));
    scores
}

pub(super) fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// What a fit may spend.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    /// Its own deadline, if it has one, ends the fit with an error.
    pub(crate) context: &'a Context,
    /// A learner that can shorten its schedule is done by then.
    pub(crate) deadline: Option<Instant>,
    /// Where a long fit may keep its state.
    pub(crate) checkpoints: Option<&'a dyn Checkpoints>,
}

impl<'a> Budget<'a> {
    pub(crate) fn unlimited(context: &'a Context) -> Self {
        Self { context, deadline: None, checkpoints: None }
    }
}

/// The settings of a classifier. Their field names are scikit-learn's where it has one.
pub trait Learner: DeserializeOwned + Sync {
    type Model: Scorer + Into<Fitted>;

    /// Settings that save time, and are close enough for comparing the others.
    #[doc(hidden)]
    fn rough() -> Value {
        json!({})
    }

    /// From settings by name. An error names the one at fault.
    #[doc(hidden)]
    fn from_params(params: &Params) -> Result<Self> {
        super::family::parse(params)
    }

    #[doc(hidden)]
    fn validating(&self) -> Validating {
        Validating::default()
    }

    /// Fails if a setting is out of range.
    fn validate(&self) -> Result<()>;

    /// The hyperparameters worth tuning, given those that are `fixed`.
    #[doc(hidden)]
    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid>;

    /// The nanoseconds that one fit takes, going on from one with the settings `before`, if any.
    #[doc(hidden)]
    fn cost(&self, size: &Size, before: Option<&Self>) -> f64 {
        size.linear_cost(before.is_some())
    }

    /// `validation` has the rows that [`Self::validating`] asked for, and `warm_start` comes from the
    /// previous step of a path on these rows.
    #[doc(hidden)]
    fn fit_with(
        &self,
        training: &Problem,
        validation: Option<&Problem>,
        warm_start: &mut WarmStart,
        budget: &Budget,
    ) -> Result<Self::Model>;

    /// The same with a problem and a warm start for each head; `validation` is empty if there are no
    /// such rows. Only a learner whose heads share their work has a way of its own.
    #[doc(hidden)]
    fn fit_heads(
        &self,
        multiclass: Multiclass,
        [training, validation]: [&[Problem]; 2],
        warm_starts: &mut [WarmStart],
        budget: &Budget,
    ) -> Result<Heads> {
        Heads::fit(multiclass, [training, validation], warm_starts, &|training, validation, warm_start| {
            Ok(self.fit_with(training, validation, warm_start, budget)?.into())
        })
    }

    fn fit(&self, problem: &Problem, context: &Context) -> Result<Self::Model> {
        self.validate()?;
        self.fit_with(problem, None, &mut WarmStart::default(), &Budget::unlimited(context))
    }
}

/// A learner's `fit_with`, with its type erased.
pub(super) type Fit<'a> = &'a (dyn Fn(&Problem, Option<&Problem>, &mut WarmStart) -> Result<Fitted> + Sync);

/// A fitted classifier.
pub trait Scorer {
    /// One score per row and class; higher is likelier. A model with probabilities gives their
    /// logarithms, up to a constant in each row. No row's result depends on its neighbours.
    fn scores(&self, x: &Matrix) -> Dense<f64>;

    /// Fails unless every shape and index suits these many features and classes.
    fn check(&self, features: usize, classes: usize) -> Result<()>;

    /// How its solver ended, if it has one.
    fn convergence(&self) -> Option<Convergence> {
        None
    }

    /// What it holds of the training rows, if more than sums over them.
    fn holds(&self) -> Option<String> {
        None
    }

    /// What `inspect` shows of it; a terminal gets the lines under `text`.
    #[doc(hidden)]
    fn details(&self, _names: &Names) -> Value {
        json!({})
    }
}

/// The names in which a model describes itself.
#[derive(Clone)]
pub struct Names {
    pub(crate) features: Vec<String>,
    /// For each feature that numbers categories, their names.
    pub(crate) levels: foldhash::HashMap<usize, Vec<String>>,
    pub(crate) classes: Vec<String>,
}
