//! Chooses and fits the model, using training rows alone.
//!
//! Candidates are tuned on a sample if the data is large; those that add something are scored on
//! the folds; the best, or a blend, is fitted again on all rows.

mod blend;
mod candidates;
mod curves;
mod leaderboard;
pub mod member;
mod search;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use rayon::prelude::*;
use sortal_core::{Context, Error, ErrorKind, Result, Unit};

use crate::data::scores::HeldOut;
use crate::data::split::{Fold, Rows, Training, Validation};
use crate::features::{Plan, Reduce, Style};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::{Params, Walk};
use crate::notice::Notice;
use crate::words::list;
use candidates::Candidate;
pub use curves::{Leader, Learning, LossCurves, Losses, Regularisation};
pub use leaderboard::Standing;
use member::{Ensemble, Fitting, Member, Weighting};
use search::{EncodedFold, Outcome, Search};
pub use search::{Tried, rescaled};

const FOLDS: usize = 5;
/// Folds are scored until they hold this many rows; more would change little.
const ENOUGH_HELD_OUT: usize = 6000;
/// Up to this many rows, tuning uses all folds.
const FEW_ROWS: usize = 2500;
/// Beyond that, tuning trains on samples of this size, in just enough folds to hold out that many.
const TUNING_ROWS: usize = 6000;
const TUNING_HELD_OUT: usize = 1500;

#[derive(Clone, Default)]
pub struct Request {
    /// `None` lets the data choose.
    pub family: Option<&'static Family>,
    pub fixed: Params,
    pub multiclass: Multiclass,
    pub reduce: Option<Reduce>,
    pub calibrates: bool,
    pub balances_classes: bool,
    /// Whether every row needs a held-out score.
    pub scores_all_rows: bool,
    pub deadline: Option<Instant>,
}

pub struct Selection<'a> {
    pub ensemble: Ensemble,
    /// For each head.
    pub held_out: Vec<HeldOut>,
    /// The folds whose validation rows, end to end, the held-out scores are of.
    pub folds: Vec<Fold<'a>>,
    pub leaderboard: Vec<Standing>,
    /// How the first member's features were made.
    pub plan: Plan,
    /// A network has curves of its own.
    pub leader: Option<Leader>,
}

impl<'a> Selection<'a> {
    /// Of a member that was fitted without the fold's validation rows.
    pub fn of(member: Member, fold: Fold<'a>) -> Self {
        let (ensemble, held) = (Ensemble { members: vec![member], pools: Vec::new() }, &fold.validation);
        let held_out = held.scored(ensemble.scores(held.frame(), held.rows()));
        let plan = Plan { style: Style::Scaled, max_terms: 0, reduce: None };
        Self { ensemble, held_out, folds: vec![fold], leaderboard: Vec::new(), plan, leader: None }
    }
}

pub fn too_few_rows() -> Error {
    Error::input("there are too few rows to check a model on")
        .help("give at least two different examples (or groups) of each class, and preferably ten or more")
}

/// What a round of the competition is called, and how it spends a time limit.
#[derive(Clone, Copy)]
struct Round {
    name: &'static str,
    /// Its share of the time that is left.
    portion: f64,
    /// Whether it must leave time to fit its winners again on all rows.
    precedes_refit: bool,
}

const TUNING: Round = Round { name: "Tuning", portion: 0.45, precedes_refit: false };
const SCORING: Round = Round { name: "Trying", portion: 0.95, precedes_refit: true };

/// A round's folds, encoded when a candidate first needs them.
struct Stage<'a> {
    round: Round,
    folds: Vec<Fold<'a>>,
    encoded: HashMap<Plan, Vec<EncodedFold<'a>>>,
}

impl<'a> Stage<'a> {
    fn new(round: Round, folds: Vec<Fold<'a>>) -> Self {
        Self { round, folds, encoded: HashMap::default() }
    }

    fn encoded(&mut self, plan: Plan, weighting: Weighting, context: &Context) -> Result<&[EncodedFold<'a>]> {
        if !self.encoded.contains_key(&plan) {
            let folds = self
                .folds
                .par_iter()
                .map(|fold| EncodedFold::new(fold, plan, weighting, context))
                .collect::<Result<_>>()?;
            self.encoded.insert(plan, folds);
        }
        Ok(&self.encoded[&plan])
    }
}

type Entrant = (Candidate, Outcome);

fn held_out_scores(entrants: &[Entrant]) -> Vec<&[HeldOut]> {
    entrants.iter().map(|(_, outcome)| &outcome.best.held_out[..]).collect()
}

