//! Repeats a tested model's recipe on all rows, the latest among them.

use sortal_core::Result;

use super::featurise::Featurised;
use super::run::Run;
use crate::evaluate::Evaluation;
use crate::features::Extractor;
use crate::model::{Model, Summary};
use crate::notice::NoticeKind;
use crate::split::{RowCounts, SplitPlan};

/// The figures stay those of the `tested` model. `untrained` is its extractor before any network learned.
pub fn with_latest_rows(
    run: &mut Run,
    featurised: &mut Featurised,
    untrained: Extractor,
    tested: &mut Model,
    evaluation: &mut Evaluation,
) -> Result<()> {
    run.spend(1.0);
    run.request.checkpoints = None;
    run.is_refit = true;
    if run.feature_network.is_some() {
        for part in featurised.parts.iter_mut() {
            part.frame.columns = untrained.extract_columns(part.data, run.context)?;
        }
        featurised.extractor = untrained;
    } else if run.request.family.is_none() || tested.summary().network.is_none() {
        run.request.repeat(&tested.predictor.ensemble)?;
    }
    let plan = SplitPlan::without_test(&featurised.parts);
    let mut model = super::build(run, featurised, &plan)?.model;
    let fitted = model.summary().rows.fitted;
    // A time limit may have left it fewer rows than the tested one had.
    if fitted <= evaluation.rows.fitted {
        return Ok(());
    }

    evaluation.rows = RowCounts { fitted, ..evaluation.rows };
    evaluation.is_refitted = true;
    // What was found of the rows has been said; how this fit ended has not.
    for notice in run
        .notices
        .drain(..)
        .filter(|it| matches!(it.kind, NoticeKind::TimeLimit | NoticeKind::NotConverged | NoticeKind::KeptFrozen))
    {
        if !evaluation.notices.iter().any(|earlier| earlier.kind == notice.kind) {
            evaluation.notices.push(notice);
        }
    }
    let Summary { mut leaderboard, suspects, insight, .. } = tested.record.summary.clone();
    let summary = &mut model.record.summary;
    for standing in &mut leaderboard {
        standing.share =
            summary.leaderboard.iter().find(|now| now.model == standing.model).map_or(0.0, |now| now.share);
    }
    if let (Some(now), Some(before)) = (&mut summary.insight, insight) {
        now.curves = before.curves;
    }
    *summary = Summary { rows: evaluation.rows, leaderboard, suspects, ..summary.clone() };
    *tested = model;
    Ok(())
}
