//! From scores to probabilities that mean what they say.

mod affine;
mod hedge;
mod isotonic;
pub mod pooling;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Error, Result};

use crate::metrics::{lead, weighted_mean};
use crate::split::HeldOut;
use crate::stats::{log_softmax, softmax};
use affine::Affine;
pub use hedge::Hedge;
use isotonic::Isotonic;
use pooling::{Biases, Pooling};

/// No class is ever ruled out.
const LEAST_PROBABILITY: f64 = 1e-12;
/// Matrix scaling has a number for each pair of classes.
pub const MAX_MATRIX_CLASSES: usize = 200;

/// How scores become probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Calibration {
    /// The simplest of the others that none clearly beats in cross-validated log loss.
    #[default]
    Auto,
    /// The softmax of the scores as they are.
    None,
    /// One factor for all scores.
    Temperature,
    /// One factor, and a shift for each class.
    Platt,
    /// Platt's, with a factor each for high and for low probabilities (Kull et al., 2017).
    Beta,
    /// A factor and a shift for each class.
    Vector,
    /// Each class's score may also depend on the others'.
    Matrix,
    /// Any rising curve for each class.
    Isotonic,
}

/// The methods after Platt's work on log probabilities, and so begin with a temperature.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Calibrator {
    None,
    Temperature(Pooling),
    Platt(Pooling),
    Beta(Pooling, Pooling),
    Vector(Pooling, Affine),
    Matrix(Pooling, Affine),
    Isotonic(Pooling, Isotonic),
    Hedged(Box<Calibrator>, Hedge),
}

/// Log probabilities after a temperature. Differences among hopeless classes are cut off.
fn tempered(temperature: &Pooling, scores: &Dense<f64>) -> Dense<f64> {
    let mut logs = temperature.apply(&[scores]);
    for row in logs.iter_rows_mut() {
        log_softmax(row);
        row.iter_mut().for_each(|log| *log = log.max(LEAST_PROBABILITY.ln()));
    }
    logs
}

/// `ln p` and `−ln(1 − p)`; of two classes, for the second alone.
fn beta_terms(logs: &Dense<f64>) -> [Dense<f64>; 2] {
    let term = |term: fn(f64) -> f64| {
        let values = logs
            .values()
            .iter()
            .enumerate()
            .map(|(place, &log)| if logs.cols() == 2 && place % 2 == 0 { 0.0 } else { term(log) });
        Dense::new(logs.rows(), logs.cols(), values.collect())
    };
    [term(|log| log), term(|log| -(-log.exp_m1()).max(LEAST_PROBABILITY).ln())]
}

/// Whether scores differ only by what breaks ties. A factor fitted to that would make any real difference certain.
fn are_ties(scores: &Dense<f64>) -> bool {
    scores.iter_rows().all(|row| row.iter().all(|score| (score - row[0]).abs() < 1e-5))
}

impl Calibrator {
    /// The calibrator, and each held-out row's probabilities from one that was fitted without it.
    pub fn choose(method: Calibration, held_out: &HeldOut) -> (Self, HeldOut) {
        let level =
            are_ties(&held_out.values).then(|| held_out.with_values(Dense::zeros(held_out.rows(), held_out.classes())));
        let held_out = level.as_ref().unwrap_or(held_out);
        let cross_fit = |method: Calibration| {
            let fitted = held_out.cross_fit(|kept, held| {
                Self::fit(method, &held_out.select(kept)).probabilities(held_out.values.select(held))
            });
            let losses: Vec<f64> = fitted.iter().map(|(probabilities, label, _)| -probabilities[label].ln()).collect();
            (method, fitted, losses)
        };
        let mut best = cross_fit(if method == Calibration::Auto { Calibration::Temperature } else { method });
        if method == Calibration::Auto {
            for (challenger, needed_lead) in challengers(held_out) {
                let challenger = cross_fit(challenger);
                if lead(&challenger.2, &best.2, &held_out.targets) > needed_lead {
                    best = challenger;
                }
            }
            // Scores are left alone unless the correction is either clear or large.
            let raw = cross_fit(Calibration::None);
            let weights = &held_out.targets.weights;
            if lead(&best.2, &raw.2, &held_out.targets) < 2.0
                && weighted_mean(&raw.2, weights) < weighted_mean(&best.2, weights) + 0.03
            {
                best = raw;
            }
        }
        (Self::fit(best.0, held_out), best.1)
    }

    /// The same calibration, drawn towards the class shares.
    pub fn hedged(self, hedge: Hedge) -> Self {
        Self::Hedged(self.into(), hedge)
    }

