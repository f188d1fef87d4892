use clap::Args;
use serde::{Deserialize, Serialize};
use sortal_nn::Norm;

use crate::exhibit::Exhibit;
use crate::notice::Notice;
use crate::parsers::{Offering, fraction, one_of};

/// Which tests to run. By default, all that suit the model.
#[derive(Clone, Debug, Default, Args, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Tests", allow_negative_numbers = true)]
pub struct Ordeal {
    /// Run only these tests
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = Offering { names: super::test_names(), parse: |name| Ok(name.to_owned()) })]
    pub only: Vec<String>,
    /// The size of an attack: for pixels of 0 to 1, and for a table in standard deviations [default: several]
    #[arg(long = "epsilon", value_name = "E,...", value_delimiter = ',', value_parser = fraction)]
    #[serde(rename = "epsilon")]
    pub epsilons: Vec<f64>,
    /// Whether that size is the largest change of one value, or the length of the whole change
    #[arg(long, value_name = "NAME", default_value = "linf", value_parser = one_of::<Norm>())]
    pub norm: Norm,
    /// Test on at most this many inputs [default: 50 to 10,000, by the model's cost]
    #[arg(long, value_name = "N")]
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
