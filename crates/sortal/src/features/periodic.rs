//! A periodic embedding of a number (Gorishniy et al., 2022, "On embeddings for numerical features"): cosines of its
//! quantile, beside the scaled number itself. A linear model of them can follow any smooth curve in the column.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::Entries;
use super::numbers::Scaler;

const MAX_WAVES: usize = 8;
const KNOTS: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Periodic {
    pub scaler: Scaler,
    /// Values in rising order, each with its quantile.
    knots: Vec<[f64; 2]>,
}

impl Periodic {
    pub fn fit(numbers: &[f64], rows: &[usize], weights: &[f64]) -> Self {
        let mut values = Vec::from_iter(rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()));
        values.sort_unstable_by(f64::total_cmp);
        let last = values.len().saturating_sub(1);
        let mut places = Vec::from_iter((0..=KNOTS).filter_map(|knot| values.get(knot * last / KNOTS).copied()));
        places.dedup();
        // Equal values share the middle of their ranks.
        let knot = |value: f64| {
            let ranks = values.partition_point(|&it| it < value) + values.partition_point(|&it| it <= value);
            [value, ranks as f64 / (2 * values.len()) as f64]
        };
        Self { scaler: Scaler::fit(numbers, rows, weights), knots: places.into_iter().map(knot).collect() }
    }

    /// Two values are told apart by the scaled number alone.
    pub fn waves(&self) -> usize {
        if self.knots.len() > 2 { MAX_WAVES.min(self.knots.len() - 1) } else { 0 }
    }

    pub fn width(&self) -> usize {
        self.scaler.width() + self.waves()
    }

    fn quantile(&self, value: f64) -> f64 {
        let next = self.knots.partition_point(|knot| knot[0] < value).clamp(1, self.knots.len() - 1);
        let [[low, from], [high, to]] = [self.knots[next - 1], self.knots[next]];
        from + (to - from) * ((value - low) / (high - low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    pub fn encode(&self, value: f64, entries: &mut Entries) {
        entries.extend(self.scaler.feature(value));
        if value.is_nan() || self.waves() == 0 {
            return;
        }
        // Each cosine follows from the two before it. Faster waves are fainter, so that a penalty favours smooth curves.
        let first = (PI * self.quantile(value)).cos();
        let [mut before, mut wave] = [1.0, first];
        for number in 1..=self.waves() {
            entries.push((self.scaler.width() + number - 1, (wave * 1.5 / number as f64) as f32));
            [before, wave] = [wave, 2.0 * first * wave - before];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(numbers: &[f64]) -> Periodic {
        Periodic::fit(numbers, &Vec::from_iter(0..numbers.len()), &vec![1.0; numbers.len()])
    }

    #[test]
    fn the_waves_are_cosines_of_the_quantile() {
        let embedding = fitted(&Vec::from_iter((0..1000).map(|rank| f64::from(rank).powi(2))));
        for (value, quantile) in [(-5.0, 0.0), (90_000.0, 0.3), (1e9, 1.0)] {
            let mut entries = Entries::new();
            embedding.encode(value, &mut entries);
            assert_eq!(entries.len(), 1 + MAX_WAVES);
            for &(number, found) in &entries[1..] {
                let expected = 1.5 * (PI * number as f64 * quantile).cos() / number as f64;
                assert!((f64::from(found) - expected).abs() < 0.01, "{value} {number}");
            }
        }
    }

    #[test]
    fn flags_and_missing_values_have_no_waves() {
        assert_eq!([&[0.0, 1.0, 1.0][..], &[f64::NAN], &[3.0]].map(|numbers| fitted(numbers).waves()), [0; 3]);
        let mut entries = Entries::new();
        fitted(&[1.0, 2.0, 3.0, f64::NAN]).encode(f64::NAN, &mut entries);
        assert_eq!(entries, [(1, 1.0)]);
    }
}
