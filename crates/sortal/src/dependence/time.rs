//! Finds an order in time that matters: in a column, or in the file itself.

use rand::seq::SliceRandom;
use sortal_core::{Context, Result};

use super::columns::{Candidate, Values, filled};
use super::drift::{self, DRIFT_ROWS};
use super::probe::{self, PROBE_ROWS, chance_agreement, kappa};
use crate::data::date::DAY;
use crate::data::headers;
use crate::split::{Rows, Training, in_order};
use crate::stats::class_totals;
use crate::stats::neighbours::spread;

const MAX_TRIED: usize = 3;
/// Forward folds need a few moments.
const MIN_MOMENTS: usize = 4;
const MOMENTS_SAMPLE: usize = 2000;

pub struct Order {
    /// None for the order of the file.
    pub column: Option<String>,
    pub are_dates: bool,
    /// For each row of the data.
    pub times: Vec<f64>,
    pub reason: &'static str,
}

/// How much an order looks like that of time before any label is seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// Times by which the file is sorted, as a log is.
    Logged,
    /// Times in a file that is not. They may be a property of the row, such as when a customer joined.
    Dated,
    /// The lines of the file, or a serial number.
    Counted,
}

pub fn in_columns(rows: &Rows<Training>, candidates: &[Candidate], context: &Context) -> Result<Option<Order>> {
    let mut clocks: Vec<(Standing, &Candidate, Vec<f64>)> = candidates.iter().filter_map(as_clock).collect();
    clocks.sort_by_key(|(standing, ..)| *standing);
    for (standing, candidate, times) in clocks.into_iter().take(MAX_TRIED) {
        context.check()?;
        if let Some(reason) = evidence(rows, &times, standing, candidates, context) {
            let are_dates = matches!(candidate.values, Values::Dates(_));
            return Ok(Some(Order { column: Some(candidate.name.clone()), are_dates, times, reason }));
        }
    }
    Ok(None)
}

/// In a file that was shuffled, a serial number that is no feature may still have the order.
pub fn in_serial_numbers(rows: &Rows<Training>, candidates: &[Candidate], context: &Context) -> Option<Order> {
    let is_serial = |values: &[f64]| values.iter().all(|value| value.fract() == 0.0) && are_distinct(values);
    let (candidate, times) = candidates.iter().find_map(|candidate| match &candidate.values {
        Values::Numbers(values) if candidate.features.is_empty() && is_serial(values) && !is_sorted(values) => {
            Some((candidate, values))
        }
        _ => None,
    })?;
    let reason = evidence(rows, times, Standing::Counted, candidates, context)?;
    Some(Order { column: Some(candidate.name.clone()), are_dates: false, times: times.to_vec(), reason })
}

pub fn in_file(rows: &Rows<Training>, candidates: &[Candidate], context: &Context) -> Option<Order> {
    let times = Vec::from_iter((0..rows.origin().data().rows()).map(|row| row as f64));
    let reason = evidence(rows, &times, Standing::Counted, candidates, context)?;
    Some(Order { column: None, are_dates: false, times, reason })
}

/// The distinct times in a sample.
fn moments(times: &[f64]) -> usize {
    spread(times, MOMENTS_SAMPLE).into_iter().map(f64::to_bits).collect::<foldhash::HashSet<_>>().len()
}

fn are_distinct(times: &[f64]) -> bool {
    let first = &times[..times.len().min(MOMENTS_SAMPLE)];
    moments(first) == first.len() && moments(times) == first.len()
}

/// Whether nearly all rows are before, or nearly all after, those a good way further down.
fn is_sorted(values: &[f64]) -> bool {
    let sample = spread(values, 200);
    let steps = || sample.iter().zip(&sample[sample.len() / 5..]).map(|(first, later)| later - first);
    let [rising, falling] = [steps().filter(|&step| step > 0.0).count(), steps().filter(|&step| step < 0.0).count()];
    4 * rising.max(falling) >= steps().count() && 20 * rising.min(falling) <= rising.max(falling)
}

