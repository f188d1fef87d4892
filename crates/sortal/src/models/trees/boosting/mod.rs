//! Gradient boosting of the log loss: each round adds one small tree per class, whose leaves take
//! a shortened Newton step (Friedman, 2001), as scikit-learn's `HistGradientBoostingClassifier` does.

mod binned;
mod cuts;
mod gradients;
mod growth;
mod histogram;

use rayon::prelude::*;
use serde::Deserialize;
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Result, parallel};

use super::Splitter;
use super::bins::check_bins;
use super::builder::{Grown, Node};
use super::model::{Grove, TreeModel};
use super::tree::rows_with_weight;
use crate::models::LinearModel;
use crate::models::learner::{
    Budget, Grid, Learner, Params, Problem, Scorer, Size, Walk, WarmStart, log_priors, require,
};
use crate::stats::softmax;
use binned::Binned;
use cuts::Scan;
use gradients::Derivatives;
use growth::{Growth, Workspace};
use histogram::Sums;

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
    /// At most 255 are used.
    pub max_bins: usize,
    pub splitter: Splitter,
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
            splitter: Splitter::Best,
            counts_rows: false,
        }
    }
}

/// The rounds so far, which a longer run goes on from.
struct Progress {
    binned: Binned,
    weights: Vec<f32>,
    /// What each row counts for `min_samples_leaf`, in whole units, and that unit.
    sizes: (Vec<i32>, f64),
    /// One for each class that gets trees.
    outputs: Vec<Output>,
    /// One for each task that grows trees side by side.
    spaces: Vec<(Workspace, Vec<Sums>)>,
    grove: Grove,
    rounds: usize,
}

struct Output {
    class: usize,
    /// Of two classes, less the first's.
    scores: Vec<f64>,
    probabilities: Vec<f32>,
}

/// The mean log loss before the first round and after each, of the training rows and of the watched rows.
pub type Losses = Vec<[f64; 2]>;

