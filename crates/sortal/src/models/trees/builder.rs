//! Grows one tree greedily from histograms of binned columns.
//!
//! With a limit on leaves the best split is taken first. Each column's histogram is made and cleared in turn,
//! touching only the bins that have rows.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;
use sortal_core::{Context, Result, Rng};

use super::bins::Bins;
use super::criterion::{Criterion, Sample};
use super::partition::partition;
use super::scanner::Scanner;
use super::sparse::NodeEntries;
use super::split::{NodeScan, Rule, Split};

/// Rows × columns of a node from which its columns are shared among threads.
const PARALLEL_WORK: usize = 150_000;
/// The side of a row that a sparse column does not list.
const UNLISTED: u8 = u8::MAX;

/// Sizes are in weight, so that a weight of 2 is the same as two rows.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub max_depth: Option<usize>,
    pub max_leaves: Option<usize>,
    pub min_leaf: f64,
    pub min_split: f64,
    /// How many columns a split may choose from, if not all.
    pub features_per_split: Option<usize>,
    pub cuts_at_random: bool,
}

pub struct Node {
    pub sums: Vec<f64>,
    /// Its part of [`Grown::rows`].
    pub rows: Range<usize>,
    /// The split and the left child; the right child follows the left.
    pub split: Option<(Split, usize)>,
}

pub struct Grown {
    /// Parents come before their children.
    pub nodes: Vec<Node>,
    pub rows: Vec<u32>,
}

/// A leaf that could be split.
struct Open {
    node: usize,
    depth: usize,
    split: Split,
}

struct Builder<'a, C: Criterion> {
    bins: &'a Bins,
    criterion: &'a C,
    limits: Limits,
    rng: Rng,
    tree: Grown,
    /// Beside each of the tree's rows, so that a node reads them in order.
    samples: Vec<Sample>,
    features: Vec<usize>,
    /// For sparse codes: the features that a node has entries of.
    present: Vec<usize>,
    scanner: Scanner,
    /// For sparse codes: the node that each row was last marked with, and a node's entries.
    marks: Vec<u32>,
    entries: NodeEntries,
    /// For sparse codes: whether each row goes left, and [`UNLISTED`] between uses.
    sides: Vec<u8>,
    moved: Vec<u32>,
}

pub fn grow<C: Criterion>(
    bins: &Bins,
    criterion: &C,
    rows: Vec<u32>,
    limits: Limits,
    rng: Rng,
    context: &Context,
) -> Result<Grown> {
    let sparse_rows = if bins.sparse.is_some() { bins.rows } else { 0 };
    let mut builder = Builder {
        bins,
        criterion,
        limits: Limits { min_leaf: limits.min_leaf.max(1e-9) * (1.0 - 1e-6), ..limits },
        rng,
        samples: rows.iter().map(|&row| criterion.sample(row as usize)).collect(),
        tree: Grown { nodes: Vec::new(), rows },
        features: (0..bins.columns.len()).collect(),
        present: Vec::new(),
        scanner: Scanner::default(),
        marks: vec![0; sparse_rows],
        entries: NodeEntries::default(),
        sides: vec![UNLISTED; sparse_rows],
        moved: Vec::new(),
    };
    builder.add_node(0..builder.samples.len());
    let mut open: Vec<Open> = builder.consider(0, 0).into_iter().collect();
    let mut leaves_left = limits.max_leaves.unwrap_or(usize::MAX) - 1;
    while !open.is_empty() && leaves_left > 0 {
        let best = (0..open.len()).rev().take(if limits.max_leaves.is_some() { open.len() } else { 1 });
        let next = open.remove(best.max_by(|&a, &b| open[a].split.gain.total_cmp(&open[b].split.gain)).unwrap_or(0));
        if builder.tree.nodes[next.node].rows.len() > 500 || next.node == 0 {
            context.check()?;
        }
        leaves_left -= 1;
        let children = builder.divide(&next);
        if leaves_left > 0 {
            open.extend(children.into_iter().filter_map(|child| builder.consider(child, next.depth + 1)));
        }
    }
    Ok(builder.tree)
}

