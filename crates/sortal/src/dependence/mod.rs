//! Finds why rows may not be independent: a column that names subjects with several rows, or an order
//! in time. Either counts only if it would let a model do better on held-out rows than on new ones.

mod columns;
mod drift;
mod entities;
mod probe;
mod time;

use sortal_core::{Context, Result};

use crate::data::schema::Kind;
use crate::data::table::Use;
use crate::features::Extractor;
use crate::split::{Rows, SplitKind, Targets, Training};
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
    // Where a subject has one label, its rows side by side say nothing of time.
    let one_each = entity.as_ref().filter(|entity| entity.fixes_label).map(|entity| {
        rows.select(&Targets { groups: entity.groups.clone(), ..rows.targets().clone() }.representatives())
    });
    let mut order = time::in_columns(one_each.as_ref().unwrap_or(&rows), &candidates, context)?;
    match (&entity, &order) {
        (None, None) => order = time::in_file(&rows, &candidates, context)?,
        (Some(entity), Some(found)) if entity.fixes_label => {
            let times = rows.origin().rows().1.iter().map(|&row| found.times[row]).collect();
            if (Targets { groups: entity.groups.clone(), times, ..Targets::default() }).groups_recur() {
                order = None;
            }
        }
        _ => {}
    }
    Ok(Dependence { entity, order })
}

/// Of rows in time, the features whose values will not come again: numbers that count up with the time, and passing names.
pub fn passing_columns(rows: &Rows<Training>, extractor: &Extractor, kind: SplitKind) -> Vec<String> {
    let Targets { times, .. } = rows.targets();
    let origin = rows.origin();
    let (data, numbers) = origin.rows();
    let Some(table) = data.table().filter(|_| kind == SplitKind::Temporal) else { return Vec::new() };
    let order = crate::split::in_order(times);
    let (earlier, latest) = order.split_at(order.len() * 4 / 5);
    let is_passing = |candidate: &Candidate| match &candidate.values {
        Values::Numbers(values) => rows.targets().is_tracked_by(|position| values[numbers[position]]),
        Values::Names(names) => {
            let counts = names.counts(earlier.iter().map(|&position| numbers[position]));
            5 * latest.iter().filter(|&&position| counts[names.code(numbers[position])] > 0).count() < latest.len()
        }
        Values::Dates(_) => false,
    };
    let is_free = |name: &str| table.find(name).is_ok_and(|column| table.columns[column].usage != Use::Always);
    let inputs = extractor.inputs().filter(|input| input.field.kind != Kind::Text);
    let features = inputs.filter_map(|input| columns::of_feature(rows, &input));
    features
        .filter(|candidate| is_passing(candidate) && is_free(&candidate.name))
        .map(|candidate| candidate.name)
        .collect()
}
