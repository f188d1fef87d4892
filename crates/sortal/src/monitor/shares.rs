//! The class shares of a batch without labels, and whether they moved.

use rand::RngExt;
use rayon::prelude::*;
use sortal_core::Context;
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Design};

use super::Worth;
use super::inputs::{effective_rows, mixture_size};
use crate::split::HeldOut;
use crate::stats::tails::normal_above;
use crate::stats::{Moments, class_totals, reweigh};

fn mean_row(probabilities: &Dense<f64>) -> Vec<f64> {
    let mut mean = vec![0.0; probabilities.cols()];
    probabilities.iter_rows().for_each(|row| add_scaled(&mut mean, (probabilities.rows() as f64).recip(), row));
    mean
}

pub fn reweighed(probabilities: &Dense<f64>, ratios: &[f64]) -> Dense<f64> {
    let mut moved = probabilities.clone();
    moved.iter_rows_mut().for_each(|row| reweigh(row, ratios));
    moved
}

/// The factor for each class after which the probabilities add up to about the labels' counts:
/// calibration by class biases alone.
pub fn matching_ratios(probabilities: &Dense<f64>, labels: &[u32]) -> Vec<f64> {
    let counts = class_totals(labels, &vec![1.0; labels.len()], probabilities.cols());
    let mut ratios = vec![1.0; counts.len()];
    for _ in 0..30 {
        let mean = mean_row(&reweighed(probabilities, &ratios));
        // Half a row on each side keeps a class without rows from vanishing.
        (0..counts.len()).for_each(|class| {
            ratios[class] *= (counts[class] + 0.5) / (mean[class] * labels.len() as f64 + 0.5 * ratios[class])
        });
    }
    ratios
}

/// The shares under which the batch is likeliest, by EM (Saerens, Latinne and Decaestecker, 2002)
/// after class biases (Alexandari et al., 2020); and the ratios that take probabilities there.
pub fn estimate(batch: &Dense<f64>, held_out: &HeldOut) -> (Vec<f64>, Vec<f64>) {
    const MAX_VALUES: usize = 200_000;
    let biases = matching_ratios(&held_out.values, &held_out.targets.labels);
    let source = mean_row(&reweighed(&held_out.values, &biases));
    let sample =
        batch.select(&(0..batch.rows()).step_by(batch.values().len().div_ceil(MAX_VALUES)).collect::<Vec<_>>());
    let ratios = |shares: &[f64]| -> Vec<f64> {
        (0..shares.len()).map(|class| biases[class] * shares[class].max(1e-9) / source[class]).collect()
    };
    let mut shares = source.clone();
    for _ in 0..500 {
        let before = std::mem::take(&mut shares);
        shares = mean_row(&reweighed(&sample, &ratios(&before)));
        if shares.iter().zip(before).all(|(now, before)| (now - before).abs() < 1e-6) {
            break;
        }
    }
    let ratios = ratios(&shares);
    (shares, ratios)
}

/// The chance of mean probabilities this far from those of held-out rows mixed in the `expected`
/// shares, found by drawing batches from those rows.
pub fn p_value(batch: &Dense<f64>, held_out: &HeldOut, expected: &[f64], worth: Worth, context: &Context) -> f64 {
    const DRAWS: usize = 999;
    /// A larger batch's mean is as good as normal, so draws of this size are scaled to it.
    const MAX_DRAWN_VALUES: usize = 20_000;
    let mut by_class = vec![Vec::new(); expected.len()];
    held_out.targets.labels.iter().enumerate().for_each(|(row, &label)| by_class[label as usize].push(row));
    let mut ends: Vec<f64> = held_out
        .targets
        .labels
        .iter()
        .map(|&label| expected[label as usize] / by_class[label as usize].len() as f64)
        .collect();
    let total = ends.iter().sum::<f64>();
    let mut centre = vec![0.0; expected.len()];
    held_out.values.iter_rows().zip(&ends).for_each(|(row, chance)| add_scaled(&mut centre, chance / total, row));
    (1..ends.len()).for_each(|row| ends[row] += ends[row - 1]);

    let distance = |mean: &[f64]| {
        mean.iter()
            .zip(&centre)
            .map(|(mean, centre)| (mean - centre).powi(2) / (centre + 0.1 / expected.len() as f64))
            .sum::<f64>()
    };
    let observed = distance(&mean_row(batch))
        * effective_rows(
            worth.batch * batch.rows() as f64,
            worth.reference * mixture_size(expected, by_class.iter().map(Vec::len)),
        );
    let size = ((worth.batch * batch.rows() as f64).ceil() as usize).min((MAX_DRAWN_VALUES / expected.len()).max(300));
    let reaches = |draw: &usize| {
        let rng = &mut context.rng(&format!("batch {draw}"));
        let mut mean = vec![0.0; expected.len()];
        for _ in 0..size {
            let spot = rng.random::<f64>() * total;
            add_scaled(
                &mut mean,
                (size as f64).recip(),
                held_out.values.row(ends.partition_point(|&end| end <= spot).min(ends.len() - 1)),
            );
        }
        distance(&mean) * size as f64 >= observed
    };
    (1 + (0..DRAWS).into_par_iter().filter(reaches).count()) as f64 / (1 + DRAWS) as f64
}

/// The same for one label among several, whose share of the risk is smaller than draws could show.
/// The larger of the two variances keeps a rare label's skew from raising alarms.
pub fn label_p_value(batch: &Dense<f64>, held_out: &HeldOut, worth: Worth) -> f64 {
    let [new, old] =
        [batch, &held_out.values].map(|rows| rows.iter_rows().map(|row| (row[1], 1.0)).collect::<Moments>());
    let rows = effective_rows(worth.batch * batch.rows() as f64, worth.reference * held_out.rows() as f64);
    2.0 * normal_above((new.mean() - old.mean()).abs() / (new.variance().max(old.variance()).max(1e-6) / rows).sqrt())
}