fn as_clock<'a>(candidate: &'a Candidate<'a>) -> Option<(Standing, &'a Candidate<'a>, Vec<f64>)> {
    /// Events seldom span a generation, and births usually do.
    const GENERATION: f64 = 25.0 * 365.0 * DAY;
    let (Values::Dates(values) | Values::Numbers(values)) = &candidate.values else { return None };
    // Seconds or milliseconds since 1970, from 2001 to 2039.
    let per_second = [1.0, 1e3]
        .into_iter()
        .find(|unit| spread(values, 200).iter().all(|value| (1e9..2.2e9).contains(&(value / unit))));
    let is_date = matches!(candidate.values, Values::Dates(_)) || per_second.is_some();
    if headers::is_birth(&candidate.name) || !(is_date || headers::ends_in_time(&candidate.name)) {
        return None;
    }
    let times = filled(values)?;
    let sample = spread(&times, 200);
    let order = in_order(&sample);
    let span = sample[order[order.len() * 19 / 20]] - sample[order[order.len() / 20]];
    let standing = match moments(&times) {
        moments if moments < MIN_MOMENTS => return None,
        _ if is_sorted(&times) => Standing::Logged,
        _ if is_date && span / per_second.unwrap_or(1.0) < GENERATION => Standing::Dated,
        // Up to 31 values may be the days of a month, or a duration.
        moments
            if !is_date
                && headers::is_time(&candidate.name)
                && (moments > 31 || (1900.0..2200.0).contains(&sample[0])) =>
        {
            Standing::Dated
        }
        _ => return None,
    };
    Some((standing, candidate, times))
}

/// Why rows that are split at random would flatter a model, if they would.
fn evidence(
    rows: &Rows<Training>,
    times: &[f64],
    standing: Standing,
    candidates: &[Candidate],
    context: &Context,
) -> Option<&'static str> {
    let origin = rows.origin();
    let numbers = origin.rows().1;
    // Rows of one moment must not keep the file's order, which may be that of the label.
    let mut shuffled = Vec::from_iter(0..rows.count());
    if standing != Standing::Counted && !are_distinct(times) {
        shuffled.shuffle(&mut context.rng("moments"));
    }
    let order = in_order(&Vec::from_iter(shuffled.iter().map(|&position| times[numbers[position]])));
    let order: Vec<usize> = order.into_iter().map(|place| shuffled[place]).collect();
    let labels: Vec<u32> = order.iter().map(|&position| rows.targets().labels[position]).collect();
    if labels.len() < super::MIN_ROWS || is_sorted_by_label(&labels, standing) {
        return None;
    }

    let few: Vec<usize> = spread(&order, 200).into_iter().map(|position| numbers[position]).collect();
    let follows_order = |candidate: &&Candidate| match &candidate.values {
        Values::Numbers(values) | Values::Dates(values) => {
            is_sorted(&Vec::from_iter(few.iter().map(|&row| values[row])))
        }
        Values::Names(names) => {
            let codes: Vec<usize> = few.iter().map(|&row| names.code(row)).collect();
            let distinct = codes.iter().collect::<foldhash::HashSet<_>>().len();
            (2..=codes.len() / 2).contains(&distinct) && codes.chunk_by(|a, b| a == b).count() == distinct
        }
    };
    let sorted_features: Vec<usize> =
        candidates.iter().filter(follows_order).flat_map(|it| it.features.clone()).collect();

    let chance = chance_agreement(&labels);
    let agreement = |lag: usize| {
        let agreeing = labels.iter().zip(&labels[lag..]).filter(|(a, b)| a == b).count();
        kappa(agreeing as f64 / (labels.len() - lag) as f64, chance)
    };
    let noise = 4.0 / (labels.len() as f64).sqrt();
    // Several series may take turns.
    let near = (1..=8).map(agreement).fold(0.0, f64::max);
    let has_runs = near > noise.max(0.02);
    // A label that merely depends on the date, as on an age, agrees at a distance too.
    let has_brief_runs = near - agreement(labels.len() / 10).max(0.0) > (1.5 * noise).max(0.15);
    if (standing == Standing::Logged && has_runs) || (standing == Standing::Dated && has_brief_runs) {
        return Some("rows that are close in time tend to have the same label");
    }
    if (has_runs || standing != Standing::Counted) && neighbours_leak(rows, &order, &sorted_features, context) {
        return Some("neighbouring rows are alike and give each other's labels away");
    }

    // A file that is sorted by a feature, or roughly by its label, changes from top to bottom by itself.
    if standing == Standing::Counted && (has_runs || !sorted_features.is_empty()) {
        return None;
    }
    let risk = if standing == Standing::Logged { 0.01 } else { 0.0002 };
    if drift::concept(&rows.select(&spread(&order, DRIFT_ROWS)), &sorted_features, context) < risk {
        return Some("what tells the classes apart changes with time");
    }
    (standing == Standing::Logged && drift::shares(&spread(&labels, 5 * DRIFT_ROWS)) < risk)
        .then_some("the shares of the classes change with time")
}