    fn fit(method: Calibration, held_out: &HeldOut) -> Self {
        if held_out.rows() == 0 || method == Calibration::None {
            return Self::None;
        }
        let first = Pooling::fit(&[held_out], if method == Calibration::Platt { Biases::Shrunk } else { Biases::None });
        let logs = || held_out.with_values(tempered(&first, &held_out.values));
        match method {
            Calibration::Auto | Calibration::None | Calibration::Temperature => Self::Temperature(first),
            Calibration::Platt => Self::Platt(first),
            Calibration::Beta => {
                let terms = beta_terms(&logs().values).map(|term| held_out.with_values(term));
                Self::Beta(first, Pooling::fit(&terms.each_ref(), Biases::Shrunk))
            }
            Calibration::Vector => Self::Vector(first.clone(), Affine::fit(&logs(), false)),
            Calibration::Matrix => Self::Matrix(first.clone(), Affine::fit(&logs(), true)),
            Calibration::Isotonic => Self::Isotonic(first.clone(), Isotonic::fit(&logs())),
        }
    }

    pub fn method(&self) -> Calibration {
        match self {
            Self::None => Calibration::None,
            Self::Temperature(_) => Calibration::Temperature,
            Self::Platt(_) => Calibration::Platt,
            Self::Beta(..) => Calibration::Beta,
            Self::Vector(..) => Calibration::Vector,
            Self::Matrix(..) => Calibration::Matrix,
            Self::Isotonic(..) => Calibration::Isotonic,
            Self::Hedged(calibrator, _) => calibrator.method(),
        }
    }

    /// The factor of its first step, and the probabilities that this step gives for equal scores.
    pub fn linear_part(&self, classes: usize) -> (f64, Dense<f64>) {
        let (factor, first) = match self {
            Self::None => (1.0, Self::None),
            Self::Hedged(calibrator, _) => return calibrator.linear_part(classes),
            Self::Temperature(first)
            | Self::Platt(first)
            | Self::Beta(first, _)
            | Self::Vector(first, _)
            | Self::Matrix(first, _)
            | Self::Isotonic(first, _) => (first.factors[0], Self::Platt(first.clone())),
        };
        (factor, first.probabilities(Dense::zeros(1, classes)))
    }

    /// Whether there were too few signs of a pattern to trust the model fully.
    pub fn is_hedged(&self) -> bool {
        matches!(self, Self::Hedged(..))
    }

    /// Whether that first step is all.
    pub fn is_linear(&self) -> bool {
        matches!(self, Self::None | Self::Temperature(_) | Self::Platt(_))
    }

    pub fn check(&self, classes: usize) -> Result<()> {
        let fits = match self {
            Self::None => true,
            Self::Hedged(calibrator, hedge) => calibrator.check(classes).is_ok() && hedge.fits(classes),
            Self::Temperature(first) | Self::Platt(first) => first.fits(1, classes),
            Self::Beta(first, terms) => first.fits(1, classes) && terms.fits(2, classes),
            Self::Vector(first, affine) | Self::Matrix(first, affine) => first.fits(1, classes) && affine.fits(classes),
            Self::Isotonic(first, curves) => first.fits(1, classes) && curves.fits(classes),
        };
        Error::unless_sound(fits, "the calibration and the classes")
    }

    pub fn probabilities(&self, scores: Dense<f64>) -> Dense<f64> {
        let mut values = match self {
            Self::None => scores,
            Self::Hedged(calibrator, hedge) => return hedge.apply(calibrator.probabilities(scores)),
            Self::Temperature(first) | Self::Platt(first) => first.apply(&[&scores]),
            Self::Beta(first, terms) => terms.apply(&beta_terms(&tempered(first, &scores)).each_ref()),
            Self::Vector(first, affine) | Self::Matrix(first, affine) => affine.apply(&tempered(first, &scores)),
            Self::Isotonic(first, curves) => curves.apply(tempered(first, &scores)),
        };
        let kept = 1.0 - LEAST_PROBABILITY * values.cols() as f64;
        for row in values.iter_rows_mut() {
            softmax(row);
            row.iter_mut().for_each(|probability| *probability = *probability * kept + LEAST_PROBABILITY);
        }
        values
    }
}

/// The methods that `auto` tries against temperature scaling, each with the lead in standard
/// errors that it needs over the best so far. Those with more numbers than the rows can fit are left out.
fn challengers(held_out: &HeldOut) -> Vec<(Calibration, f64)> {
    let classes = held_out.classes();
    let rows_per_class = held_out.rows() / held_out.classes();
    let offers = [
        (Calibration::Platt, if classes == 2 { 0.0 } else { 1.0 }, classes <= 30),
        (Calibration::Beta, 1.5, classes == 2),
        (Calibration::Vector, 1.5, classes > 2 && rows_per_class >= 20),
        (Calibration::Matrix, 1.5, (3..=30).contains(&classes) && rows_per_class >= 50),
        (Calibration::Isotonic, 2.0, rows_per_class >= 200),
    ];
    offers.into_iter().filter(|&(.., is_offered)| is_offered).map(|(method, lead, _)| (method, lead)).collect()
}
