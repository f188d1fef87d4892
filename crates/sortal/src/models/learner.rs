//! What every classifier offers: settings that fit, and a fitted model that scores.

use std::any::Any;
use std::ops::Range;

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result};

use super::Fitted;
use crate::features::FeatureKind;
use crate::optim::lbfgs::Convergence;
use crate::stats::classes::ClassMoments;

/// Hyperparameters by name.
pub type Params = serde_json::Map<String, Value>;

/// Rows to learn from.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub(crate) x: &'a Matrix,
    pub(crate) labels: &'a [u32],
    /// A weight of 2 is the same as the row twice.
    pub(crate) weights: &'a [f64],
    pub(crate) classes: usize,
    /// Empty if every column is a number.
    pub(crate) kinds: &'a [FeatureKind],
}

impl<'a> Problem<'a> {
    /// `labels` are class numbers from 0, and every class must have some weight.
    pub fn new(x: &'a Matrix, labels: &'a [u32], weights: &'a [f64]) -> Result<Self> {
        Ok(Self { x, labels, weights, classes: count_classes(x.rows(), labels, weights)?, kinds: &[] })
    }

    /// The same where some of the `classes` may have no rows, as in one batch of many.
    pub fn among(x: &'a Matrix, labels: &'a [u32], weights: &'a [f64], classes: usize) -> Result<Self> {
        check_rows(x.rows(), labels, weights, classes).map(|()| Self { x, labels, weights, classes, kinds: &[] })
    }

    /// Says what each column holds, for trees and naive Bayes.
    pub fn with_kinds(self, kinds: &'a [FeatureKind]) -> Self {
        Self { kinds, ..self }
    }

    /// With `is_pooled`, all classes share one covariance.
    pub fn moments(&self, is_pooled: bool, context: &Context) -> Result<ClassMoments> {
        ClassMoments::new(self.x, self.labels, self.weights, self.classes, is_pooled, context)
    }

    pub(crate) fn class_totals(&self) -> Vec<f64> {
        crate::stats::class_totals(self.labels, self.weights, self.classes)
    }

    pub(crate) fn kind(&self, col: usize) -> FeatureKind {
        self.kinds.get(col).copied().unwrap_or(FeatureKind::Number)
    }

    /// The rows of each class that have weight.
    pub(crate) fn rows_by_class(&self) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); self.classes];
        (0..self.labels.len())
            .filter(|&row| self.weights[row] > 0.0)
            .for_each(|row| rows[self.labels[row] as usize].push(row));
        rows
    }

    /// The sum of the columns' variances, from an even sample of the rows.
    pub(crate) fn spread(&self) -> f64 {
        let step = self.x.rows().div_ceil(4000);
        let (mut sums, mut squares, mut total) = (vec![0.0; self.x.cols()], 0.0, 0.0);
        for (row, weight) in self.weights.iter().enumerate().step_by(step) {
            total += weight;
            self.x.for_each_entry(row, |col, value| {
                sums[col] += weight * f64::from(value);
                squares += weight * f64::from(value).powi(2);
            });
        }
        let spread = squares / total - sums.iter().map(|sum| (sum / total).powi(2)).sum::<f64>();
        if spread > 1e-12 { spread } else { 1.0 }
    }
}

/// The logarithm of each class's share: as given, or else of the `totals`. A class without any is all but ruled out.
pub(super) fn log_priors(given: &Option<Vec<f64>>, totals: &[f64]) -> Result<Vec<f64>> {
    let shares = given.as_deref().unwrap_or(totals);
    let total: f64 = shares.iter().sum();
    require(
        shares.len() == totals.len() && total > 0.0 && shares.iter().all(|&share| share >= 0.0),
        "priors needs one number from 0 up for each class, in their sorted order, and does not go with --multiclass",
    )?;
    Ok(shares.iter().map(|share| (share / total).max(1e-300).ln()).collect())
}

pub(crate) fn check_rows(rows: usize, labels: &[u32], weights: &[f64], classes: usize) -> Result<()> {
    require(labels.len() == rows && weights.len() == rows, "there must be one label and one weight per row")?;
    require(labels.iter().all(|&label| (label as usize) < classes), "a label is not the number of a class")?;
    require(
        weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)),
        "weights must be finite and not negative",
    )
}