/// Or in a few stretches that each are, but for some wrong labels; or such that the latest rows have classes of their own.
fn is_sorted_by_label(labels: &[u32], standing: Standing) -> bool {
    let (earlier, latest) = labels.split_at(labels.len() * 4 / 5);
    let known: foldhash::HashSet<u32> = earlier.iter().copied().collect();
    let new = latest.iter().filter(|label| !known.contains(label)).count();
    // A stray label is no class to sort by.
    let sizes =
        class_totals(labels, &vec![1.0; labels.len()], labels.iter().max().map_or(0, |&last| last as usize + 1));
    let classes = sizes.iter().filter(|&&size| size >= 3.0).count().max(2);
    // In a log, a class that comes back is a state that lasts.
    let few = if standing == Standing::Logged { classes + 1 } else { 3 * classes };
    let (majorities, agreeing): (Vec<u32>, Vec<usize>) =
        labels.chunks((labels.len() / (10 * few)).max(3)).map(majority).unzip();
    let [agreeing, guessed] =
        [agreeing.iter().sum(), majority(labels).1].map(|rows: usize| rows as f64 / labels.len() as f64);
    let has_few_runs = |labels: &[u32]| labels.chunk_by(|a, b| a == b).count() <= few;
    has_few_runs(labels) || (has_few_runs(&majorities) && kappa(agreeing, guessed) >= 0.75) || 3 * new > latest.len()
}

/// The commonest label, and how often it occurs.
fn majority(labels: &[u32]) -> (u32, usize) {
    let mut sorted = labels.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(_, rows)| rows).unwrap_or_default()
}

/// A likeness may last for a few rows or for thousands, so stretches are probed at ever wider strides.
fn neighbours_leak(rows: &Rows<Training>, order: &[usize], left_out: &[usize], context: &Context) -> bool {
    const STRETCHES: usize = 4;
    let widest = order.len().div_ceil(PROBE_ROWS);
    let narrower = std::iter::successors(Some(1), |stride| Some(stride * 16)).take_while(|stride| 3 * stride < widest);
    narrower.chain([widest]).any(|stride| {
        let stretches = order.chunks(order.len().div_ceil(STRETCHES));
        let taken = stretches.flat_map(|stretch| stretch.iter().copied().step_by(stride).take(PROBE_ROWS / STRETCHES));
        let sample = rows.select(&Vec::from_iter(taken));
        let margin = sample.count() / 25;
        let mut related = Vec::new();
        for run in sample.targets().labels.chunk_by(|a, b| a == b) {
            let (start, end) = (related.len(), related.len() + run.len());
            related.resize(end, start.saturating_sub(margin)..(end + margin).min(sample.count()));
        }
        probe::leak(&sample, &related, left_out, context).is_some()
    })
}
