//! The rounds in which candidates are compared.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use sortal_core::{Context, ErrorKind, Result, Unit, parallel};

use super::candidates::{Candidate, Encoding, is_table, skipped_notice, unfinished_notice};
use super::fitting::{Fitting, Weighting};
use super::search::{EncodedFold, Outcome, Search};
use super::{Ensemble, Leader, Member, Pipeline, Request, Selection, Standing, blend};
use crate::models::learner::{Params, Walk};
use crate::notice::{Notice, NoticeKind};
use crate::split::{Fold, HeldOut, Rows, Training};
use crate::words::list;

/// Up to this many rows, tuning uses all folds.
const FEW_ROWS: usize = 2500;
/// Beyond that, tuning trains on samples of this size, in just enough folds to hold out that many.
const TUNING_ROWS: usize = 6000;
const TUNING_HELD_OUT: usize = 1500;
const TUNING_BALANCED: f64 = 100.0;

/// What a round of the competition is called, and how it spends the allowance and a time limit.
#[derive(Clone, Copy)]
struct Round {
    name: &'static str,
    /// Its share of what is left.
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
    encoded: HashMap<Encoding, Vec<EncodedFold<'a>>>,
}

impl<'a> Stage<'a> {
    fn new(round: Round, folds: Vec<Fold<'a>>) -> Self {
        Self { round, folds, encoded: HashMap::default() }
    }

    fn encoded(&mut self, encoding: Encoding, weighting: Weighting, context: &Context) -> Result<&[EncodedFold<'a>]> {
        if !self.encoded.contains_key(&encoding) {
            let folds =
                parallel::try_map(self.folds.iter(), |fold| EncodedFold::new(fold, encoding, weighting, context))?;
            self.encoded.insert(encoding, folds);
        }
        Ok(&self.encoded[&encoding])
    }
}

type Entrant = (Candidate, Outcome);

fn held_out_scores(entrants: &[Entrant]) -> Vec<&[HeldOut]> {
    entrants.iter().map(|(_, outcome)| &outcome.best.held_out[..]).collect()
}

fn lowest_loss(entrants: &[Entrant]) -> f64 {
    entrants.iter().map(|(_, outcome)| outcome.best.loss).fold(f64::INFINITY, f64::min)
}

pub struct Selector<'s, 'a> {
    training: &'s Rows<'a, Training>,
    request: &'s Request,
    weighting: Weighting,
    /// The share of the training rows in a fold.
    share: f64,
    context: &'s Context,
    /// Candidates that the time limit cut short.
    hurried: Vec<&'static str>,
    /// What is left to spend by the cost model, and the candidates that it did not reach to try.
    allowance: f64,
    skipped: Vec<&'static str>,
}

/// A round's results, and the folds that they were earned on.
struct Results<'a> {
    entrants: Vec<Entrant>,
    folds: Vec<Fold<'a>>,
}

impl<'s, 'a> Selector<'s, 'a> {
    pub fn new(training: &'s Rows<'a, Training>, folds: &[Fold], request: &'s Request, context: &'s Context) -> Self {
        let weighting =
            Weighting::new(training.targets().weights.iter().sum::<f64>() / training.count() as f64, request);
        let in_folds: usize = folds.iter().map(|fold| fold.training.count()).sum();
        let share = in_folds as f64 / (folds.len() * training.count()) as f64;
        let is_auto = request.family.is_none() && request.recipe.is_empty();
        let allowance =
            if is_auto { request.effort.allowance(training.count(), is_table(training)) } else { f64::INFINITY };
        Self { training, request, weighting, share, context, hurried: Vec::new(), allowance, skipped: Vec::new() }
    }

