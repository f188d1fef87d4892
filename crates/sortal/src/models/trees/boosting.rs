//! Gradient boosting of the log loss: each round adds one small tree per class, whose leaves take
//! a shortened Newton step (Friedman, 2001), as scikit-learn's `HistGradientBoostingClassifier` does.

use rayon::prelude::*;
use serde::Deserialize;
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Result, parallel};

use super::bins::{BinnedColumn, bin, check_bins};
use super::builder::{Limits, grow};
use super::criterion::Gradients;
use super::model::{Grove, TreeModel};
use super::tree::rows_with_weight;
use crate::models::LinearModel;
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, Scorer, Walk, WarmStart, log_priors, require};
use crate::stats::softmax;

/// The settings of gradient boosting.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Boosting {
    /// The number of rounds.
    pub max_iter: usize,
    pub learning_rate: f64,
    pub max_leaf_nodes: Option<usize>,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: usize,
    pub l2_regularization: f64,
    /// The share of the columns that a split may choose from.
    pub max_features: f64,
    pub max_bins: usize,
    /// Whether `min_samples_leaf` counts rows, as scikit-learn does, and not their weights.
    pub counts_rows: bool,
}

impl Default for Boosting {
    fn default() -> Self {
        Self {
            max_iter: 100,
            learning_rate: 0.1,
            max_leaf_nodes: Some(31),
            max_depth: None,
            min_samples_leaf: 20,
            l2_regularization: 0.0,
            max_features: 1.0,
            max_bins: 256,
            counts_rows: false,
        }
    }
}

/// The rounds so far, which a longer run goes on from.
struct Progress {
    columns: Vec<BinnedColumn>,
    scores: Dense<f64>,
    grove: Grove,
    rounds: usize,
}

/// The mean log loss before the first round and after each, of the training rows and of the watched rows.
pub type Losses = Vec<[f64; 2]>;

fn mean_loss(scores: &Dense<f64>, problem: &Problem) -> f64 {
    let loss = |((scores, &label), weight): ((&[f64], &u32), &f64)| {
        weight * (softmax(&mut scores.to_vec()) - scores[label as usize])
    };
    scores.iter_rows().zip(problem.labels).zip(problem.weights).map(loss).sum::<f64>()
        / problem.weights.iter().sum::<f64>()
}

impl Boosting {
    /// Stops early once `patience` rounds have not lowered the loss of the `watched` rows by `tol`.
    pub fn fit_watching(
        &self,
        problem: &Problem,
        watched: &Problem,
        patience: usize,
        tol: f64,
        context: &Context,
    ) -> Result<(TreeModel, Losses)> {
        self.validate()?;
        let start = log_priors(&None, &problem.class_totals())?;
        let classes = problem.classes;
        let rows = watched.x.rows();
        let mut progress = self.begin(problem, &start);
        let mut scores = Dense::new(rows, classes, start.repeat(rows));
        let mut losses = Losses::new();
        loop {
            losses.push([mean_loss(&progress.scores, problem), mean_loss(&scores, watched)]);
            let recent = losses.len().checked_sub(patience + 1).map(|first| &losses[first..]);
            if progress.rounds == self.max_iter
                || recent.is_some_and(|recent| recent.iter().all(|loss| loss[1] >= recent[0][1] - tol))
            {
                return Ok((progress.grove.finish(classes, Some(start)), losses));
            }
            let round = self.add_round(problem, &mut progress, context)?.finish(classes, Some(vec![0.0; classes]));
            add_scaled(scores.values_mut(), 1.0, round.scores(watched.x).values());
        }
    }

    fn begin(&self, problem: &Problem, start: &[f64]) -> Progress {
        let scores = Dense::new(problem.x.rows(), problem.classes, start.repeat(problem.x.rows()));
        Progress { columns: bin(problem, self.max_bins), scores, grove: Grove::default(), rounds: 0 }
    }

