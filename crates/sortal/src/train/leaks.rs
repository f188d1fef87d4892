//! Target leakage: a column that alone gives the label away.

use sortal_core::flags::IGNORE;
use sortal_core::parallel;

use crate::data::frame::Column;
use crate::data::view::ColumnView;
use crate::notice::{Notice, NoticeKind};
use crate::split::{Rows, Training, in_order};
use crate::stats::class_totals;
use crate::stats::neighbours::spread;
use crate::words::names;

const MAX_ROWS: usize = 20_000;

/// Columns that alone remove nine in ten of the mistakes of always guessing the commonest class.
pub fn giveaways(training: &Rows<Training>, names_of_columns: &[String]) -> Option<Notice> {
    // A value that a group's rows share would seem to give their label away. A few large groups are judged row by row.
    let representatives = training.targets().representatives();
    let rows = if 50 * representatives.len() >= training.count() {
        training.select(&representatives)
    } else {
        training.without_repeats()
    };
    let sample = rows.select(&spread(&Vec::from_iter(0..rows.count()), MAX_ROWS));
    let labels = &sample.targets().labels;
    if training.is_multi_label() {
        return None;
    }
    let sizes = class_totals(labels, &vec![1.0; labels.len()], training.classes());
    let guessing_mistakes = labels.len() as f64 - sizes.iter().copied().fold(0.0, f64::max);
    // With fewer, some column would part the classes by chance.
    if guessing_mistakes < 7.0 + (names_of_columns.len() as f64).log2() / 2.0 {
        return None;
    }
    // Labels that come in runs follow from the clock, which the model does not get.
    let is_clock = |ColumnView { column, rows }: ColumnView| matches!(column, Column::Dates(dates) if sample.targets().is_tracked_by(|position| dates[rows[position]]));
    let gives_away = |column: ColumnView| {
        !is_clock(column)
            && mistakes(column, labels, training.classes()).is_some_and(|it| (it as f64) < 0.1 * guessing_mistakes)
    };
    let view = sample.view();
    let found =
        parallel::map(view.columns().zip(names_of_columns), |(column, name)| gives_away(column).then_some(name));
    let found: Vec<&String> = found.into_iter().flatten().collect();
    let advice =
        format!("If it is known only after the label is, the figures are too good: leave it out with {IGNORE}.");
    let message = format!("One column alone all but gives the label away: {}. {advice}", names(&found));
    (!found.is_empty()).then(|| Notice::new(NoticeKind::Leak, message))
}

/// Those of the best simple rule on one column.
fn mistakes(ColumnView { column, rows }: ColumnView, labels: &[u32], classes: usize) -> Option<usize> {
    let values: Vec<f64> = match column {
        Column::Categories(categories) => {
            return Some(left_out_mistakes(rows.iter().map(|&row| categories.code(row)), labels));
        }
        // A missing value sorts last, whatever its sign.
        Column::Numbers(numbers) | Column::Dates(numbers) => {
            rows.iter().map(|&row| numbers[row].min(f64::INFINITY)).collect()
        }
        _ => return None,
    };
    let order = in_order(&values);
    let sorted_labels: Vec<u32> = order.iter().map(|&row| labels[row]).collect();
    let ties: Vec<&[usize]> = order.chunk_by(|&a, &b| values[a] == values[b]).collect();

    // Ranges of about equal size bear a few wrong labels. A common value, or a missing one, gets its own.
    let size = (order.len() / (32 * classes)).max(4);
    let mut bins = Vec::new();
    let [mut bin, mut filled] = [0; 2];
    for tie in &ties {
        if filled >= size || tie.len() >= size || values[tie[0]].is_infinite() {
            (bin, filled) = (bin + 1, 0);
        }
        filled += tie.len();
        bins.resize(bins.len() + tie.len(), bin);
    }

    // Cuts wherever the label changes suit few rows. Each beyond those that the classes need counts as a mistake.
    let mixed: usize = ties.iter().map(|tie| tie.iter().filter(|&&row| labels[row] != labels[tie[0]]).count()).sum();
    let cuts = ties.windows(2).filter(|pair| labels[pair[0][0]] != labels[pair[1][0]]).count();
    Some(left_out_mistakes(bins.into_iter(), &sorted_labels).min(mixed + (cuts + 1).saturating_sub(classes)))
}

/// The rows whose label is not the commonest among the other rows of their bin.
fn left_out_mistakes(bins: impl Iterator<Item = usize>, labels: &[u32]) -> usize {
    let mut pairs: Vec<(usize, u32)> = bins.zip(labels.iter().copied()).collect();
    pairs.sort_unstable();
    let in_bin = |bin: &[(usize, u32)]| {
        let mut sizes: Vec<usize> = bin.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        bin.len() - if sizes[0] > 1 + sizes.get(1).unwrap_or(&0) { sizes[0] } else { 0 }
    };
    pairs.chunk_by(|a, b| a.0 == b.0).map(in_bin).sum()
}
