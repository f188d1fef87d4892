//! Grows one tree greedily from histograms of binned columns.
//!
//! With a limit on leaves the best split is taken first, and a node keeps its histograms so that
//! the larger child's are a subtraction (Ke et al., 2017, "LightGBM"). Otherwise each column's
//! histogram is made and cleared in turn, touching only the bins that have rows.

use std::ops::Range;

use rand::RngExt;
use rayon::prelude::*;
use sortal_core::kernels::{add_scaled, vectorized};
use sortal_core::{Context, Result, Rng};

use super::bins::BinnedColumn;
use super::criterion::Criterion;
use super::split::{Histogram, NodeScan, Rule, Split};

/// Rows × columns of a node from which its columns are shared among threads.
const PARALLEL_WORK: usize = 150_000;
/// Columns whose histograms are filled together.
const GROUP: usize = 3;
/// The most values in all histograms that are kept.
const MAX_KEPT_VALUES: usize = 1 << 25;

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
    histograms: Option<Vec<f64>>,
}

#[derive(Default)]
struct Scratch {
    /// All zeros between uses.
    sums: Vec<f64>,
    marks: Vec<u64>,
    filled: Vec<usize>,
    buffer: Vec<f64>,
    codes: Vec<u16>,
}

struct Builder<'a, C: Criterion> {
    columns: &'a [BinnedColumn],
    criterion: &'a C,
    limits: Limits,
    rng: Rng,
    tree: Grown,
    /// Beside each of the tree's rows, so that a node reads them in order.
    samples: Vec<C::Sample>,
    /// Where each column's histogram begins, and where the last ends.
    offsets: Vec<usize>,
    features: Vec<usize>,
    scratch: Scratch,
    moved: Vec<(u32, C::Sample)>,
}

