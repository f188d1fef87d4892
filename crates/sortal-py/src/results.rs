//! Results as JSON and plain columns, which Python turns into objects and frames.

use std::path::PathBuf;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};
use sortal::matrix::Dense;
use sortal::{Audit, Destination, Evaluation, Notice, Prediction, Reasons};

use crate::job::{Job, exception, keyword, message};
use crate::matrix::to_numpy;

pub fn messages(notices: &[Notice]) -> Vec<(String, String)> {
    notices.iter().map(|notice| (notice.kind.to_string(), notice.respelled(keyword))).collect()
}

/// The columns of `sortal predict`, under `problems` why rows were unreadable, and under `notices` why some are unfamiliar.
pub fn predictions<'py>(py: Python<'py>, rows: &[Prediction], classes: usize) -> PyResult<Bound<'py, PyDict>> {
    let numbers = |pick: fn(&Prediction) -> Option<f64>| {
        rows.iter().map(|row| pick(row).unwrap_or(f64::NAN)).collect::<Vec<_>>().into_pyarray(py)
    };
    let probabilities =
        rows.iter().flat_map(|row| (0..classes).map(|class| row.probabilities.get(class).copied().unwrap_or(f64::NAN)));
    let columns = PyDict::new(py);
    columns.set_item("id", rows.iter().map(|row| &row.id).collect::<Vec<_>>())?;
    columns.set_item("label", rows.iter().map(|row| &row.label).collect::<Vec<_>>())?;
    columns.set_item("confidence", numbers(|row| row.confidence))?;
    columns.set_item("status", rows.iter().map(|row| row.status.name()).collect::<Vec<_>>())?;
    columns.set_item("novelty", numbers(|row| row.novelty))?;
    columns.set_item("probabilities", to_numpy(py, Dense::new(rows.len(), classes, probabilities.collect()))?)?;
    if rows.iter().any(|row| !row.set.is_empty()) {
        columns.set_item("set", rows.iter().map(|row| row.set.join("|")).collect::<Vec<_>>())?;
    }
    columns
        .set_item("problems", rows.iter().filter_map(|row| row.problem.as_ref().map(message)).collect::<Vec<_>>())?;
    let mut reasons = Reasons::default();
    reasons.add(rows);
    columns.set_item("notices", messages(&reasons.notices()))?;
    Ok(columns)
}

/// An HTML page.
#[pyclass(frozen, module = "sortal._native")]
pub struct Page(String);

#[pymethods]
impl Page {
    #[new]
    pub fn new(html: String) -> Self {
        Self(html)
    }

    fn __getnewargs__(&self) -> (&str,) {
        (&self.0,)
    }

    /// Writes it to `path`, whole or not at all; without one, returns it.
    fn write(&self, path: Option<PathBuf>) -> PyResult<Option<&str>> {
        let Some(path) = path else { return Ok(Some(&self.0)) };
        Destination::named(path, &[])
            .and_then(|file| file.replace_with(self.0.as_bytes()))
            .map(|()| None)
            .map_err(exception)
    }
}

/// Figures, with what their report needs.
#[pyclass(frozen, module = "sortal._native")]
pub struct Outcome(Kind);

enum Kind {
    Evaluation(Box<sortal::Model>, Box<Evaluation>),
    Audit(Box<Audit>),
}

impl Outcome {
    pub fn of_model(model: &sortal::Model, evaluation: Evaluation) -> Self {
        Self(Kind::Evaluation(model.clone().into(), evaluation.into()))
    }

    pub fn of_audit(audit: Audit) -> Self {
        Self(Kind::Audit(audit.into()))
    }

    fn evaluation(&self) -> &Evaluation {
        match &self.0 {
            Kind::Evaluation(_, evaluation) => evaluation,
            Kind::Audit(audit) => &audit.evaluation,
        }
    }
}

#[pymethods]
impl Outcome {
    /// The command's JSON under `document`, beside the sentences and figures to show.
    fn to_json(&self) -> String {
        let (document, recalibrated) = match &self.0 {
            Kind::Evaluation(_, evaluation) => (json!(evaluation), Value::Null),
            Kind::Audit(audit) => (json!(audit), json!(audit.evaluation.figures_for(&audit.recalibrated))),
        };
        let evaluation = self.evaluation();
        let sentences = [evaluation.verdict(), evaluation.decisions.sentences()].concat();
        json!({"document": document, "sentences": sentences, "figures": evaluation.figures(), "recalibrated": recalibrated}).to_string()
    }

    fn notices(&self) -> Vec<(String, String)> {
        messages(&self.evaluation().notices)
    }

    fn page(&self, py: Python) -> PyResult<Page> {
        let page = Job::default().run(py, |_| match &self.0 {
            Kind::Evaluation(model, evaluation) => model.report(evaluation),
            Kind::Audit(audit) => audit.report("scores"),
        });
        page.map(Page)
    }

    fn predictions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let rows = if let Kind::Audit(audit) = &self.0 { &audit.predictions[..] } else { &[] };
        predictions(py, rows, self.evaluation().classes.len())
    }
}
