//! What `explain` says of one input.

use serde::Serialize;

use crate::exhibit::Exhibit;
use crate::explain::neighbours::Neighbour;
use crate::features::PixelWeights;
use crate::predict::Prediction;

/// A prediction, and what led to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    #[serde(flatten, serialize_with = "headline")]
    pub prediction: Prediction,
    /// Where the input is, without the folders above the data.
    #[serde(skip)]
    pub(crate) place: String,
    /// One; with several labels, one for each of the likeliest that were given. None if the input is unreadable.
    pub reasons: Vec<Reason>,
    /// The nearest first. They are found by fingerprints, and so only approximately.
    pub nearest: Vec<Neighbour>,
    /// What the nearest examples hold, once the training data has been given.
    #[serde(skip)]
    pub(crate) nearest_shown: Vec<Exhibit>,
}

fn headline<S: serde::Serializer>(prediction: &Prediction, to: S) -> std::result::Result<S::Ok, S::Error> {
    let Prediction { id, label, confidence, status, novelty, .. } = prediction;
    let mut headline =
        serde_json::json!({"id": id, "label": label, "confidence": confidence, "status": status, "novelty": novelty});
    if let Some(reason) = &prediction.reason {
        headline["reason"] = reason.as_str().into();
    }
    headline.serialize(to)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The terms of the model's own sum.
    Exact,
    /// Sampled Shapley values.
    Approximate,
}

/// Why one class and not another. `base` and the contributions add up to `score`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reason {
    pub class: String,
    pub against: String,
    pub method: Method,
    /// The log odds of `class` against the other.
    pub score: f64,
    pub base: f64,
    /// The largest in size first.
    pub contributions: Vec<Contribution>,
    pub texts: Vec<MarkedText>,
    pub heat_maps: Vec<HeatMap>,
    /// For a tree, the conditions from its root to the input's leaf.
    pub path: Vec<String>,
    /// For a linear model of pixels.
    pub weights: Option<PixelWeights>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Contribution {
    pub column: String,
    /// The cell, the word or the index; absent for what a picture, or the rest of a text, adds as a whole.
    pub value: Option<String>,
    pub contribution: f64,
    /// What it multiplies the odds by.
    pub odds_ratio: f64,
    /// The odds ratio's 95% interval, for a logistic model with standard errors.
    pub interval: Option<[f64; 2]>,
}

/// A text in runs: each word with its contribution, and what lies between with 0.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MarkedText {
    pub column: String,
    pub runs: Vec<(String, f64)>,
}

/// The contribution of each region of a picture, row by row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HeatMap {
    pub column: String,
    pub method: Method,
    pub width: usize,
    pub height: usize,
    pub values: Vec<f64>,
    /// A JPEG of the picture.
    #[serde(skip)]
    pub(crate) picture: Vec<u8>,
}
