//! Grows one boosted tree, the best split first. Only the smaller child's histogram is made from rows; the
//! larger's is what remains of the parent's (Ke et al., 2017, "LightGBM").

use sortal_core::{Context, Result, Rng};

use super::binned::{Binned, Column};
use super::cuts::Scan;
use super::histogram::{Scratch, Sums, subtract};
use crate::models::trees::builder::{Grown, Node};
use crate::models::trees::partition::partition;
use crate::models::trees::split::{Rule, Split};

/// The most slots in all histograms that are kept. Past that, both children's are made from rows.
const MAX_KEPT_SLOTS: usize = 1 << 23;

pub struct Growth<'a> {
    pub binned: &'a Binned,
    /// For each of all rows.
    pub samples: &'a [Sums],
    pub scan: Scan,
    pub max_depth: usize,
    pub max_leaves: usize,
}

/// Memory that one tree leaves to the next.
#[derive(Default)]
pub struct Workspace {
    histograms: Vec<Vec<Sums>>,
    scratch: Scratch,
    qualities: Vec<f64>,
    moved: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Leaf {
    node: usize,
    depth: usize,
    total: Sums,
}

/// A leaf that could be split.
struct Open {
    leaf: Leaf,
    split: Split,
    left: Sums,
    histogram: Option<Vec<Sums>>,
}

impl Growth<'_> {
    /// The nodes' sums are left empty.
    pub fn tree(&self, rows: Vec<u32>, rng: &mut Rng, space: &mut Workspace, context: &Context) -> Result<Grown> {
        let total = rows.iter().fold(Sums::default(), |sum, &row| sum + self.samples[row as usize]);
        let mut tree = Grown { nodes: vec![Node { sums: Vec::new(), rows: 0..rows.len(), split: None }], rows };
        let mut open = Vec::new();
        let root = Leaf { node: 0, depth: 0, total };
        if self.may_split(root) {
            let histogram = self.histogram(&tree, root, space);
            self.consider(root, histogram, &mut open, rng, space);
        }
        for leaves_left in (0..self.max_leaves - 1).rev() {
            let Some(best) = (0..open.len()).rev().max_by(|&a, &b| open[a].split.gain.total_cmp(&open[b].split.gain))
            else {
                break;
            };
            let Open { leaf, split, left, histogram } = open.remove(best);
            let span = tree.nodes[leaf.node].rows.clone();
            if span.len() > 100_000 {
                context.check()?;
            }
            let middle = span.start
                + divide(&mut tree.rows[span.clone()], &self.binned.columns[split.feature], &split, &mut space.moved);
            let first = tree.nodes.len();
            tree.nodes[leaf.node].split = Some((split, first));
            tree.nodes.extend([span.start..middle, middle..span.end].map(|rows| Node {
                sums: Vec::new(),
                rows,
                split: None,
            }));
            let children = [(first, left), (first + 1, leaf.total - left)].map(|(node, total)| Leaf {
                node,
                depth: leaf.depth + 1,
                total,
            });
            if leaves_left == 0 || !children.iter().any(|&child| self.may_split(child)) {
                space.histograms.extend(histogram);
                continue;
            }
            let smaller = usize::from(2 * (middle - span.start) > span.len());
            let of_smaller = self.histogram(&tree, children[smaller], space);
            let of_larger = match histogram {
                Some(mut of_parent) => {
                    subtract(&mut of_parent, &of_smaller);
                    of_parent
                }
                None => self.histogram(&tree, children[1 - smaller], space),
            };
            let histograms = if smaller == 0 { [of_smaller, of_larger] } else { [of_larger, of_smaller] };
            children
                .into_iter()
                .zip(histograms)
                .for_each(|(child, histogram)| self.consider(child, histogram, &mut open, rng, space));
        }
        space.histograms.extend(open.into_iter().filter_map(|open| open.histogram));
        Ok(tree)
    }

    fn may_split(&self, leaf: Leaf) -> bool {
        leaf.depth < self.max_depth && self.scan.may_split(leaf.total)
    }

    fn histogram(&self, tree: &Grown, leaf: Leaf, space: &mut Workspace) -> Vec<Sums> {
        let mut histogram = space.histograms.pop().unwrap_or_default();
        let rows = &tree.rows[tree.nodes[leaf.node].rows.clone()];
        self.binned.cumulate(rows, self.samples, leaf.total, &mut histogram, &mut space.scratch);
        histogram
    }

    fn consider(&self, leaf: Leaf, histogram: Vec<Sums>, open: &mut Vec<Open>, rng: &mut Rng, space: &mut Workspace) {
        let best = self
            .may_split(leaf)
            .then(|| self.scan.best(self.binned, &histogram, leaf.total, rng, &mut space.qualities));
        let is_kept = (open.len() + 1) * histogram.len() <= MAX_KEPT_SLOTS;
        let mut histogram = Some(histogram);
        if let Some((split, left)) = best.flatten() {
            open.push(Open { leaf, split, left, histogram: histogram.take_if(|_| is_kept) });
        }
        space.histograms.extend(histogram);
    }
}

/// Moves the rows that go left to the front, keeping the order on each side, and counts them.
fn divide(rows: &mut [u32], column: &Column, split: &Split, moved: &mut Vec<u32>) -> usize {
    let mut goes_left = [false; 256];
    match split.rule {
        Rule::AtMost { bin, .. } => goes_left[..=bin].fill(true),
        Rule::Among(set) => {
            (0..column.ranges.len()).for_each(|code| goes_left[code] = set[code / 64] >> (code % 64) & 1 == 1)
        }
    }
    goes_left[column.ranges.len()] = split.missing_go_left;
    moved.resize(moved.len().max(rows.len()), 0);
    let goes_left = |row: u32| goes_left[usize::from(column.codes[row as usize])];
    let count = rows.len();
    partition_by(rows, &mut moved[..count], goes_left, rayon::current_num_threads())
}

fn partition_by(
    rows: &mut [u32],
    moved: &mut [u32],
    goes_left: impl Fn(u32) -> bool + Copy + Send,
    threads: usize,
) -> usize {
    const PARALLEL_ROWS: usize = 40_000;
    if threads > 1 && rows.len() >= PARALLEL_ROWS {
        let half = rows.len() / 2;
        let ((first, second), (first_moved, second_moved)) = (rows.split_at_mut(half), moved.split_at_mut(half));
        let (first_left, second_left) = rayon::join(
            move || partition_by(first, first_moved, goes_left, threads / 2),
            move || partition_by(second, second_moved, goes_left, threads / 2),
        );
        rows[first_left..half + second_left].rotate_right(second_left);
        return first_left + second_left;
    }
    partition(rows, moved, goes_left)
}
