//! Why a model said what it did of one input: each part's share of the log odds for one class
//! against another.

mod exact;
mod explainer;
mod explanation;
pub mod neighbours;
mod shapley;

pub use explainer::{Explainer, show_nearest};
pub use explanation::{Contribution, Explanation, HeatMap, MarkedText, Method, Reason};

/// The class that is explained, and the one that it is set against.
#[derive(Clone, Copy)]
pub struct Question {
    pub head: usize,
    pub class: usize,
    pub rival: usize,
}

impl Question {
    pub fn log_odds(self, probabilities: &[f64]) -> f64 {
        (probabilities[self.class] / probabilities[self.rival]).ln()
    }
}

/// What one piece of the input adds to the score.
#[derive(Clone, Default)]
pub struct Shares {
    /// For its cell, or for each word, index or region. Empty for a picture whose features have no place.
    pub parts: Vec<f64>,
    /// What belongs to no part, such as the words that a text lacks.
    pub rest: f64,
    /// A bound on the standard error of a cell's share.
    pub error: Option<f64>,
    /// The columns and rows of a picture's regions.
    pub grid: [usize; 2],
}

/// `base` and all shares add up to the score.
pub struct Attribution {
    pub base: f64,
    pub pieces: Vec<Shares>,
}
