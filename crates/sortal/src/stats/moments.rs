use serde::{Deserialize, Serialize};

/// A running weighted mean and variance (West, 1979), exact for constant values.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// From the weighted sums of the values' distances from some `origin` among them, and of their squares.
    pub fn from_sums(weight: f64, origin: f64, [distances, squares]: [f64; 2]) -> Self {
        let step = if weight > 0.0 { distances / weight } else { 0.0 };
        Self { weight, mean: origin + step, squares: (squares - step * distances).max(0.0) }
    }

    pub fn add(&mut self, value: f64, weight: f64) {
        if weight > 0.0 {
            self.weight += weight;
            let step = value - self.mean;
            self.mean += step * (weight / self.weight);
            self.squares += weight * step * (value - self.mean);
        }
    }

    pub fn merge(self, other: Self) -> Self {
        let mut merged = Self { squares: self.squares + other.squares, ..self };
        merged.add(other.mean, other.weight);
        merged
    }

    pub fn is_empty(&self) -> bool {
        self.weight == 0.0
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn variance(&self) -> f64 {
        if self.weight > 0.0 { self.squares / self.weight } else { 0.0 }
    }
}

impl FromIterator<(f64, f64)> for Moments {
    /// From pairs of a value and its weight.
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(pairs: I) -> Self {
        let mut moments = Self::default();
        pairs.into_iter().for_each(|(value, weight)| moments.add(value, weight));
        moments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_offset_costs_no_precision_and_weights_equal_repeats() {
        let moments: Moments = [(1e9 + 1.0, 2.0), (1e9 + 4.0, 1.0)].into_iter().collect();
        assert_eq!((moments.mean(), moments.variance()), (1e9 + 2.0, 2.0));
    }
}
