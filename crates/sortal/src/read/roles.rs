//! Gives a table's columns their roles: labels, weights, groups, times, ids and pictures.

use std::path::Path;

use sortal_core::flags::{CATEGORIES, Flag, GROUP, ID, IGNORE, KEEP, LABEL_SEPARATOR, TARGET, TIME, WEIGHT};
use sortal_core::{Error, Result};

use super::pictures::Files;
use super::{Reader, image, tags};
use crate::data::classes::TAG_SEPARATOR;
use crate::data::picture::PictureSource;
use crate::data::table::{Table, Use, Values};
use crate::data::{Data, Inputs, Layout, Tagging, schema};
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, quoted};

impl Reader {
    /// For rows that are only to be predicted.
    pub(super) fn assign_inputs(&self, data: &mut Data) -> Result<()> {
        self.check_width(data)?;
        match (&mut data.inputs, &self.options.naming.id) {
            (Inputs::Table(table), Some(id)) if !data.layout.has_documents => table.id_column = Some(table.find(id)?),
            (_, Some(_)) => return Err(no_columns(&data.path, ID)),
            (_, None) => {}
        }
        self.follow_picture_paths(data)
    }

    pub(super) fn with_roles(&self, mut data: Data) -> Result<Data> {
        data.options = self.options.clone();
        self.assign_roles(&mut data)?;
        Ok(data)
    }

    fn assign_roles(&self, data: &mut Data) -> Result<()> {
        self.check_width(data)?;
        // Some formats have lists of labels, and say how they joined them.
        let own = data.layout.tagging.take_if(|tagging| matches!(tagging, Tagging::Separator(_)));
        if !data.has_pictures() && !data.layout.has_documents {
            self.assign_columns(data)?;
        } else {
            let options = [
                (TARGET, self.options.target.target.is_some()),
                (GROUP, self.options.roles.group.is_some()),
                (WEIGHT, self.options.roles.weight.is_some()),
                (TIME, self.options.order.time.is_some()),
                (IGNORE, !self.options.columns.ignore.is_empty()),
                (KEEP, !self.options.columns.keep.is_empty()),
                (CATEGORIES, !self.options.columns.categories.is_empty()),
            ];
            if let Some((option, _)) = options.iter().find(|(_, is_given)| *is_given) {
                return Err(no_columns(&data.path, *option));
            }
        }
        self.assign_inputs(data)?;
        let [own, remembered] = [&own, &self.remembered.tagging]
            .map(|tagging| if let Some(Tagging::Separator(separator)) = tagging { Some(separator) } else { None });
        let is_one_hot = |data: &Data| {
            data.labels
                .iter()
                .flat_map(|labels| labels.names())
                .all(|tags| !tags.is_empty() && !tags.contains(TAG_SEPARATOR))
        };
        match (&data.layout.tagging, own.or(self.options.roles.label_separator.as_ref()).or(remembered)) {
            (None, Some(separator)) => {
                if separator.is_empty() {
                    return Err(Error::input(format!("{LABEL_SEPARATOR} is empty"))
                        .help("give the text between two labels, such as '|'"));
                }
                split_labels(data, separator);
            }
            (Some(_), _) if self.options.roles.label_separator.is_some() => {
                return Err(Error::input(format!("{LABEL_SEPARATOR} needs one column of labels"))
                    .at(&data.path)
                    .help(format!("name one {TARGET}, or leave it out")));
            }
            (Some(Tagging::Array(_)), _) if self.remembered.tagging.is_none() && is_one_hot(data) => {
                data.layout.tagging = None
            }
            _ => {}
        }
        Ok(())
    }

    /// Columns without names can be matched only by their number.
    fn check_width(&self, data: &Data) -> Result<()> {
        let (Some((before, _)), Some((now, _))) = (self.remembered.headerless, data.layout.headerless) else {
            return Ok(());
        };
        if now == before || now + self.remembered.targets.len() == before {
            return Ok(());
        }
        let error = Error::input(format!("there are {}, and the training data had {before}", count(now, "column")));
        Err(error.at(&data.path).help("without a header, give the same columns in the same order"))
    }

