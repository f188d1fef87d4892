//! Small trees applied to many rows at once, without a branch (Lucchese et al., 2015, "QuickScorer").
//!
//! The leaves are numbered from the left. Each test that a row fails rules out the leaves on its left, and the
//! row ends in the first leaf that remains.

use std::ops::Range;

use sortal_core::kernels::vectorized;
use sortal_core::matrix::Matrix;

use super::model::{Test, TreeModel, View};

pub const BLOCK_ROWS: usize = 64;
/// A tree with more is walked.
const MAX_LEAVES: usize = 64;

#[derive(Clone)]
enum Check {
    AtMost(f32),
    Among(Box<[u64; 4]>),
}

#[derive(Clone)]
struct Condition {
    /// Among the features that are used.
    column: usize,
    check: Check,
    missing_passes: bool,
    /// The leaves that remain if it fails.
    remaining: u64,
}

#[derive(Clone)]
struct Tree {
    conditions: Vec<Condition>,
    class: usize,
    values: Vec<f32>,
}

#[derive(Clone)]
pub struct Bitmasks {
    features: Vec<usize>,
    trees: Vec<Tree>,
}

impl Bitmasks {
    /// `None` unless every tree is small, and adds to one class.
    pub fn new(model: &TreeModel) -> Option<Self> {
        let mut features = indexmap::IndexSet::new();
        let mut trees = Vec::new();
        for root in model.roots() {
            let mut tree = Tree { conditions: Vec::new(), class: usize::MAX, values: Vec::new() };
            tree.add(model, root, 0, &mut features)?;
            trees.push(tree);
        }
        Some(Self { features: features.into_iter().collect(), trees })
    }

    /// Adds to the `scores` of at most [`BLOCK_ROWS`] rows.
    pub fn add_scores(&self, x: &Matrix, rows: Range<usize>, scores: &mut [f64]) {
        let classes = scores.len() / rows.len();
        let mut columns = vec![[0.0; BLOCK_ROWS]; self.features.len()];
        match x {
            Matrix::Dense(x) => self.transpose(rows.map(|row| x.row(row)), |value| value, &mut columns),
            Matrix::Wide(x) => self.transpose(rows.map(|row| x.row(row)), |value| value as f32, &mut columns),
            Matrix::Sparse(_) => self.transpose(x.dense_rows(rows).iter_rows(), |value| value, &mut columns),
        }
        let mut sums = vec![[0.0; BLOCK_ROWS]; classes];
        vectorized(
            #[inline(always)]
            || {
                for tree in &self.trees {
                    let mut leaves = tree.first_remaining(&columns, 0);
                    if tree.values.len() > 32 {
                        let upper = tree.first_remaining(&columns, 32);
                        leaves
                            .iter_mut()
                            .zip(upper)
                            .for_each(|(leaf, upper)| *leaf = if *leaf < 32 { *leaf } else { 32 + upper });
                    }
                    sums[tree.class]
                        .iter_mut()
                        .zip(leaves)
                        .for_each(|(sum, leaf)| *sum += f64::from(tree.values[leaf as usize]));
                }
            },
        );
        for (row, scores) in scores.chunks_exact_mut(classes).enumerate() {
            scores.iter_mut().zip(&sums).for_each(|(score, sums)| *score += sums[row]);
        }
    }

    fn transpose<'a, T: Copy + 'a>(
        &self,
        rows: impl Iterator<Item = &'a [T]>,
        narrow: impl Fn(T) -> f32,
        columns: &mut [[f32; BLOCK_ROWS]],
    ) {
        for (place, row) in rows.enumerate() {
            columns.iter_mut().zip(&self.features).for_each(|(column, &feature)| column[place] = narrow(row[feature]));
        }
    }
}

impl Tree {
    fn add(
        &mut self,
        model: &TreeModel,
        node: usize,
        depth: usize,
        features: &mut indexmap::IndexSet<usize>,
    ) -> Option<()> {
        match model.view(node) {
            _ if depth >= MAX_LEAVES || self.values.len() >= MAX_LEAVES => None,
            View::Leaf { classes: &[class], values } if self.values.is_empty() || self.class == class as usize => {
                self.class = class as usize;
                self.values.push(values[0]);
                Some(())
            }
            View::Leaf { .. } => None,
            View::Split { feature, test, missing_go_left, left, .. } => {
                let first = self.values.len();
                self.add(model, left, depth + 1, features)?;
                let remaining = (first..self.values.len()).fold(u64::MAX, |leaves, leaf| leaves & !(1 << leaf));
                let check = match test {
                    Test::AtMost(threshold) => Check::AtMost(threshold),
                    Test::Among(set) => Check::Among(Box::new(set.try_into().ok()?)),
                };
                self.conditions.push(Condition {
                    column: features.insert_full(feature).0,
                    check,
                    missing_passes: missing_go_left,
                    remaining,
                });
                self.add(model, left + 1, depth + 1, features)
            }
        }
    }

    /// For each row, its first leaf among the 32 from `first`; 32 if none remains.
    #[inline(always)]
    fn first_remaining(&self, columns: &[[f32; BLOCK_ROWS]], first: u32) -> [u32; BLOCK_ROWS] {
        let mut leaves = [u32::MAX; BLOCK_ROWS];
        for Condition { column, check, missing_passes, remaining } in &self.conditions {
            let remaining = (remaining >> first) as u32;
            let values = &columns[*column];
            match *check {
                _ if remaining == u32::MAX => {}
                Check::AtMost(threshold) if *missing_passes => {
                    rule_out(&mut leaves, values, remaining, |value| value > threshold)
                }
                Check::AtMost(threshold) => rule_out(&mut leaves, values, remaining, |value| {
                    value.partial_cmp(&threshold).is_none_or(|it| it.is_gt())
                }),
                Check::Among(ref set) => rule_out(&mut leaves, values, remaining, |value| {
                    // Adding 2²³ leaves a small whole number in the lowest bits.
                    let code = (value + 8_388_608.0).to_bits() as u8;
                    let passes = set[usize::from(code / 64)] >> (code % 64) & 1 == 1;
                    !std::hint::select_unpredictable(value.is_nan(), *missing_passes, passes)
                }),
            }
        }
        leaves.iter_mut().for_each(|leaves| *leaves = leaves.trailing_zeros());
        leaves
    }
}

#[inline(always)]
fn rule_out(leaves: &mut [u32; BLOCK_ROWS], values: &[f32; BLOCK_ROWS], remaining: u32, fails: impl Fn(f32) -> bool) {
    for (leaves, &value) in leaves.iter_mut().zip(values) {
        *leaves &= if fails(value) { remaining } else { u32::MAX };
    }
}
