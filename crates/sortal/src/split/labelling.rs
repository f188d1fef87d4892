//! Joins frames with their labels.

use std::collections::BTreeSet;

use sortal_core::{Context, Error, Result};

use super::{Examples, Targets, grouping};
use crate::data::Data;
use crate::data::categories::Categories;
use crate::data::classes::{TAG_SEPARATOR, find_class};

use crate::data::frame::Frame;

use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, names};

/// The rows of `data` that could be read and have weight.
pub fn usable<'a>(data: &'a Data, frame: &'a Frame) -> impl Iterator<Item = usize> + 'a {
    (0..frame.rows).filter(|row| !frame.unreadable.contains_key(row) && data.has_weight(*row))
}

/// The examples of each part of the data. The first part is the one that others must not copy.
pub fn gather<'d>(
    parts: Vec<(&'d Data, Frame)>,
    classes: &[String],
    is_multi_label: bool,
    context: &Context,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Examples<'d>>> {
    let mut parts = parts
        .into_iter()
        .map(|(data, frame)| label(data, frame, classes, is_multi_label, notices))
        .collect::<Result<Vec<_>>>()?;
    grouping::join_related(&mut parts, true, context, notices)?;
    Ok(parts)
}

/// The examples of one part, each row a group of its own.
pub fn label<'d>(
    data: &'d Data,
    frame: Frame,
    classes: &[String],
    is_multi_label: bool,
    notices: &mut Vec<Notice>,
) -> Result<Examples<'d>> {
    let labels = data.labels()?;
    let noun = data.inputs.noun();
    if is_multi_label != data.layout.tagging.is_some() {
        let error = Error::input(format!(
            "the model gives {} per row, and these labels do not",
            if is_multi_label { "several labels" } else { "one label" }
        ));
        return Err(error.at(&data.path).help("give the labels as the training data did"));
    }
    let (class_of, tags) = if is_multi_label {
        tag(labels, frame.rows, classes, notices)
    } else {
        (labels.names().map(|name| find_class(classes, name)).collect(), Vec::new())
    };
    let (rows, others): (Vec<usize>, Vec<usize>) =
        usable(data, &frame).partition(|&row| class_of[labels.code(row)].is_some());
    let (unlabelled, unknown): (Vec<usize>, Vec<usize>) = others.iter().partition(|&&row| labels.name(row).is_empty());
    let unknown_names = || {
        names(
            labels
                .names()
                .zip(labels.counts(unknown.iter().copied()))
                .filter(|&(_, rows)| rows > 0)
                .map(|(name, _)| name),
        )
    };
    if rows.is_empty() {
        return Err(match frame.unreadable.first_key_value() {
            _ if !unknown.is_empty() => {
                Error::input(format!("none of the labels {} is a class of the model", unknown_names()))
                    .at(&data.path)
                    .help(format!(
                        "the classes are {}; sortal predict shows which other rows are unfamiliar",
                        names(classes)
                    ))
            }
            Some((&row, error)) => error.clone().at(data.inputs.place(row)),
            None => Error::input(format!("no {noun} has a label"))
                .at(&data.path)
                .help("to label new data, use sortal predict"),
        });
    }

    notices.extend(unreadable(data, &frame));
    if !unlabelled.is_empty() {
        let which = list(unlabelled.iter().map(|&row| data.inputs.locate(row)), 3);
        notices.push(Notice::new(
            NoticeKind::MissingLabels,
            format!("Skipped {} with no label: {which}.", count(unlabelled.len(), noun)),
        ));
    }
    if !unknown.is_empty() {
        let skipped = count(unknown.len(), noun);
        let which = unknown_names();
        let message = format!(
            "Left {skipped} labelled {which} out of the accuracy: the model was not trained on that, and can only find it unfamiliar."
        );
        notices.push(Notice::new(NoticeKind::UnknownClasses, message));
    }
    let known = rows.iter().filter_map(|&row| class_of[labels.code(row)]).map(|class| class as u32).collect();
    Ok(Examples {
        tags,
        strangers: unknown,
        ..Examples::new(data, frame, rows, known, classes.len() + usize::from(is_multi_label))
    })
}

