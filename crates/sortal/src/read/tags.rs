//! Labels of rows that may have several.

use sortal_core::{Error, Result};

use crate::data::categories::Categories;
use crate::data::cell::{self, DecimalMark};
use crate::data::classes::TAG_SEPARATOR;
use crate::data::meaning;
use crate::data::table::Table;
use crate::words::quoted;

fn is_yes(text: &str) -> Option<bool> {
    match cell::number(text, DecimalMark::Point).or(cell::number(text, DecimalMark::Comma)) {
        Some(1.0) => Some(true),
        Some(0.0 | -1.0) => Some(false),
        _ => meaning::flag_or_initial(text),
    }
}

/// From one column of 0 and 1 for each label.
pub fn from_columns(table: &Table, columns: &[usize]) -> Result<Categories> {
    let of_row = |row: usize| {
        let mut tags = Vec::new();
        for column in columns.iter().map(|&column| &table.columns[column]) {
            let unclear = || {
                let error = Error::input(format!(
                    "{} in column {} is neither 0 nor 1",
                    quoted(column.text(row)),
                    quoted(&column.name)
                ));
                error.at(table.place(row)).help("with several label columns, each says yes or no for every row")
            };
            tags.extend(is_yes(&column.text(row)).ok_or_else(unclear)?.then_some(column.name.as_str()));
        }
        Ok(tags.join(TAG_SEPARATOR))
    };
    (0..table.rows()).map(of_row).collect()
}

/// The inside of a list as Python or JSON prints it.
fn printed_items(label: &str) -> Option<&str> {
    label.strip_prefix('[')?.strip_suffix(']')
}

/// Such as `['cat', 'dog']`, which pandas writes to a CSV file. `[0, 10]` may be a range.
pub fn are_printed_lists(labels: &Categories) -> bool {
    let lists: Option<Vec<&str>> = labels.names().filter(|label| !label.is_empty()).map(printed_items).collect();
    lists.is_some_and(|lists| {
        let lengths: foldhash::HashSet<usize> = lists.iter().map(|items| items.split_terminator(',').count()).collect();
        lengths.len() > 1 || lists.iter().any(|items| items.starts_with(['\'', '"']))
    })
}

/// From labels that are lists, such as `cat|dog`.
pub fn from_lists(labels: &Categories, separator: &str) -> Categories {
    let are_printed = labels.names().all(|label| label.is_empty() || printed_items(label).is_some())
        && (separator == "," || are_printed_lists(labels));
    labels.renamed(|list| {
        let tags: Vec<&str> = match printed_items(list).filter(|_| are_printed) {
            Some(items) => items.split(',').map(|tag| tag.trim().trim_matches(['\'', '"'])).collect(),
            None => list.split(separator).map(str::trim).collect(),
        };
        tags.into_iter().filter(|tag| !tag.is_empty()).collect::<Vec<_>>().join(TAG_SEPARATOR)
    })
}