pub(super) fn count_classes(rows: usize, labels: &[u32], weights: &[f64]) -> Result<usize> {
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    check_rows(rows, labels, weights, classes)?;
    let is_full = (2..=rows).contains(&classes) && !crate::stats::class_totals(labels, weights, classes).contains(&0.0);
    require(is_full, "labels must number two or more classes from 0, and each class needs a row with weight")
        .map(|()| classes)
}

pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::input(rule)) }
}

/// What a fit leaves behind to speed up the next one on the same rows.
#[derive(Default)]
pub struct WarmStart(Option<Box<dyn Any + Send>>);

impl WarmStart {
    pub(crate) fn get_or_insert<T: Any + Send>(&mut self, make: impl FnOnce() -> T) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(make())).downcast_mut().expect("a memo serves one kind of model")
    }

    pub(crate) fn get_or_try_insert<T: Any + Send>(&mut self, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        let fresh = self.0.is_none().then(make).transpose()?;
        Ok(self.get_or_insert(|| fresh.expect("it was made if there was none")))
    }
}

/// How the values of a hyperparameter are searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Walk {
    /// From the first value on, each fit starting from the last, for at least this many steps.
    Path { min_steps: usize },
    /// Up or down from this place, for as long as that helps.
    From(usize),
}

/// A hyperparameter to tune.
#[derive(Clone)]
pub struct Grid {
    pub(crate) key: &'static str,
    pub(crate) values: Vec<Value>,
    pub(crate) walk: Walk,
}

impl Grid {
    pub(crate) fn new<T: Into<Value>>(key: &'static str, values: impl IntoIterator<Item = T>, walk: Walk) -> Self {
        Self { key, values: values.into_iter().map(Into::into).collect(), walk }
    }

    /// C from a strong penalty to a weak one, in units that suit the features' scale.
    pub(crate) fn penalty_path(problem: &Problem, min_steps: usize) -> Self {
        let spread = problem.spread();
        Self::new("C", (-3..=10).map(|power| two_digits(4f64.powi(power) / spread)), Walk::Path { min_steps })
    }
}

/// Turns shares of votes into scores, leaving a little to classes that got none.
pub(super) fn log_votes(votes: &mut [f64]) {
    const UNHEARD: f64 = 0.005;
    let (total, even) = (votes.iter().sum::<f64>().max(f64::MIN_POSITIVE), UNHEARD / votes.len() as f64);
    votes.iter_mut().for_each(|vote| *vote = (*vote / total * (1.0 - UNHEARD) + even).ln());
}

/// Scores in parallel blocks of rows; `score` gets a block's rows and fills their scores.
pub(super) fn score_blocks(x: &Matrix, classes: usize, score: impl Fn(Range<usize>, &mut [f64]) + Sync) -> Dense<f64> {
    const BLOCK_ROWS: usize = 96;
    let mut scores = Dense::zeros(x.rows(), classes);
    let blocks = scores.values_mut().par_chunks_mut(BLOCK_ROWS * classes).enumerate();
    blocks.for_each(|(block, scores)| score(block * BLOCK_ROWS..block * BLOCK_ROWS + scores.len() / classes, scores));
    scores
}

pub(super) fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// The settings of a classifier. Their field names are scikit-learn's where it has one.
pub trait Learner: DeserializeOwned + Sync {
    type Model: Scorer + Into<Fitted>;

    /// Settings that save time, and are close enough for comparing the others.
    #[doc(hidden)]
    fn rough() -> Value {
        json!({})
    }

    /// Fails if a setting is out of range.
    fn validate(&self) -> Result<()>;

    /// The hyperparameters worth tuning, given those that are `fixed`.
    #[doc(hidden)]
    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid>;

    /// Fits with the help of `warm_start`, which comes from the previous step of a path on these rows.
    #[doc(hidden)]
    fn fit_again(&self, problem: &Problem, warm_start: &mut WarmStart, context: &Context) -> Result<Self::Model>;

    fn fit(&self, problem: &Problem, context: &Context) -> Result<Self::Model> {
        self.validate()?;
        self.fit_again(problem, &mut WarmStart::default(), context)
    }
}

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
