//! One decision tree, grown greedily by impurity and pruned to minimise
//! `impurity + ccp_alpha · leaves` (Breiman et al., 1984, "Classification and Regression Trees").

use serde::Deserialize;
use sortal_core::Result;

use super::bins::{Bins, check_bins};
use super::builder::{Grown, Limits, grow};
use super::criterion::{Classes, Impurity};
use super::model::{Grove, TreeModel};
use crate::models::learner::{Budget, Grid, Learner, Params, Problem, Walk, WarmStart, require, two_digits};

/// The settings of a decision tree.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tree {
    pub criterion: Impurity,
    pub max_depth: Option<usize>,
    pub max_leaf_nodes: Option<usize>,
    pub min_samples_leaf: usize,
    pub min_samples_split: usize,
    pub ccp_alpha: f64,
    /// A column with more distinct values is cut into this many bins.
    pub max_bins: usize,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            criterion: Impurity::Gini,
            max_depth: None,
            max_leaf_nodes: None,
            min_samples_leaf: 1,
            min_samples_split: 2,
            ccp_alpha: 0.0,
            max_bins: 256,
        }
    }
}

impl Tree {
    pub(super) fn limits(&self) -> Limits {
        // The smallest sizes mean no limit, also for rows that weigh less than 1.
        let weight = |rows: usize, least: usize| if rows > least { rows as f64 } else { 0.0 };
        Limits {
            max_depth: self.max_depth,
            max_leaves: self.max_leaf_nodes,
            min_leaf: weight(self.min_samples_leaf, 1),
            min_split: weight(self.min_samples_split, 2),
            ..Limits::default()
        }
    }
}

/// Cuts off every branch that gains less than `price` for each leaf that it adds.
pub(super) fn prune(tree: &mut Grown, price: f64) {
    let mut profits = vec![0.0; tree.nodes.len()];
    for (place, node) in tree.nodes.iter_mut().enumerate().rev().filter(|_| price > 0.0) {
        profits[place] =
            node.split.map_or(0.0, |(split, left)| (split.gain - price + profits[left] + profits[left + 1]).max(0.0));
        node.split = node.split.filter(|_| profits[place] > 0.0);
    }
}

/// A leaf's share of each class that it has.
pub(super) fn class_shares(sums: &[f64]) -> std::vec::IntoIter<(usize, f64)> {
    sums[1..]
        .iter()
        .map(|weight| weight / sums[0])
        .enumerate()
        .filter(|&(_, share)| share > 0.0)
        .collect::<Vec<_>>()
        .into_iter()
}

pub(super) fn rows_with_weight(weights: &[f64]) -> Vec<u32> {
    (0..weights.len() as u32).filter(|&row| weights[row as usize] > 0.0).collect()
}

impl Learner for Tree {
    type Model = TreeModel;

    fn validate(&self) -> Result<()> {
        require(
            self.max_depth != Some(0) && self.max_leaf_nodes.is_none_or(|leaves| leaves > 1),
            "max_depth must be above 0, and max_leaf_nodes above 1",
        )?;
        require(self.ccp_alpha >= 0.0, "ccp_alpha must not be negative").and(check_bins(self.max_bins))
    }

    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid> {
        // Someone who has said how large the tree may be expects no other limit.
        if ["max_depth", "max_leaf_nodes", "min_samples_leaf", "min_samples_split", "ccp_alpha"]
            .iter()
            .any(|key| fixed.contains_key(*key))
        {
            return Vec::new();
        }
        let total: f64 = problem.weights.iter().sum();
        vec![
            Grid::new("min_samples_leaf", [1, 2, 5, 10, 20, 50], Walk::From(2)),
            Grid::new(
                "ccp_alpha",
                [0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0].map(|rows| two_digits(rows / total)),
                Walk::From(3),
            ),
            Grid::new("criterion", ["gini", "entropy"], Walk::From(0)),
        ]
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<TreeModel> {
        let criterion = Classes {
            impurity: self.criterion,
            labels: problem.labels,
            weights: problem.weights,
            classes: problem.classes,
        };
        let mut tree = grow(
            &Bins::new(problem, self.max_bins),
            &criterion,
            rows_with_weight(problem.weights),
            self.limits(),
            context.rng("tree"),
            context,
        )?;
        prune(&mut tree, self.ccp_alpha * problem.weights.iter().sum::<f64>());
        let mut grove = Grove::default();
        grove.add(&tree, class_shares);
        Ok(grove.finish(problem.classes, None))
    }
}
