//! Intervals by the Bayesian bootstrap (Rubin, 1981) over independent groups.
//!
//! Half of the replicates also give one row a wrong label, as Jeffreys' prior adds half a failure.
//! Without that, a test with no mistakes would get an interval of no width.

use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use sortal_core::{Context, Rng, parallel};

use crate::split::Targets;
use crate::stats::{Estimate, Moments, Z_95, few_groups_widening};

/// Steps of work that all replicates may take together.
const BUDGET: usize = 60_000_000;
/// With fewer replicates the tails are taken from a normal distribution.
const ENOUGH_FOR_PERCENTILES: usize = 200;

/// Each figure that `measure` gives for labels and weights, with its interval. `work` is about
/// the number of steps that one call takes.
pub fn estimate(
    heads: &[&Targets],
    classes: usize,
    work: usize,
    measure: impl Fn(&[Vec<u32>], &[f64]) -> Vec<f64> + Sync,
    context: &Context,
) -> Vec<Estimate> {
    let weights = &heads[0].weights;
    let labels: Vec<Vec<u32>> = heads.iter().map(|targets| targets.labels.clone()).collect();
    let mut codes: HashMap<usize, usize> = HashMap::default();
    let code = |&group: &usize| {
        let next = codes.len();
        *codes.entry(group).or_insert(next)
    };
    let groups: Vec<usize> = heads[0].units().iter().map(code).collect();
    let seed: u64 = context.rng("bootstrap").random();
    let replicate = |index: usize| {
        let rng = &mut Rng::seed_from_u64(seed ^ index as u64);
        let draws: Vec<f64> = (0..codes.len()).map(|_| f64::from(-(1.0 - rng.random::<f32>()).ln()) + 1e-9).collect();
        let weights: Vec<f64> = weights.iter().zip(&groups).map(|(weight, &group)| weight * draws[group]).collect();
        let mut labels = labels.clone();
        if index % 2 == 1 {
            let label = &mut labels[rng.random_range(0..heads.len())][rng.random_range(0..weights.len())];
            *label = (*label + rng.random_range(1..classes as u32)) % classes as u32;
        }
        measure(&labels, &weights)
    };
    let replicates: Vec<Vec<f64>> = parallel::map(0..(BUDGET / work).clamp(40, 1000), replicate);
    let interval = |(figure, value): (usize, f64)| {
        let mut drawn: Vec<f64> =
            replicates.iter().map(|figures| figures[figure]).filter(|value| !value.is_nan()).collect();
        drawn.sort_by(f64::total_cmp);
        if drawn.len() >= ENOUGH_FOR_PERCENTILES {
            let tail = drawn.len() / 40;
            return Estimate::new(value, drawn[tail], drawn[drawn.len() - 1 - tail]);
        }
        let half = Z_95 * drawn.iter().map(|&value| (value, 1.0)).collect::<Moments>().variance().sqrt();
        Estimate::new(value, value - half, value + half)
    };
    let widening = if codes.len() < groups.len() { few_groups_widening(codes.len()) } else { 1.0 };
    let widened = |estimate: Estimate| estimate.map(|end| estimate.value + widening * (end - estimate.value));
    measure(&labels, weights).into_iter().enumerate().map(interval).map(widened).collect()
}
