//! Progress for a notebook, which shows only what goes through Python's own streams.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use pyo3::prelude::*;
use sortal::{Meter, Progress, Unit};

/// The workers write here, and the thread that called them shows it.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Vec<Weak<Stage>>>>);

struct Stage {
    name: String,
    done: AtomicU64,
    total: AtomicU64,
}

/// A stage ends when this is dropped.
struct Running(Arc<Stage>);

impl Progress for Board {
    fn begin(&self, name: &str, _: Unit) -> Box<dyn Meter> {
        let stage = Arc::new(Stage { name: name.into(), done: 0.into(), total: 0.into() });
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&stage));
        Box::new(Running(stage))
    }
}

impl Meter for Running {
    fn set_total(&self, total: u64) {
        self.0.total.store(total, Relaxed);
    }

    fn advance(&self, amount: u64) {
        self.0.done.fetch_add(amount, Relaxed);
    }
}

impl Board {
    /// The name, the work done and the total of each stage that is running.
    pub fn stages(&self) -> Vec<(String, u64, u64)> {
        let mut stages = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        stages.retain(|stage| stage.strong_count() > 0);
        stages
            .iter()
            .filter_map(Weak::upgrade)
            .map(|it| (it.name.clone(), it.done.load(Relaxed), it.total.load(Relaxed)))
            .collect()
    }
}

/// A `sortal._progress.Line`, if this is a notebook.
pub fn line(py: Python) -> PyResult<Option<Py<PyAny>>> {
    py.import("sortal._progress")?.call_method0("line")?.extract().map_err(PyErr::from)
}
