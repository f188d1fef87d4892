//! What a careful person would look for in the training rows and in the result.

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Delivered, Evaluation};
use crate::data::Data;
use crate::data::cell::folded;
use crate::data::frame::Column;
use crate::data::split::{Rows, Targets, Training};
use crate::decide::{Footing, Goal, Promise};
use crate::features::outlier_bounds;
use crate::models::{Scorer, Stop};
use crate::notice::Notice;
use crate::select::member::Ensemble;
use crate::stats::{argmax, class_totals};
use crate::words::{count, list, names, percent, quoted};
use sortal_core::{Error, Result};

pub fn of_training(training: &Rows<Training>, classes: &[String], columns: &[String], has_costs: bool) -> Vec<Notice> {
    const FEW_EXAMPLES: f64 = 10.0;
    const UNEVEN: f64 = 5.0;
    let mut notices = Vec::new();
    let rows_by_class =
        |targets: &Targets| class_totals(&targets.labels, &vec![1.0; training.count()], training.classes());
    let sizes: Vec<f64> = training
        .heads()
        .iter()
        .flat_map(|targets| rows_by_class(targets).split_off(training.is_multi_label().into()))
        .collect();
    let small: Vec<&String> =
        classes.iter().zip(&sizes).filter(|&(_, &size)| size < FEW_EXAMPLES).map(|(class, _)| class).collect();
    if !small.is_empty() {
        let message = format!(
            "Fewer than {FEW_EXAMPLES} training examples for {}: too few to learn or to judge well. Add more if you can.",
            names(small)
        );
        notices.push(Notice::new("rare-classes", message));
    }
    let (largest, smallest) = (argmax(&sizes), argmax(&sizes.iter().map(|size| -size).collect::<Vec<_>>()));
    if sizes[largest] >= UNEVEN * sizes[smallest] && !has_costs && !training.is_multi_label() {
        let (times, large, small) =
            (sizes[largest] / sizes[smallest], quoted(&classes[largest]), quoted(&classes[smallest]));
        let advice = "If missing a rare class is the worse mistake, say so with --costs or --class-weight balanced.";
        notices.push(Notice::new(
            "imbalance",
            format!("{large} is {times:.0} times as common as {small}, so accuracy flatters. {advice}"),
        ));
    }
    let mut by_spelling: HashMap<String, &String> = HashMap::default();
    if let Some((first, second)) =
        classes.iter().find_map(|class| Some((by_spelling.insert(folded(class), class)?, class)))
    {
        let message = format!(
            "{} and {} differ only in letter case, and count as two classes. Respell one if they are the same.",
            quoted(first),
            quoted(second)
        );
        notices.push(Notice::new("label-case", message));
    }
    if !training.is_multi_label() {
        notices.extend(giveaways(training, columns, 1.0 - sizes[largest] / training.count() as f64));
    }
    notices
}

/// A sizeable class within one group can be neither tested nor calibrated.
pub fn of_groups(training: &Rows<Training>, classes: &[String]) -> Result<()> {
    let Targets { labels, groups, .. } = training.targets();
    let mut by_class = vec![Vec::new(); classes.len() + 1];
    labels.iter().zip(groups).for_each(|(&label, &group)| by_class[label as usize].push(group));
    let is_confined = |groups: &Vec<usize>| groups.len() >= 10 && groups.iter().all(|&group| group == groups[0]);
    let confined: Vec<&String> =
        classes.iter().zip(&by_class).filter(|(_, groups)| is_confined(groups)).map(|(class, _)| class).collect();
    if confined.is_empty() || training.is_multi_label() {
        return Ok(());
    }
    let error = Error::input(format!(
        "all training rows of {} lie in one group, so the model cannot be checked on them",
        names(confined)
    ));
    Err(error.help("every class needs rows from several groups; use finer groups, or add data"))
}

