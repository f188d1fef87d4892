//! Isotonic regression of each class against the rest (Zadrozny and Elkan, 2002), by pooling
//! adjacent violators. The steps are joined by lines and keep a little of the original
//! probability, so that no two scores tie and no probability is 0.

use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;

use crate::split::HeldOut;

const ORIGINAL_SHARE: f64 = 0.01;

/// For each class: points of a stated and an observed probability, both rising.
#[derive(Clone, Serialize, Deserialize)]
pub struct Isotonic(Vec<Vec<[f64; 2]>>);

#[derive(Clone, Copy)]
struct Block {
    weight: f64,
    stated: f64,
    observed: f64,
}

fn pool_violators(blocks: impl Iterator<Item = Block>) -> Vec<Block> {
    let mut pooled: Vec<Block> = Vec::new();
    for mut block in blocks {
        while let Some(last) = pooled.pop_if(|last| last.observed / last.weight >= block.observed / block.weight) {
            block = Block {
                weight: last.weight + block.weight,
                stated: last.stated + block.stated,
                observed: last.observed + block.observed,
            };
        }
        pooled.push(block);
    }
    pooled
}

impl Isotonic {
    pub fn fit(logs: &HeldOut) -> Self {
        let one_row = logs.targets.weights.iter().sum::<f64>() / logs.rows() as f64;
        let of_class = |class: usize| {
            let mut rows: Vec<(f64, bool, f64)> =
                logs.iter().map(|(logs, label, weight)| (logs[class].exp(), label == class, weight)).collect();
            // Among equal scores the hits come first, so that they are pooled with the misses.
            rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
            let steps = pool_violators(rows.iter().map(|&(p, is_hit, weight)| Block {
                weight,
                stated: weight * p,
                observed: weight * f64::from(is_hit),
            }));
            // One more row that does as stated keeps a small step from being certain.
            let hedge = |step: Block| {
                let stated = one_row * step.stated / step.weight;
                Block { weight: step.weight + one_row, stated: step.stated + stated, observed: step.observed + stated }
            };
            pool_violators(steps.into_iter().map(hedge))
                .iter()
                .map(|step| [step.stated / step.weight, step.observed / step.weight])
                .collect()
        };
        Self((0..logs.classes()).map(of_class).collect())
    }

    pub fn fits(&self, classes: usize) -> bool {
        self.0.len() == classes && self.0.iter().all(|points| !points.is_empty())
    }

    pub fn apply(&self, mut logs: Dense<f64>) -> Dense<f64> {
        for (log, points) in logs.iter_rows_mut().flat_map(|row| row.iter_mut().zip(&self.0)) {
            let stated = log.exp();
            let above = points.partition_point(|point| point[0] < stated);
            let [x0, y0] = points[above.saturating_sub(1)];
            let [x1, y1] = points[above.min(points.len() - 1)];
            let observed = if x1 > x0 { y0 + (y1 - y0) * (stated - x0) / (x1 - x0) } else { y0 };
            *log = ((1.0 - ORIGINAL_SHARE) * observed + ORIGINAL_SHARE * stated).ln();
        }
        logs
    }
}
