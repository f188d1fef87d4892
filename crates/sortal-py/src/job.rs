//! Runs work without the GIL, on threads that a fork does not strand, and stops it at Ctrl-C.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyConnectionError, PyRuntimeError, PyValueError};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::de::DeserializeOwned;
use sortal::{Context, Error, ErrorKind, Flag};

use crate::progress::{self, Board};

/// By process and size. A forked child has its parent's pools without their threads, and leaves
/// them alone. The lock is taken only with the GIL, which a fork holds too.
static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());

fn pool(_: Python, threads: Option<NonZeroUsize>) -> PyResult<Arc<ThreadPool>> {
    // joblib and Ray tell their workers how many cores are theirs by this variable.
    let threads = threads.or_else(|| std::env::var("OMP_NUM_THREADS").ok()?.parse().ok());
    let key = (std::process::id(), threads.map_or(0, |threads| threads.get().min(1024)));
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let built = ThreadPoolBuilder::new().num_threads(key.1).build();
    let pool = Arc::new(built.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?);
    Ok(pools.entry(key).or_insert(pool).clone())
}

#[derive(Default)]
pub struct Job {
    pub context: Context,
    pub threads: Option<NonZeroUsize>,
    pub shows_progress: bool,
}

impl Job {
    pub fn seeded(seed: u64) -> Self {
        Self { context: Context::default().with_seed(seed), ..Self::default() }
    }

    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce(&Context) -> sortal::Result<T> + Send) -> PyResult<T> {
        let pool = pool(py, self.threads)?;
        let line = if self.shows_progress { progress::line(py)? } else { None };
        let board = Board::default();
        let context = &match &line {
            Some(_) => self.context.clone().with_progress(board.clone()),
            None if self.shows_progress => self.context.clone().with_progress(sortal_cli::Bars::default()),
            None => self.context.clone(),
        };
        let attend = |py: Python| {
            line.iter().try_for_each(|line| line.call_method1(py, "show", (board.stages(),)).map(drop))?;
            py.check_signals()
        };
        let wait = || {
            pool.in_place_scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                scope.spawn(move |_| drop(sender.send(work(context))));
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Ok(outcome) => return outcome.map_err(exception),
                        // The scope goes on to raise the panic.
                        Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("the work failed")),
                        Err(RecvTimeoutError::Timeout) => Python::attach(attend).inspect_err(|_| context.cancel())?,
                    }
                }
            })
        };
        let outcome = py.detach(wait);
        line.iter().try_for_each(|line| line.call_method0(py, "clear").map(drop))?;
        outcome
    }
}

/// An option as Python spells it.
pub fn keyword(flag: Flag) -> String {
    format!("`{}`", flag.name().replace('-', "_"))
}

pub fn message(error: &Error) -> String {
    let error = error.respelled(keyword);
    error.remedy().map_or(error.to_string(), |remedy| format!("{error}; {remedy}"))
}

pub fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Io(kind) => io::Error::new(kind, message(&error)).into(),
        ErrorKind::Download => PyConnectionError::new_err(message(&error)),
        _ => PyValueError::new_err(message(&error)),
    }
}

/// PyO3 raises a panic as a `BaseException`, which `except Exception` misses and a worker process cannot send
/// back. The class is this module's own, so changing it covers every call here and no other package.
pub fn make_panics_ordinary(module: &Bound<PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<PanicException>();
    class.setattr("__bases__", (module.py().get_type::<PyRuntimeError>(),))?;
    class.setattr("__module__", "sortal._native")?;
    module.add("PanicException", class)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    from_value(&serde_json::from_str(text).map_err(|cause| PyValueError::new_err(cause.to_string()))?)
}

/// An error names the key at fault.
pub fn from_value<T: DeserializeOwned>(value: &serde_json::Value) -> PyResult<T> {
    T::deserialize(value).map_err(|cause| {
        let fails_alone = |(key, own): &(&String, &serde_json::Value)| {
            T::deserialize(serde_json::json!({*key: own})).is_err_and(|alone| alone.to_string() == cause.to_string())
        };
        let culprit = value.as_object().into_iter().flatten().find(fails_alone);
        let plain = [
            ("a nonzero usize", "a whole number from 1 up"),
            ("usize", "a whole number"),
            ("u64", "a whole number"),
            ("u16", "a whole number from 0 to 65535"),
            ("f64", "a number"),
        ];
        let reworded = |text: String, (rust, plain): (&str, &str)| {
            text.replace(&format!("expected {rust}"), &format!("expected {plain}"))
        };
        let cause = plain.into_iter().fold(cause.to_string(), reworded);
        PyValueError::new_err(culprit.map_or(cause.clone(), |(key, _)| format!("{key}: {cause}")))
    })
}
