//! Fitted trees, laid out flat.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::matrix::{Dense, Design, Matrix};
use sortal_core::{Error, Result, Tensor};

use super::bitmasks::{self, Bitmasks};
use super::builder::Grown;
use super::descent::{Walkers, descend, walkers_per_block};
use super::split::Rule;
use crate::models::learner::{Names, Scorer, log_votes, score_in_blocks_of};
use crate::words::count;

const LEAF: u32 = u32::MAX;
const MISSING_GO_LEFT: u32 = 1 << 31;
const BY_CATEGORY: u32 = 1 << 30;
const SAW_MISSING: u32 = 1 << 29;
const FEATURE: u32 = SAW_MISSING - 1;

/// A node as three numbers. A leaf: `LEAF`, and where its entries begin and end. A split: its
/// feature with flags, its threshold's bits or the number of its set, and its left child.
type Packed = [u32; 3];

pub(super) enum View<'a> {
    /// What it adds to the scores of which classes.
    Leaf {
        classes: &'a [u32],
        values: &'a [f32],
    },
    Split {
        feature: usize,
        test: Test<'a>,
        missing_go_left: bool,
        saw_missing: bool,
        left: usize,
    },
}

pub(super) enum Test<'a> {
    AtMost(f32),
    Among(&'a [u64]),
}

impl Test<'_> {
    #[inline(always)]
    pub fn passes(&self, value: f32) -> bool {
        match *self {
            Self::AtMost(threshold) => value <= threshold,
            Self::Among(set) => set[(value as usize / 64).min(3)] >> (value as usize % 64) & 1 == 1,
        }
    }
}

/// Trees that are still being added to.
#[derive(Clone, Default)]
pub struct Grove {
    roots: Vec<u32>,
    nodes: Vec<Packed>,
    sets: Vec<u64>,
    classes: Vec<u32>,
    values: Vec<f32>,
}

impl Grove {
    /// Adds the nodes that can be reached. `leaf` gives a leaf's classes and values from its sums.
    pub fn add<I: Iterator<Item = (usize, f64)>>(&mut self, tree: &Grown, leaf: impl Fn(&[f64]) -> I) {
        let root = self.nodes.len();
        self.roots.push(root as u32);
        let mut queue = vec![0];
        while let Some(node) = queue.get(self.nodes.len() - root).map(|&node| &tree.nodes[node]) {
            let Some((split, left)) = node.split else {
                let start = self.values.len() as u32;
                for (class, value) in leaf(&node.sums) {
                    self.classes.push(class as u32);
                    self.values.push(value as f32);
                }
                self.nodes.push([LEAF, start, self.values.len() as u32]);
                continue;
            };
            let (kind, test) = match split.rule {
                Rule::AtMost { value, .. } => (0, value.to_bits()),
                Rule::Among(set) => {
                    self.sets.extend(set);
                    (BY_CATEGORY, self.sets.len() as u32 / 4 - 1)
                }
            };
            self.nodes.push([
                split.feature as u32
                    | kind
                    | (MISSING_GO_LEFT * u32::from(split.missing_go_left))
                    | (SAW_MISSING * u32::from(split.saw_missing)),
                test,
                (root + queue.len()) as u32,
            ]);
            queue.extend([left, left + 1]);
        }
    }

    /// `start` is each class's score before any tree; without it, the leaves hold votes.
    pub fn finish(self, classes: usize, start: Option<Vec<f64>>) -> TreeModel {
        TreeModel {
            classes,
            start,
            roots: self.roots.into(),
            nodes: Tensor::new(&[self.nodes.len(), 3], self.nodes.into_flattened()),
            sets: self.sets.into(),
            leaf_classes: self.classes.into(),
            leaf_values: self.values.into(),
            bitmasks: OnceLock::new(),
        }
    }
}

/// One or more fitted trees whose leaves add to the classes' scores.
#[derive(Clone, Serialize, Deserialize)]
pub struct TreeModel {
    classes: usize,
    start: Option<Vec<f64>>,
    roots: Tensor<u32>,
    nodes: Tensor<u32>,
    sets: Tensor<u64>,
    leaf_classes: Tensor<u32>,
    leaf_values: Tensor<f32>,
    #[serde(skip)]
    bitmasks: OnceLock<Option<Bitmasks>>,
}

impl TreeModel {
    fn packed(&self) -> &[Packed] {
        self.nodes.as_chunks().0
    }