fn lowest_loss(entrants: &[Entrant]) -> f64 {
    entrants.iter().map(|(_, outcome)| outcome.best.loss).fold(f64::INFINITY, f64::min)
}

struct Selector<'a> {
    training: &'a Rows<'a, Training>,
    request: &'a Request,
    weighting: Weighting,
    /// The share of the training rows in a fold.
    share: f64,
    context: &'a Context,
    /// Candidates that the time limit cut short.
    hurried: Vec<&'static str>,
}

/// `validation` takes the place of folds, if the data came with such a part.
pub fn select<'a>(
    training: &'a Rows<'a, Training>,
    validation: Option<Rows<'a, Validation>>,
    request: &'a Request,
    context: &'a Context,
    notices: &mut Vec<Notice>,
) -> Result<Selection<'a>> {
    let folds = match validation {
        Some(validation) => vec![Fold { training: training.clone(), validation }],
        None => cross_validation(training, request, context)?,
    };
    let weighting = Weighting::new(training.targets().weights.iter().sum::<f64>() / training.count() as f64, request);
    let share =
        folds.iter().map(|fold| fold.training.count()).sum::<usize>() as f64 / (folds.len() * training.count()) as f64;
    let mut selector = Selector { training, request, weighting, share, context, hurried: Vec::new() };
    let selection = selector.run(candidates::choose(training, request, notices)?, folds)?;
    selector.hurried.sort();
    selector.hurried.dedup();
    if !selector.hurried.is_empty() {
        let names = list(selector.hurried.iter().map(|name| name.to_string()), 9);
        notices.push(Notice::new(
            "time-limit",
            format!("The time limit cut short the work on {names}. More time may give a better model."),
        ));
    }
    Ok(selection)
}

fn cross_validation<'a>(training: &Rows<'a, Training>, request: &Request, context: &Context) -> Result<Vec<Fold<'a>>> {
    let mut folds = training.folds(FOLDS, &mut context.rng("folds"));
    if folds.is_empty() {
        return Err(too_few_rows());
    }
    let mut held = 0;
    folds.retain(|fold| {
        let is_needed = request.scores_all_rows || held < ENOUGH_HELD_OUT;
        held += fold.validation.count();
        is_needed
    });
    Ok(folds)
}

impl<'a> Selector<'a> {
    fn run(&mut self, mut candidates: Vec<Candidate>, folds: Vec<Fold<'a>>) -> Result<Selection<'a>> {
        let mut dropped = Vec::new();
        let mut fallback = None;
        if self.training.count() > FEW_ROWS {
            let rng = &mut self.context.rng("tuning sample");
            let sample = |fold: &Fold<'a>| Fold {
                training: fold.training.sample(TUNING_ROWS, rng),
                validation: fold.validation.sample(TUNING_ROWS / 2, rng),
            };
            let enough = TUNING_HELD_OUT.div_ceil(folds[0].validation.count());
            let mut tuning = Stage::new(TUNING, folds.iter().take(enough).map(sample).collect());
            let grids = tuning.encoded(candidates[0].plan, self.weighting, self.context)?[0].grids(&candidates[0])?;
            // A path is walked on the folds themselves, since its best point moves with the number of rows.
            if candidates.len() > 1
                || self.request.deadline.is_some()
                || grids.iter().any(|grid| matches!(grid.walk, Walk::From(_)))
            {
                let entrants = self.compete(&candidates, &mut tuning, true)?;
                let useful = blend::contributors(&held_out_scores(&entrants));
                let lowest = lowest_loss(&entrants);
                let goes_on = |index: usize| useful.contains(&index) || entrants[index].1.best.loss <= lowest * 1.02;
                let settle = |(candidate, outcome): &Entrant| Candidate {
                    fixed: candidate.fixed.clone().into_iter().chain(outcome.settled.clone()).collect(),
                    ..candidate.clone()
                };
                candidates =
                    (0..entrants.len()).filter(|&index| goes_on(index)).map(|index| settle(&entrants[index])).collect();
                dropped =
                    entrants.iter().map(|(candidate, outcome)| Standing::new(candidate.name, outcome, true)).collect();
                fallback = Some((entrants, tuning.folds));
            }
        }
        let mut scoring = Stage::new(SCORING, folds);
        let entrants = self.compete(&candidates, &mut scoring, fallback.is_none())?;
        drop(scoring.encoded);
        match fallback.filter(|(tuned, _)| is_better(tuned, &entrants)) {
            Some((tuned, folds)) => self.finish(tuned, folds, Vec::new()),
            None => self.finish(entrants, scoring.folds, dropped),
        }
    }

