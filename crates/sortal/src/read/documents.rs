//! Text files that are one example each, as a table of one column.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sortal_core::{Error, Result};

use super::limits::{MAX_ROW_BYTES, too_long};
use super::source::{Source, not_utf8};
use super::table::Expected;
use super::{image, walk};
use crate::data::table::{Cells, Convention, Places, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs, cell};
use crate::words::shown;

/// Files read at a time.
pub const BATCH_FILES: usize = 1024;

pub fn is_document(path: &Path) -> bool {
    image::extension(path) == "txt"
}

/// A model of one column takes the texts as that column.
fn column_name(expected: &Expected) -> &str {
    if let [name] = &expected.fields[..] { name } else { "text" }
}

/// Whether a text begins as a table with the model's column does.
pub fn has_header(text: &Source, expected: &Expected) -> bool {
    let head = String::from_utf8_lossy(&text.head);
    let line = head.trim_start().lines().next().unwrap_or_default();
    let cells = line.split([',', ';', '\t', '|']).map(|cell| cell.trim().trim_matches('"'));
    line.starts_with(['{', '[']) || cell::find_name(cells, column_name(expected)).is_some()
}

fn contents(text: Source) -> Result<String> {
    let mut bytes = Vec::new();
    if text.into_reader().take(MAX_ROW_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_ROW_BYTES {
        return Err(too_long("the text"));
    }
    String::from_utf8(bytes).map_err(|_| not_utf8("file"))
}

/// `name` stands for all of them in messages.
pub fn read(name: &Path, root: &Path, paths: &[PathBuf], expected: &Expected) -> Data {
    let load = |path: &PathBuf| {
        Source::open(path)
            .and_then(|source| contents(source.into_text(expected.spelling.encoding)?))
            .map_err(Error::without_place)
    };
    let texts = paths.chunks(BATCH_FILES).flat_map(|paths| paths.par_iter().map(load).collect::<Vec<_>>());
    table(&shown(name), paths.iter().map(|path| [shown(path), walk::within(root, path)]).collect(), texts, expected)
}

/// For a source that is UTF-8 already.
pub fn single(text: Source, expected: &Expected) -> Data {
    let (name, files) = (text.name.clone(), vec![[shown(&text.path), walk::name_of(&text.path)]]);
    table(&name, files, [contents(text)].into_iter(), expected)
}

fn table(
    name: &str,
    files: Vec<[String; 2]>,
    texts: impl Iterator<Item = Result<String>>,
    expected: &Expected,
) -> Data {
    let (mut table, mut cells) =
        (Table { row_count: files.len(), places: Places::Files(files), ..Table::new(name) }, Cells::default());
    for (row, text) in texts.enumerate() {
        cells.push(text.as_deref().unwrap_or_default().trim());
        table.broken.extend(text.err().map(|error| (row, error)));
    }
    let values = Values::Text(cells, Convention::default());
    table.columns.push(RawColumn { name: column_name(expected).into(), values, usage: Use::AsText });
    let mut data = Data::new(name, Inputs::Table(table));
    data.layout.has_documents = true;
    data
}

/// A few damaged files are skipped. Many mean that the encoding is another, and skipping them would
/// leave out just the texts that have accents.
pub fn check_mostly_readable(data: &Data) -> Result<()> {
    match data.table().filter(|table| table.broken.len() > (table.rows() / 50).max(2)) {
        Some(table) => Err(table.broken[0].1.clone().at(table.place(table.broken[0].0))),
        None => Ok(()),
    }
}