    #[inline(always)]
    pub(super) fn view(&self, node: usize) -> View<'_> {
        let [head, second, third] = self.packed()[node];
        if head == LEAF {
            let span = second as usize..third as usize;
            return View::Leaf { classes: &self.leaf_classes[span.clone()], values: &self.leaf_values[span] };
        }
        let test = if head & BY_CATEGORY == 0 {
            Test::AtMost(f32::from_bits(second))
        } else {
            Test::Among(&self.sets[4 * second as usize..][..4])
        };
        View::Split {
            feature: (head & FEATURE) as usize,
            test,
            missing_go_left: head & MISSING_GO_LEFT != 0,
            saw_missing: head & SAW_MISSING != 0,
            left: third as usize,
        }
    }

    /// Of boosted trees, the model of some alone, without the scores that come before any tree.
    pub fn part(&self, trees: std::ops::Range<usize>) -> Self {
        let roots: Vec<u32> = self.roots.iter().copied().take(trees.end).skip(trees.start).collect();
        Self { roots: roots.into(), start: Some(vec![0.0; self.classes]), bitmasks: OnceLock::new(), ..self.clone() }
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = usize> {
        self.roots.iter().map(|&root| root as usize)
    }

    pub fn leaves(&self) -> usize {
        self.packed().iter().filter(|node| node[0] == LEAF).count()
    }

    /// Adds one tree's leaves to the rows' scores.
    fn add_leaves(&self, root: usize, rows: &Dense<f32>, scores: &mut [f64], walkers: &mut Walkers) {
        let nodes = self.packed();
        let step = |row: usize, node: usize| {
            let [head, test, left] = nodes[node];
            let value = rows.values()[row * rows.cols() + (head & FEATURE) as usize];
            let passes = if head & BY_CATEGORY == 0 {
                value <= f32::from_bits(test)
            } else {
                Test::Among(&self.sets[4 * test as usize..][..4]).passes(value)
            };
            left as usize + usize::from(!if value.is_nan() { head & MISSING_GO_LEFT != 0 } else { passes })
        };
        descend(walkers, rows.rows(), root, |node| nodes[node][0] == LEAF, step);
        for &[row, leaf] in &*walkers {
            let [_, start, end] = nodes[leaf as usize];
            let scores = &mut scores[row as usize * self.classes..];
            for entry in start as usize..end as usize {
                scores[self.leaf_classes[entry] as usize] += f64::from(self.leaf_values[entry]);
            }
        }
    }
}

impl Scorer for TreeModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        /// For fewer rows, walking each tree is quicker.
        const MIN_ROWS: usize = 12;
        let bitmasks =
            (x.rows() >= MIN_ROWS).then(|| self.bitmasks.get_or_init(|| Bitmasks::new(self)).as_ref()).flatten();
        let block_rows = if bitmasks.is_some() { bitmasks::BLOCK_ROWS } else { walkers_per_block(x.rows(), x.cols()) };
        score_in_blocks_of(block_rows, x, self.classes, |rows, scores| {
            if let Some(bitmasks) = bitmasks {
                bitmasks.add_scores(x, rows, scores);
            } else {
                let rows = x.dense_rows(rows);
                let walkers = &mut Vec::new();
                self.roots().for_each(|root| self.add_leaves(root, &rows, scores, walkers));
            }
            scores.chunks_exact_mut(self.classes).for_each(|scores| match &self.start {
                Some(start) => sortal_core::kernels::add_scaled(scores, 1.0, start),
                None => log_votes(scores),
            });
        })
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let nodes = self.packed();
        // Children come after their parent, so every walk ends.
        let fits = |(place, &[head, second, third]): (usize, &Packed)| match head {
            LEAF => second <= third && third as usize <= self.leaf_values.len(),
            _ => {
                ((head & FEATURE) as usize) < features
                    && (place + 1..nodes.len() - 1).contains(&(third as usize))
                    && (head & BY_CATEGORY == 0 || (second as usize) < self.sets.len() / 4)
            }
        };
        let leaves_fit = self.leaf_classes.len() == self.leaf_values.len()
            && self.leaf_classes.iter().all(|&class| (class as usize) < classes);
        let roots_fit = !self.roots.is_empty() && self.roots.iter().all(|&root| (root as usize) < nodes.len());
        Error::unless_sound(
            self.classes == classes
                && self.start.as_ref().is_none_or(|start| start.len() == classes)
                && leaves_fit
                && roots_fit
                && nodes.iter().enumerate().all(fits),
            "the trees' nodes",
        )
    }

    fn holds(&self) -> Option<String> {
        Some("trees, whose thresholds lie between values of training rows".into())
    }

    fn details(&self, names: &Names) -> Value {
        let mut text =
            vec![format!("{} with {} leaves", count(self.roots.len(), "tree"), crate::words::grouped(self.leaves()))];
        let rules = (self.roots.len() == 1 && self.start.is_none()).then(|| super::rules::lines(self, names));
        text.extend(rules.iter().flatten().cloned());
        json!({"trees": self.roots.len(), "leaves": self.leaves(), "rules": rules, "text": text})
    }
}