    pub fn run(
        mut self,
        candidates: Vec<Candidate>,
        skipped: Vec<&'static str>,
        folds: Vec<Fold<'a>>,
        notices: &mut Vec<Notice>,
    ) -> Result<Selection<'a>> {
        self.skipped = skipped;
        let tuned = self.tune(&candidates, &folds)?;
        let finalists = tuned.as_ref().map_or(candidates, |tuned| finalists(&tuned.entrants));
        let insists = tuned.is_none() || self.request.deadline.is_none();
        let best = tuned.iter().flat_map(|it| &it.entrants).min_by(|a, b| a.1.best.loss.total_cmp(&b.1.best.loss));
        let favourite = best.filter(|_| insists).map(|(candidate, _)| candidate.id);
        let scored = self.compete(&finalists, Stage::new(SCORING, folds), insists, favourite)?;
        let unfinished = scored.entrants.iter().filter(|(_, outcome)| outcome.is_unfinished);
        notices.extend(unfinished_notice(&Vec::from_iter(unfinished.map(|(candidate, _)| candidate.id))));
        let selection = match tuned {
            Some(tuned) if !insists && is_better(&tuned.entrants, &scored.entrants) => self.finish(tuned, &[])?,
            Some(tuned) => self.finish(scored, &tuned.entrants)?,
            None => self.finish(scored, &[])?,
        };
        notices.extend(skipped_notice(&self.skipped));
        self.hurried.sort();
        self.hurried.dedup();
        if !self.hurried.is_empty() {
            let names = list(self.hurried.iter().map(|id| id.to_string()), 9);
            let message = format!("The time limit cut short the work on {names}. More time may give a better model.");
            notices.push(Notice::new(NoticeKind::TimeLimit, message));
        }
        Ok(selection)
    }

    /// A first round on a sample, where the rows are many and there is something to settle.
    fn tune(&mut self, candidates: &[Candidate], folds: &[Fold<'a>]) -> Result<Option<Results<'a>>> {
        let is_settled =
            !self.request.recipe.is_empty() || candidates.iter().all(|candidate| candidate.fold_models.is_some());
        if self.training.count() <= FEW_ROWS || is_settled {
            return Ok(None);
        }
        let rng = &mut self.context.rng("tuning sample");
        let sample = |fold: &Fold<'a>| Fold {
            training: fold.training.weighted_sample(TUNING_ROWS, rng),
            validation: fold.validation.weighted_sample(TUNING_ROWS / 2, rng),
        };
        let enough = TUNING_HELD_OUT
            .max(super::rows_to_tell(TUNING_BALANCED, self.training))
            .div_ceil(folds[0].validation.count());
        let mut stage = Stage::new(TUNING, folds.iter().take(enough).map(sample).collect());
        let grids = stage.encoded(candidates[0].encoding, self.weighting, self.context)?[0].grids(&candidates[0])?;
        // A path is walked on the folds themselves, since its best point moves with the number of rows.
        let has_only_paths = grids.iter().all(|grid| matches!(grid.walk, Walk::Path { .. }));
        if candidates.len() == 1 && self.request.deadline.is_none() && has_only_paths {
            return Ok(None);
        }
        self.compete(candidates, stage, true, None).map(Some)
    }

    /// Searches each candidate's settings within the round's portion of the time that is left.
    /// If it `insists`, the first result is waited for even past the deadline, and so is the `favourite`'s.
    fn compete(
        &mut self,
        candidates: &[Candidate],
        mut stage: Stage<'a>,
        insists: bool,
        favourite: Option<&str>,
    ) -> Result<Results<'a>> {
        let Round { name, portion, precedes_refit } = stage.round;
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let end = self.request.deadline.map(|deadline| Instant::now() + left(deadline).mul_f64(portion));
        let folds = stage.folds.len() as f64;
        let mut entrants = Vec::new();
        let mut reserved = Duration::ZERO;
        let kept = self.allowance * (1.0 - portion);
        for (index, candidate) in candidates.iter().enumerate() {
            let needs_refit = precedes_refit && candidate.fold_models.is_none();
            // Each may take twice its even part of what is left, less what fitting it again will need.
            let even_part = 2.0 / (candidates.len() - index + 1) as f64;
            let part = even_part * if needs_refit { folds / (folds + 1.5) } else { 1.0 };
            let allowance = if kept.is_finite() { (self.allowance - kept) * even_part.max(0.6) } else { kept };
            let deadline = end.map(|end| Instant::now() + left(end).saturating_sub(reserved).mul_f64(part));
            let context = &self.context.until(deadline);
            let insists = (insists && entrants.is_empty()) || favourite == Some(candidate.id);
            let outcome =
                match stage.encoded(candidate.encoding, self.weighting, if insists { self.context } else { context }) {
                    Ok(folds) => {
                        let (share, request) = (self.share, self.request);
                        Search {
                            candidate,
                            folds,
                            share,
                            request,
                            insists,
                            allowance,
                            pays_refit: needs_refit,
                            rival: lowest_loss(&entrants),
                            context,
                        }
                        .run(name)?
                    }
                    Err(error) if error.kind() == ErrorKind::OutOfTime => None,
                    Err(error) => return Err(error),
                };
            stage.encoded.retain(|encoding, _| candidates[index + 1..].iter().any(|it| it.encoding == *encoding));
            match &outcome {
                None if context.check().is_ok() => self.skipped.push(candidate.id),
                Some(outcome) if !outcome.was_cut_short => {}
                _ => self.hurried.push(candidate.id),
            }
            if let Some(outcome) = outcome {
                self.allowance -= outcome.spent + outcome.best.refit_cost;
                if needs_refit {
                    reserved += outcome.best.refit_time;
                }
                entrants.push((candidate.clone(), outcome));
            }
        }
        Ok(Results { entrants, folds: stage.folds })
    }

    /// `earlier` are the entrants of the round before.
    fn finish(&mut self, Results { entrants, folds }: Results<'a>, earlier: &[Entrant]) -> Result<Selection<'a>> {
        let choice = blend::choose(&held_out_scores(&entrants), is_table(self.training));
        let mut leaderboard: Vec<Standing> =
            entrants.iter().map(|(candidate, outcome)| Standing::new(candidate.id, outcome, false)).collect();
        let mut members = Vec::new();
        let mut fitted = 0;
        for &(index, share) in &choice.members {
            leaderboard[index].share = share;
            let (member, rows) = self.member(&entrants[index].0, &entrants[index].1)?;
            members.push(member);
            fitted = fitted.max(rows);
        }
        let dropped =
            earlier.iter().filter(|(early, _)| entrants.iter().all(|(candidate, _)| candidate.id != early.id));
        leaderboard.extend(dropped.map(|(candidate, outcome)| Standing::new(candidate.id, outcome, true)));
        leaderboard.sort_by(|a, b| a.dropped_early.cmp(&b.dropped_early).then(a.log_loss.total_cmp(&b.log_loss)));
        // A network has curves of its own, which are shown where it stands alone.
        let is_network = |index: usize| entrants[index].1.best.models[0].heads.log.is_some();
        let by_share =
            choice.members.iter().max_by(|a, b| is_network(b.0).cmp(&is_network(a.0)).then(a.1.total_cmp(&b.1)));
        let largest = by_share.map_or(0, |&(index, _)| index);
        let (candidate, Outcome { best, fold_rows, .. }) = &entrants[largest];
        let leader = (!is_network(largest)).then(|| Leader {
            candidate: candidate.clone(),
            params: best.params.clone(),
            weighting: self.weighting,
            first: best.models[0].clone(),
            rows: self.training.count(),
        });
        Ok(Selection {
            leader,
            ensemble: Ensemble { members, pools: choice.pools },
            held_out: choice.held_out,
            folds,
            leaderboard,
            fold_rows: *fold_rows,
            fitted,
            plan: entrants[choice.members[0].0].0.encoding.plan,
        })
    }

    /// Also gives the number of rows that it was fitted on.
    fn member(&mut self, candidate: &Candidate, Outcome { best, fold_rows, .. }: &Outcome) -> Result<(Member, usize)> {
        let mut models = best.models.clone();
        let mut rows = if models.len() > 1 { self.training.count() } else { fold_rows[0] };
        if candidate.fold_models.is_none() {
            match self.refit(candidate, &best.params, &self.context.until(self.request.deadline)) {
                Err(error) if error.kind() == ErrorKind::OutOfTime => self.hurried.push(candidate.id),
                model => (models, rows) = (vec![model?], self.training.count()),
            }
        }
        let settings = models[0].heads.log.as_ref().map_or(&best.params, |log| &log.settings).clone();
        Ok((Member { id: candidate.id.into(), family: candidate.family.name.into(), settings, models }, rows))
    }

    fn refit(&self, candidate: &Candidate, params: &Params, context: &Context) -> Result<Pipeline> {
        let _task = context.task(&format!("Fitting {} on all rows", candidate.id), 0, Unit::Items);
        Fitting::new(self.training, candidate.encoding, self.weighting, context)?.fit_once(candidate, params, context)
    }
}

/// Those that add to a blend or are nearly the best, with their tuned settings fixed.
fn finalists(entrants: &[Entrant]) -> Vec<Candidate> {
    let useful = blend::contributors(&held_out_scores(entrants));
    let lowest = lowest_loss(entrants);
    let mut finalists = Vec::new();
    for (index, (candidate, outcome)) in entrants.iter().enumerate() {
        if useful.contains(&index) || outcome.best.loss <= lowest * 1.02 {
            let mut finalist = candidate.clone();
            finalist.fixed.extend(outcome.settled.clone());
            finalists.push(finalist);
        }
    }
    finalists
}

/// Whether the time limit left the folds with less to show than the sample had.
fn is_better(tuned: &[Entrant], scored: &[Entrant]) -> bool {
    let lowest = lowest_loss(tuned);
    let is_whole = |id: &str| scored.iter().any(|(candidate, outcome)| candidate.id == id && !outcome.was_cut_short);
    let best_is_whole = tuned.iter().any(|(candidate, outcome)| outcome.best.loss == lowest && is_whole(candidate.id));
    !best_is_whole && lowest < lowest_loss(scored)
}
