//! The loss of one row, as a function of its scores.

use sortal_core::kernels::{logistic, softmax};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Log,
    /// With its exponent.
    Focal(f64),
    /// Each class against the rest.
    SquaredHinge,
}

impl Loss {
    /// As in liblinear, which treats the intercept as the weight of a constant feature.
    pub fn penalises_intercept(self) -> bool {
        self == Self::SquaredHinge
    }

    /// Returns the loss, and replaces each score by the loss's derivative in it. Two classes have one score.
    pub fn gradients(self, scores: &mut [f64], label: usize) -> f64 {
        match self {
            Self::Log => log_loss(scores, label),
            Self::Focal(gamma) => {
                let loss = log_loss(scores, label);
                let hit = (-loss).exp();
                let miss = -(-loss).exp_m1();
                let damping = miss.powf(gamma);
                let factor = damping * (1.0 + gamma * hit * if miss > 0.0 { loss / miss } else { 1.0 });
                scores.iter_mut().for_each(|derivative| *derivative *= factor);
                damping * loss
            }
            Self::SquaredHinge => {
                let first_class = usize::from(scores.len() == 1);
                let of_class = |(class, score): (usize, &mut f64)| {
                    let sign = if class == label { 1.0 } else { -1.0 };
                    let shortfall = (1.0 - sign * *score).max(0.0);
                    *score = -2.0 * sign * shortfall;
                    shortfall * shortfall
                };
                (first_class..).zip(scores).map(of_class).sum()
            }
        }
    }

    /// The second derivative in a score, from the first.
    pub fn curvature(self, derivative: f64) -> f64 {
        let miss = derivative.abs().min(1.0);
        match self {
            Self::Log => miss * (1.0 - miss),
            Self::Focal(gamma) => (1.0 + gamma) * miss * (1.0 - miss).max(0.1),
            Self::SquaredHinge => 2.0 * f64::from(derivative != 0.0),
        }
    }
}

/// With its derivative.
#[inline(always)]
pub fn binary_log_loss(score: f64, is_positive: bool) -> (f64, f64) {
    let sign = if is_positive { -1.0 } else { 1.0 };
    let ([_, mistake], loss) = logistic(sign * score);
    (loss, sign * mistake)
}

fn log_loss(scores: &mut [f64], label: usize) -> f64 {
    if let [score] = scores {
        let (loss, derivative) = binary_log_loss(*score, label == 1);
        *score = derivative;
        return loss;
    }
    let true_score = scores[label];
    let loss = softmax(scores) - true_score;
    scores[label] -= 1.0;
    loss.max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_equal_finite_differences() {
        for loss in [Loss::Log, Loss::Focal(0.5), Loss::Focal(2.0), Loss::SquaredHinge] {
            for (scores, label) in
                [(vec![0.3], 0), (vec![-1.7], 1), (vec![0.2, -1.4, 1.3], 0), (vec![0.2, -0.4, 2.3], 2)]
            {
                let mut gradients = scores.clone();
                loss.gradients(&mut gradients, label);
                for (class, derivative) in gradients.iter().enumerate() {
                    let at = |step: f64| {
                        let mut moved = scores.clone();
                        moved[class] += step;
                        loss.gradients(&mut moved, label)
                    };
                    assert!((derivative - (at(1e-6) - at(-1e-6)) / 2e-6).abs() < 1e-6, "{loss:?} {scores:?}");
                }
            }
        }
    }

    #[test]
    fn the_focal_loss_has_its_closed_form() {
        assert!((Loss::Focal(2.0).gradients(&mut [3f64.ln()], 1) + 0.25f64.powi(2) * 0.75f64.ln()).abs() < 1e-12);
    }
}