/// `write` sets a row's scores, which begin as 0.
fn mean_loss(problem: &Problem, write: impl Fn(usize, &mut [f64]) + Sync) -> f64 {
    const BLOCK_ROWS: usize = 4096;
    let of_block = |first: usize| {
        let mut scores = vec![0.0; problem.classes];
        let loss = |row: usize| {
            scores.fill(0.0);
            write(row, &mut scores);
            let own = scores[problem.labels[row] as usize];
            problem.weights[row] * (softmax(&mut scores) - own)
        };
        (first..problem.labels.len().min(first + BLOCK_ROWS)).map(loss).sum::<f64>()
    };
    parallel::map((0..problem.labels.len()).step_by(BLOCK_ROWS), of_block).iter().sum::<f64>()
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
            losses.push([
                mean_loss(problem, |row, out| progress.outputs.iter().for_each(|it| out[it.class] = it.scores[row])),
                mean_loss(watched, |row, out| out.copy_from_slice(scores.row(row))),
            ]);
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
        let classes = problem.classes;
        let output = |class: usize| {
            let score = start[class] - if classes == 2 { start[0] } else { 0.0 };
            Output { class, scores: vec![score; problem.x.rows()], probabilities: Vec::new() }
        };
        let outputs = Vec::from_iter((classes - LinearModel::width(classes)..classes).map(output));
        let sizes =
            problem.weights.iter().map(|&weight| if self.counts_rows { f64::from(weight > 0.0) } else { weight });
        let unit = gradients::unit(sizes.clone().sum());
        Progress {
            binned: Binned::new(problem, self.max_bins),
            weights: problem.weights.iter().map(|&weight| weight as f32).collect(),
            sizes: (sizes.map(|size| (size / unit).ceil() as i32).collect(), unit),
            spaces: (0..outputs.len().min(2 * rayon::current_num_threads())).map(|_| Default::default()).collect(),
            outputs,
            grove: Grove::default(),
            rounds: 0,
        }
    }

    /// Returns the round's own trees.
    fn add_round(&self, problem: &Problem, progress: &mut Progress, context: &Context) -> Result<Grove> {
        context.check()?;
        let Progress { binned, weights, sizes, outputs, spaces, grove, rounds } = progress;
        let (scores, mut probabilities): (Vec<&[f64]>, Vec<_>) =
            outputs.iter_mut().map(|it| (&it.scores[..], &mut it.probabilities)).unzip();
        gradients::probabilities(&scores, &mut probabilities);
        let usable = rows_with_weight(problem.weights);
        let grow = |output: &mut Output, (space, samples): &mut (Workspace, Vec<Sums>)| {
            context.check()?;
            let rng = &mut context.rng(&format!("round {rounds}, class {}", output.class));
            let derivatives = Derivatives {
                probabilities: &output.probabilities,
                labels: problem.labels,
                class: output.class as u32,
                weights,
            };
            let [gradient, curvature] = derivatives.quantise(&sizes.0, samples);
            let cols = problem.x.cols();
            let scan = Scan {
                units: [sizes.1, gradient, curvature],
                l2: self.l2_regularization,
                min_leaf: self.min_samples_leaf as f64,
                columns_per_split: (self.max_features < 1.0).then(|| (self.max_features * cols as f64).ceil() as usize),
                cuts_at_random: self.splitter == Splitter::Random,
            };
            let [max_depth, max_leaves] = [self.max_depth, self.max_leaf_nodes].map(|most| most.unwrap_or(usize::MAX));
            let mut tree =
                Growth { binned, samples, scan, max_depth, max_leaves }.tree(usable.clone(), rng, space, context)?;
            self.take_steps(&mut tree, &derivatives, &mut output.scores);
            tree.rows = Vec::new();
            Ok((output.class, tree))
        };
        let each = outputs.len().div_ceil(spaces.len());
        let grown = parallel::try_map(outputs.chunks_mut(each).zip(spaces), |(outputs, space)| {
            outputs.iter_mut().map(|output| grow(output, space)).collect::<Result<Vec<_>>>()
        })?;
        let mut round = Grove::default();
        for (class, tree) in grown.iter().flatten() {
            for grove in [&mut *grove, &mut round] {
                grove.add(tree, |sums| std::iter::once((*class, sums[0])));
            }
        }
        *rounds += 1;
        Ok(round)
    }

    /// Gives each leaf its step as its only sum, and adds that to the scores of its rows.
    fn take_steps(&self, Grown { nodes, rows }: &mut Grown, derivatives: &Derivatives, scores: &mut [f64]) {
        /// Where the loss is nearly flat, Newton's step has no bound of its own.
        const MAX_STEP: f64 = 10.0;
        const BLOCK_ROWS: usize = 32_768;
        let is_stump = nodes.len() == 1;
        let mut leaves = Vec::from_iter(nodes.iter_mut().filter(|node| node.split.is_none()));
        let set_step = |leaf: &mut &mut Node| {
            let [gradient, curvature] = derivatives.sums(&rows[leaf.rows.clone()]);
            // Without a split, what is left of the gradient is only rounding.
            let rate = if is_stump && gradient.abs() < 1e-5 * curvature { 0.0 } else { self.learning_rate };
            let step = (-rate * gradient / (curvature + self.l2_regularization + 1e-15)).clamp(-MAX_STEP, MAX_STEP);
            leaf.sums = vec![f64::from(step as f32)];
        };
        if rows.len() < BLOCK_ROWS {
            leaves.iter_mut().for_each(set_step)
        } else {
            leaves.par_iter_mut().for_each(set_step)
        }
        // A leaf's rows are in order, so each block of scores is written while it is in cache.
        parallel::map(scores.chunks_mut(BLOCK_ROWS).enumerate(), |(block, scores)| {
            let first = block * BLOCK_ROWS;
            for leaf in &leaves {
                let rows = &rows[leaf.rows.clone()];
                let [start, end] =
                    [first, first + scores.len()].map(|edge| rows.partition_point(|&row| (row as usize) < edge));
                rows[start..end].iter().for_each(|&row| scores[row as usize - first] += leaf.sums[0]);
            }
        });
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
        let least_bins = if problem.x.cols() > 1000 { 16 } else { 32 };
        let is_cheap = problem.classes == 2 && problem.x.rows() * problem.x.cols() <= 1_000_000;
        let mut grids =
            vec![Grid::new("max_iter", [20, 35, 60, 90, 135, 200, 300, 450, 700, 1000], Walk::Path { min_steps: 2 })];
        // With the rounds given, the other settings stay at the defaults that those were chosen for.
        if !fixed.contains_key("max_iter") {
            grids.extend([
                Grid::new("max_leaf_nodes", [4, 8, 16, 31, 63], Walk::From(if is_small { 0 } else { 2 })),
                Grid::new("max_features", [0.5, 1.0], Walk::From(0)),
                Grid::new("min_samples_leaf", [if is_small { 5 } else { 10 }], Walk::From(0)),
                Grid::new("l2_regularization", [1.0], Walk::From(0)),
                // Shorter steps gain a little, and many classes or rows make them dear.
                Grid::new("learning_rate", [if is_cheap { 0.06 } else { 0.1 }], Walk::From(0)),
                // Cuts finer than a leaf only cost time.
                Grid::new(
                    "max_bins",
                    [(problem.x.rows() / 10).next_power_of_two().clamp(least_bins, 256)],
                    Walk::From(0),
                ),
            ]);
        }
        grids
    }

    fn cost(&self, size: &Size, before: Option<&Self>) -> f64 {
        let Size { rows, cols, per_row, filled, bins, .. } = *size;
        let rounds = self.max_iter.saturating_sub(before.map_or(0, |it| it.max_iter)) as f64;
        let leaves = self.max_leaf_nodes.unwrap_or(31) as f64;
        let bins = bins.min(cols * self.max_bins as f64);
        // Large histograms do not stay in cache.
        let leaf = bins * if bins > 1e5 { 7.0 } else { 1.5 } + 10.0 * cols;
        let tree = rows * (25.0 + filled) * (0.5 + 0.1 * leaves.log2()) + leaves * leaf;
        rounds * size.outputs() * tree + if before.is_none() { 60.0 * rows * per_row } else { 0.0 }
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
