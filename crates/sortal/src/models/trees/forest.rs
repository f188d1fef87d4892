//! The mean of many deep trees, each grown on resampled rows with a few random columns to choose
//! from at every split (Breiman, 2001), or with random cuts too (Geurts et al., 2006).

use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::{Result, parallel};

use super::bins::Bins;
use super::builder::{Limits, grow};
use super::criterion::{Classes, Impurity};
use super::model::{Grove, TreeModel};
use super::tree::{Tree, class_shares, rows_with_weight};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, Size, Walk, WarmStart, require};

/// How many columns a split may choose from.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MaxFeatures {
    Sqrt,
    Log2,
    #[serde(untagged)]
    Count(usize),
    #[serde(untagged)]
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Splitter {
    Best,
    /// Extremely randomised trees.
    Random,
}

/// The settings of a random forest.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Forest {
    pub n_estimators: usize,
    /// `None` is all of them.
    pub max_features: Option<MaxFeatures>,
    pub splitter: Splitter,
    /// Whether each tree gets rows drawn with replacement; by default, unless cuts are random.
    pub bootstrap: Option<bool>,
    pub criterion: Impurity,
    pub max_depth: Option<usize>,
    pub max_leaf_nodes: Option<usize>,
    pub min_samples_leaf: usize,
    pub min_samples_split: usize,
    pub max_bins: usize,
}

impl Default for Forest {
    fn default() -> Self {
        let Tree { criterion, max_depth, max_leaf_nodes, min_samples_leaf, min_samples_split, max_bins, .. } =
            Tree::default();
        let max_features = Some(MaxFeatures::Sqrt);
        let splitter = Splitter::Best;
        Self {
            n_estimators: 200,
            max_features,
            splitter,
            bootstrap: None,
            criterion,
            max_depth,
            max_leaf_nodes,
            min_samples_leaf,
            min_samples_split,
            max_bins,
        }
    }
}

impl Forest {
    fn tree(&self) -> Tree {
        let Self { criterion, max_depth, max_leaf_nodes, min_samples_leaf, min_samples_split, max_bins, .. } = *self;
        Tree { criterion, max_depth, max_leaf_nodes, min_samples_leaf, min_samples_split, max_bins, ccp_alpha: 0.0 }
    }

    fn limits(&self, cols: usize) -> Limits {
        let choices = self.max_features.map(|rule| match rule {
            MaxFeatures::Sqrt => cols.isqrt(),
            MaxFeatures::Log2 => cols.max(1).ilog2() as usize,
            MaxFeatures::Count(count) => count,
            MaxFeatures::Share(share) => (share * cols as f64) as usize,
        });
        Limits {
            features_per_split: Some(choices.unwrap_or(cols).max(1)),
            cuts_at_random: self.splitter == Splitter::Random,
            ..self.tree().limits()
        }
    }
}

impl Learner for Forest {
    type Model = TreeModel;

    fn rough() -> Value {
        json!({"n_estimators": 80})
    }

    fn validate(&self) -> Result<()> {
        require((1..=100_000).contains(&self.n_estimators), "n_estimators must lie between 1 and 100000")?;
        require(
            !matches!(self.max_features, Some(MaxFeatures::Share(share)) if !(share > 0.0 && share <= 1.0)),
            "max_features must be a count, or a share up to 1",
        )?;
        self.tree().validate()
    }

    fn grids(&self, problem: &Problem, _: &Params) -> Vec<Grid> {
        let cols = problem.x.cols();
        let root = problem.x.cols().isqrt();
        let mut choices = vec![root, (5 * root / 2).min(cols)];
        choices.dedup();
        vec![
            Grid::new("splitter", ["best", "random"], Walk::From(0)),
            Grid::new("min_samples_leaf", [1, 4, 12, 40], Walk::From(0)),
            Grid::new("max_features", choices, Walk::From(0)),
        ]
    }

    fn cost(&self, size: &Size, _: Option<&Self>) -> f64 {
        let Size { rows, cols, per_row, classes, .. } = *size;
        let choices = self.limits(cols as usize).features_per_split.map_or(cols, |choices| choices as f64);
        let per_level = 10.0 + choices * (10.0 + 0.6 * classes);
        self.n_estimators as f64 * rows * rows.log2() * per_level + 60.0 * rows * per_row
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<TreeModel> {
        /// Trees grown before they are packed, which takes far less memory.
        const BATCH: usize = 32;
        let columns = Bins::new(problem, self.max_bins);
        let limits = self.limits(problem.x.cols());
        let usable = rows_with_weight(problem.weights);
        let grow_tree = |index: usize| {
            let mut rng = context.rng(&format!("tree {index}"));
            let mut weights = problem.weights.to_vec();
            if self.bootstrap.unwrap_or(self.splitter == Splitter::Best) {
                weights.fill(0.0);
                (0..usable.len())
                    .map(|_| usable[rng.random_range(0..usable.len())] as usize)
                    .for_each(|row| weights[row] += problem.weights[row]);
            }
            let criterion = Classes {
                impurity: self.criterion,
                labels: problem.labels,
                weights: &weights,
                classes: problem.classes,
            };
            grow(&columns, &criterion, rows_with_weight(&weights), limits, rng, context)
        };
        let mut grove = Grove::default();
        for first in (0..self.n_estimators).step_by(BATCH) {
            let trees = parallel::try_map(first..self.n_estimators.min(first + BATCH), grow_tree)?;
            trees.iter().for_each(|tree| grove.add(tree, class_shares));
        }
        Ok(grove.finish(problem.classes, None))
    }
}
