//! Nearest neighbours: the closest training rows vote. A row of weight 2 fills two places.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{manhattan, vectorized};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result, Tensor};

use super::kd_tree::KdTree;
use super::learner::{
    Budget, Grid, Learner, Params, Problem, Scorer, Size, Walk, WarmStart, log_votes, require, score_blocks,
};
use super::reference::{StoredRows, squared_length};
use super::sketch::Sketches;
use crate::stats::neighbours::smallest;
use crate::words::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Euclidean,
    Manhattan,
    Cosine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Votes {
    Uniform,
    /// In proportion to 1 / distance.
    Distance,
}

/// The settings of nearest neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Knn {
    pub n_neighbors: usize,
    pub metric: Metric,
    pub weights: Votes,
}

impl Default for Knn {
    fn default() -> Self {
        Self { n_neighbors: 5, metric: Metric::Euclidean, weights: Votes::Uniform }
    }
}

/// Fitted nearest neighbours, which is to say the training rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct KnnModel {
    settings: Knn,
    classes: usize,
    rows: StoredRows,
    labels: Tensor<u32>,
    weights: Tensor<f64>,
    #[serde(skip)]
    index: OnceLock<Index>,
}

/// What spares measuring the Euclidean distance to every row.
#[derive(Clone)]
enum Index {
    None,
    Tree(KdTree),
    Sketches(Sketches),
}

impl Learner for Knn {
    type Model = KnnModel;

    fn validate(&self) -> Result<()> {
        require(self.n_neighbors > 0, "n_neighbors must be at least 1")
    }

    fn grids(&self, problem: &Problem, fixed: &Params) -> Vec<Grid> {
        // A vote of all rows is the same for every input.
        let sizes = [1, 3, 5, 9, 15, 25, 45, 75, 125];
        let sizes = &sizes[..sizes.partition_point(|&size| size < problem.x.rows()).max(1)];
        let mut grids = vec![Grid::new("n_neighbors", sizes.iter().copied(), Walk::From((sizes.len() - 1).min(2)))];
        // Someone who names the number of neighbours expects a plain vote.
        grids.extend(
            (!fixed.contains_key("n_neighbors")).then(|| Grid::new("weights", ["uniform", "distance"], Walk::From(1))),
        );
        grids
    }

    fn cost(&self, size: &Size, _: Option<&Self>) -> f64 {
        0.25 * size.rows * size.rows.min(20_000.0) * (1.0 + 0.05 * size.per_row)
    }

    fn fit_with(
        &self,
        problem: &Problem,
        _: Option<&Problem>,
        _: &mut WarmStart,
        &Budget { context, .. }: &Budget,
    ) -> Result<KnnModel> {
        context.check()?;
        let rows: Vec<usize> = (0..problem.x.rows()).filter(|&row| problem.weights[row] > 0.0).collect();
        Ok(KnnModel {
            settings: *self,
            classes: problem.classes,
            labels: rows.iter().map(|&row| problem.labels[row]).collect::<Vec<_>>().into(),
            weights: rows.iter().map(|&row| problem.weights[row]).collect::<Vec<_>>().into(),
            rows: StoredRows::new(problem.x.select(&rows)),
            index: OnceLock::new(),
        })
    }
}

impl KnnModel {
    /// For each of `rows`: its distance to every training row, squared if Euclidean.
    fn distances(&self, x: &Matrix, rows: &[usize], out: &mut Vec<f32>) {
        let len = self.rows.rows();
        if self.settings.metric == Metric::Manhattan {
            let queries = x.dense_rows(rows.iter().copied());
            let sizes: Vec<f32> =
                queries.iter_rows().map(|query| query.iter().map(|value| value.abs()).sum()).collect();
            out.resize(rows.len() * len, 0.0);
            for other in 0..len {
                for (place, query) in queries.iter_rows().enumerate() {
                    out[place * len + other] = match self.rows.row(other) {
                        (values, None) => manhattan(query, values) as f32,
                        (values, Some(columns)) => {
                            let own = columns.iter().map(|&col| query[col as usize]);
                            sizes[place]
                                + own.zip(values).map(|(own, value)| (own - value).abs() - own.abs()).sum::<f32>()
                        }
                    };
                }
            }
            return;
        }
        // Sketches leave few queries, which are not worth a second copy of all rows.
        if let Index::Sketches(_) = self.index() {
            self.rows.closeness(&x.dense_rows(rows.iter().copied()), out);
            for (out, &row) in out.chunks_exact_mut(len).zip(rows) {
                let own = squared_length(x, row);
                out.iter_mut().for_each(|value| *value = own - 2.0 * *value);
            }
            return;
        }
        let reference = self.rows.reference();
        reference.products(x, rows, out);
        for (out, &row) in out.chunks_exact_mut(len).zip(rows) {
            let own = squared_length(x, row);
            let pairs = out.iter_mut().zip(&reference.squares);
            vectorized(
                #[inline(always)]
                || match self.settings.metric {
                    Metric::Cosine => {
                        pairs.for_each(|(value, other)| *value = 1.0 - *value / (own * other).sqrt().max(1e-30))
                    }
                    _ => pairs.for_each(|(value, other)| *value = own + other - 2.0 * *value),
                },
            );
        }
    }

