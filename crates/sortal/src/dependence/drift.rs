//! Score tests for a trend over time in what tells the classes apart (concept drift), and in their shares.

use sortal_core::Context;
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::Design;

use crate::features::Space;
use crate::split::{Rows, Training};
use crate::stats::class_totals;
use crate::stats::tails::normal_above;

pub const DRIFT_ROWS: usize = 4000;
/// Means are taken within each, so that a feature or a share that moves by itself does not count.
const PERIODS: usize = 6;
const MAX_CLASSES: usize = 6;

/// The chance of so strong a trend in any feature's difference between a class and the rest, if there were none.
/// The rows are in the order of time.
pub fn concept(rows: &Rows<Training>, left_out: &[usize], context: &Context) -> f64 {
    let points = Space::points_without(rows, left_out, context);
    let labels = &rows.targets().labels;
    let period_rows = labels.len().div_ceil(PERIODS);
    let mut strongest = 0.0f64;
    let classes = commonest(labels);
    for &class in &classes {
        // For each period and feature: the difference of the two means, and its variance.
        let mut periods = Vec::new();
        for (period, own) in labels.chunks(period_rows).enumerate() {
            let mut sums = [(); 2].map(|()| [vec![0.0; points.cols()], vec![0.0; points.cols()]]);
            let mut sizes = [0.0; 2];
            for (row, &label) in (period * period_rows..).zip(own) {
                let values: Vec<f64> = points.row(row).iter().map(|&value| f64::from(value.clamp(-4.0, 4.0))).collect();
                let [sum, squares] = &mut sums[usize::from(label == class)];
                add_scaled(sum, 1.0, &values);
                squares.iter_mut().zip(&values).for_each(|(square, value)| *square += value * value);
                sizes[usize::from(label == class)] += 1.0;
            }
            if sizes[0] >= 5.0 && sizes[1] >= 5.0 {
                periods.push((period as f64, sums, sizes));
            }
        }
        let middle = periods.iter().map(|period| period.0).sum::<f64>() / periods.len() as f64;
        for feature in 0..points.cols() {
            let [mut trend, mut variance] = [0.0; 2];
            for (period, sums, sizes) in &periods {
                let means = [0, 1].map(|side| sums[side][0][feature] / sizes[side]);
                let spreads = [0, 1].map(|side| sums[side][1][feature] / sizes[side] - means[side].powi(2));
                // A rare value may be absent from the smaller side, which then seems to have no spread.
                let pooled = (spreads[0] * sizes[0] + spreads[1] * sizes[1]) / (sizes[0] + sizes[1]);
                let error: f64 = [0, 1].iter().map(|&side| spreads[side].max(pooled) / (sizes[side] - 1.0)).sum();
                trend += (period - middle) * (means[1] - means[0]);
                variance += (period - middle).powi(2) * error;
            }
            strongest = strongest.max(trend.abs() / (variance + 1e-9).sqrt());
        }
    }
    2.0 * normal_above(strongest) * (classes.len() * points.cols()) as f64
}

/// The same for a trend in the share of any class.
pub fn shares(labels: &[u32]) -> f64 {
    let rows = labels.len() as f64;
    let classes = commonest(labels);
    let strength = |&class: &u32| {
        let places =
            || (0..labels.len()).filter(|&row| labels[row] == class).map(|row| (row as f64 + 0.5) / rows - 0.5);
        let size = places().count() as f64;
        places().sum::<f64>().abs() / (size * (1.0 - size / rows) / 12.0 + 1e-9).sqrt()
    };
    2.0 * normal_above(classes.iter().map(strength).fold(0.0, f64::max)) * classes.len() as f64
}

/// Of two classes, one tells all.
fn commonest(labels: &[u32]) -> Vec<u32> {
    let count = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let sizes = class_totals(labels, &vec![-1.0; labels.len()], count);
    let classes = crate::split::in_order(&sizes).into_iter().take(if count == 2 { 1 } else { MAX_CLASSES });
    classes.map(|class| class as u32).collect()
}
