use serde::{Deserialize, Serialize};
use sortal_nn::Norm;

use crate::notice::Notice;
use crate::pipeline::Exhibit;

/// Which tests to run. By default, all that suit the model.
#[derive(Clone, Debug, Default)]
pub struct Ordeal {
    /// Names such as `noise` and `pgd`.
    pub only: Vec<String>,
    /// The attacks' budgets: for pixels from 0 to 1, and for a table in standard deviations.
    pub epsilons: Vec<f64>,
    pub norm: Norm,
    /// The most rows to test on. By default, as many as the model's cost allows.
    pub limit: Option<usize>,
}

/// How a model does on some rows.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Performance {
    pub accuracy: f64,
    /// The expected calibration error.
    pub ece: f64,
    pub log_loss: f64,
    /// The share of the rows that are `unsure` or `unfamiliar`.
    pub flagged: f64,
}

/// One corruption or attack at one strength.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StressTest {
    pub name: &'static str,
    pub strength: f64,
    /// What the strength measures.
    pub unit: &'static str,
    pub is_attack: bool,
    #[serde(flatten)]
    pub performance: Performance,
    /// Rows that were right before.
    pub new_mistakes: usize,
    /// Of those, the ones with each status.
    pub unsure: usize,
    pub unfamiliar: usize,
    /// Some changed pictures, new mistakes first, each after its original.
    #[serde(skip)]
    pub exhibits: Vec<[Exhibit; 2]>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NotRun {
    pub name: &'static str,
    pub reason: String,
}

/// How a model holds up when its inputs are damaged or tampered with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stress {
    pub rows: usize,
    /// What a row is: "row" or "picture".
    pub inputs: &'static str,
    pub norm: Norm,
    pub clean: Performance,
    pub tests: Vec<StressTest>,
    pub not_run: Vec<NotRun>,
    pub notices: Vec<Notice>,
}

/// A model's accuracy with and without the attack that it was trained against.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Robustness {
    pub epsilon: f64,
    pub rows: usize,
    pub clean_accuracy: f64,
    pub robust_accuracy: f64,
}
