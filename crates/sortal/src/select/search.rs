//! Tunes one candidate by the log loss of its held-out scores.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sortal_core::flags::MODEL;
use sortal_core::matrix::Matrix;
use sortal_core::{Context, Error, ErrorKind, Result, Task, Unit, parallel};

use super::Request;
use super::candidates::{Candidate, Encoding};
use super::ensemble::Pipeline;
use super::fitting::{Fitting, Weighting};
use crate::calibrate::pooling::{Biases, Pooling};
use crate::features::Style;
use crate::split::HeldOut;
use crate::split::{Fold, Rows, Validation};

use crate::metrics::{row_losses, weighted_mean};
use crate::models::cost::Size;
use crate::models::learner::{Budget, Grid, Params, Walk, WarmStart};

/// A fold with its features fitted on its training rows.
pub struct EncodedFold<'a> {
    fitting: Fitting,
    validation: Rows<'a, Validation>,
    validation_x: Matrix,
}

impl<'a> EncodedFold<'a> {
    pub fn new(fold: &Fold<'a>, encoding: Encoding, weighting: Weighting, context: &Context) -> Result<Self> {
        let fitting = Fitting::new(&fold.training, encoding, weighting, context)?;
        let validation_x = fitting.encoder.transform(&fold.validation.view());
        Ok(Self { fitting, validation: fold.validation.clone(), validation_x })
    }

    pub fn grids(&self, candidate: &Candidate) -> Result<Vec<Grid>> {
        candidate.family.grids(&candidate.fixed, &self.fitting.problem())
    }
}

/// Settings that were tried, and their held-out log loss.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tried {
    pub settings: Params,
    pub log_loss: f64,
}

/// One choice of settings, scored on every fold.
pub struct Trial {
    pub params: Params,
    pub loss: f64,
    /// For each head.
    pub held_out: Vec<HeldOut>,
    /// Every fold's model if the candidate keeps those. Otherwise the first, which serves if there is no time to fit again.
    pub models: Vec<Pipeline>,
    /// About what fitting on all rows will take.
    pub refit_time: Duration,
    /// The same by the cost model.
    pub refit_cost: f64,
}

pub struct Outcome {
    pub best: Trial,
    pub tried: Vec<Tried>,
    /// The tuned settings that do not lie along a path.
    pub settled: Params,
    /// Whether the time limit ended it.
    pub was_cut_short: bool,
    /// Whether its allowance ended it on its first path, where the loss was still falling.
    pub is_unfinished: bool,
    /// By the cost model.
    pub spent: f64,
    /// The rows that the first fold fitted on, and those that it stopped on.
    pub fold_rows: [usize; 2],
}

pub struct Search<'a> {
    pub candidate: &'a Candidate,
    pub folds: &'a [EncodedFold<'a>],
    /// The share of all training rows that a fold trains on.
    pub share: f64,
    pub request: &'a Request,
    /// Whether to finish one trial even after the deadline, as there is nothing else to show.
    pub insists: bool,
    /// What it may spend, by the cost model.
    pub allowance: f64,
    /// Whether that must also pay for fitting its best settings on all rows.
    pub pays_refit: bool,
    /// The lowest loss of the candidates before it.
    pub rival: f64,
    pub context: &'a Context,
}

/// What a search has found so far.
struct Findings {
    best: Option<Trial>,
    tried: Vec<Tried>,
    task: Task,
    expected: u64,
    /// Absent where there is no allowance to keep to.
    size: Option<Size>,
    spent: f64,
    ran_out: bool,
    is_unfinished: bool,
}

