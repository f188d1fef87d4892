//! Text files that are one example each, as a table of one column.

use std::io::Read;
use std::path::{Path, PathBuf};

use sortal_core::{Error, Result, parallel};

use super::limits::{MAX_ROW_BYTES, too_long};
use super::source::{Source, not_utf8};
use super::table::{Expected, json};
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
pub fn column_name(expected: &Expected) -> &str {
    if let [name] = &expected.fields[..] { name } else { "text" }
}

/// Whether a text begins as a table with the model's column does.
pub fn has_header(text: &Source, expected: &Expected) -> bool {
    const TITLE_LINES: usize = 5;
    let head = String::from_utf8_lossy(&text.head);
    let lines: Vec<&str> = head.lines().filter(|line| !line.trim().is_empty()).take(TITLE_LINES + 2).collect();
    let is_header = |line: &&str| {
        let cells = line.split([',', ';', '\t', '|']).map(|cell| cell.trim_matches('"'));
        !line.contains(", ") && cell::find_name(cells, column_name(expected)).is_some()
    };
    json::recognises(&text.head) || lines.iter().rev().skip(1).any(is_header)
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
    let texts = paths.chunks(BATCH_FILES).flat_map(|paths| parallel::map(paths.iter(), load));
    table(
        &shown(name),
        Places::Files(paths.iter().map(|path| [shown(path), walk::within(root, path)]).collect()),
        texts,
        expected,
    )
}

/// For a source that is UTF-8 already.
pub fn single(text: Source, expected: &Expected) -> Data {
    let name = text.name.clone();
    let files = vec![[shown(&text.path), walk::name_of(&text.path)]];
    table(&name, Places::Files(files), [contents(text)].into_iter(), expected)
}

pub fn table(name: &str, places: Places, texts: impl Iterator<Item = Result<String>>, expected: &Expected) -> Data {
    let mut table = Table { places, ..Table::new(name) };
    let mut cells = Cells::default();
    for (row, text) in texts.enumerate() {
        cells.push(text.as_deref().unwrap_or_default().trim());
        table.row_count += 1;
        table.broken.extend(text.err().map(|error| (row, error)));
    }
    let values = Values::Text(cells, Convention::default());
    table.columns.push(RawColumn::new(column_name(expected), values, Use::AsText));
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
