//! What `shift` found.

use indexmap::IndexMap;
use serde::Serialize;

use crate::exhibit::Exhibit;
use crate::notice::Notice;
use crate::stats::Estimate;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shift {
    pub shifted: bool,
    pub rows: usize,
    pub covariate: CovariateShift,
    pub label: LabelShift,
    /// Absent without labels.
    pub concept: Option<ConceptShift>,
    /// From the probabilities alone; withheld if the rows are too far from the training rows.
    pub estimated_accuracy: Option<Estimate>,
    pub estimated_cost: Option<f64>,
    /// Measured, if there are labels.
    pub accuracy: Option<Estimate>,
    pub notices: Vec<Notice>,
}

/// Whether the inputs moved, beyond what new class shares explain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CovariateShift {
    pub detected: bool,
    /// Corrected for the number of tests.
    pub p_value: f64,
    /// The largest first.
    pub changes: Vec<Change>,
    pub unfamiliar_share: f64,
    /// The ids and novelty of the most unfamiliar inputs.
    pub most_unfamiliar: Vec<(String, f64)>,
    /// The first of those, for the report.
    #[serde(skip)]
    pub exhibits: Vec<Exhibit>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// A column's name, or something about the inputs as a whole.
    pub what: String,
    pub how: String,
    /// The share of rows that would have to move to undo it.
    pub effect: f64,
    pub p_value: f64,
    /// Of a column: each range or category, with its share of the rows and the share that was expected.
    pub bins: Vec<(String, f64, f64)>,
}

/// Whether the class shares moved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LabelShift {
    pub detected: bool,
    pub p_value: f64,
    /// In the batch: counted if every row has a label, and otherwise estimated.
    pub priors: IndexMap<String, f64>,
    pub expected: IndexMap<String, f64>,
    /// The share of rows labelled with a class that the model lacks.
    pub new_class_share: f64,
}

/// Whether the labels follow from the inputs in another way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConceptShift {
    pub detected: bool,
    pub p_value: f64,
    /// The log loss beyond what the probabilities led one to expect.
    pub excess_log_loss: f64,
}
