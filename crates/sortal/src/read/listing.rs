//! Pictures that a table lists.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::pictures::{Files, PictureFile};
use crate::data::table::Table;

impl Files {
    /// The pictures whose paths, relative to the table, are in a column.
    pub fn listed(table: &Table, column: usize) -> Self {
        let ids = (0..table.rows()).map(|row| table.id(row)).collect();
        if table.holds_pictures {
            // What comes before a comma is the head of a data URL.
            let decoded = |cell: &str| {
                BASE64_STANDARD
                    .decode(cell.rsplit(',').next().unwrap_or_default().replace(['\r', '\n'], ""))
                    .unwrap_or_default()
            };
            let files = (0..table.rows()).map(|row| PictureFile::Bytes(decoded(&table.columns[column].text(row))));
            return Self::of(Path::new(""), files.collect()).named(ids);
        }
        let base = Path::new(&table.path).parent().unwrap_or(Path::new(""));
        let path = |row: usize| match &*table.columns[column].text(row) {
            "" => PathBuf::new(),
            // A table that was made on Windows.
            cell if cell.contains('\\') && !base.join(cell).exists() => base.join(cell.replace('\\', "/")),
            cell => base.join(cell),
        };
        Self::new(base, (0..table.rows()).map(path).collect()).named(ids)
    }
}
