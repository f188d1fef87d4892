//! How the leading model's loss depends on its regularisation, and on the number of training rows.
//! The curves only describe: they are drawn after every choice is made.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::{Context, Result, parallel};

use super::candidates::Candidate;
use super::ensemble::Pipeline;
use super::fitting::{Fitting, Weighting};
use super::search::{for_folds, scaling};
use crate::metrics::{lead, weighted_mean};
use crate::models::learner::{Budget, Params, Walk};
use crate::split::HeldOut;
use crate::split::{Fold, Rows, Training};
use crate::stats::softmax;

/// Folds are used until they hold out this many rows, and no more than that many of each.
const ENOUGH_HELD_OUT: usize = 500;
const MAX_HELD_OUT: usize = 2000;
const MAX_SCORED_TRAINING: usize = 600;
const REGULARISATION_ROWS: usize = 2500;
/// No model is fitted on more rows than this for the learning curve alone.
const MAX_LEARNING_ROWS: usize = 8000;
/// The settings that restrain a model, each with whether a larger value restrains it more.
const RESTRAINTS: [(&str, bool); 8] = [
    ("C", false),
    ("max_iter", false),
    ("shrinkage", true),
    ("n_components", false),
    ("n_neighbors", true),
    ("min_samples_leaf", true),
    ("var_floor", true),
    ("alpha", true),
];

