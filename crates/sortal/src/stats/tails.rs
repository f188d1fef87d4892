//! Tail probabilities, and bounds that follow from them.

use statrs::function::{beta::checked_beta_reg, erf::erfc, gamma::checked_gamma_ur};

/// The chance of at most `hits` in `trials` at this `rate`; neither count need be whole.
pub fn binomial_at_most(hits: f64, trials: f64, rate: f64) -> f64 {
    checked_beta_reg(trials - hits, hits + 1.0, 1.0 - rate).unwrap_or(1.0)
}

/// The rate that `hits` in `trials` rule out above, at 95% confidence (Clopper and Pearson, 1934).
pub fn upper_bound(hits: f64, trials: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| match f64::midpoint(low, high) {
        middle if binomial_at_most(hits, trials, middle) > 0.05 => (middle, high),
        middle => (low, middle),
    };
    (0..30).fold((0.0, 1.0), halve).1
}

pub fn chi_square_above(statistic: f64, freedom: usize) -> f64 {
    checked_gamma_ur(freedom as f64 / 2.0, statistic / 2.0).unwrap_or(1.0)
}

pub fn normal_above(z: f64) -> f64 {
    erfc(z / std::f64::consts::SQRT_2) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_have_their_closed_forms() {
        assert!((binomial_at_most(1.0, 4.0, 0.5) - 5.0 / 16.0).abs() < 1e-12);
        assert!((upper_bound(0.0, 59.0) - (1.0 - 0.05f64.powf(1.0 / 59.0))).abs() < 1e-8);
        assert_eq!((upper_bound(3.0, 3.0), upper_bound(0.0, 0.0), chi_square_above(0.0, 3)), (1.0, 1.0, 1.0));
        assert!((chi_square_above(3.0, 2) - (-1.5f64).exp()).abs() < 1e-12);
        assert!((normal_above(crate::stats::Z_95) - 0.025).abs() < 1e-9);
    }
}
