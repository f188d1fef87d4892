//! What a learner tells the search for its hyperparameters.

use std::any::Any;

use serde_json::Value;
use sortal_core::Result;

use super::Problem;
use super::learner::two_digits;

/// What a fit leaves behind to speed up the next one on the same rows.
#[derive(Default)]
pub struct WarmStart(Option<Box<dyn Any + Send>>);

impl WarmStart {
    pub(crate) fn get_or_insert<T: Any + Send>(&mut self, make: impl FnOnce() -> T) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(make())).downcast_mut().expect("a warm start serves one kind of model")
    }

    pub(crate) fn get_or_try_insert<T: Any + Send>(&mut self, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        let fresh = self.0.is_none().then(make).transpose()?;
        Ok(self.get_or_insert(|| fresh.expect("it was made if there was none")))
    }
}

/// How the values of a hyperparameter are searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Walk {
    /// From the first value on, each fit starting from the last, for at least this many steps.
    Path { min_steps: usize },
    /// Up or down from this place, for as long as that helps.
    From(usize),
}

/// A hyperparameter to tune, and its values.
#[derive(Clone)]
pub struct Grid {
    pub(crate) key: &'static str,
    pub(crate) values: Vec<Value>,
    pub(crate) walk: Walk,
}

impl Grid {
    pub(crate) fn new<T: Into<Value>>(key: &'static str, values: impl IntoIterator<Item = T>, walk: Walk) -> Self {
        Self { key, values: values.into_iter().map(Into::into).collect(), walk }
    }

    /// C from a strong penalty to a weak one, in units that suit the features' scale.
    pub(crate) fn penalty_path(problem: &Problem, min_steps: usize) -> Self {
        let spread = problem.spread();
        Self::new("C", (-3..=10).map(|power| two_digits(4f64.powi(power) / spread)), Walk::Path { min_steps })
    }
}

/// How a learner wants to be validated.
#[derive(Clone, Copy, Default)]
pub struct Validating {
    /// The most rows that it wants held out of its training rows, to stop early on.
    pub(crate) stopping_rows: usize,
    /// If it is not to be fitted again on all rows: the number of folds, whose models are then kept.
    pub(crate) fold_models: Option<usize>,
}