    fn vote(&self, nearest: &[(f32, usize)], votes: &mut [f64]) {
        let mut places = self.settings.n_neighbors as f64;
        for &(distance, row) in nearest {
            let taken = self.weights[row].min(places);
            let distance = f64::from(distance).max(0.0);
            let distance = if self.settings.metric == Metric::Euclidean { distance.sqrt() } else { distance };
            // A tie of uniform votes goes to the nearer rows, not to the first class.
            let strength = if self.settings.weights == Votes::Distance {
                (distance + 1e-9).recip()
            } else {
                1.0 + 1e-6 / (1.0 + distance)
            };
            votes[self.labels[row] as usize] += taken * strength;
            places -= taken;
        }
    }
}

impl KnnModel {
    fn index(&self) -> &Index {
        // Making it shares out work, so no thread may be left waiting for it.
        let made = self.index.get().is_none().then(|| match self.settings.metric {
            Metric::Euclidean => {
                let tree =
                    self.rows.dense().and_then(|values| KdTree::new(values, values.len() / self.rows.rows().max(1)));
                tree.map(Index::Tree).or_else(|| Sketches::new(&self.rows).map(Index::Sketches)).unwrap_or(Index::None)
            }
            _ => Index::None,
        });
        self.index.get_or_init(|| made.unwrap_or(Index::None))
    }

    /// `convert` turns each row's number and its `wanted` nearest into `width` numbers.
    fn map_nearest(
        &self,
        x: &Matrix,
        wanted: usize,
        width: usize,
        convert: impl Fn(usize, &[(f32, usize)], &mut [f64]) + Sync,
    ) -> Dense<f64> {
        /// Distances held at a time by one thread.
        const MAX_DISTANCES: usize = 1 << 23;
        let len = self.rows.rows();
        let step = (MAX_DISTANCES / len).max(6);
        let wanted = wanted.clamp(1, len);
        let index = self.index();
        score_blocks(x, width, |rows, out| {
            let first = rows.start;
            let mut distances = Vec::new();
            let mut rest = Vec::from_iter(rows);
            let mut finish = |row: usize, nearest: &[(f32, usize)]| {
                convert(row, nearest, &mut out[(row - first) * width..][..width])
            };
            if let (Index::Tree(tree), ..=KdTree::MAX_WANTED) = (index, wanted) {
                let mut nearest = Vec::new();
                for (query, row) in x.dense_rows(rest.iter().copied()).iter_rows().zip(std::mem::take(&mut rest)) {
                    tree.nearest(query, wanted, &mut nearest);
                    finish(row, &nearest);
                }
            } else if let Index::Sketches(sketches) = index {
                for rows in std::mem::take(&mut rest).chunks(step.min(24)) {
                    let found =
                        sketches.nearest(&self.rows, &x.dense_rows(rows.iter().copied()), wanted, &mut distances);
                    rows.iter()
                        .zip(found)
                        .for_each(|(&row, nearest)| nearest.map_or_else(|| rest.push(row), |it| finish(row, &it)));
                }
            }
            for rows in rest.chunks(step) {
                self.distances(x, rows, &mut distances);
                distances
                    .chunks_exact(len)
                    .zip(rows)
                    .for_each(|(distances, &row)| finish(row, &smallest(distances, wanted)));
            }
        })
    }

    /// For each row, `count` pairs of a distance and a training row's number, nearest first.
    pub fn neighbours(&self, x: &Matrix, count: usize) -> Dense<f64> {
        /// Products round off short distances, so a few more rows than wanted are measured directly.
        const SPARE: usize = 4;
        if let (Index::Tree(_), ..=KdTree::MAX_WANTED) = (self.index(), count) {
            return self.map_nearest(x, count, 2 * count, |_, nearest, out| {
                let pairs = nearest.iter().map(|&(square, row)| [f64::from(square).sqrt(), row as f64]);
                out.as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(out, pair)| *out = pair);
            });
        }
        self.map_nearest(x, count + SPARE, 2 * count, |row, nearest, out| {
            let query = self.rows.row(0).1.is_none().then(|| x.dense_rows(row..row + 1));
            let measure = |&(rough, other): &(f32, usize)| match (self.settings.metric, &query) {
                (Metric::Euclidean, Some(query)) => {
                    let steps =
                        query.values().iter().zip(self.rows.row(other).0).map(|(&a, &b)| f64::from(a) - f64::from(b));
                    [steps.map(|step| step * step).sum::<f64>().sqrt(), other as f64]
                }
                (Metric::Euclidean, None) => [f64::from(rough).max(0.0).sqrt(), other as f64],
                _ => [f64::from(rough).max(0.0), other as f64],
            };
            let mut measured: Vec<[f64; 2]> = nearest.iter().map(measure).collect();
            measured.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
            out.iter_mut().zip(measured.as_flattened()).for_each(|(out, &value)| *out = value);
        })
    }
}

impl Scorer for KnnModel {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        let lightest = self.weights.iter().copied().fold(f64::INFINITY, f64::min);
        let wanted = (self.settings.n_neighbors as f64 / lightest).ceil() as usize;
        self.map_nearest(x, wanted, self.classes, |_, nearest, votes| {
            self.vote(nearest, votes);
            log_votes(votes);
        })
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let labels_fit = self.classes == classes && self.labels.iter().all(|&label| (label as usize) < classes);
        Error::unless_sound(
            self.rows.fits(features) && labels_fit && [self.labels.len(), self.weights.len()] == [self.rows.rows(); 2],
            "the neighbours",
        )
    }

    fn holds(&self) -> Option<String> {
        Some(format!("the features and labels of all {} (neighbours)", count(self.rows.rows(), "training row")))
    }
}