/// The log loss at one value of a setting, or at one number of rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Losses {
    pub at: f64,
    pub training: f64,
    pub held_out: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Regularisation {
    pub setting: String,
    pub chosen: Option<f64>,
    /// The training rows of each fit.
    pub rows: usize,
    /// The most restrained first.
    pub losses: Vec<Losses>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Learning {
    pub losses: Vec<Losses>,
    /// The share of the held-out loss that a doubling of the rows removed, at the curve's end.
    pub gain: f64,
    /// Whether that gain is both beyond noise and worth having.
    pub wants_more_rows: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LossCurves {
    pub model: String,
    pub regularisation: Option<Regularisation>,
    pub learning: Option<Learning>,
}

/// The member with the largest share of the chosen model.
pub struct Leader {
    pub(super) candidate: Candidate,
    pub(super) params: Params,
    pub(super) weighting: Weighting,
    /// As it was fitted on the first fold.
    pub(super) first: Pipeline,
    /// The number of rows that its settings are meant for.
    pub(super) rows: usize,
}

/// One model's scores of some rows that it was fitted on, and of the held-out rows.
struct Scored {
    training: Vec<crate::split::Scores<Training>>,
    held_out: Vec<HeldOut>,
}

impl Scored {
    fn new(model: &Pipeline, fold: &Fold, context: &Context) -> Self {
        let own = fold.training.sample(MAX_SCORED_TRAINING, &mut context.rng("scored training rows"));
        let held_out = &fold.validation;
        Self {
            training: own.scored(model.scores(&own.view())),
            held_out: held_out.scored(model.scores(&held_out.view())),
        }
    }

    fn join(mut self, more: Self) -> Self {
        self.training.iter_mut().zip(&more.training).for_each(|(head, more)| head.extend(more));
        self.held_out.iter_mut().zip(&more.held_out).for_each(|(head, more)| head.extend(more));
        self
    }

    /// Both sides get the scale that suits the held-out rows. Also gives each held-out row's loss.
    fn losses(&self, at: f64) -> (Losses, Vec<f64>) {
        let own = &self.training[0].targets;
        let held = &self.held_out[0].targets;
        let mut sums = [vec![0.0; own.labels.len()], vec![0.0; held.labels.len()]];
        for (training, held_out) in self.training.iter().zip(&self.held_out) {
            let scale = scaling(held_out);
            let sides = [(&training.values, &training.targets), (&held_out.values, &held_out.targets)];
            for (sums, (values, targets)) in sums.iter_mut().zip(sides) {
                for ((sum, row), &label) in
                    sums.iter_mut().zip(scale.apply(&[values]).iter_rows_mut()).zip(&targets.labels)
                {
                    let given = row[label as usize];
                    *sum += (softmax(row) - given) / self.held_out.len() as f64;
                }
            }
        }
        let [training, held_out] = sums;
        let mean = weighted_mean(&held_out, &held.weights);
        (Losses { at, training: weighted_mean(&training, &own.weights), held_out: mean }, held_out)
    }
}

impl Leader {
    /// `folds` are those that it was chosen on.
    pub fn curves(&self, folds: &[Fold], context: &Context) -> Result<LossCurves> {
        let rng = &mut context.rng("curves");
        let folds: Vec<Fold> = folds
            .iter()
            .take(ENOUGH_HELD_OUT.div_ceil(folds[0].validation.count()))
            .map(|fold| Fold { validation: fold.validation.sample(MAX_HELD_OUT, rng), ..fold.clone() })
            .collect();
        Ok(LossCurves {
            model: self.candidate.id.into(),
            regularisation: self.regularisation(&with_rows(&folds, REGULARISATION_ROWS, context), context)?,
            learning: self.learning(&folds, context)?,
        })
    }

    /// Its scores of a fold's validation rows, once it has been fitted on the others.
    pub fn held_out(&self, fold: &Fold, context: &Context) -> Result<Vec<HeldOut>> {
        let model = self.fitting(&fold.training, context)?.fit_once(&self.candidate, &self.params, context)?;
        Ok(fold.validation.scored(model.scores(&fold.validation.view())))
    }

    fn fitting(&self, training: &Rows<Training>, context: &Context) -> Result<Fitting> {
        Fitting::new(training, self.candidate.encoding, self.weighting, context)
    }

    fn regularisation(&self, folds: &[Fold], context: &Context) -> Result<Option<Regularisation>> {
        let fittings = parallel::try_map(folds.iter(), |fold| self.fitting(&fold.training, context))?;
        let mut open = self.candidate.fixed.clone();
        // Only these settings change which others a family tunes, and how.
        open.retain(|key, _| ["kernel", "penalty", "l1_ratio"].contains(&key.as_str()));
        let grids = self.candidate.family.grids(&open, &fittings[0].problem())?;
        let grid_of = |&(key, restrains): &(&str, bool)| {
            grids.iter().find(|grid| grid.key == key && grid.values.len() > 2).map(|grid| (grid, restrains))
        };
        let Some((grid, larger_restrains)) = RESTRAINTS.iter().find_map(grid_of) else { return Ok(None) };
        let mut values = grid.values.clone();
        let number = |value: &Value| value.as_f64().unwrap_or_default();
        let chosen = self.params.get(grid.key).filter(|value| (1e-12..1e12).contains(&number(value)));
        values.extend(chosen.cloned());
        values.sort_by(|a, b| number(a).total_cmp(&number(b)));
        values.dedup_by(|a, b| number(a) == number(b));
        if larger_restrains {
            values.reverse();
        }
        // The far end of a path is slow to fit, and shows nothing new.
        let (before, after) = if matches!(grid.walk, Walk::Path { .. }) { (4, 2) } else { (3, 3) };
        let middle = values.iter().position(|value| Some(number(value)) == chosen.map(number)).unwrap_or(before);
        let values = &values[middle.saturating_sub(before)..values.len().min(middle.max(2) + after + 1)];

        let walk = |(fold, fitting): (&Fold, &Fitting)| {
            let mut warm_starts = fitting.cold_starts();
            let step = |value: &Value| {
                if !matches!(grid.walk, Walk::Path { .. }) {
                    warm_starts = fitting.cold_starts();
                }
                let mut params = self.params.clone();
                params.insert(grid.key.into(), value.clone());
                let params = for_folds(&self.candidate, &params, 1.0);
                Ok(Scored::new(
                    &fitting.fit(&self.candidate, &params, &mut warm_starts, &Budget::unlimited(context))?,
                    fold,
                    context,
                ))
            };
            values.iter().map(step).collect::<Result<Vec<_>>>()
        };
        let by_fold = parallel::try_map(folds.iter().zip(&fittings), walk)?;
        let joined =
            by_fold.into_iter().reduce(|all, more| all.into_iter().zip(more).map(|(a, b)| a.join(b)).collect());
        Ok(Some(Regularisation {
            setting: grid.key.into(),
            chosen: chosen.map(number),
            rows: folds[0].training.count(),
            losses: joined.iter().flatten().zip(values).map(|(scored, value)| scored.losses(number(value)).0).collect(),
        }))
    }

    fn learning(&self, folds: &[Fold], context: &Context) -> Result<Option<Learning>> {
        let all = folds[0].training.count();
        let mut steps: Vec<Vec<Fold>> =
            [4, 2, 1].map(|part| with_rows(folds, (all / 2).min(MAX_LEARNING_ROWS) / part, context)).into();
        steps.push(folds.to_vec());
        // A sample keeps a few rows of every class, and so may be hardly smaller than the next.
        steps.reverse();
        steps.dedup_by(|smaller, larger| 3 * smaller[0].training.count() > 2 * larger[0].training.count());
        steps.reverse();
        let score = |folds: &Vec<Fold>| {
            let fit = |(index, fold): (usize, &Fold)| {
                if index == 0 && fold.training.count() == all {
                    return Ok(Scored::new(&self.first, fold, context));
                }
                let fitting = self.fitting(&fold.training, context)?;
                let params = for_folds(&self.candidate, &self.params, all as f64 / self.rows as f64);
                Ok(Scored::new(&fitting.fit_once(&self.candidate, &params, context)?, fold, context))
            };
            let scored = parallel::try_map(folds.iter().enumerate(), fit)?;
            Ok(scored.into_iter().reduce(Scored::join).map(|all| (all.losses(folds[0].training.count() as f64), all)))
        };
        let points: Vec<_> = parallel::try_map(steps.iter(), score)?.into_iter().flatten().collect();
        let [.., ((before, losses_before), _), ((last, losses), scored)] = &points[..] else { return Ok(None) };
        let gain = 1.0 - (last.held_out / before.held_out.max(1e-12)).powf((last.at / before.at).log2().recip());
        let is_clear = lead(losses, losses_before, &scored.held_out[0].targets) > 1.5;
        Ok(Some(Learning {
            wants_more_rows: is_clear && gain > 0.03,
            gain,
            losses: points.iter().map(|((losses, _), _)| losses.clone()).collect(),
        }))
    }
}

/// The same folds with about this many training rows.
fn with_rows<'a>(folds: &[Fold<'a>], rows: usize, context: &Context) -> Vec<Fold<'a>> {
    let fewer =
        |fold: &Fold<'a>| Fold { training: fold.training.sample(rows, &mut context.rng("fewer rows")), ..fold.clone() };
    folds.iter().map(fewer).collect()
}
