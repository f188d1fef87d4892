//! Single trees with all that is known of each node, for callers that keep trees in their own form.
//! The limits are scikit-learn's: sizes count rows, whatever those weigh.

use serde::Deserialize;
use sortal_core::{Context, Result};

use super::Splitter;
use super::bins::{Bins, check_bins};
use super::builder::{Limits, grow};
use super::criterion::{Classes, Criterion, Gini, Impurity, Sample};
use super::split::Rule;
use super::tree::{prune, rows_with_weight};
use crate::models::learner::{Problem, require};

/// How one tree is grown.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Growth {
    pub criterion: Impurity,
    pub splitter: Splitter,
    pub max_depth: Option<usize>,
    pub max_leaf_nodes: Option<usize>,
    pub max_features: Option<usize>,
    pub min_samples_leaf: usize,
    pub min_samples_split: usize,
    pub min_weight_fraction_leaf: f64,
    pub min_impurity_decrease: f64,
    pub ccp_alpha: f64,
}

/// A tree's nodes in depth-first order, so that a left child follows its parent.
#[derive(Default)]
pub struct Nodes {
    /// For each node that is split: its place, its right child's, the feature, and whether missing values go left.
    pub splits: Vec<[u32; 4]>,
    /// For each of those, the highest value that goes left.
    pub thresholds: Vec<f32>,
    /// For each node: its impurity, its number of rows, their weight, and the weight of each class.
    pub sums: Vec<f64>,
    pub depth: usize,
}

/// Columns of numbers that are binned once for many trees.
pub struct Grower(Bins);

/// Sums are the number of rows, and then those of [`Classes`].
struct Counted<'a> {
    classes: Classes<'a>,
    least_weight: f64,
    least_gain: f64,
}

impl Criterion for Counted<'_> {
    fn width(&self) -> usize {
        1 + self.classes.width()
    }

    fn sample(&self, row: usize) -> Sample {
        self.classes.sample(row)
    }

    #[inline(always)]
    fn add(sample: Sample, sums: &mut [f64]) {
        sums[0] += 1.0;
        Classes::add(sample, &mut sums[1..]);
    }

    #[inline(always)]
    fn quality(&self, sums: &[f64]) -> f64 {
        if sums[1] < self.least_weight { f64::NEG_INFINITY } else { self.classes.quality(&sums[1..]) }
    }

    fn gini(&self) -> Option<Gini> {
        Some(Gini { counts_rows: true, least_weight: self.least_weight, ..self.classes.gini()? })
    }

    fn least_gain(&self, sums: &[f64]) -> f64 {
        self.classes.least_gain(&sums[1..]) + self.least_gain
    }

    fn category_key(&self, node: &[f64]) -> impl Fn(&[f64]) -> f64 {
        let key = self.classes.category_key(&node[1..]);
        move |sums| key(&sums[1..])
    }
}

impl Grower {
    pub fn new(problem: &Problem, max_bins: usize) -> Result<Self> {
        check_bins(max_bins).map(|()| Self(Bins::new(&Problem { kinds: &[], ..*problem }, max_bins)))
    }

    /// Grows a tree on the problem's rows, with these `labels` and `weights`.
    pub fn grow(
        &self,
        growth: &Growth,
        labels: &[u32],
        weights: &[f64],
        classes: usize,
        context: &Context,
    ) -> Result<Nodes> {
        let rows = rows_with_weight(weights);
        let total = weights.iter().sum::<f64>();
        let fits = [labels.len(), weights.len()] == [self.0.rows; 2];
        require(
            fits && labels.iter().all(|&label| (label as usize) < classes),
            "there must be one class and one weight per row",
        )?;
        require(!rows.is_empty() && growth.max_leaf_nodes != Some(0), "a tree needs a row with weight, and a leaf")?;
        let criterion = Counted {
            classes: Classes { impurity: growth.criterion, labels, weights, classes },
            least_weight: (growth.min_weight_fraction_leaf * total).max(f64::MIN_POSITIVE),
            least_gain: growth.min_impurity_decrease * total,
        };
        let limits = Limits {
            max_depth: growth.max_depth,
            max_leaves: growth.max_leaf_nodes,
            min_leaf: growth.min_samples_leaf as f64,
            min_split: growth.min_samples_split as f64,
            features_per_split: growth.max_features,
            cuts_at_random: growth.splitter == Splitter::Random,
        };
        let mut tree = grow(&self.0, &criterion, rows, limits, context.rng("tree"), context)?;
        prune(&mut tree, growth.ccp_alpha * total);

        // Each waiting node has its depth and, if it is a right child, its parent's place among the splits.
        let mut nodes = Nodes::default();
        let mut waiting = vec![(0, 0, None::<usize>)];
        let mut place = 0;
        while let Some((node, depth, parent)) = waiting.pop() {
            let sums = &tree.nodes[node].sums;
            let purity = criterion.classes.quality(&sums[1..]) / sums[1];
            nodes.sums.push(if growth.criterion == Impurity::Gini { 1.0 - purity } else { -purity }.max(0.0));
            nodes.sums.extend(sums);
            nodes.depth = nodes.depth.max(depth);
            if let Some(parent) = parent {
                nodes.splits[parent][1] = place;
            }
            if let Some((split, left)) = tree.nodes[node].split
                && let Rule::AtMost { value, .. } = split.rule
            {
                waiting.extend([(left + 1, depth + 1, Some(nodes.splits.len())), (left, depth + 1, None)]);
                nodes.splits.push([place, 0, split.feature as u32, split.missing_go_left.into()]);
                nodes.thresholds.push(value);
            }
            place += 1;
        }
        Ok(nodes)
    }
}
