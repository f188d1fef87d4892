//! From labels as they were written to those that count: numbered classes, lists of labels, and the user's choice of classes.

use sortal_core::flags::{CLASSES, LABEL_SEPARATOR, TARGET};
use sortal_core::{Error, Result};

use super::{Reader, tags};
use crate::data::categories::Categories;
use crate::data::classes::{TAG_SEPARATOR, find_class};
use crate::data::{Data, Tagging};
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, names, quoted};

impl Reader {
    /// `own` is how the format joined any lists of labels.
    pub(super) fn settle_labels(&self, mut data: Data, own: Option<Tagging>) -> Result<Data> {
        self.split_lists(&mut data, own)?;
        self.name_classes(&mut data);
        if self.options.roles.classes.is_empty() { Ok(data) } else { self.keep_chosen(data) }
    }

    pub(super) fn is_chosen(&self, label: &str) -> bool {
        find_class(&self.options.roles.classes, label).is_some()
    }

    pub(super) fn is_class(&self, label: &str) -> bool {
        self.is_chosen(label) || find_class(&self.classes, label).is_some()
    }

    fn split_lists(&self, data: &mut Data, own: Option<Tagging>) -> Result<()> {
        let Some(labels) = &data.labels else { return Ok(()) };
        let given = self.options.roles.label_separator.as_deref();
        let is_one_hot = labels.names().all(|tags| !tags.is_empty() && !tags.contains(TAG_SEPARATOR));
        match (&data.layout.tagging, given) {
            (None, Some("")) => {
                return Err(Error::input(format!("{LABEL_SEPARATOR} is empty"))
                    .help("give the text between two labels, such as '|'"));
            }
            (None, Some("none")) if own.is_none() => {}
            (None, _) => {
                let [own, remembered] = [&own, &self.remembered.tagging].map(|tagging| match tagging {
                    Some(Tagging::Separator(separator)) => Some(separator.as_str()),
                    _ => None,
                });
                let printed = (self.classes.is_empty() && tags::are_printed_lists(labels)).then_some(",");
                if let Some(separator) = own.or(given).or(remembered).or(printed) {
                    data.labels = Some(tags::from_lists(labels, separator));
                    data.layout.tagging = Some(Tagging::Separator(separator.into()));
                }
            }
            (Some(_), Some(_)) => {
                return Err(Error::input(format!("{LABEL_SEPARATOR} needs one column of labels"))
                    .at(&data.path)
                    .help(format!("name one {TARGET}, or leave it out")));
            }
            (Some(Tagging::Array(_)), None) if self.remembered.tagging.is_none() && is_one_hot => {
                data.layout.tagging = None
            }
            (Some(_), None) => {}
        }
        Ok(())
    }

    /// Hugging Face numbers its classes, and gives -1 to a row without one. A model that knows the numbers keeps them.
    fn name_classes(&self, data: &mut Data) {
        let names =
            [&data.layout.class_names, &self.remembered.class_names].into_iter().find(|names| !names.is_empty());
        let (Some(names), Some(labels)) = (names, &data.labels) else { return };
        let is_own = !data.layout.class_names.is_empty();
        let keeps_numbers =
            !self.classes.is_empty() && !names.iter().any(|name| find_class(&self.classes, name).is_some());
        let named = |label: &str| match label.parse::<i64>() {
            Ok(-1) => String::new(),
            Ok(number) if !keeps_numbers && (is_own || !names.iter().any(|name| name == label)) => {
                names.get(number as usize).map_or(label, String::as_str).into()
            }
            _ => label.into(),
        };
        data.labels = Some(each_label(labels, named));
        data.layout.label_type = None;
    }

    fn keep_chosen(&self, mut data: Data) -> Result<Data> {
        let Some(labels) = data.labels.take() else { return Ok(data) };
        if matches!(data.layout.tagging, Some(Tagging::Columns | Tagging::Array(_))) {
            return Err(Error::input(format!("{CLASSES} needs one column of labels"))
                .at(&data.path)
                .help("give only the columns that you want"));
        }
        let mut all =
            Vec::from_iter(labels.names().flat_map(|tags| tags.split_terminator(TAG_SEPARATOR)).map(String::from));
        all.sort();
        all.dedup();
        let mut chosen = Vec::new();
        let mut rest = &self.options.roles.classes[..];
        while let [class, ..] = rest {
            // The command cuts a class that has a comma into pieces.
            let found = (1..=rest.len().min(4))
                .rev()
                .find_map(|len| Some((len, find_class(&all, rest[..len].join(",").trim())?)));
            rest = &rest[found.map_or(1, |(len, _)| len)..];
            match found {
                Some((_, place)) => chosen.push(all[place].as_str()),
                // Later rows need not have every class.
                None if !self.classes.is_empty() => {}
                None => {
                    let error = Error::input(format!("nothing is labelled {}, which {CLASSES} names", quoted(class)));
                    return Err(error.at(&data.path).help(format!("the labels are {}", names(&all))));
                }
            }
        }
        let others: Vec<&String> = all.iter().filter(|label| !chosen.contains(&label.as_str())).collect();
        let kept = each_label(&labels, |label| if chosen.contains(&label) { label } else { "" }.into());
        // A row that may have several labels stays, with fewer.
        let stays = |&row: &usize| data.layout.tagging.is_some() || kept.name(row) == labels.name(row);
        let rows: Vec<usize> = (0..data.rows()).filter(stays).collect();
        let what = match data.rows() - rows.len() {
            0 => "the labels".into(),
            left_out => format!("{} labelled", count(left_out, data.inputs.noun())),
        };
        let message = format!("Left out {what} {}, as {CLASSES} says.", names(&others));
        data.notices.extend((!others.is_empty()).then(|| Notice::new(NoticeKind::OtherClasses, message)));
        Ok(Data { labels: Some(kept), ..data }.select(&rows))
    }
}

/// Renames each of a row's labels, and drops those that become empty.
fn each_label(labels: &Categories, rename: impl Fn(&str) -> String) -> Categories {
    labels.renamed(|tags| {
        Vec::from_iter(tags.split(TAG_SEPARATOR).map(&rename).filter(|tag| !tag.is_empty())).join(TAG_SEPARATOR)
    })
}
