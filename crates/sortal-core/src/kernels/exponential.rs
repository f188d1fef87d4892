//! The exponential and the logarithm in f64 without a call or a branch, so that loops over them use vectors.

use super::vectorized;

#[inline(always)]
fn polynomial<const TERMS: usize>(x: f64, highest_first: [f64; TERMS]) -> f64 {
    let mut sum = 0.0;
    for term in highest_first {
        sum = sum * x + term;
    }
    sum
}

/// `exp(x)` for `x` up to 0, as `2ⁿ · exp(r)` with a Taylor series in the small `r`.
#[inline(always)]
pub fn exp_to_one(x: f64) -> f64 {
    /// Adding it leaves a whole number in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    /// ln 2, in a part whose multiples are exact and the rest.
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const TERMS: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut power = 1;
        while power < 14 {
            terms[13 - power] = terms[14 - power] / power as f64;
            power += 1;
        }
        terms
    };
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    let value = polynomial(x - n * LN_2[0] - n * LN_2[1], TERMS) * power;
    if x < -700.0 { 0.0 } else { value }
}

/// `ln(1 + x)` for `x` from 0 to 1, by the series of `2 · atanh(x / (2 + x))`.
#[inline(always)]
pub fn ln_1p_to_one(x: f64) -> f64 {
    const TERMS: [f64; 17] = {
        let mut terms = [0.0; 17];
        let mut index = 0;
        while index < 17 {
            terms[16 - index] = 2.0 / (2 * index + 1) as f64;
            index += 1;
        }
        terms
    };
    let z = x / (2.0 + x);
    // The square of a tiny number would be subnormal, which is slow.
    let bounded = if z < 1e-100 { 1e-100 } else { z };
    z * polynomial(bounded * bounded, TERMS)
}

#[inline(always)]
fn fold_in_lanes(values: &[f64], start: f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (runs, rest) = values.as_chunks::<8>();
    let mut lanes = [start; 8];
    for run in runs {
        for lane in 0..8 {
            lanes[lane] = join(lanes[lane], run[lane]);
        }
    }
    lanes.iter().chain(rest).fold(start, |all, &value| join(all, value))
}

/// Turns scores into probabilities in place, and returns the log of the sum of their exponentials.
pub fn softmax(scores: &mut [f64]) -> f64 {
    /// For fewer, the system's exponential is quicker.
    const VECTORS_FROM: usize = 12;
    if scores.len() < VECTORS_FROM {
        let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        scores.iter_mut().for_each(|score| *score = (*score - top).exp());
        let sum: f64 = scores.iter().sum();
        scores.iter_mut().for_each(|score| *score /= sum);
        return top + sum.ln();
    }
    vectorized(
        #[inline(always)]
        || {
            let top = fold_in_lanes(scores, f64::NEG_INFINITY, |a, b| if b > a { b } else { a });
            for score in scores.iter_mut() {
                *score = exp_to_one(*score - top);
            }
            let sum = fold_in_lanes(scores, 0.0, |a, b| a + b);
            for score in scores.iter_mut() {
                *score /= sum;
            }
            top + sum.ln()
        },
    )
}

/// The probabilities against and for, given their log odds, and `ln(1 + exp(log_odds))`.
#[inline(always)]
pub fn logistic(log_odds: f64) -> ([f64; 2], f64) {
    let odds = exp_to_one(-log_odds.abs());
    let larger = 1.0 / (1.0 + odds);
    let smaller = odds * larger;
    let is_for = log_odds > 0.0;
    let shares = [if is_for { smaller } else { larger }, if is_for { larger } else { smaller }];
    (shares, ln_1p_to_one(odds) + if is_for { log_odds } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_equal_the_standard_library() {
        let is_close = |found: f64, expected: f64| (found - expected).abs() <= 1e-15 * expected;
        for x in (0..70_000).map(|step| f64::from(step) / -100.01) {
            assert!(is_close(exp_to_one(x), x.exp()), "{x}");
            assert!(is_close(ln_1p_to_one(x.exp()), x.exp().ln_1p()), "{x}");
        }
        assert_eq!([-800.0, f64::NEG_INFINITY].map(exp_to_one), [0.0; 2]);
        assert!(exp_to_one(f64::NAN).is_nan());
    }

    #[test]
    fn softmax_has_its_closed_form_at_any_length() {
        for len in [2, 11, 12, 77] {
            let mut scores = Vec::from_iter((1..=len).map(|rank| 900.0 + f64::from(rank).ln()));
            let total = f64::from(len * (len + 1) / 2);
            assert!((softmax(&mut scores) - 900.0 - total.ln()).abs() < 1e-10);
            assert!(scores.iter().zip(1..).all(|(share, rank)| (share - f64::from(rank) / total).abs() < 1e-12));
        }
    }
}
