//! Settles how rows are split: by what the user named, or by the dependence that they show.

use sortal_core::Result;
use sortal_core::flags::KEEP;

use super::featurise::Featurised;
use super::run::Run;
use crate::data::options::Splitting;
use crate::data::schema::Kind;
use crate::dependence::{self, Dependence};
use crate::notice::{Notice, NoticeKind};
use crate::split::{SplitKind, SplitSummary};
use crate::words::names;

/// Groups and orders the rows, and leaves out the columns that only new rows' subjects or times would fill.
pub fn settle(run: &mut Run, featurised: &mut Featurised) -> Result<SplitSummary> {
    let Featurised { extractor, parts, layout, .. } = featurised;
    let data = parts.main.data;
    let is_random = data.options.order.split == Splitting::Random;
    let looks = !is_random && run.cluster.is_none() && data.groups.is_none();
    let Dependence { entity, order } = if looks {
        dependence::find(&parts.main.all_for_training(), extractor, data.times.is_none(), run.context)?
    } else {
        Dependence::default()
    };

    let mut left_out = Vec::new();
    if let Some(entity) = &entity {
        run.notices.extend(parts.group_by(|data| dependence::names_in(data, &entity.column)));
        layout.group = Some(entity.column.clone());
        // The words of a text may come again, although the whole does not.
        let is_feature = extractor.fields().any(|field| field.name == entity.column && field.kind != Kind::Text);
        let is_kept = data.keeps(&entity.column);
        left_out.extend((is_feature && !is_kept && !entity.may_be_measured).then(|| entity.column.clone()));
    }
    if let Some(order) = &order {
        parts.main.order_by(&order.times);
        for part in parts.iter_mut().skip(1) {
            let times =
                order.column.as_ref().and_then(|column| dependence::times_in(part.data, column, order.are_dates));
            // A part without the column is taken to follow, line by line.
            let last = order.times.iter().copied().fold(f64::MIN, f64::max);
            part.order_by(&times.unwrap_or_else(|| (1..=part.data.rows()).map(|line| last + line as f64).collect()));
        }
        layout.time = order.column.clone();
    }
    let kind = parts.main.split_kind();
    if kind == SplitKind::Temporal {
        left_out.extend(dependence::passing_columns(&parts.main.all_for_training(), extractor));
    }
    left_out.sort();
    left_out.dedup();
    if !left_out.is_empty() && extractor.leave_out(&left_out, parts.iter_mut().map(|part| &mut part.frame)) {
        let message = format!(
            "Left out, since new rows will have other values: {}. To use one anyway, pass it to {KEEP}.",
            names(left_out)
        );
        run.notices.push(Notice::new(NoticeKind::Identifier, message));
    }

    let reason = match (kind, &order, &entity) {
        (_, Some(order), _) => order.reason,
        (SplitKind::Temporal, ..) => "a column of times was named",
        (_, _, Some(entity)) => entity.reason,
        (SplitKind::Grouped, ..) => "groups were named",
        _ if is_random => "that was asked for",
        _ if looks && data.columns().is_some() => "the rows show no subjects or order in time that matter",
        _ => "no groups or times were named",
    };
    let column = if kind == SplitKind::Temporal { layout.time.clone() } else { layout.group.clone() };
    Ok(SplitSummary {
        kind,
        column,
        reason: reason.into(),
        was_found: order.is_some() || (entity.is_some() && kind == SplitKind::Grouped),
    })
}
