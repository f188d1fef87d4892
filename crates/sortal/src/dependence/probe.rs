//! Measures what related rows give away. Each row is labelled by its nearest neighbour: once among all
//! other rows, as on random folds, and once without those related to it, as on blocked folds.

use std::ops::Range;

use rand::seq::SliceRandom;
use sortal_core::Context;

use crate::features::Space;
use crate::split::{Rows, Training};
use crate::stats::Moments;
use crate::stats::neighbours::with_distances;

/// The time grows with the square of this.
pub const PROBE_ROWS: usize = 1200;

/// The chance that two of these labels are equal.
pub fn chance_agreement(labels: &[u32]) -> f64 {
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let share = vec![(labels.len() as f64).recip(); labels.len()];
    crate::stats::class_totals(labels, &share, classes).iter().map(|share| share * share).sum()
}

/// Cohen's kappa: 0 for agreement by chance, and 1 if it is perfect.
pub fn kappa(agreement: f64, chance: f64) -> f64 {
    (agreement - chance) / (1.0 - chance).max(1e-9)
}

/// The accuracy that related rows add, in units of kappa, if that is clear. `related` has a range of
/// positions for each row. The features in the frame's columns `left_out` are not compared.
pub fn leak(rows: &Rows<Training>, related: &[Range<usize>], left_out: &[usize], context: &Context) -> Option<f64> {
    let labels = &rows.targets().labels;
    let points = Space::points_without(rows, left_out, context);
    let all = Vec::from_iter(0..rows.count());
    // Of equally near rows the first wins, which must not be a matter of their order.
    let mut shuffled = all.clone();
    shuffled.shuffle(&mut context.rng("probe"));
    let neighbours = with_distances(&points, &all, &shuffled, |row, distances| {
        let [mut nearest, mut unrelated] = [(f32::INFINITY, row); 2];
        for (&distance, &other) in distances.iter().zip(&shuffled) {
            if distance < unrelated.0 && other != row {
                nearest = if distance < nearest.0 { (distance, other) } else { nearest };
                unrelated = if related[row].contains(&other) { unrelated } else { (distance, other) };
            }
        }
        // Rows that are equal, and yet no copies, are so by nature.
        let is_closer = nearest.0 > 1e-5 && nearest.0 < 0.999 * unrelated.0;
        (nearest.1, unrelated.1, is_closer)
    });

    let sizes = crate::stats::class_totals(labels, &vec![1.0; labels.len()], 1 + *labels.iter().max()? as usize);
    let [mut gains, mut errors, mut closeness] = [Moments::default(); 3];
    for (row, (nearest, unrelated, is_closer)) in neighbours.into_iter().enumerate() {
        let [random, blocked] = [nearest, unrelated].map(|other| f64::from(labels[other] == labels[row]));
        gains.add(random - blocked, 1.0);
        errors.add(1.0 - blocked, 1.0);
        // Rows of one class are near anyway, so a file that is sorted by class has related neighbours by chance.
        let alike = labels[related[row].clone()].iter().filter(|&&label| label == labels[nearest]).count();
        closeness.add(f64::from(is_closer) - alike as f64 / sizes[labels[nearest] as usize], 1.0);
    }
    let gain = gains.mean() / (1.0 - chance_agreement(labels)).max(1e-9);
    let is_sure = gains.mean() > 3.5 * (gains.variance() / labels.len() as f64).sqrt();
    (is_sure && closeness.mean() >= 0.1 && (gain >= 0.1 || gains.mean() >= 0.3 * errors.mean())).then_some(gain)
}
