//! Many classes from a model of two: each against the rest, or each pair against each other.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result, parallel};

use super::Fitted;
use super::learner::{Fit, Learner, Names, Problem, Scorer, WarmStart};
use super::problem::Relabelled;
use crate::optim::lbfgs::Convergence;
use crate::stats::{argmax, softplus};

/// How a model deals with more than two classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Multiclass {
    /// In its own way.
    #[default]
    Native,
    /// One model for each class against the rest.
    Ovr,
    /// One model for each pair of classes.
    Ovo,
}

/// (0, 1), (0, 2), ..., (1, 2), ...
pub fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// Log probabilities from the log odds for the first class of each pair (Price et al., 1995).
/// A class that wins all its duels comes first; otherwise the margins decide, never the order.
pub fn couple(log_odds: impl Iterator<Item = f64>, scores: &mut [f64]) {
    let mut against = vec![0.0; scores.len()];
    let mut wins = vec![0; scores.len()];
    for ((first, second), log_odds) in pairs(scores.len()).zip(log_odds) {
        let odds = log_odds.clamp(-500.0, 500.0).exp();
        against[first] += odds.recip();
        against[second] += odds;
        wins[first] += usize::from(log_odds > 0.0);
        wins[second] += usize::from(log_odds < 0.0);
    }
    scores.iter_mut().zip(against).for_each(|(score, against)| *score = -f64::ln_1p(against));
    if let Some(unbeaten) =
        wins.iter().position(|&wins| wins + 1 == scores.len()).filter(|&class| class != argmax(scores))
    {
        scores[unbeaten] = scores[argmax(scores)] + 1e-3;
    }
}

/// Two-class models that together score many classes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reduction {
    by_pairs: bool,
    classes: usize,
    models: Vec<Fitted>,
}

impl Multiclass {
    /// Fits `learner` to `problem` in this way.
    pub fn fit(self, learner: &impl Learner, problem: &Problem, context: &Context) -> Result<Fitted> {
        self.fit_with(problem, None, &mut WarmStart::default(), &|problem, _, _| {
            Ok(learner.fit(problem, context)?.into())
        })
    }

    pub(super) fn fit_with(
        self,
        problem: &Problem,
        validation: Option<&Problem>,
        warm_start: &mut WarmStart,
        fit: Fit,
    ) -> Result<Fitted> {
        if self == Self::Native || problem.classes == 2 {
            return fit(problem, validation, warm_start);
        }
        let by_pairs = self == Self::Ovo;
        let duels = duels(by_pairs, problem.classes);
        let fit_duel = |(&(negative, positive), warm_start): (&(Option<usize>, usize), &mut WarmStart)| {
            let takes_part = |class: usize| class == positive || negative.is_none_or(|negative| class == negative);
            let labels: Vec<_> =
                (0..problem.classes).map(|class| takes_part(class).then_some(u32::from(class == positive))).collect();
            let validation = validation.map(|problem| Relabelled::new(problem, &labels, 2));
            let validation = validation.as_ref().map(Relabelled::problem);
            fit(&Relabelled::new(problem, &labels, 2).problem(), validation.as_ref(), warm_start)
        };
        let warm_starts: &mut Vec<WarmStart> =
            warm_start.get_or_insert(|| duels.iter().map(|_| WarmStart::default()).collect());
        let models = parallel::try_map(duels.iter().zip(warm_starts), fit_duel)?;
        Ok(Reduction { by_pairs, classes: problem.classes, models }.into())
    }
}

/// The negative class, or none for all the rest, and the positive class of each model.
fn duels(by_pairs: bool, classes: usize) -> Vec<(Option<usize>, usize)> {
    if by_pairs {
        pairs(classes).map(|(first, second)| (Some(first), second)).collect()
    } else {
        (0..classes).map(|class| (None, class)).collect()
    }
}

impl Scorer for Reduction {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        let log_odds = |model: &Fitted| model.scores(x).iter_rows().map(|scores| scores[1] - scores[0]).collect();
        let log_odds: Vec<Vec<f64>> = self.models.iter().map(log_odds).collect();
        let mut scores = Dense::zeros(x.rows(), self.classes);
        for (row, scores) in scores.iter_rows_mut().enumerate() {
            let for_negative = log_odds.iter().map(|model| -model[row]);
            if self.by_pairs {
                couple(for_negative, scores)
            } else {
                scores.iter_mut().zip(for_negative).for_each(|(score, against)| *score = -softplus(against))
            }
        }
        scores
    }

    fn check(&self, features: usize, classes: usize) -> Result<()> {
        let duels = if self.by_pairs { classes * (classes - 1) / 2 } else { classes };
        Error::unless_sound(self.classes == classes && self.models.len() == duels, "the two-class models")?;
        self.models.iter().try_for_each(|model| model.check(features, 2))
    }

    fn convergence(&self) -> Option<Convergence> {
        Convergence::of_all(self.models.iter().filter_map(|model| model.convergence()))
    }

    fn holds(&self) -> Option<String> {
        self.models[0].holds().map(|first| format!("in each of {} models, about {first}", self.models.len()))
    }

    fn details(&self, names: &Names) -> Value {
        let describe = |(&(negative, positive), model): (&(Option<usize>, usize), &Fitted)| {
            let classes = vec![
                negative.map_or("(the rest)".into(), |class| names.classes[class].clone()),
                names.classes[positive].clone(),
            ];
            json!({"classes": classes, "details": model.details(&Names { classes, ..names.clone() })})
        };
        let scheme = if self.by_pairs { "pair of classes" } else { "class against the rest" };
        let models: Value =
            duels(self.by_pairs, self.classes).iter().zip(&self.models).take(100).map(describe).collect();
        json!({"models": models, "text": [format!("{} models, one for each {scheme}", self.models.len())]})
    }
}
