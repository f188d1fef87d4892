use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::{Deserialize, Serialize};
use sortal::models::{self, BayesCounts, Knn, Learner, LinearSvm, NaiveBayes, Stop, Svm};

use super::{Flat, pickled, unpickled};
use crate::job::{Job, exception, from_json};
use crate::matrix::{Examples, Features};

/// A fitted classifier of any kind.
#[pyclass(frozen, module = "sortal._native")]
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    pub(super) model: models::Fitted,
    pub(super) cols: usize,
}

#[pyfunction]
pub fn fit(py: Python, kind: &str, examples: Examples, settings: &str, seed: u64) -> PyResult<Fitted> {
    fn fit_as<L: Learner>(py: Python, examples: &Examples, settings: &str, seed: u64) -> PyResult<models::Fitted> {
        let settings: L = from_json(settings)?;
        examples.run(py, seed, |problem, context| settings.fit(problem, context).map(Into::into))
    }
    let fit_as = match kind {
        "linear-svm" => fit_as::<LinearSvm>,
        "svm" => fit_as::<Svm>,
        "knn" => fit_as::<Knn>,
        _ => fit_as::<models::Boosting>,
    };
    Ok(Fitted { model: fit_as(py, &examples, settings, seed)?, cols: examples.cols() })
}

type Table<'py> = PyResult<Bound<'py, PyArray2<f64>>>;

fn other_kind<T>() -> PyResult<T> {
    Err(PyTypeError::new_err("this kind of model has no such method"))
}

#[pymethods]
impl Fitted {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        unpickled(bytes)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        pickled(self)
    }

    fn scores<'py>(&self, py: Python<'py>, x: Features) -> Table<'py> {
        x.score(py, self.cols, |x| self.model.scores(x))
    }

    fn margins<'py>(&self, py: Python<'py>, x: Features) -> Table<'py> {
        let models::Fitted::Svm(model) = &self.model else { return other_kind() };
        x.score(py, self.cols, |x| model.margins(x))
    }

    fn neighbours<'py>(&self, py: Python<'py>, x: Features, count: std::num::NonZeroUsize) -> Table<'py> {
        let models::Fitted::Knn(model) = &self.model else { return other_kind() };
        x.score(py, self.cols, |x| model.neighbours(x, count.get()))
    }

    /// Some of the boosted trees.
    fn part(&self, first: usize, end: usize) -> PyResult<Self> {
        let models::Fitted::Trees(model) = &self.model else { return other_kind() };
        Ok(Self { model: model.part(first..end).into(), cols: self.cols })
    }

    /// The iterations, and whether the solver converged.
    fn convergence(&self) -> Option<(usize, bool)> {
        self.model.convergence().map(|end| (end.iterations, end.stop == Stop::Converged))
    }

    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let arrays = PyDict::new(py);
        match &self.model {
            models::Fitted::Linear(model) => {
                arrays.set_item("weights", PyArray1::from_slice(py, model.weights()))?;
                arrays.set_item("intercepts", PyArray1::from_slice(py, model.intercepts()))?;
            }
            models::Fitted::Svm(model) => {
                arrays.set_item("support", PyArray1::from_slice(py, model.support()))?;
                arrays.set_item("per_class", PyArray1::from_slice(py, model.per_class()))?;
                arrays.set_item("multipliers", PyArray1::from_slice(py, model.multipliers()))?;
                arrays.set_item("intercepts", PyArray1::from_slice(py, model.intercepts()))?;
            }
            models::Fitted::Bayes(model) => {
                arrays.set_item("log_probabilities", PyArray1::from_slice(py, model.log_probabilities()))?
            }
            _ => {}
        }
        Ok(arrays)
    }
}

/// The counts of naive Bayes, and their number of columns.
#[pyclass(frozen, module = "sortal._native")]
pub struct Counts(BayesCounts, usize);

#[pymethods]
impl Counts {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        unpickled(bytes).map(|(counts, cols)| Self(counts, cols))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        pickled(&(&self.0, self.1))
    }

    #[staticmethod]
    fn of(py: Python, examples: Examples, settings: &str, earlier: Option<PyRef<Self>>) -> PyResult<Self> {
        let settings = from_json::<NaiveBayes>(settings)?;
        let earlier = earlier.as_ref().map(|earlier| &earlier.0);
        settings.validate().map_err(exception)?;
        let counts = examples.run(py, 0, |problem, _| {
            let counts = settings.count(problem);
            Ok(if let Some(earlier) = earlier { counts.merge(earlier) } else { counts })
        })?;
        Ok(Self(counts, examples.cols()))
    }

    fn totals<'py>(&self, py: Python<'py>) -> Flat<'py> {
        PyArray1::from_slice(py, &self.0.totals)
    }

    fn table<'py>(&self, py: Python<'py>) -> Flat<'py> {
        self.0.table().into_pyarray(py)
    }

    fn fit(&self, py: Python, settings: &str) -> PyResult<Fitted> {
        let settings: NaiveBayes = from_json(settings)?;
        Job::default().run(py, |_| Ok(Fitted { model: settings.fit_counts(&self.0)?.into(), cols: self.1 }))
    }
}
