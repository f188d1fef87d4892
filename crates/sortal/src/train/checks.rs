//! What a careful person would look for in the training rows and in the fit.

use foldhash::HashMap;

use sortal_core::flags::{CLASS_WEIGHT, COSTS, GROUP, SET, TEST_SIZE, TIME};
use sortal_core::{Error, Result, parallel};

use super::featurise::Featurised;
use super::leaks;
use super::run::Run;
use crate::data::cell::folded;
use crate::data::frame::Column;
use crate::data::view::ColumnView;
use crate::features::outlier_bounds;
use crate::models::{Scorer, Stop};
use crate::notice::{Notice, NoticeKind};
use crate::select::{Ensemble, Member};
use crate::split::{Rows, Split, Targets, Training};
use crate::stats::{argmax, class_totals};
use crate::words::{count, list, names, quoted};

pub fn of_rows(run: &Run, featurised: &Featurised, split: &Split) -> Vec<Notice> {
    let training = &split.training;
    let columns = featurised.extractor.column_names();
    let has_costs = run.decisions.choose_labels() || run.request.balances_classes;
    outliers(training, &columns)
        .into_iter()
        .chain(of_classes(training, &featurised.classes, has_costs))
        .chain(leaks::giveaways(training, &columns))
        .chain(of_order(split))
        .collect()
}

/// A test part that came with the data need not follow the training rows in time.
fn of_order(Split { training, test, .. }: &Split) -> Option<Notice> {
    let latest = training.targets().times.iter().copied().reduce(f64::max)?;
    let early = test.as_ref()?.targets().times.iter().filter(|&&time| time < latest).count();
    let message = format!(
        "The model learned from rows that are later than {}, so the figures may not hold for the future. Test on later rows only.",
        count(early, "test row")
    );
    (early > 0).then(|| Notice::new(NoticeKind::Overlap, message))
}

fn of_classes(all: &Rows<Training>, classes: &[String], has_costs: bool) -> Vec<Notice> {
    const FEW_EXAMPLES: f64 = 10.0;
    const UNEVEN: f64 = 5.0;
    let mut notices = Vec::new();
    let training = &all.without_repeats();
    let rows_by_class =
        |targets: &Targets| class_totals(&targets.labels, &vec![1.0; training.count()], training.classes());
    // The figures count every copy, and every weight.
    let weights = all.targets().class_totals(all.classes().max(classes.len() + 1));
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
        notices.push(Notice::new(NoticeKind::RareClasses, message));
    }
    let largest = argmax(&sizes);
    let smallest = argmax(&sizes.iter().map(|size| -size).collect::<Vec<_>>());
    let times = weights[largest] / weights[smallest];
    if times >= UNEVEN && times.is_finite() && !has_costs && !training.is_multi_label() {
        let large = quoted(&classes[largest]);
        let small = quoted(&classes[smallest]);
        let advice =
            format!("If missing a rare class is the worse mistake, say so with {COSTS} or {CLASS_WEIGHT} balanced.");
        notices.push(Notice::new(
            NoticeKind::Imbalance,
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
        notices.push(Notice::new(NoticeKind::LabelCase, message));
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

/// A class that first occurs among the test rows cannot be learned, and one moment cannot be split.
pub fn of_times(all: &Rows<Training>, training: &Rows<Training>, classes: &[String]) -> Result<()> {
    if all.origin().data().groups.is_some() && all.targets().groups_recur() {
        return Err(Error::input(format!(
            "{TIME} does not go with this {GROUP}, since a cut in time would divide most groups"
        ))
        .help(format!("leave out {GROUP} if later rows come from the same groups, and {TIME} if they do not")));
    }
    let Targets { times, .. } = training.targets();
    if times.iter().all(|&time| time == times[0]) {
        return Err(Error::input("all rows are from one moment")
            .help(format!("name another column with {TIME}, or leave it out")));
    }
    if training.is_multi_label() {
        return Ok(());
    }
    let totals = training.targets().class_totals(classes.len());
    let late: Vec<&String> =
        classes.iter().zip(totals).filter(|&(_, total)| total == 0.0).map(|(class, _)| class).collect();
    if late.is_empty() {
        return Ok(());
    }
    let error = Error::input(format!("only the latest rows, which are kept aside to test, have {}", names(late)));
    Err(error.help(format!("check that {TIME} does not follow the label, or give a smaller {TEST_SIZE}")))
}

/// Numbers so far from the rest of their column that they look like mistakes.
fn outliers(training: &Rows<Training>, columns: &[String]) -> Option<Notice> {
    let view = training.view();
    let furthest = |(ColumnView { column, rows }, name): (ColumnView, &String)| {
        let Column::Numbers(numbers) = column else { return None };
        let [low, high] = outlier_bounds(numbers, rows)?;
        let excess = |row: usize| (numbers[row] - numbers[row].clamp(low, high)).abs().max(0.0);
        let (position, &row) = rows.iter().enumerate().max_by(|a, b| excess(*a.1).total_cmp(&excess(*b.1)))?;
        Some(format!("{} in {} ({})", numbers[row], quoted(name), training.origin().locate(position)))
    };
    let found: Vec<String> = parallel::map(view.columns().zip(columns), furthest).into_iter().flatten().collect();
    let advice = "If they are mistakes, or stand for a missing value, empty those cells.";
    (!found.is_empty()).then(|| {
        Notice::new(
            NoticeKind::Outliers,
            format!("Some numbers lie very far from the rest, such as {}. {advice}", list(found, 3)),
        )
    })
}

pub fn of_solvers(ensemble: &Ensemble) -> Vec<Notice> {
    let of_member = |member: &Member| {
        let end = member
            .models
            .iter()
            .flat_map(|model| &model.heads.classifiers)
            .filter_map(Scorer::convergence)
            .find(|end| end.stop != Stop::Converged)?;
        let remedy = if end.stop == Stop::IterationLimit {
            format!("Allow more with {SET} max_iter=N")
        } else {
            "Try a smaller C".into()
        };
        let message = format!(
            "The solver of {} stopped after {} without converging. {remedy}.",
            member.id,
            count(end.iterations, "iteration")
        );
        Some(Notice::new(NoticeKind::NotConverged, message))
    };
    ensemble.members.iter().filter_map(of_member).collect()
}