    /// The names of the label columns; a comma parts them unless it is in a column's name.
    pub(super) fn target_names(&self, is_column: impl Fn(&str) -> bool) -> Vec<String> {
        match &self.options.target.target {
            Some(name) if is_column(name) => vec![name.clone()],
            Some(names) => names.split(',').map(|name| name.trim().into()).collect(),
            None => self.remembered.targets.clone(),
        }
    }

    fn assign_columns(&self, data: &mut Data) -> Result<()> {
        let Inputs::Table(table) = &mut data.inputs else { return Ok(()) };
        for (names, usage) in [
            (&self.options.columns.keep, Use::Always),
            (&self.options.columns.categories, Use::AsCategory),
            (&self.options.columns.ignore, Use::Never),
        ] {
            for name in names {
                let column = table.find(name)?;
                table.columns[column].usage = usage;
            }
        }
        let lacks_labels = self.remembered.targets.iter().any(|name| table.find(name).is_err());
        let targets = if self.options.target.target.is_none()
            && (data.labels.is_some() || (self.labels_are_optional && lacks_labels))
        {
            Vec::new()
        } else {
            self.target_names(|name| table.find(name).is_ok())
        };
        let targets: Vec<usize> = targets.iter().map(|name| table.find(name)).collect::<Result<_>>()?;
        // A later table need not have the training table's weights and groups.
        let optional = |given: &Option<String>, remembered: &Option<String>| match given {
            Some(name) => table.find(name).map(Some),
            None => Ok(remembered.as_ref().and_then(|name| table.find(name).ok())),
        };
        let weight = optional(&self.options.roles.weight, &self.remembered.weight)?;
        let group = optional(&self.options.roles.group, &self.remembered.group)?;
        let time = optional(&self.options.order.time, &self.remembered.time)?;
        let roles: Vec<usize> = targets.iter().chain(&weight).chain(&group).chain(&time).copied().collect();
        if let Some(place) = (0..targets.len()).find(|&place| roles[place + 1..].contains(&roles[place])) {
            let message = format!(
                "the target {} is named twice, or is also the weight, the group or the time",
                quoted(&table.columns[roles[place]].name)
            );
            return Err(Error::input(message).at(&data.path).help("give each column one role"));
        }
        for column in roles {
            // The season or the weekday may say something, if the user thinks so.
            let is_kept = Some(column) == time && table.columns[column].usage == Use::Always;
            if !is_kept {
                table.columns[column].usage = Use::Never;
            }
        }

        let name = |column: usize| table.columns[column].name.clone();
        data.layout = Layout {
            targets: targets.iter().copied().map(name).collect(),
            weight: weight.map(name),
            group: group.map(name),
            time: time.map(name),
            ..data.layout.clone()
        };
        let names_in = |column: usize| super::labels((0..table.rows()).map(|row| table.columns[column].text(row)));
        match targets[..] {
            [] => {}
            [target] => data.labels = Some(names_in(target)),
            _ => {
                (data.labels, data.layout.tagging) =
                    (Some(tags::from_columns(table, &targets)?), Some(Tagging::Columns))
            }
        }
        data.groups = group.map(names_in).or(data.groups.take());
        data.times = match time.map(|column| times(table, column)).transpose() {
            // Later rows need their times only for the width of the intervals.
            Err(_) if self.options.order.time.is_none() => None,
            times => times?,
        };
        data.weights = weight.map(|column| weights(table, column)).transpose()?.or(data.weights.take());
        Ok(())
    }

