//! Labels of rows that may have several.

use sortal_core::{Error, Result};

use crate::data::categories::Categories;
use crate::data::cell::{self, DecimalMark};
use crate::data::classes::TAG_SEPARATOR;
use crate::data::table::Table;
use crate::words::quoted;

fn is_yes(text: &str) -> Option<bool> {
    match (
        cell::folded(text).as_str(),
        cell::number(text, DecimalMark::Point).or(cell::number(text, DecimalMark::Comma)),
    ) {
        ("true" | "yes" | "y" | "t", _) | (_, Some(1.0)) => Some(true),
        ("false" | "no" | "n" | "f", _) | (_, Some(0.0 | -1.0)) => Some(false),
        _ => None,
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

/// From labels that are lists, such as `cat|dog`.
pub fn from_lists(labels: &Categories, separator: &str) -> Categories {
    labels.renamed(|list| {
        list.split(separator).map(str::trim).filter(|tag| !tag.is_empty()).collect::<Vec<_>>().join(TAG_SEPARATOR)
    })
}