impl Search<'_> {
    /// `None` if time or its allowance ran out before any result.
    pub fn run(&self, stage: &str) -> Result<Option<Outcome>> {
        let (mut paths, grids): (Vec<Grid>, Vec<Grid>) =
            self.folds[0].grids(self.candidate)?.into_iter().partition(|grid| matches!(grid.walk, Walk::Path { .. }));
        let path = paths.pop();
        let expected = (1 + 3 * grids.iter().filter(|grid| grid.values.len() > 1).count() as u64)
            * if path.is_some() { 8 } else { 1 };
        let task = self.context.task(&format!("{stage} {}", self.candidate.id), expected, Unit::Items);
        let size = self.allowance.is_finite().then(|| self.folds[0].fitting.size());
        let mut findings = Findings {
            best: None,
            tried: Vec::new(),
            task,
            expected,
            size,
            spent: 0.0,
            ran_out: false,
            is_unfinished: false,
        };
        let was_cut_short = match self.climb(&grids, path.as_ref(), &mut findings) {
            Err(error) if error.kind() == ErrorKind::OutOfTime => true,
            other => other.map(|()| false)?,
        };
        let Findings { best, tried, spent, is_unfinished, .. } = findings;
        Ok(best.map(|best| {
            let settled = grids.iter().map(|grid| (grid.key.into(), best.params[grid.key].clone())).collect();

            Outcome { best, tried, settled, was_cut_short, is_unfinished, spent, fold_rows: self.folds[0].fitting.rows }
        }))
    }

    /// A smaller share of the loss is no gain: following it would chase noise.
    fn least_gain(&self) -> f64 {
        0.3 / (self.folds.iter().map(|fold| fold.validation.count()).sum::<usize>() as f64).sqrt().max(10.0)
    }

    /// Moves along one grid at a time for as long as that helps.
    fn climb(&self, grids: &[Grid], path: Option<&Grid>, findings: &mut Findings) -> Result<()> {
        let mut places: Vec<usize> =
            grids.iter().map(|grid| if let Walk::From(start) = grid.walk { start } else { 0 }).collect();
        let mut visited = vec![places.clone()];
        let mut loss_at = |places: &[usize]| {
            let mut params = self.candidate.fixed.clone();
            params.extend(grids.iter().zip(places).map(|(grid, &place)| (grid.key.into(), grid.values[place].clone())));
            self.walk(params, path, findings)
        };
        let mut loss = loss_at(&places)?;
        // The first settings of trees are near their best, so a wide gap will not be closed.
        if self.candidate.family.style == Style::Typed && loss > 1.12 * self.rival {
            return Ok(());
        }
        for (index, grid) in [grids, grids].iter().flat_map(|grids| grids.iter().enumerate()) {
            for step in [1, -1] {
                while let Some(place) =
                    places[index].checked_add_signed(step).filter(|&place| place < grid.values.len())
                {
                    let mut next = places.clone();
                    next[index] = place;
                    if visited.contains(&next) {
                        break;
                    }
                    visited.push(next.clone());
                    let next_loss = loss_at(&next)?;
                    if next_loss > loss * (1.0 - self.least_gain()) {
                        break;
                    }
                    (places, loss) = (next, next_loss);
                }
            }
        }
        Ok(())
    }

    /// The lowest loss along the path, each fit starting from the one before.
    fn walk(&self, mut params: Params, path: Option<&Grid>, findings: &mut Findings) -> Result<f64> {
        let mut warm_starts: Vec<Vec<WarmStart>> = self.folds.iter().map(|fold| fold.fitting.cold_starts()).collect();
        let started = Instant::now();
        let Some(Grid { key, values, walk: Walk::Path { min_steps } }) = path else {
            return self.try_settings(&params, None, &mut warm_starts, started, findings);
        };
        let is_first = findings.best.is_none();
        let mut lowest = f64::INFINITY;
        let mut idle_steps = 0;
        for (step, value) in values.iter().enumerate() {
            let before = (step > 0).then(|| params.clone());
            params.insert(key.to_string(), value.clone());
            let loss = self.try_settings(&params, before.as_ref(), &mut warm_starts, started, findings)?;
            findings.is_unfinished |= findings.ran_out && is_first && idle_steps == 0;
            idle_steps = if loss < lowest * (1.0 - self.least_gain() / 2.0) { 0 } else { idle_steps + 1 };
            lowest = lowest.min(loss);
            if findings.ran_out || (step + 1 >= *min_steps && (idle_steps >= 2 || loss > lowest * 1.02)) {
                break;
            }
        }
        Ok(lowest)
    }

    /// Each fold's held-out scores and model.
    fn fit_folds(
        &self,
        params: &Params,
        warm_starts: &mut [Vec<WarmStart>],
        context: &Context,
    ) -> Result<Vec<(Vec<HeldOut>, Pipeline)>> {
        let fit = |fold: &EncodedFold, warm_starts: &mut [WarmStart], budget: &Budget| {
            let model = fold.fitting.fit(self.candidate, params, warm_starts, budget)?;
            Ok((fold.validation.scored(model.scores_of_features(&fold.validation_x)), model))
        };
        if self.candidate.fold_models.is_none() || (self.context.deadline().is_none() && self.folds.len() > 1) {
            let budget = Budget::unlimited(context);
            return parallel::try_map(self.folds.iter().zip(warm_starts), |(fold, warm_starts)| {
                fit(fold, warm_starts, &budget)
            });
        }
        // These models ship, so each gets an even part of the time that is left.
        let mut fits = Vec::new();
        for (fold, warm_starts) in self.folds.iter().zip(warm_starts) {
            let now = Instant::now();
            let left = (self.folds.len() - fits.len()) as u32;
            let deadline = self.context.deadline().map(|end| now + end.saturating_duration_since(now) / left);
            let checkpoints = self.request.checkpoints.as_deref().filter(|_| self.folds.len() == 1);
            fits.push(fit(fold, warm_starts, &Budget { context, deadline, checkpoints })?);
        }
        Ok(fits)
    }

    /// The loss, which is infinite if the allowance does not reach. `before` is the last step on the same path.
    fn try_settings(
        &self,
        params: &Params,
        before: Option<&Params>,
        warm_starts: &mut [Vec<WarmStart>],
        started: Instant,
        findings: &mut Findings,
    ) -> Result<f64> {
        let insists = self.insists && findings.best.is_none();
        let context = if insists { self.context.until(None) } else { self.context.clone() };
        context.check()?;
        let of_folds = for_folds(self.candidate, params, self.share);
        let cost_of = |params: &Params, before: Option<&Params>| {
            findings.size.as_ref().map_or(Ok(0.0), |size| self.candidate.family.cost(size, params, before))
        };
        let cost = self.folds.len() as f64 * cost_of(&of_folds, before)?;
        let refit_cost = if self.pays_refit { cost_of(params, None)? / self.share } else { 0.0 };
        findings.ran_out |= !insists && findings.spent + cost + refit_cost > self.allowance;
        if findings.ran_out {
            return Ok(f64::INFINITY);
        }
        findings.spent += cost;
        let fits = self.fit_folds(&of_folds, warm_starts, &context)?;
        let (by_fold, mut models): (Vec<_>, Vec<_>) = fits.into_iter().unzip();
        let held_out = HeldOut::joined(by_fold);
        if self.candidate.fold_models.is_none() {
            models.truncate(1);
        }
        let loss = mean_loss(&held_out, self.request.calibrates);
        if !loss.is_finite() {
            return Err(Error::input(format!("{} gave scores that are not finite", self.candidate.id))
                .help(format!("try another {MODEL}")));
        }
        findings.tried.push(Tried { settings: params.clone(), log_loss: loss });
        findings.task.set_total(findings.expected.max(findings.tried.len() as u64 + 1));
        findings.task.advance(1);
        // Later settings tend to cost more, so they must gain a little to replace earlier ones.
        if findings.best.as_ref().is_none_or(|best| loss < best.loss * (1.0 - self.least_gain() / 10.0)) {
            let refit_time = started.elapsed().mul_f64(1.2 / (self.share.powi(2) * self.folds.len() as f64));
            findings.best = Some(Trial { params: params.clone(), loss, held_out, models, refit_time, refit_cost });
        }
        Ok(loss)
    }
}

/// A fold with this `share` of the rows gets the final model's penalty per row, so that their scores have one scale.
pub fn for_folds(candidate: &Candidate, params: &Params, share: f64) -> Params {
    let mut params = params.clone();
    if let Some(c) = params.get("C").and_then(Value::as_f64) {
        params["C"] = (c / share).into();
    }
    for (key, value) in (candidate.family.rough)().as_object().into_iter().flatten() {
        params.entry(key).or_insert(value.clone());
    }
    params
}

/// The simplest calibration that suits the scores.
pub fn scaling(held_out: &HeldOut) -> Pooling {
    Pooling::fit(&[held_out], if held_out.classes() == 2 { Biases::Shrunk } else { Biases::None })
}

pub fn rescaled(held_out: &HeldOut) -> HeldOut {
    held_out.with_values(scaling(held_out).apply(&[&held_out.values]))
}

fn mean_loss(heads: &[HeldOut], calibrates: bool) -> f64 {
    let loss = |head: &HeldOut| {
        weighted_mean(&if calibrates { row_losses(&rescaled(head)) } else { row_losses(head) }, &head.targets.weights)
    };
    heads.iter().map(loss).sum::<f64>() / heads.len() as f64
}