/// Numbers so far from the rest of their column that they look like mistakes.
pub fn outliers(data: &Data, training: &Rows<Training>, columns: &[String]) -> Option<Notice> {
    let furthest = |(column, name): (&Column, &String)| {
        let Column::Numbers(numbers) = column else { return None };
        let [low, high] = outlier_bounds(numbers, training.rows())?;
        let excess = |row: usize| (numbers[row] - numbers[row].clamp(low, high)).abs().max(0.0);
        let row = training.rows().iter().copied().max_by(|&a, &b| excess(a).total_cmp(&excess(b)))?;
        Some(format!("{} in {} ({})", numbers[row], quoted(name), data.inputs.locate(row)))
    };
    let found: Vec<String> = training.frame().columns.par_iter().zip(columns).filter_map(furthest).collect();
    let advice = "If they are mistakes, or stand for a gap, empty those cells.";
    (!found.is_empty()).then(|| {
        Notice::new(
            "outliers",
            format!("Some numbers lie very far from the rest, such as {}. {advice}", list(found, 3)),
        )
    })
}

/// Columns that alone remove nine in ten of the mistakes of always guessing the commonest class.
fn giveaways(training: &Rows<Training>, names_of_columns: &[String], guessing_error: f64) -> Option<Notice> {
    const MIN_ROWS: usize = 50;
    const MAX_ROWS: usize = 20_000;
    let step = training.count().div_ceil(MAX_ROWS);
    let (rows, labels): (Vec<usize>, Vec<u32>) =
        training.rows().iter().zip(&training.targets().labels).step_by(step).unzip();
    let mistakes_allowed = 0.1 * guessing_error * rows.len() as f64;
    let gives_away = |column: &Column| {
        bins(column, &rows, training.classes())
            .is_some_and(|bins| (left_out_mistakes(&bins, &labels) as f64) < mistakes_allowed)
    };
    let found: Vec<&String> = training
        .frame()
        .columns
        .par_iter()
        .zip(names_of_columns)
        .filter(|(column, _)| gives_away(column))
        .map(|(_, name)| name)
        .collect();
    let advice = "If it is known only after the label is, the figures are too good: leave it out with --ignore.";
    (rows.len() >= MIN_ROWS && mistakes_allowed > 1.0 && !found.is_empty()).then(|| {
        Notice::new("leak", format!("One column alone all but gives the label away: {}. {advice}", names(found)))
    })
}

/// Each row's category, or its place among ranges of about equal size.
fn bins(column: &Column, rows: &[usize], classes: usize) -> Option<Vec<usize>> {
    match column {
        Column::Categories(categories) => Some(rows.iter().map(|&row| categories.code(row)).collect()),
        Column::Numbers(numbers) | Column::Dates(numbers) => {
            let mut sorted: Vec<f64> = rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let edges: Vec<f64> = sorted.iter().copied().step_by((sorted.len() / (32 * classes)).max(4)).collect();
            let bin =
                |value: f64| edges.partition_point(|&edge| edge < value) + edges.partition_point(|&edge| edge <= value);
            Some(rows.iter().map(|&row| if numbers[row].is_nan() { usize::MAX } else { bin(numbers[row]) }).collect())
        }
        _ => None,
    }
}

/// The rows whose label is not the commonest among the other rows of their bin.
fn left_out_mistakes(bins: &[usize], labels: &[u32]) -> usize {
    let mut pairs: Vec<(usize, u32)> = bins.iter().copied().zip(labels.iter().copied()).collect();
    pairs.sort_unstable();
    let in_bin = |bin: &[(usize, u32)]| {
        let mut sizes: Vec<usize> = bin.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        bin.len() - if sizes[0] > 1 + sizes.get(1).unwrap_or(&0) { sizes[0] } else { 0 }
    };
    pairs.chunk_by(|a, b| a.0 == b.0).map(in_bin).sum()
}

pub fn of_solvers(ensemble: &Ensemble) -> Vec<Notice> {
    let of_member = |member: &crate::select::member::Member| {
        let end = member.heads.iter().filter_map(Scorer::convergence).find(|end| end.stop != Stop::Converged)?;
        let remedy =
            if end.stop == Stop::IterationLimit { "Allow more with --set max_iter=N" } else { "Try a smaller C" };
        let message = format!(
            "The solver of {} stopped after {} without converging. {remedy}.",
            member.name,
            count(end.iterations, "iteration")
        );
        Some(Notice::new("not-converged", message))
    };
    ensemble.members.iter().filter_map(of_member).collect()
}

