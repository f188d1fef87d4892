//! Puts copies, and the rows of one subject, into groups. A group has one number in all parts of the data.

use foldhash::{HashMap, HashSet};
use sortal_core::{Context, Result};

use super::{Examples, Parts, SplitKind};
use crate::copies::{self, Copies, Row, Sets};
use crate::data::Data;
use crate::data::categories::Categories;
use crate::notice::{Notice, NoticeKind};
use crate::words::count;

/// Joins copies and the groups that the user named. Interpolated rows are left out if the rows `are_labelled`.
pub fn join_related(
    parts: &mut [Examples],
    are_labelled: bool,
    context: &Context,
    notices: &mut Vec<Notice>,
) -> Result<()> {
    let rows = parts.iter().flat_map(|part| {
        part.rows.iter().zip(&part.targets.labels).map(|(&row, &label)| Row { frame: &part.frame, row, label })
    });
    let Copies { originals, mut sets, is_interpolated } = copies::find(&Vec::from_iter(rows), context)?;
    let mut first_of_source = HashMap::default();
    for index in 0..if parts[0].frame.miniatures.is_some() { originals.len() } else { 0 } {
        let place = locate(parts, index);
        // Each part has its own folder of the class.
        let name = place.rsplit('/').next().and_then(copies::source_name);
        if let Some(name) = name {
            sets.join(*first_of_source.entry((name.to_owned(), label(parts, index))).or_insert(index), index);
        }
    }
    let leaders = sets.leaders();
    note_copies(parts, &leaders, &originals, notices);
    let mut start = 0;
    for part in &mut *parts {
        let own = start..start + part.rows.len();
        part.targets.groups = leaders[own.clone()].into();
        part.repeats =
            own.clone().filter(|&index| originals[index] != index).map(|index| part.rows[index - start]).collect();
        start = own.end;
        if are_labelled {
            notices.extend(leave_out_interpolated(part, &is_interpolated[own]));
        }
    }
    let named = Vec::from_iter(parts.iter().map(|part| part.data.groups.as_ref()));
    notices.extend(join_named(parts.iter_mut().collect(), &named));
    Ok(())
}

impl Parts<'_> {
    /// Keeps together the rows that `names` calls the same, in each part for which it has names.
    pub fn group_by(&mut self, names: impl Fn(&Data) -> Option<Categories>) -> Option<Notice> {
        let names = Vec::from_iter(self.iter().map(|part| names(part.data)));
        self.iter_mut()
            .filter(|part| part.kind == SplitKind::Stratified)
            .for_each(|part| part.kind = SplitKind::Grouped);
        join_named(self.iter_mut().collect(), &Vec::from_iter(names.iter().map(Option::as_ref)))
    }
}

/// Gives a notice if a name occurs in several parts.
fn join_named(mut parts: Vec<&mut Examples>, names: &[Option<&Categories>]) -> Option<Notice> {
    names.iter().flatten().next()?;
    let mut sets = Sets::singletons(1 + parts.iter().flat_map(|part| &part.targets.groups).max()?);
    let mut first_with = HashMap::default();
    let mut shared = HashSet::default();
    for (place, (part, names)) in parts.iter().zip(names).enumerate() {
        for (&row, &group) in part.rows.iter().zip(&part.targets.groups) {
            let Some(name) = names.map(|names| names.name(row)).filter(|name| !name.is_empty()) else { continue };
            let (first_place, first) = *first_with.entry(name).or_insert((place, group));
            shared.extend((first_place != place).then_some(name));
            sets.join(first, group);
        }
    }
    parts.iter_mut().flat_map(|part| &mut part.targets.groups).for_each(|group| *group = sets.leader(*group));
    let message = format!(
        "The test rows share {} with the training rows, so the figures are too good for new ones. Move each group to one side.",
        count(shared.len(), "group")
    );
    (!shared.is_empty()).then(|| Notice::new(NoticeKind::GroupsOverlap, message))
}

/// They link all rows of their class, so no split can keep them with their sources. The class keeps its weight.
fn leave_out_interpolated(part: &mut Examples, is_interpolated: &[bool]) -> Option<Notice> {
    let (left_out, kept): (Vec<usize>, Vec<usize>) = (0..part.rows.len()).partition(|&index| is_interpolated[index]);
    let example = part.data.inputs.locate(part.rows[*left_out.first().filter(|_| !kept.is_empty())?]);
    let before = part.targets.class_totals(part.classes);
    part.rows = kept.iter().map(|&index| part.rows[index]).collect();
    part.targets = part.targets.select(&kept);
    let after = part.targets.class_totals(part.classes);
    for (weight, &label) in part.targets.weights.iter_mut().zip(&part.targets.labels) {
        *weight *= before[label as usize] / after[label as usize];
    }
    let message = format!(
        "Left out {} that lie on a line between two others of their class, as oversampling (SMOTE) makes them, such as {example}. The real rows of the class count for them. For true probabilities, give the data as it was before.",
        count(left_out.len(), "row")
    );
    Some(Notice::new(NoticeKind::Interpolated, message))
}

/// The part and the position in it, for an index that counts through all parts.
fn find<'a, 'd>(parts: &'a [Examples<'d>], index: usize) -> (&'a Examples<'d>, usize) {
    if index < parts[0].rows.len() { (&parts[0], index) } else { find(&parts[1..], index - parts[0].rows.len()) }
}

fn locate(parts: &[Examples], index: usize) -> String {
    let (part, position) = find(parts, index);
    part.data.inputs.locate(part.rows[position])
}

fn label(parts: &[Examples], index: usize) -> u32 {
    let (part, position) = find(parts, index);
    part.targets.labels[position]
}

/// `leaders` has the first exact or near copy of each example, and `originals` the first exact one.
fn note_copies(parts: &[Examples], leaders: &[usize], originals: &[usize], notices: &mut Vec<Notice>) {
    let first_part = parts[0].rows.len();
    let mut note = |kind, firsts: &[usize], is_meant: &dyn Fn(usize, usize) -> bool, finding: &str, advice: &str| {
        let mut found = (0..firsts.len()).filter(|&index| firsts[index] != index && is_meant(index, firsts[index]));
        if let Some(index) = found.next() {
            let amount = count(1 + found.count(), parts[0].data.inputs.noun());
            let verb = if originals[index] == firsts[index] { "repeats" } else { "nearly repeats" };
            let example = format!("{} {verb} {}", locate(parts, index), locate(parts, firsts[index]));
            notices.push(Notice::new(kind, format!("Found {amount} {finding} ({example}). {advice}")));
        }
    };
    note(
        NoticeKind::Duplicates,
        leaders,
        &|index, _| index < first_part,
        "copied from another",
        if parts[0].kind == SplitKind::Temporal {
            "Copies are kept together as far as the order in time allows."
        } else {
            "Copies are kept together and count as one in the intervals."
        },
    );
    note(
        NoticeKind::Overlap,
        leaders,
        &|index, leader| index >= first_part && leader < first_part,
        "in the test or validation part copied from the training part",
        "They make the figures look better than they are; remove them from one side.",
    );
    // An edit or a turn may rightly change a label.
    note(
        NoticeKind::ConflictingLabels,
        originals,
        &|index, original| label(parts, index) != label(parts, original),
        "copied under another label",
        "Check which label is right.",
    );
}