/// The examples of one block of a larger whole, which may have none.
pub fn labelled<'d>(data: &'d Data, frame: Frame, classes: &[String]) -> Result<Examples<'d>> {
    let labels = data.labels()?;
    let class_of: Vec<Option<usize>> = labels.names().map(|name| find_class(classes, name)).collect();
    let known = usable(data, &frame).filter_map(|row| Some((row, class_of[labels.code(row)]? as u32)));
    let (rows, labels): (Vec<usize>, Vec<u32>) = known.unzip();
    Ok(Examples::new(data, frame, rows, labels, classes.len()))
}

fn unreadable(data: &Data, frame: &Frame) -> Option<Notice> {
    let which = list(frame.unreadable.iter().map(|(&row, error)| format!("{} ({error})", data.inputs.locate(row))), 20);
    let amount = count(frame.unreadable.len(), data.inputs.noun());
    (!frame.unreadable.is_empty())
        .then(|| Notice::new(NoticeKind::Unreadable, format!("Skipped {amount} that could not be read: {which}.")))
}

/// Among some rows: the places of those with a known label, and their targets for each head.
pub type Labelled = (Vec<usize>, Vec<Targets>);

/// Every readable row, and what is known of their labels.
pub fn with_optional_labels<'d>(
    data: &'d Data,
    frame: Frame,
    classes: &[String],
    is_multi_label: bool,
    context: &Context,
    notices: &mut Vec<Notice>,
) -> Result<(Examples<'d>, Option<Labelled>)> {
    if let Some((&row, error)) = frame.unreadable.first_key_value().filter(|_| frame.unreadable.len() == frame.rows) {
        return Err(error.clone().at(data.inputs.place(row)));
    }
    let outline = Frame { unreadable: frame.unreadable.clone(), ..Frame::without_columns(frame.rows) };
    let mut found = Vec::new();
    // Labels that name no class, such as folders called after days, are no labels.
    let labelled = label(data, outline, classes, is_multi_label, &mut found).ok();
    notices.extend(unreadable(data, &frame));
    notices.extend(found.into_iter().filter(|notice| notice.kind == NoticeKind::UnknownClasses));
    let mut all = Examples::unlabelled(data, frame);
    grouping::join_related(std::slice::from_mut(&mut all), false, context, &mut Vec::new())?;
    let labelled = labelled.map(|mut known| {
        known.targets.weights = vec![1.0; known.rows.len()];
        (
            known.rows.iter().map(|row| all.rows.partition_point(|other| other < row)).collect(),
            known.all_for_testing().heads(),
        )
    });
    Ok((all, labelled))
}

/// For each distinct set of labels its rarest, by which rows are split; and for each label, 0 or 1 per row.
fn tag(
    labels: &Categories,
    rows: usize,
    classes: &[String],
    notices: &mut Vec<Notice>,
) -> (Vec<Option<usize>>, Vec<Vec<u32>>) {
    let mut unknown = BTreeSet::new();
    let mut known = |name| find_class(classes, name).or_else(|| unknown.replace(name).and(None));
    let sets: Vec<Vec<usize>> =
        labels.names().map(|set| set.split_terminator(TAG_SEPARATOR).filter_map(&mut known).collect()).collect();
    if !unknown.is_empty() {
        notices.push(Notice::new(
            NoticeKind::UnknownClasses,
            format!("The model was not trained on {}, so the figures leave that out.", names(unknown)),
        ));
    }
    let mut tags = vec![vec![0; rows]; classes.len()];
    (0..rows).for_each(|row| sets[labels.code(row)].iter().for_each(|&tag| tags[tag][row] = 1));
    let sizes: Vec<u32> = tags.iter().map(|tag| tag.iter().sum()).collect();
    (sets.iter().map(|set| set.iter().copied().min_by_key(|&tag| sizes[tag]).or(Some(classes.len()))).collect(), tags)
}