pub fn grow<C: Criterion>(
    columns: &[BinnedColumn],
    criterion: &C,
    rows: Vec<u32>,
    limits: Limits,
    rng: Rng,
    context: &Context,
) -> Result<Grown> {
    let mut offsets = vec![0];
    columns
        .iter()
        .for_each(|column| offsets.push(offsets[offsets.len() - 1] + (column.missing_code() + 1) * criterion.width()));
    let is_exhaustive = limits.features_per_split.is_none() && !limits.cuts_at_random;
    // Few rows fill few bins, and then clearing whole histograms costs more than it saves.
    let subtracts = is_exhaustive
        && limits.max_leaves.is_some_and(|leaves| leaves.saturating_mul(offsets[columns.len()]) <= MAX_KEPT_VALUES)
        && rows.len() * columns.len() * criterion.width() > 4 * offsets[columns.len()];
    let mut builder = Builder {
        columns,
        criterion,
        limits: Limits { min_leaf: limits.min_leaf.max(1e-9) * (1.0 - 1e-6), ..limits },
        rng,
        samples: rows.iter().map(|&row| criterion.sample(row as usize)).collect(),
        tree: Grown { nodes: Vec::new(), rows },
        offsets,
        features: (0..columns.len()).collect(),
        scratch: Scratch::default(),
        moved: Vec::new(),
    };
    builder.add_node(0..builder.samples.len());
    let histograms = subtracts.then(|| builder.histograms(0));
    let mut open: Vec<Open> = builder.consider(0, 0, histograms).into_iter().collect();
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
            open.extend(builder.consider_children(children, next).into_iter().flatten());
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

    /// Sorts a leaf's rows to two children, keeping their order. Returns the children, smaller first.
    fn divide(&mut self, Open { node, split, .. }: &Open) -> [usize; 2] {
        let span = self.tree.nodes[*node].rows.clone();
        let column = &self.columns[split.feature];
        let rows = &mut self.tree.rows[span.clone()];
        let samples = &mut self.samples[span.clone()];
        self.moved.resize(self.moved.len().max(rows.len()), (0, samples[0]));
        let missing_code = column.missing_code();
        let moved = &mut self.moved[..rows.len()];
        let left = match split.rule {
            Rule::AtMost { bin, .. } => {
                let also_left = if split.missing_go_left { missing_code } else { bin };
                partition(rows, samples, moved, |row| {
                    (usize::from(column.codes[row]) <= bin) | (usize::from(column.codes[row]) == also_left)
                })
            }
            Rule::Among(set) => partition(rows, samples, moved, |row| match usize::from(column.codes[row]) {
                code if code == missing_code => split.missing_go_left,
                code => set[code / 64 % 4] >> (code % 64) & 1 == 1,
            }),
        };
        let children = [self.add_node(span.start..span.start + left), self.add_node(span.start + left..span.end)];
        self.tree.nodes[*node].split = Some((*split, children[0]));
        if 2 * left <= span.len() { children } else { [children[1], children[0]] }
    }

    fn consider_children(&mut self, [smaller, larger]: [usize; 2], parent: Open) -> [Option<Open>; 2] {
        let histograms = parent.histograms.map(|mut of_larger| {
            let of_smaller = self.histograms(smaller);
            add_scaled(&mut of_larger, -1.0, &of_smaller);
            (of_smaller, of_larger)
        });
        let (of_smaller, of_larger) = histograms.unzip();
        let mut children = [(smaller, of_smaller), (larger, of_larger)];
        children.sort_by_key(|&(node, _)| node);
        children.map(|(node, histograms)| self.consider(node, parent.depth + 1, histograms))
    }

    /// The histograms of all columns, end to end.
    fn histograms(&self, node: usize) -> Vec<f64> {
        let span = self.tree.nodes[node].rows.clone();
        let rows = &self.tree.rows[span.clone()];
        let samples = &self.samples[span];
        let mut all = vec![0.0; self.offsets[self.columns.len()]];
        let mut rest = &mut all[..];
        let spans = self.offsets.windows(2).filter_map(|span| rest.split_off_mut(..span[1] - span[0]));
        let mut parts: Vec<(&mut [f64], &[u16])> =
            spans.zip(self.columns.iter().map(|column| &column.codes[..])).collect();
        // Several columns in one pass read each row once, and their sums do not wait for each other.
        let fill = |group: &mut [(&mut [f64], &[u16])]| {
            vectorized(
                #[inline(always)]
                || match <&mut [_; GROUP]>::try_from(&mut *group) {
                    Ok(group) => self.fill(group.each_mut().map(|(sums, codes)| (&mut **sums, *codes)), rows, samples),
                    Err(_) => {
                        for (sums, codes) in group {
                            self.fill([(sums, codes)], rows, samples);
                        }
                    }
                },
            )
        };
        if rows.len() * self.columns.len() < PARALLEL_WORK {
            parts.chunks_mut(GROUP).for_each(fill)
        } else {
            parts.par_chunks_mut(GROUP).for_each(fill)
        }
        all
    }

    #[inline(always)]
    fn fill<const N: usize>(&self, mut columns: [(&mut [f64], &[u16]); N], rows: &[u32], samples: &[C::Sample]) {
        let width = self.criterion.width();
        for (&row, &sample) in rows.iter().zip(samples) {
            for (sums, codes) in &mut columns {
                let start = usize::from(codes[row as usize]) * width;
                C::add(sample, &mut sums[start..start + width]);
            }
        }
    }

    /// The leaf with its best split, if it may be split.
    fn consider(&mut self, node: usize, depth: usize, histograms: Option<Vec<f64>>) -> Option<Open> {
        let Self { columns, criterion, limits, .. } = &*self;
        let Node { sums: total, rows: span, .. } = &self.tree.nodes[node];
        let columns = *columns;
        let criterion = *criterion;
        let limits = *limits;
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
        let examine = |scratch: &mut Scratch, feature: usize, cut: Option<f32>| match &histograms {
            Some(all) => scratch.scan_kept(
                &scan,
                feature,
                &columns[feature],
                &all[self.offsets[feature]..self.offsets[feature + 1]],
            ),
            None => scratch.scan_rows(&scan, feature, &columns[feature], rows, samples, cut),
        };
        let mut best = None;
        if limits.features_per_split.is_none()
            && !limits.cuts_at_random
            && rows.len() * columns.len() >= PARALLEL_WORK
            && histograms.is_none()
        {
            let splits = (0..columns.len())
                .into_par_iter()
                .map_init(Scratch::default, |scratch, feature| examine(scratch, feature, None).1);
            best = splits.collect::<Vec<_>>().into_iter().fold(None, Split::better);
        } else {
            // A column that is constant here does not count as one of the choices.
            let mut choices = limits.features_per_split.unwrap_or(usize::MAX);
            for place in 0..columns.len() {
                if choices == 0 && best.is_some() {
                    break;
                } else if limits.features_per_split.is_some() {
                    self.features.swap(place, self.rng.random_range(place..columns.len()));
                }
                let (varies, split) =
                    examine(&mut self.scratch, self.features[place], limits.cuts_at_random.then(|| self.rng.random()));
                (choices, best) = (choices.saturating_sub(varies.into()), Split::better(best, split));
            }
        }
        Some(Open { node, depth, split: best?, histograms })
    }
}

