//! Any family's model, made to cope with classes that its rows lack.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result};

use super::Multiclass;
use super::family::Fitted;
use super::learner::{Fit, Names, Problem, Scorer, WarmStart};
use super::problem::Relabelled;
use crate::optim::lbfgs::Convergence;

/// How far below the least likely class an absent one scores.
const ABSENT_GAP: f64 = 5.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Classifier {
    classes: usize,
    /// The classes that had rows.
    present: Vec<usize>,
    /// Absent if only one had.
    model: Option<Fitted>,
}

impl Classifier {
    pub fn fitted(&self) -> Option<&Fitted> {
        self.model.as_ref()
    }

    /// The fitted model and its own numbers for two classes, if both had rows.
    pub fn among_present(&self, [class, other]: [usize; 2]) -> Option<(&Fitted, [usize; 2])> {
        Some((self.fitted()?, [self.present.binary_search(&class).ok()?, self.present.binary_search(&other).ok()?]))
    }

    /// Of the names of all classes, those that the fitted model knows.
    pub fn present_names(&self, classes: &[String]) -> Vec<String> {
        self.present.iter().map(|&class| classes[class].clone()).collect()
    }

    /// Around a model whose rows had every class.
    pub fn of_all(classes: usize, model: Fitted) -> Self {
        Self { classes, present: (0..classes).collect(), model: Some(model) }
    }

    pub(super) fn fit(
        multiclass: Multiclass,
        training: &Problem,
        validation: Option<&Problem>,
        warm_start: &mut WarmStart,
        fit: Fit,
    ) -> Result<Self> {
        let classes = training.classes;
        let totals = training.class_totals();
        let present: Vec<usize> = (0..classes).filter(|&class| totals[class] > 0.0).collect();
        let model = if present.len() == classes {
            Some(multiclass.fit_with(training, validation, warm_start, fit)?)
        } else if present.len() > 1 {
            let labels: Vec<_> =
                (0..classes).map(|class| present.binary_search(&class).ok().map(|at| at as u32)).collect();
            let training = Relabelled::new(training, &labels, present.len());
            let validation = validation.map(|problem| Relabelled::new(problem, &labels, present.len()));
            let validation = validation.as_ref().map(Relabelled::problem);
            Some(multiclass.fit_with(&training.problem(), validation.as_ref(), warm_start, fit)?)
        } else {
            None
        };
        Ok(Self { classes, present, model })
    }
}

impl Scorer for Classifier {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        let known = self.model.as_ref().map_or_else(|| Dense::zeros(x.rows(), 1), |model| model.scores(x));
        if self.present.len() == self.classes {
            return known;
        }
        let mut scores = Dense::zeros(x.rows(), self.classes);
        for (scores, known) in scores.iter_rows_mut().zip(known.iter_rows()) {
            scores.fill(known.iter().copied().fold(f64::INFINITY, f64::min) - ABSENT_GAP);
            self.present.iter().zip(known).for_each(|(&class, &score)| scores[class] = score);
        }
        scores
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let is_ordered =
            self.present.is_sorted_by(|a, b| a < b) && self.present.last().is_some_and(|&last| last < classes);
        Error::unless_sound(
            self.classes == classes && is_ordered && self.model.is_some() == (self.present.len() > 1),
            "the classes",
        )?;
        self.model.as_ref().map_or(Ok(()), |model| model.check(features, self.present.len()))
    }

    fn convergence(&self) -> Option<Convergence> {
        self.model.as_ref()?.convergence()
    }

    fn holds(&self) -> Option<String> {
        self.model.as_ref()?.holds()
    }

    fn details(&self, names: &Names) -> Value {
        let classes = self.present_names(&names.classes);
        self.model.as_ref().map_or(json!({}), |model| model.details(&Names { classes, ..names.clone() }))
    }
}