    /// Marks the columns of picture paths. A table with one, and no other features, stands for those pictures.
    fn follow_picture_paths(&self, data: &mut Data) -> Result<()> {
        let Inputs::Table(table) = &mut data.inputs else { return Ok(()) };
        for name in self.picture_fields.iter().chain(&self.remembered.pictures) {
            let column = table.find(name)?;
            table.columns[column].usage = Use::AsPictures;
        }
        if self.reads_columns {
            return Ok(());
        }
        if self.remembered.pictures.is_none() {
            data.notices.extend(find_picture_paths(table)?);
        }
        let is_pictures = |&column: &usize| table.columns[column].usage == Use::AsPictures;
        let Some(column) = (0..table.columns.len()).find(is_pictures) else { return Ok(()) };
        let mut features = table.columns.iter().filter(|column| schema::is_feature(table, column));
        if self.remembered.pictures.is_some() || features.nth(1).is_none() {
            data.layout.pictures = Some(table.columns[column].name.clone());
            let pictures = Inputs::Pictures(Box::new(Files::listed(table, column)));
            if let Inputs::Table(table) = std::mem::replace(&mut data.inputs, pictures) {
                data.listing = Some(table);
            }
        }
        Ok(())
    }
}

/// A column of pictures' names that are not there is left out, or is an error if it is all there is.
fn find_picture_paths(table: &mut Table) -> Result<Vec<Notice>> {
    const SAMPLE: usize = 50;
    let mut notices = Vec::new();
    for column in 0..table.columns.len() {
        let (Values::Text(cells, _), Use::IfInformative) = (&table.columns[column].values, table.columns[column].usage)
        else {
            continue;
        };
        let filled = || (0..table.rows()).filter(|&row| !cells.get(row).is_empty());
        let sample: Vec<usize> = filled().step_by(table.rows().div_ceil(SAMPLE).max(1)).collect();
        if 2 * sample.iter().filter(|&&row| image::has_picture_extension(Path::new(cells.get(row)))).count()
            <= sample.len()
        {
            continue;
        }
        let files = Files::listed(table, column);
        let name = quoted(&table.columns[column].name);
        let are_there = sample.iter().any(|&row| files.exists(row));
        table.columns[column].usage = if are_there { Use::AsPictures } else { Use::Never };
        if !table.columns.iter().any(|column| schema::is_feature(table, column)) {
            let message = format!("the pictures in column {name} are not there, such as {}", files.place(sample[0]));
            return Err(Error::input(message)
                .at(table.place(sample[0]))
                .help("write their paths relative to the table's folder"));
        }
        let message = format!(
            "Left out column {name}: it names pictures, and they are not where its paths lead from the table's folder."
        );
        notices.extend((!are_there).then(|| Notice::new(NoticeKind::UnusedColumns, message)));
    }
    Ok(notices)
}

fn split_labels(data: &mut Data, separator: &str) {
    data.labels = data.labels.as_ref().map(|labels| tags::from_lists(labels, separator));
    data.layout.tagging = Some(Tagging::Separator(separator.into()));
    data.validation.iter_mut().chain(&mut data.test).for_each(|part| split_labels(part, separator));
}

fn weights(table: &Table, column: usize) -> Result<Vec<f64>> {
    let column = &table.columns[column];
    let (weights, _) = table.numbers(column)?;
    match weights.iter().position(|weight| !(0.0..=1e30).contains(weight)) {
        None => Ok(weights.to_vec()),
        Some(row) => Err(Error::input(format!(
            "{} in column {} is not a weight",
            quoted(column.text(row)),
            quoted(&column.name)
        ))
        .at(table.place(row))
        .help("give every row a number from 0 to 1e30")),
    }
}

/// Numbers or dates, whichever most cells are.
fn times(table: &Table, column: usize) -> Result<Vec<f64>> {
    let column = &table.columns[column];
    let (mut times, strays) = table.numbers(column)?;
    if 2 * strays.len() > table.rows() {
        (times, _) = table.dates(column)?;
    }
    let Some(row) = times.iter().position(|time| time.is_nan()) else { return Ok(times.to_vec()) };
    let message =
        format!("{} in column {} does not say when the row is from", quoted(column.text(row)), quoted(&column.name));
    Err(Error::input(message).at(table.place(row)).help("give every row a date, or every row a number"))
}

fn no_columns(path: &str, option: Flag) -> Error {
    Error::input(format!("{option} names a column, and pictures and texts have none"))
        .at(path)
        .help(format!("leave out {option}"))
}