/// Moves the rows that go left to the front, keeping the order on each side, and counts them.
fn partition<S: Copy>(
    rows: &mut [u32],
    samples: &mut [S],
    moved: &mut [(u32, S)],
    goes_left: impl Fn(usize) -> bool,
) -> usize {
    // Both sides are written and one is kept, as a branch here could not be predicted.
    let mut left = 0;
    for place in 0..rows.len() {
        let row = rows[place];
        let sample = samples[place];
        (rows[left], samples[left], moved[place - left]) = (row, sample, (row, sample));
        left += usize::from(goes_left(row as usize));
    }
    rows[left..]
        .iter_mut()
        .zip(&mut samples[left..])
        .zip(moved)
        .for_each(|((row, sample), moved)| (*row, *sample) = *moved);
    left
}

impl Scratch {
    /// Whether the column varies in the node, and its best split.
    fn scan_kept<C: Criterion>(
        &mut self,
        scan: &NodeScan<C>,
        feature: usize,
        column: &BinnedColumn,
        sums: &[f64],
    ) -> (bool, Option<Split>) {
        vectorized(
            #[inline(always)]
            || {
                list_filled(&mut self.filled, sums, scan.criterion.width(), 1e-9 * scan.total[0]);
                (
                    self.filled.len() > 1,
                    scan.best(Histogram { feature, column, sums, filled: &mut self.filled }, None, &mut self.buffer),
                )
            },
        )
    }

    fn scan_rows<C: Criterion>(
        &mut self,
        scan: &NodeScan<C>,
        feature: usize,
        column: &BinnedColumn,
        rows: &[u32],
        samples: &[C::Sample],
        cut: Option<f32>,
    ) -> (bool, Option<Split>) {
        vectorized(
            #[inline(always)]
            || {
                let width = scan.criterion.width();
                let words = column.missing_code() / 64 + 1;
                self.sums.resize(self.sums.len().max((column.missing_code() + 1) * width), 0.0);
                self.marks.resize(self.marks.len().max(words), 0);
                let marks_rows = rows.len() < column.missing_code();
                column.gather(rows, &mut self.codes);
                let sums = &mut self.sums[..];
                let marks = &mut self.marks[..];
                for (&code, &sample) in self.codes.iter().zip(samples) {
                    let bin = usize::from(code);
                    C::add(sample, &mut sums[bin * width..][..width]);
                    if marks_rows {
                        marks[bin / 64] |= 1 << (bin % 64);
                    }
                }
                self.filled.clear();
                if marks_rows {
                    for (word, marks) in self.marks[..words].iter_mut().enumerate() {
                        while *marks != 0 {
                            self.filled.push(word * 64 + marks.trailing_zeros() as usize);
                            *marks &= *marks - 1;
                        }
                    }
                } else {
                    list_filled(&mut self.filled, &self.sums[..(column.missing_code() + 1) * width], width, 0.0);
                }
                let split = scan.best(
                    Histogram { feature, column, sums: &self.sums, filled: &mut self.filled },
                    cut,
                    &mut self.buffer,
                );
                self.filled.iter().for_each(|bin| self.sums[bin * width..][..width].fill(0.0));
                (self.filled.len() > 1, split)
            },
        )
    }
}

/// Sets `filled` to the bins that weigh more than `least`, without a branch to mispredict.
#[inline(always)]
fn list_filled(filled: &mut Vec<usize>, sums: &[f64], width: usize, least: f64) {
    filled.resize(sums.len() / width, 0);
    let mut count = 0;
    for (bin, sums) in sums.chunks_exact(width).enumerate() {
        filled[count] = bin;
        count += usize::from(sums[0] > least);
    }
    filled.truncate(count);
}
