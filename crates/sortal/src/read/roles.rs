//! Gives a table's columns their roles: labels, weights, groups, times and ids.

use sortal_core::flags::{CATEGORIES, Flag, GROUP, ID, IGNORE, KEEP, TARGET, TIME, WEIGHT};
use sortal_core::{Error, Result};

use super::table::totals;
use super::{Reader, tags};
use crate::data::table::{Table, Use};
use crate::data::{Data, Inputs, Layout, Tagging};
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
        self.find_listed_pictures(data)
    }

    pub(super) fn with_roles(&self, data: Data) -> Result<Data> {
        let mut data = totals::left_out(data);
        data.options = self.options.clone();
        data.layout.label_type = self.label_type.or(data.layout.label_type);
        self.check_width(&data)?;
        // Some formats have lists of labels, and say how they joined them.
        let own_tagging = data.layout.tagging.take_if(|tagging| matches!(tagging, Tagging::Separator(_)));
        if data.listing.is_some() || !(data.has_pictures() || data.layout.has_documents) {
            self.assign_columns(&mut data)?;
        } else {
            self.refuse_columns(&data)?;
        }
        self.assign_inputs(&mut data)?;
        self.settle_labels(data, own_tagging)
    }

    fn refuse_columns(&self, data: &Data) -> Result<()> {
        let options = [
            (TARGET, self.options.target.target.is_some()),
            (GROUP, self.options.roles.group.is_some()),
            (WEIGHT, self.options.roles.weight.is_some()),
            (TIME, self.options.order.time.is_some()),
            (IGNORE, !self.options.columns.ignore.is_empty()),
            (KEEP, !self.options.columns.keep.is_empty()),
            (CATEGORIES, !self.options.columns.categories.is_empty()),
        ];
        options
            .iter()
            .find(|(_, is_given)| *is_given)
            .map_or(Ok(()), |(option, _)| Err(no_columns(&data.path, *option)))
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
        let table = match (&mut data.listing, &mut data.inputs) {
            (Some(table), _) | (None, Inputs::Table(table)) => table,
            (None, Inputs::Pictures(_)) => return Ok(()),
        };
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
        let is_named = self.options.target.target.is_some();
        let prefers_own = self.remembered.targets.is_empty() || lacks_labels || self.labels.is_some();
        let targets = if !is_named && prefers_own && !data.layout.targets.is_empty() {
            // The format says which column it is.
            data.layout.targets.clone()
        } else if !is_named && (data.labels.is_some() || (self.labels_are_optional && lacks_labels)) {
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
        let cells_in = |column: usize| {
            let column = &table.columns[column];
            (0..table.rows()).map(|row| column.text(row))
        };
        match targets[..] {
            [] => {}
            [target] => data.labels = Some(super::labels_in_cells(cells_in(target))),
            _ => {
                (data.labels, data.layout.tagging) =
                    (Some(tags::from_columns(table, &targets)?), Some(Tagging::Columns))
            }
        }
        data.groups = group.map(|column| super::labels(cells_in(column))).or(data.groups.take());
        data.times = match time.map(|column| times(table, column)).transpose() {
            // Later rows need their times only for the width of the intervals.
            Err(_) if self.options.order.time.is_none() => None,
            times => times?,
        };
        data.weights = weight.map(|column| weights(table, column)).transpose()?.or(data.weights.take());
        Ok(())
    }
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
