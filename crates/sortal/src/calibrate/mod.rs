//! From scores to probabilities that mean what they say.

pub mod pooling;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Error, Result};

use crate::data::scores::HeldOut;
use crate::stats::softmax;
use pooling::{Biases, Pooling};

/// No class is ever ruled out.
const LEAST_PROBABILITY: f64 = 1e-12;

/// How scores become probabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Calibration {
    /// Platt scaling for two classes, and temperature scaling for more.
    #[default]
    Auto,
    /// The softmax of the scores as they are.
    None,
    /// One factor for all scores.
    Temperature,
    /// One factor, and a shift for each class.
    Platt,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Calibrator {
    None,
    Temperature(Pooling),
    Platt(Pooling),
}

impl Calibrator {
    pub fn fit(method: Calibration, held_out: &HeldOut) -> Self {
        match method {
            _ if held_out.rows() == 0 => Self::None,
            Calibration::None => Self::None,
            Calibration::Auto if held_out.classes() == 2 => Self::fit(Calibration::Platt, held_out),
            Calibration::Auto | Calibration::Temperature => Self::Temperature(Pooling::fit(&[held_out], Biases::None)),
            Calibration::Platt => Self::Platt(Pooling::fit(&[held_out], Biases::Shrunk)),
        }
    }

    /// The probabilities of held-out rows, each from a calibrator that was fitted without it.
    pub fn cross_fit(method: Calibration, held_out: &HeldOut) -> HeldOut {
        held_out.cross_fit(|kept, held| {
            Self::fit(method, &held_out.select(kept)).probabilities(held_out.values.select(held))
        })
    }

    pub fn method(&self) -> Calibration {
        match self {
            Self::None => Calibration::None,
            Self::Temperature(_) => Calibration::Temperature,
            Self::Platt(_) => Calibration::Platt,
        }
    }

    pub fn check(&self, classes: usize) -> Result<()> {
        let fits = match self {
            Self::None => true,
            Self::Temperature(pooling) | Self::Platt(pooling) => pooling.fits(1, classes),
        };
        Error::unless_sound(fits, "the calibration and the classes")
    }

    pub fn probabilities(&self, scores: Dense<f64>) -> Dense<f64> {
        let mut values = match self {
            Self::None => scores,
            Self::Temperature(pooling) | Self::Platt(pooling) => pooling.apply(&[&scores]),
        };
        let kept = 1.0 - LEAST_PROBABILITY * values.cols() as f64;
        for row in values.iter_rows_mut() {
            softmax(row);
            row.iter_mut().for_each(|probability| *probability = *probability * kept + LEAST_PROBABILITY);
        }
        values
    }
}