    /// Searches each candidate's settings within the round's portion of the time that is left.
    fn compete(&mut self, candidates: &[Candidate], stage: &mut Stage<'a>, insists: bool) -> Result<Vec<Entrant>> {
        let Round { name, portion, precedes_refit } = stage.round;
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let end = self.request.deadline.map(|deadline| Instant::now() + left(deadline).mul_f64(portion));
        let folds = stage.folds.len() as f64;
        let (mut entrants, mut reserved) = (Vec::new(), Duration::ZERO);
        for (index, candidate) in candidates.iter().enumerate() {
            // Each may take twice its even part of what is left, less what fitting it again will need.
            let part = (2.0 / (candidates.len() - index + 1) as f64)
                * if precedes_refit { folds / (folds + 1.5) } else { 1.0 };
            let context =
                self.context.until(end.map(|end| Instant::now() + left(end).saturating_sub(reserved).mul_f64(part)));
            let insists = insists && entrants.is_empty();
            let outcome =
                match stage.encoded(candidate.plan, self.weighting, if insists { self.context } else { &context }) {
                    Ok(folds) => Search {
                        candidate,
                        folds,
                        share: self.share,
                        calibrates: self.request.calibrates,
                        insists,
                        context: &context,
                    }
                    .run(name)?,
                    Err(error) if error.kind() == ErrorKind::OutOfTime => None,
                    Err(error) => return Err(error),
                };
            self.hurried.extend(outcome.as_ref().is_none_or(|outcome| outcome.was_cut_short).then_some(candidate.name));
            if let Some(outcome) = outcome {
                reserved += if precedes_refit { outcome.best.refit_time } else { Duration::ZERO };
                entrants.push((candidate.clone(), outcome));
            }
        }
        Ok(entrants)
    }

    fn finish(
        &mut self,
        entrants: Vec<Entrant>,
        folds: Vec<Fold<'a>>,
        mut dropped: Vec<Standing>,
    ) -> Result<Selection<'a>> {
        let choice = blend::choose(&held_out_scores(&entrants));
        let mut leaderboard: Vec<Standing> =
            entrants.iter().map(|(candidate, outcome)| Standing::new(candidate.name, outcome, false)).collect();
        let mut members = Vec::new();
        for &(index, share) in &choice.members {
            leaderboard[index].share = share;
            let (candidate, Outcome { best, .. }) = &entrants[index];
            members.push(match self.refit(candidate, &best.params, &self.context.until(self.request.deadline)) {
                Err(error) if error.kind() == ErrorKind::OutOfTime => {
                    self.hurried.push(candidate.name);
                    Member { settings: best.params.clone(), ..best.member.clone() }
                }
                member => member?,
            });
        }
        dropped.retain(|early| leaderboard.iter().all(|standing| standing.model != early.model));
        leaderboard.extend(dropped);
        leaderboard.sort_by(|a, b| a.dropped_early.cmp(&b.dropped_early).then(a.log_loss.total_cmp(&b.log_loss)));
        let largest = choice.members.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |&(index, _)| index);
        let (candidate, Outcome { best, .. }) = &entrants[largest];
        Ok(Selection {
            leader: Some(Leader {
                candidate: candidate.clone(),
                params: best.params.clone(),
                weighting: self.weighting,
                first: best.member.clone(),
                rows: self.training.count(),
            }),
            ensemble: Ensemble { members, pools: choice.pools },
            held_out: choice.held_out,
            folds,
            leaderboard,
            plan: entrants[choice.members[0].0].0.plan,
        })
    }

    fn refit(&self, candidate: &Candidate, params: &Params, context: &Context) -> Result<Member> {
        let _task = context.task(&format!("Fitting {} on all rows", candidate.name), 0, Unit::Items);
        let fitting = Fitting::new(self.training, candidate.plan, self.weighting, context)?;
        fitting.fit(candidate, params, &mut fitting.cold_starts(), context)
    }
}

/// Whether the time limit left the folds with less to show than the sample had.
fn is_better(tuned: &[Entrant], scored: &[Entrant]) -> bool {
    let lowest = lowest_loss(tuned);
    let is_whole =
        |name: &str| scored.iter().any(|(candidate, outcome)| candidate.name == name && !outcome.was_cut_short);
    let best_is_whole =
        tuned.iter().any(|(candidate, outcome)| outcome.best.loss == lowest && is_whole(candidate.name));
    !best_is_whole && lowest < lowest_loss(scored)
}
