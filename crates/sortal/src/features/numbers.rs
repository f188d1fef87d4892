use serde::{Deserialize, Serialize};

use super::Entries;
use crate::stats::Moments;

/// Beyond this many standard deviations a value says nothing more, and could overflow.
const FURTHEST: f64 = 1e6;

/// Gives a column mean 0 and variance 1. A gap becomes the mean, and sets a flag if training saw gaps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scaler {
    pub mean: f64,
    /// 0 for a constant column.
    pub scale: f64,
    pub flags_gaps: bool,
}

impl Scaler {
    pub fn fit(numbers: &[f64], rows: &[usize], weights: &[f64]) -> Self {
        let values = rows.iter().map(|&row| numbers[row]);
        let moments: Moments =
            values.clone().zip(weights.iter().copied()).filter(|(value, _)| !value.is_nan()).collect();
        let deviation = moments.variance().sqrt();
        let varies = deviation > 1e-14 * moments.mean().abs() && deviation.recip().is_finite();
        Self {
            mean: moments.mean(),
            scale: if varies { deviation.recip() } else { 0.0 },
            flags_gaps: values.clone().any(f64::is_nan),
        }
    }

    pub fn width(&self) -> usize {
        1 + usize::from(self.flags_gaps)
    }

    pub fn encode(&self, value: f64, entries: &mut Entries) {
        match value.is_nan() {
            false => entries.push((0, ((value - self.mean) * self.scale).clamp(-FURTHEST, FURTHEST) as f32)),
            true => entries.extend(self.flags_gaps.then_some((1, 1.0))),
        }
    }
}
