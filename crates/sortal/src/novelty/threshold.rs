//! Where unfamiliar begins.

use serde::{Deserialize, Serialize};

use super::OodDistance;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OodThreshold {
    /// The share of ordinary rows that may lie beyond it.
    pub rate: f64,
    distance: f64,
    /// Not where that is ordinary, as among names or codes.
    excludes_wordless: bool,
    /// Whether distances are between vectors of one length, and so have no long tail.
    #[serde(default)]
    pub is_bounded: bool,
}

impl OodThreshold {
    /// From the OOD distance of held-out rows.
    pub fn fit(held_out: &[OodDistance], rate: f64, is_bounded: bool) -> Self {
        let wordless =
            held_out.iter().filter(|&&ood_distance| ood_distance < 0.0).count() as f64 / held_out.len().max(1) as f64;
        let excludes_wordless = wordless <= rate.max(0.02);
        let counts = |&&ood_distance: &&OodDistance| ood_distance >= 0.0 || !excludes_wordless;
        let mut distances: Vec<f64> =
            held_out.iter().filter(counts).map(|ood_distance| ood_distance.abs().into()).collect();
        distances.sort_by(f64::total_cmp);
        let left = if excludes_wordless { (rate - wordless).max(rate / 4.0) } else { rate };
        let rank = ((distances.len() + 1) as f64 * (1.0 - left)).ceil() as usize;
        // Too few rows do not reach that far out, so the furthest gets a margin.
        let beyond =
            || distances.last().map_or(1.0, |furthest| furthest * (1.0 + (distances.len() as f64).sqrt().recip()));
        let rests_on_few = rank + 2 > distances.len();
        let smoothed = exponential_tail(&distances, left).filter(|_| is_bounded && rests_on_few);
        let distance = smoothed.or(distances.get(rank.max(1) - 1).copied()).unwrap_or_else(beyond);
        Self { rate, distance: distance * 1.0001 + 0.003, excludes_wordless, is_bounded }
    }

    pub fn are_familiar(&self, distances: &[OodDistance]) -> Vec<bool> {
        distances.iter().map(|&distance| self.novelty(distance) <= 1.0).collect()
    }

    /// Above 1 for an unfamiliar row.
    pub fn novelty(&self, ood_distance: OodDistance) -> f64 {
        let novelty = f64::from(ood_distance.abs()) / self.distance;
        if self.rate == 0.0 {
            novelty / (1.0 + novelty)
        } else if ood_distance < 0.0 && self.excludes_wordless {
            novelty.max(2.0)
        } else {
            novelty
        }
    }
}

/// The point that a share `rate` of new values exceeds, if the largest of the `sorted` ones fall off exponentially
/// (peaks over a threshold). It is steadier than the very largest, and errs upwards for values that are bounded.
fn exponential_tail(sorted: &[f64], rate: f64) -> Option<f64> {
    let peaks = (sorted.len() / 4).min(25);
    let (&base, largest) = sorted[sorted.len().checked_sub(peaks + 1)?..].split_first().filter(|_| peaks >= 5)?;
    let excess: f64 = largest.iter().map(|value| value - base).sum();
    let share = (peaks + 1) as f64 / (sorted.len() + 1) as f64;
    (rate > 0.0 && rate < share).then(|| base + excess * ((share / rate).powf(1.0 / peaks as f64) - 1.0))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sortal_core::Context;

    use super::*;

    #[test]
    fn few_exponential_distances_keep_the_rate() {
        let rng = &mut Context::default().rng("distances");
        for rows in [24, 90, 250] {
            let mut exceeded = || {
                let distances = Vec::from_iter((0..rows).map(|_| -(1.0 - rng.random::<f32>()).ln()));
                (-OodThreshold::fit(&distances, 0.01, true).distance).exp()
            };
            let rate = (0..4000).map(|_| exceeded()).sum::<f64>() / 4000.0;
            assert!((rate - 0.01).abs() < 0.001, "{rows}: {rate}");
        }
    }
}
