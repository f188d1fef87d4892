use serde::{Deserialize, Serialize};

use crate::stats::Moments;

/// Beyond this many standard deviations a value says nothing more, and could overflow.
const FURTHEST: f64 = 1e6;

/// Gives a column mean 0 and variance 1. A missing value becomes the mean, and sets a flag if training saw missing values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scaler {
    pub mean: f64,
    /// 0 for a constant column.
    pub scale: f64,

    pub flags_missing: bool,
    /// Values are held within these, if training had outliers.
    pub bounds: Option<[f64; 2]>,
}

/// What a [`Scaler`] is made from.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct NumberSums {
    moments: Moments,
    has_missing: bool,
}

impl NumberSums {
    pub fn new(numbers: &[f64], rows: &[usize], weights: &[f64], bounds: Option<[f64; 2]>) -> Self {
        let values = || rows.iter().map(|&row| within(bounds, numbers[row]));
        let moments = values().zip(weights.iter().copied()).filter(|(value, _)| !value.is_nan()).collect();
        Self { moments, has_missing: values().any(f64::is_nan) }
    }

    pub fn merge(self, other: Self) -> Self {
        Self { moments: self.moments.merge(other.moments), has_missing: self.has_missing || other.has_missing }
    }
}

/// Bounds around the middle 98% of the values, if some lie so far out that the rest would be
/// squeezed to nothing by scaling.
pub fn outlier_bounds(numbers: &[f64], rows: &[usize]) -> Option<[f64; 2]> {
    const MIN_VALUES: usize = 20;
    /// In spans of the middle 98%.
    const OUTLYING: f64 = 20.0;
    const KEPT: f64 = 1.0;
    let mut values: Vec<f64> = rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()).collect();
    let len = Some(values.len()).filter(|&len| len >= MIN_VALUES)?;
    let tail = values.len().div_ceil(100);
    let [low, high] = [tail, len - 1 - tail].map(|place| *values.select_nth_unstable_by(place, f64::total_cmp).1);
    let span = high - low;
    let has_outliers =
        span > 0.0 && values.iter().any(|value| (value - value.clamp(low, high)).abs() > OUTLYING * span);
    has_outliers.then_some([low - KEPT * span, high + KEPT * span])
}

/// A missing value stays a missing value.
fn within(bounds: Option<[f64; 2]>, value: f64) -> f64 {
    bounds.filter(|_| !value.is_nan()).map_or(value, |[low, high]| value.max(low).min(high))
}

impl Scaler {
    pub fn fit(numbers: &[f64], rows: &[usize], weights: &[f64]) -> Self {
        let bounds = outlier_bounds(numbers, rows);
        Self::new(NumberSums::new(numbers, rows, weights, bounds), bounds)
    }

    pub fn new(NumberSums { moments, has_missing }: NumberSums, bounds: Option<[f64; 2]>) -> Self {
        let deviation = moments.variance().sqrt();
        let varies = deviation > 1e-14 * moments.mean().abs() && deviation.recip().is_finite();
        Self {
            bounds,
            mean: moments.mean(),
            scale: if varies { deviation.recip() } else { 0.0 },
            flags_missing: has_missing,
        }
    }

    pub fn width(&self) -> usize {
        1 + usize::from(self.flags_missing)
    }

    /// The place and value of the one feature that a value sets, if any.
    #[inline]
    pub fn feature(&self, value: f64) -> Option<(usize, f32)> {
        if value.is_nan() {
            return self.flags_missing.then_some((1, 1.0));
        }
        let scaled = (within(self.bounds, value) - self.mean) * self.scale;
        Some((0, scaled.clamp(-FURTHEST, FURTHEST) as f32))
    }
}