pub fn of_promises(promises: &[Promise]) -> Vec<Notice> {
    let of_promise = |promise: &Promise| {
        let (reachable, option) = (promise.reachable?, promise.goal.option());
        let why = match promise.footing {
            Footing::TooFewRows => format!("{} are too few", count(promise.rows, "held-out row")),
            _ => format!("the model is not good enough on {}", count(promise.rows, "held-out row")),
        };
        let (meanwhile, rounded) = match promise.goal {
            Goal::MaxError => ("Every row is marked unsure", (reachable * 1000.0).ceil()),
            Goal::Coverage => ("Every set holds all classes", (reachable * 1000.0).floor()),
            Goal::MinRecall | Goal::MinPrecision => {
                ("The threshold is the one that comes closest", (reachable * 1000.0).floor())
            }
        };
        let message = format!(
            "Cannot promise {option} {}: {why}. About {option} {} is within reach; set it with sortal policy. {meanwhile}.",
            promise.asked,
            rounded / 1000.0
        );
        Some(Notice::new("cannot-promise", message))
    };
    promises.iter().filter_map(of_promise).collect()
}

/// `priors` are the class shares that the model was set to, if any.
pub fn of_result(evaluation: &Evaluation, priors: Option<&[f64]>) -> Vec<Notice> {
    let mut notices = Vec::new();
    let classes_where = |holds: &dyn Fn(&crate::metrics::ClassMetrics) -> bool| -> Vec<&String> {
        evaluation.per_class.iter().filter(|(_, metrics)| holds(metrics)).map(|(class, _)| class).collect()
    };
    let untested = classes_where(&|class| class.support == 0);
    if !untested.is_empty() {
        notices.push(Notice::new(
            "missing-classes",
            format!("Nothing was tested for {}, so the figures say nothing of that.", names(untested)),
        ));
    }
    let missed = classes_where(&|class| class.support >= 3 && class.recall.value == 0.0);
    if !missed.is_empty() {
        let message = format!(
            "The model never found {}. If that matters, add examples, or use --costs or --class-weight balanced.",
            names(missed)
        );
        notices.push(Notice::new("never-found", message));
    }
    let rows = evaluation.per_class.values().map(|class| class.support).sum::<usize>() as f64;
    let gaps = priors
        .into_iter()
        .flatten()
        .zip(evaluation.per_class.values())
        .map(|(prior, class)| (prior - class.support as f64 / rows).abs());
    if gaps.sum::<f64>() > 0.1 {
        let message = "These rows do not have the class shares of --priors, so only each class's recall shows how the model will do. For the rest, see sortal policy, or evaluate rows with those shares.";
        notices.push(Notice::new("other-shares", message));
        return notices;
    }
    let (metrics, baseline) = (&evaluation.metrics, &evaluation.baseline.metrics);
    if metrics.log_loss.high >= baseline.log_loss.value && metrics.mcc.low <= 0.0 {
        let message = "The model is not clearly better than guessing. It needs more examples, or inputs that say more about the label.";
        notices.push(Notice::new("no-signal", message));
    }
    for Delivered { promise, delivered } in
        evaluation.decisions.promises.iter().filter(|item| item.promise.reachable.is_none())
    {
        if if promise.goal == Goal::MaxError { delivered.low > promise.asked } else { delivered.high < promise.asked } {
            let (option, delivered) = (promise.goal.option(), percent(delivered.value));
            let message = format!(
                "{option} {} did not hold on these rows, which gave {delivered}. See whether they differ from the training rows with sortal shift.",
                promise.asked
            );
            notices.push(Notice::new("promise-broken", message));
        }
    }
    if metrics.ece.low > evaluation.reliability.ece_if_calibrated + 0.02 {
        let gap = percent(metrics.ece.value);
        notices.push(Notice::new(
            "miscalibrated",
            format!("Stated confidence is off by {gap} on average. It needs calibrating on rows like these."),
        ));
    }
    notices
}