impl<C: Criterion> Builder<'_, C> {
    fn add_node(&mut self, rows: Range<usize>) -> usize {
        let sums = self.criterion.sum(&self.samples[rows.clone()]);
        self.tree.nodes.push(Node { sums, rows, split: None });
        self.tree.nodes.len() - 1
    }

    /// Sorts a leaf's rows to two children, keeping their order. Returns the children.
    fn divide(&mut self, Open { node, split, .. }: &Open) -> [usize; 2] {
        let span = self.tree.nodes[*node].rows.clone();
        let column = &self.bins.columns[split.feature];
        let rows = &mut self.tree.rows[span.clone()];
        let samples = &mut self.samples[span.clone()];
        self.moved.resize(self.moved.len().max(rows.len()), 0);
        let missing_code = column.missing_code();
        let moved = &mut self.moved[..rows.len()];
        let also_left = if split.missing_go_left { missing_code } else { 0 };
        let goes_left = |code: usize| match split.rule {
            Rule::AtMost { bin, .. } => (code <= bin) | (code == also_left),
            Rule::Among(_) if code == missing_code => split.missing_go_left,
            Rule::Among(set) => set[code / 64 % 4] >> (code % 64) & 1 == 1,
        };
        let left = if let Some(sparse) = &self.bins.sparse {
            let entries = sparse.column(split.feature);
            entries.iter().for_each(|&(row, code)| self.sides[row as usize] = goes_left(code.into()).into());
            let zero_goes_left = goes_left(column.zero_code);
            let left = partition(rows, moved, |row| {
                let side = self.sides[row as usize];
                (side == 1) | (zero_goes_left & (side == UNLISTED))
            });
            entries.iter().for_each(|&(row, _)| self.sides[row as usize] = UNLISTED);
            left
        } else {
            partition(rows, moved, |row| goes_left(column.codes[row as usize].into()))
        };
        samples.iter_mut().zip(&*rows).for_each(|(sample, &row)| *sample = self.criterion.sample(row as usize));
        let children = [self.add_node(span.start..span.start + left), self.add_node(span.start + left..span.end)];
        self.tree.nodes[*node].split = Some((*split, children[0]));
        children
    }

    /// The leaf with its best split, if it may be split.
    fn consider(&mut self, node: usize, depth: usize) -> Option<Open> {
        let &mut Self { bins, criterion, limits, .. } = self;
        let Node { sums: total, rows: span, .. } = &self.tree.nodes[node];
        let scan = NodeScan {
            criterion,
            total,
            min_leaf: limits.min_leaf,
            quality: criterion.quality(total),
            least_gain: criterion.least_gain(total),
        };
        if limits.max_depth.is_some_and(|max| depth >= max)
            || total[0] < limits.min_split.max(2.0 * limits.min_leaf)
            || scan.least_gain.is_infinite()
        {
            return None;
        }
        let rows = &self.tree.rows[span.clone()];
        let samples = &self.samples[span.clone()];
        let choices = limits.features_per_split.unwrap_or(bins.columns.len());
        let is_gathered = bins.sparse.as_ref().is_some_and(|sparse| sparse.is_cheaper_by_row(rows.len(), choices));
        match &bins.sparse {
            Some(sparse) if is_gathered => self.entries.gather(sparse, rows),
            Some(_) => rows.iter().for_each(|&row| self.marks[row as usize] = node as u32 + 1),
            None => {}
        }
        if is_gathered {
            self.present.clone_from(&self.entries.columns);
        }
        let features = if is_gathered { &mut self.present } else { &mut self.features };
        let examine = |scanner: &mut Scanner, feature: usize, cut: Option<f32>| {
            let column = (feature, &bins.columns[feature]);
            match &bins.sparse {
                Some(_) if is_gathered => {
                    scanner.sparse(&scan, column, self.entries.column(feature).iter(), rows.len(), cut)
                }
                Some(sparse) => {
                    let own = sparse.column(feature).iter().filter(|it| self.marks[it.0 as usize] == node as u32 + 1);
                    scanner.sparse(&scan, column, own, rows.len(), cut)
                }
                None => scanner.dense(&scan, column, rows, samples, cut),
            }
        };
        let work = features.len() * if bins.sparse.is_some() { 50 } else { rows.len() };
        if limits.features_per_split.is_none() && !limits.cuts_at_random && work >= PARALLEL_WORK {
            let best_of = |features: &[usize]| {
                let scanner = &mut Scanner::default();
                features.iter().map(|&feature| examine(scanner, feature, None).1).fold(None, Split::better)
            };
            let splits: Vec<_> = features.par_chunks(features.len().div_ceil(32)).map(best_of).collect();
            return Some(Open { node, depth, split: splits.into_iter().fold(None, Split::better)? });
        }
        // A column that is constant here does not count as one of the choices.
        let (mut choices, mut best) = (choices, None);
        for place in 0..features.len() {
            if choices == 0 && best.is_some() {
                break;
            } else if limits.features_per_split.is_some() {
                let drawn = self.rng.random_range(place..features.len());
                features.swap(place, drawn);
            }
            let cut = limits.cuts_at_random.then(|| self.rng.random());
            let (varies, split) = examine(&mut self.scanner, features[place], cut);
            (choices, best) = (choices.saturating_sub(varies.into()), Split::better(best, split));
        }
        Some(Open { node, depth, split: best? })
    }
}
