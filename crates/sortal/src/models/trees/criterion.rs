//! What a tree sums over the rows of a node, and how good a node with those sums is.

use serde::Deserialize;

/// A row's class and weight.
pub type Sample = (u32, f64);

/// What is needed to follow the Gini impurity row by row.
#[derive(Clone, Copy)]
pub struct Gini {
    pub classes: usize,
    /// Whether the size of a side is its number of rows, and not their weight.
    pub counts_rows: bool,
    pub least_weight: f64,
}

/// Sums begin with the rows' total weight.
pub trait Criterion: Sync {
    fn width(&self) -> usize;

    fn sample(&self, row: usize) -> Sample;

    fn add(sample: Sample, sums: &mut [f64]);

    fn sum(&self, samples: &[Sample]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        samples.iter().for_each(|&sample| Self::add(sample, &mut sums));
        sums
    }

    /// A split gains the quality of its two sides less that of the whole. Minus infinity rules a side out.
    fn quality(&self, sums: &[f64]) -> f64;

    /// If that quality is the Gini impurity's.
    fn gini(&self) -> Option<Gini>;

    /// The least gain worth a split of this node; infinite if none could help.
    fn least_gain(&self, sums: &[f64]) -> f64;

    /// A key by which to order categories, so that a cut in that order is a good split.
    fn category_key(&self, node: &[f64]) -> impl Fn(&[f64]) -> f64;
}

/// How mixed the classes of a node are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Impurity {
    Gini,
    #[serde(alias = "log_loss")]
    Entropy,
}

/// Sums are the weight of each class.
pub struct Classes<'a> {
    pub impurity: Impurity,
    pub labels: &'a [u32],
    pub weights: &'a [f64],
    pub classes: usize,
}

impl Criterion for Classes<'_> {
    fn width(&self) -> usize {
        1 + self.classes
    }

    fn sample(&self, row: usize) -> Sample {
        (self.labels[row], self.weights[row])
    }

    #[inline(always)]
    fn add((label, weight): Sample, sums: &mut [f64]) {
        sums[0] += weight;
        sums[1 + label as usize] += weight;
    }

    #[inline(always)]
    fn quality(&self, sums: &[f64]) -> f64 {
        match self.impurity {
            Impurity::Gini => {
                let (runs, rest) = sums[1..].as_chunks::<4>();
                let mut lanes = [0.0; 4];
                for run in runs {
                    for lane in 0..4 {
                        lanes[lane] += run[lane] * run[lane];
                    }
                }
                (lanes.iter().sum::<f64>() + rest.iter().map(|weight| weight * weight).sum::<f64>()) / sums[0]
            }
            Impurity::Entropy => {
                sums[1..].iter().filter(|&&weight| weight > 0.0).map(|weight| weight * (weight / sums[0]).log2()).sum()
            }
        }
    }

    fn gini(&self) -> Option<Gini> {
        (self.impurity == Impurity::Gini).then_some(Gini {
            classes: self.classes,
            counts_rows: false,
            least_weight: 0.0,
        })
    }

    /// A split that gains nothing may still open the way to one that does, as with exclusive or.
    fn least_gain(&self, sums: &[f64]) -> f64 {
        if sums[1..].iter().filter(|&&weight| weight > 0.0).count() > 1 { -1e-9 * sums[0] } else { f64::INFINITY }
    }

    /// The share of the node's commonest class, which is exact for two classes (Breiman et al., 1984).
    fn category_key(&self, node: &[f64]) -> impl Fn(&[f64]) -> f64 {
        let commonest = 1 + crate::stats::argmax(&node[1..]);
        move |sums| sums[commonest] / sums[0]
    }
}
