//! What a careful person would look for in a model's figures.

use super::{Delivered, Evaluation};
use crate::decide::Goal;
use crate::notice::{Notice, NoticeKind};
use crate::words::{names, percent};
use sortal_core::flags::{CLASS_WEIGHT, COSTS, PRIORS};

/// `priors` are the class shares that the model was set to, if any.
pub fn of_result(evaluation: &Evaluation, priors: Option<&[f64]>) -> Vec<Notice> {
    let mut notices = Vec::new();
    let classes_where = |holds: &dyn Fn(&crate::metrics::ClassMetrics) -> bool| -> Vec<&String> {
        evaluation.per_class.iter().filter(|(_, metrics)| holds(metrics)).map(|(class, _)| class).collect()
    };
    let untested = classes_where(&|class| class.support == 0);
    if !untested.is_empty() {
        notices.push(Notice::new(
            NoticeKind::MissingClasses,
            format!("Nothing was tested for {}, so the figures say nothing of that.", names(untested)),
        ));
    }
    let missed = classes_where(&|class| class.support >= 3 && class.recall.value == 0.0);
    if !missed.is_empty() {
        let message = format!(
            "The model never found {}. If that matters, add examples, or use {COSTS} or {CLASS_WEIGHT} balanced.",
            names(missed)
        );
        notices.push(Notice::new(NoticeKind::NeverFound, message));
    }
    let rows = evaluation.per_class.values().map(|class| class.support).sum::<usize>() as f64;
    let gaps = priors
        .into_iter()
        .flatten()
        .zip(evaluation.per_class.values())
        .map(|(prior, class)| (prior - class.support as f64 / rows).abs());
    if gaps.sum::<f64>() > 0.1 {
        let message = format!(
            "These rows do not have the class shares of {PRIORS}, so only each class's recall shows how the model will do. For the rest, see sortal policy, or evaluate rows with those shares."
        );
        notices.push(Notice::new(NoticeKind::OtherShares, message));
        return notices;
    }
    let metrics = &evaluation.metrics;
    let baseline = &evaluation.baseline.metrics;
    if metrics.log_loss.high >= baseline.log_loss.value && (metrics.roc_auc.low <= 0.5 || metrics.roc_auc.low.is_nan())
    {
        let message = "The model is not clearly better than guessing. It needs more examples, or inputs that say more about the label.";
        notices.push(Notice::new(NoticeKind::NoSignal, message));
    }
    for Delivered { promise, delivered } in
        evaluation.decisions.promises.iter().filter(|item| item.promise.reachable.is_none())
    {
        let is_broken =
            if promise.goal == Goal::MaxError { delivered.low > promise.asked } else { delivered.high < promise.asked };
        if is_broken {
            let option = promise.goal.flag();
            let delivered = percent(delivered.value);
            let message = format!(
                "{option} {} did not hold on these rows, which gave {delivered}. See whether they differ from the training rows with sortal shift.",
                promise.asked
            );
            notices.push(Notice::new(NoticeKind::PromiseBroken, message));
        }
    }
    if metrics.ece.low > evaluation.reliability.ece_if_calibrated + 0.02 {
        let gap = percent(metrics.ece.value);
        notices.push(Notice::new(
            NoticeKind::Miscalibrated,
            format!("Stated confidence is off by {gap} on average. It needs calibrating on rows like these."),
        ));
    }
    notices
}
