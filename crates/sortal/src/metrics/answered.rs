//! How the error falls when only the most confident rows are answered.

use serde::{Deserialize, Serialize};

use super::Outcomes;

const POINTS: f64 = 50.0;

/// The rows whose decision has at least some confidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answered {
    pub confidence: f64,
    pub share: f64,
    pub error: f64,
}

/// With several heads, a row is right if all are, and as confident as the least.
pub fn answered(heads: &[Outcomes]) -> Vec<Answered> {
    let row = |(row, &weight): (usize, &f64)| {
        let confidence = heads.iter().map(|head| head.probabilities.row(row)[head.decisions[row]]).fold(1.0, f64::min);
        (confidence, heads.iter().any(|head| head.decisions[row] != head.targets.labels[row] as usize), weight)
    };
    let mut rows: Vec<(f64, bool, f64)> = heads[0].targets.weights.iter().enumerate().map(row).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total: f64 = rows.iter().map(|row| row.2).sum();
    let mut points = Vec::new();
    let mut taken = 0.0;
    let mut wrong = 0.0;
    let mut last = 0.0;
    for (place, &(confidence, is_wrong, weight)) in rows.iter().enumerate() {
        (taken, wrong) = (taken + weight, wrong + f64::from(is_wrong) * weight);
        let next = rows.get(place + 1);
        if next.is_none_or(|next| next.0 < confidence && taken - last >= total / POINTS) {
            points.push(Answered { confidence, share: taken / total, error: wrong / taken });
            last = taken;
        }
    }
    points
}
