//! Finds why rows may not be independent: a column that names subjects with several rows, or an order
//! in time. Either counts only if it would let a model do better on held-out rows than on new ones.

mod columns;
mod drift;
mod entities;
mod probe;
mod time;

use rand::RngExt;
use sortal_core::{Context, Result};

use crate::data::schema::Kind;

use crate::features::{Calendar, Extractor};
use crate::split::{Rows, Targets, Training};
use columns::{Candidate, Values};
pub use columns::{names_in, times_in};
pub use entities::Entity;
pub use time::Order;

/// Fewer rows show nothing for sure.
const MIN_ROWS: usize = 40;

#[derive(Default)]
pub struct Dependence {
    pub entity: Option<Entity>,
    pub order: Option<Order>,
}

/// With `needs_order` false, the rows have their times already.
pub fn find(all: &Rows<Training>, extractor: &Extractor, needs_order: bool, context: &Context) -> Result<Dependence> {
    let rows = all.without_repeats();
    if rows.origin().data().columns().is_none() || rows.count() < MIN_ROWS {
        return Ok(Dependence::default());
    }
    let candidates = columns::candidates(&rows, extractor);
    let entity = entities::find(&rows, &candidates, context)?;
    if !needs_order {
        return Ok(Dependence { entity, order: None });
    }
    // Rows that share one label, being a subject's or near copies, say nothing of time by standing side by side.
    let fixed = entity.as_ref().filter(|entity| entity.fixes_label).map(|entity| &entity.groups);
    let one_each = fixed.map(|groups| one_of_each(&rows, groups, context));
    let mut order = time::in_columns(one_each.as_ref().unwrap_or(&rows), &candidates, context)?;
    let copies = &rows.targets().groups;
    if order.is_none() && entity.is_none() {
        order = time::in_serial_numbers(&rows, &candidates, context)
            .or_else(|| time::in_file(&one_of_each(&rows, copies, context), &candidates, context));
    }
    // No cut in time parts such rows if they are spread over all of it, and they give more away than time does.
    let parts_them = |order: &Order| {
        let times = Vec::from_iter(rows.origin().rows().1.iter().map(|&row| order.times[row]));
        let recur = |groups: &Vec<usize>| {
            Targets { groups: groups.clone(), times: times.clone(), ..rows.targets().clone() }.groups_recur()
        };
        !fixed.into_iter().chain([copies]).any(recur)
    };
    Ok(Dependence { order: order.filter(parts_them), entity })
}

/// A row of each group, at random since the first would be early.
fn one_of_each<'a>(rows: &Rows<'a, Training>, groups: &[usize], context: &Context) -> Rows<'a, Training> {
    let rng = &mut context.rng("one of each");
    let mut chosen = vec![(0, 0); groups.iter().max().map_or(0, |last| last + 1)];
    for (position, &group) in groups.iter().enumerate() {
        let (seen, kept) = &mut chosen[group];
        *seen += 1;
        if *seen == 1 || rng.random_range(0..*seen) == 0 {
            *kept = position;
        }
    }
    rows.select(&Vec::from_iter((0..groups.len()).filter(|&position| chosen[groups[position]].1 == position)))
}

/// Of rows in time, the features whose values will not come again: numbers that count up with the time,
/// passing names, and dates without a cycle that matters.
pub fn passing_columns(rows: &Rows<Training>, extractor: &Extractor) -> Vec<String> {
    let Targets { times, .. } = rows.targets();
    let origin = rows.origin();
    let (data, numbers) = origin.rows();

    let order = crate::split::in_order(times);
    let (earlier, latest) = order.split_at(order.len() * 4 / 5);
    let is_passing = |candidate: &Candidate| match &candidate.values {
        Values::Numbers(values) => rows.targets().is_tracked_by(|position| values[numbers[position]]),
        Values::Names(names) => {
            let counts = names.counts(earlier.iter().map(|&position| numbers[position]));
            5 * latest.iter().filter(|&&position| counts[names.code(numbers[position])] > 0).count() < latest.len()
        }
        Values::Dates(dates) => {
            let known = Vec::from_iter(earlier.iter().map(|&position| numbers[position]));
            Calendar::fit(dates, &known, &rows.targets().select(earlier), false).names().is_empty()
        }
    };
    let inputs = extractor.inputs().filter(|input| input.field.kind != Kind::Text);
    let features = inputs.filter_map(|input| columns::of_feature(rows, &input));
    features
        .filter(|candidate| is_passing(candidate) && !data.keeps(&candidate.name))
        .map(|candidate| candidate.name)
        .collect()
}
