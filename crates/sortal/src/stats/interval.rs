use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// The 97.5th percentile of the standard normal distribution.
pub const Z_95: f64 = 1.959963984540054;

/// A figure with its 95% interval. All three are NaN (null in JSON) where it is not defined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    #[serde(deserialize_with = "nan_if_null")]
    pub value: f64,
    #[serde(deserialize_with = "nan_if_null")]
    pub low: f64,
    #[serde(deserialize_with = "nan_if_null")]
    pub high: f64,
}

fn nan_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}

impl Estimate {
    pub(crate) const UNDEFINED: Self = Self { value: f64::NAN, low: f64::NAN, high: f64::NAN };

    /// An interval, widened if need be to hold the value.
    pub(crate) fn new(value: f64, low: f64, high: f64) -> Self {
        if value.is_nan() { Self::UNDEFINED } else { Self { value, low: low.min(value), high: high.max(value) } }
    }

    /// Wilson's score interval for a share of `trials`.
    pub(crate) fn wilson(share: f64, trials: f64) -> Self {
        let pull = Z_95 * Z_95 / trials;
        let centre = (share + pull / 2.0) / (1.0 + pull);
        let half = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt() / (1.0 + pull);
        Self::new(share, (centre - half).max(0.0), (centre + half).min(1.0))
    }

    /// The share of successes, from the successes and trials of each independent group. Rows of
    /// one group, or of unequal weight, count for fewer than `rows` (Korn and Graubard, 1998).
    pub(crate) fn share(groups: &[(f64, f64)], rows: usize) -> Self {
        let sum = |term: &dyn Fn(f64, f64) -> f64| groups.iter().map(|&(hits, trials)| term(hits, trials)).sum::<f64>();
        let total = sum(&|_, trials| trials);
        if total <= 0.0 {
            return Self::UNDEFINED;
        }
        let share = sum(&|hits, _| hits) / total;
        let variance = sum(&|hits, trials| ((hits - share * trials) / total).powi(2));
        let fewest = sum(&|_, trials| (trials / total).powi(2)).recip();
        let effective = if variance > 1e-24 { share * (1.0 - share) / variance } else { fewest };
        let effective = if groups.len() < rows {
            (effective / few_groups_widening(groups.len()).powi(2)).max(fewest)
        } else {
            effective
        };
        Self::wilson(share, effective.min(rows as f64))
    }

    /// Applies an increasing function.
    pub(crate) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self { value: function(self.value), low: function(self.low), high: function(self.high) }
    }
}

/// How much wider an interval must be because its variance comes from only this many groups:
/// Student's t over z, by the Cornish-Fisher expansion, with Bessel's correction.
pub fn few_groups_widening(groups: usize) -> f64 {
    let freedom = (groups as f64 - 1.0).max(1.0);
    (1.0 + 1.210 / freedom + 1.440 / freedom.powi(2) + 1.304 / freedom.powi(3)) * (1.0 + freedom.recip()).sqrt()
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.value.is_nan() {
            f.pad("n/a")
        } else {
            f.pad(&format!("{:.3} ({:.3} to {:.3})", self.value, self.low, self.high))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilson_matches_newcombes_worked_example() {
        // Newcombe (1998), table I: 81 of 263.
        let estimate = Estimate::wilson(81.0 / 263.0, 263.0);
        assert!((estimate.low - 0.2553).abs() < 5e-5 && (estimate.high - 0.3662).abs() < 5e-5);
    }

    #[test]
    fn copies_do_not_narrow_an_interval() {
        let groups = |copies: f64| (0..50).map(|i| (if i < 40 { copies } else { 0.0 }, copies)).collect::<Vec<_>>();
        for estimate in [Estimate::share(&groups(1.0), 50), Estimate::share(&groups(3.0), 150)] {
            assert!((estimate.low - Estimate::wilson(0.8, 50.0).low).abs() < 1e-12);
        }
    }
}
