//! Chooses and fits the model, using training rows alone.
//!
//! Candidates are tuned on a sample if the data is large; those that add something are scored on
//! the folds; the best, or a blend, is fitted again on all rows, or keeps the models of its folds.

mod blend;
mod budget;
mod candidates;
mod curves;
mod ensemble;
mod fitting;
mod leaderboard;
mod presets;
mod search;
mod selector;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use sortal_core::{Context, Result};
use sortal_nn::training::Checkpoints;

use crate::features::{Plan, Reduce};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::Params;
use crate::notice::Notice;
use crate::split::{Fold, HeldOut, Rows, Training, too_few_rows};
pub use budget::{Effort, NESTED_ROWS};
use candidates::Candidate;
pub use candidates::{Perturbed, is_table};
pub use curves::{Leader, Learning, LossCurves, Losses, Regularisation};
pub use ensemble::{Ensemble, Member, Pipeline};
pub use fitting::Weighting;
pub use leaderboard::Standing;
pub use presets::Preset;
pub use search::{Tried, rescaled};
use selector::Selector;

const FOLDS: usize = 5;
/// Folds are scored until they hold this many rows; more would change little.
const ENOUGH_HELD_OUT: usize = 6000;
/// And until the rarest classes have as many as this many rows of equally common classes would.
const ENOUGH_BALANCED: f64 = 1000.0;

#[derive(Clone, Default)]
pub struct Request {
    /// `None` lets the data choose.
    pub family: Option<&'static Family>,
    /// Of that family, if one was named.
    pub preset: Option<Preset>,
    pub fixed: Params,
    /// If not empty: the only candidates to fit, each with its settings.
    pub recipe: Vec<(Preset, Params)>,
    /// Whether to pass over the families that keep training rows.
    pub holds_no_rows: bool,
    pub effort: Effort,
    pub multiclass: Multiclass,
    pub reduce: Option<Reduce>,
    pub encodes_targets: bool,
    pub perturbed: Option<Perturbed>,
    /// Whether scores will be calibrated, so that their scale is not held against them.
    pub calibrates: bool,
    pub balances_classes: bool,
    /// Whether every row needs a held-out score.
    pub scores_all_rows: bool,
    pub deadline: Option<Instant>,
    pub checkpoints: Option<Arc<dyn Checkpoints>>,
}

impl Request {
    /// Asks for the members of `ensemble` again, with their settings.
    pub fn repeat(&mut self, ensemble: &Ensemble) -> Result<()> {
        let pinned = |member: &Member| {
            let plain = Preset::plain(Family::named(&member.family)?.name);
            Ok((Preset::named(&member.id).unwrap_or(plain), member.settings.clone()))
        };
        self.recipe = ensemble.members.iter().map(pinned).collect::<Result<_>>()?;
        Ok(())
    }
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
    /// The rows that the first fold's model was fitted on, and those that it stopped on.
    pub fold_rows: [usize; 2],
    /// The most rows that any member was fitted on.
    pub fitted: usize,
    /// Absent for a member that keeps its fold models, which has curves of its own.
    pub leader: Option<Leader>,
}

/// The `given` fold takes the place of cross-validation, if the data came with a validation part.
pub fn select<'a>(
    training: &Rows<'a, Training>,
    given: Option<Fold<'a>>,
    request: &Request,
    context: &Context,
    notices: &mut Vec<Notice>,
) -> Result<Selection<'a>> {
    let (candidates, skipped) = candidates::choose(training, request)?;
    let folds = match given {
        Some(fold) => vec![fold],
        None => folds(training, &candidates, request, context)?,
    };
    Selector::new(training, &folds, request, context).run(candidates, skipped, folds, notices)
}

/// How many rows like these tell as much as `balanced` rows of equally common classes.
fn rows_to_tell(balanced: f64, training: &Rows<Training>) -> usize {
    (balanced * training.count() as f64 / training.balanced_size()) as usize
}

fn folds<'a>(
    training: &Rows<'a, Training>,
    candidates: &[Candidate],
    request: &Request,
    context: &Context,
) -> Result<Vec<Fold<'a>>> {
    // A candidate on its own has as many folds as it wants models.
    let wanted = if let [candidate] = candidates { candidate.fold_models } else { None };
    if wanted == Some(1) {
        return Ok(vec![training.single_fold(context)?]);
    }
    let mut folds = training.folds(wanted.unwrap_or(FOLDS), &mut context.rng("folds"));
    if folds.is_empty() {
        return Err(too_few_rows());
    }
    let enough = ENOUGH_HELD_OUT.max(rows_to_tell(ENOUGH_BALANCED, training));
    let mut held = 0;
    folds.retain(|fold| {
        let is_needed = wanted.is_some() || request.scores_all_rows || held < enough;
        held += fold.validation.count();
        is_needed
    });
    Ok(folds)
}