    /// Returns the round's own trees.
    fn add_round(&self, problem: &Problem, progress: &mut Progress, context: &Context) -> Result<Grove> {
        /// Where the loss is nearly flat, Newton's step has no bound of its own.
        const MAX_STEP: f64 = 10.0;
        let classes = problem.classes;
        let mut probabilities = progress.scores.clone();
        probabilities.values_mut().par_chunks_mut(classes).with_min_len(2048).for_each(|row| _ = softmax(row));
        let limits = Limits {
            max_depth: self.max_depth,
            max_leaves: self.max_leaf_nodes,
            min_leaf: self.min_samples_leaf as f64,
            features_per_split: (self.max_features < 1.0)
                .then(|| (self.max_features * problem.x.cols() as f64).ceil() as usize),
            ..Limits::default()
        };
        let grow_tree = |class: usize| {
            let sample = |((row, &label), &weight): ((&[f64], &u32), &f64)| {
                let p = row[class].max(1e-20);
                [
                    if self.counts_rows { 1.0 } else { weight },
                    weight * (p - f64::from(label as usize == class)),
                    weight * p * (1.0 - p),
                    0.0,
                ]
                .map(|value| value as f32)
            };
            let samples = probabilities.iter_rows().zip(problem.labels).zip(problem.weights).map(sample).collect();
            let mut gradients = Gradients { samples, l2: self.l2_regularization };
            let tree = grow(
                &progress.columns,
                &gradients,
                rows_with_weight(problem.weights),
                limits,
                context.rng(&format!("round {}, class {class}", progress.rounds)),
                context,
            )?;
            gradients.samples = Vec::new();
            Ok((class, tree, gradients))
        };
        context.check()?;
        let grown = parallel::try_map(classes - LinearModel::width(classes)..classes, grow_tree)?;
        let mut round = Grove::default();
        for (class, tree, gradients) in grown {
            // Without a split, what is left of the gradient is only rounding.
            let rate = if tree.nodes.len() == 1 && tree.nodes[0].sums[1].abs() < 1e-6 * tree.nodes[0].sums[2] {
                0.0
            } else {
                self.learning_rate
            };
            let value = |sums: &[f64]| f64::from((rate * gradients.step(sums)).clamp(-MAX_STEP, MAX_STEP) as f32);
            for leaf in tree.nodes.iter().filter(|node| node.split.is_none()) {
                let value = value(&leaf.sums);
                tree.rows[leaf.rows.clone()]
                    .iter()
                    .for_each(|&row| progress.scores.row_mut(row as usize)[class] += value);
            }
            for grove in [&mut progress.grove, &mut round] {
                grove.add(&tree, |sums| std::iter::once((class, value(sums))));
            }
        }
        progress.rounds += 1;
        Ok(round)
    }
}

impl Learner for Boosting {
    type Model = TreeModel;

    fn validate(&self) -> Result<()> {
        require(
            self.max_iter > 0 && self.learning_rate > 0.0 && self.l2_regularization >= 0.0,
            "max_iter and learning_rate must be above 0, and l2_regularization not negative",
        )?;
        require(
            self.max_depth != Some(0) && self.max_leaf_nodes.is_none_or(|leaves| leaves > 1),
            "max_depth must be above 0, and max_leaf_nodes above 1",
        )?;
        require(self.max_features > 0.0 && self.max_features <= 1.0, "max_features must be a share above 0")?;
        check_bins(self.max_bins)
    }

    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid> {
        let is_small = problem.x.rows() < 1000;
        let mut grids =
            vec![Grid::new("max_iter", [20, 35, 60, 90, 135, 200, 300, 450, 700, 1000], Walk::Path { min_steps: 2 })];
        // With the rounds given, the other settings stay at the defaults that those were chosen for.
        if !fixed.contains_key("max_iter") {
            grids.extend([
                Grid::new("max_leaf_nodes", [4, 8, 16, 31, 63], Walk::From(if is_small { 0 } else { 2 })),
                Grid::new("min_samples_leaf", [if is_small { 5 } else { 10 }], Walk::From(0)),
                Grid::new("l2_regularization", [0.5], Walk::From(0)),
                // Cuts finer than a leaf only cost time.
                Grid::new("max_bins", [(problem.x.rows() / 10).next_power_of_two().clamp(32, 256)], Walk::From(0)),
            ]);
        }
        grids
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        warm_start: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<TreeModel> {
        let start = log_priors(&None, &problem.class_totals())?;
        let progress = warm_start.get_or_insert(|| self.begin(problem, &start));
        while progress.rounds < self.max_iter {
            self.add_round(problem, progress, context)?;
        }
        Ok(progress.grove.clone().finish(problem.classes, Some(start)))
    }
}
