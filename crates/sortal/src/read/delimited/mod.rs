//! CSV and TSV files, whole or in batches.

mod dialect;
mod records;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashSet;
use sortal_core::{Error, Result};

use crate::data::cell::DecimalMark;
use crate::data::table::{Cells, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs};
use crate::words::{count, grouped, quoted};
use dialect::Dialect;
pub use dialect::Expected;
use records::{Record, Window};

pub const MAX_COLUMNS: usize = 200_000;
/// A batch ends when it has this many rows or this much text.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

pub struct TableFile {
    path: String,
    window: Window,
    pending: VecDeque<Record>,
    dialect: Dialect,
    columns: Vec<(String, Use)>,
    /// Once a column's decimal mark is known, it holds for the rest of the file.
    marks: Vec<Option<DecimalMark>>,
    rows_before: usize,
    is_spent: bool,
}

pub fn too_many_columns(columns: usize) -> Error {
    Error::input(format!("there are {}, and the limit is {}", count(columns, "column"), grouped(MAX_COLUMNS)))
        .help("put each example in a row, or reduce the columns first")
}

/// A cell without the spaces around it, or the quotes that such spaces hid from the CSV reader.
fn tidy(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|inner| cell.starts_with(' ') && !inner.contains('"')).unwrap_or(trimmed)
}

impl TableFile {
    pub fn open(path: &Path, expected: &Expected, decimal: Option<DecimalMark>) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let source: Box<dyn Read> = if is_stdin {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(|cause| Error::io(path, cause))?)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self::begin(name.clone(), Box::new(text), expected, decimal).map_err(|error| error.at(name))
    }

    fn begin(path: String, text: Box<dyn Read>, expected: &Expected, decimal: Option<DecimalMark>) -> Result<Self> {
        let mut window = Window::new(text)?;
        if window.text().iter().take(1024).any(|&byte| byte == 0) {
            return Err(Error::input("this has NUL bytes, so it is neither UTF-8 text, nor a picture, nor an array")
                .help(SAVE_AS_UTF8));
        }
        let dialect = dialect::detect(&mut window, expected)?;
        let dialect =
            dialect.ok_or_else(|| Error::input("the file is empty").help("give a table with a header and rows"))?;
        if dialect.width > MAX_COLUMNS {
            return Err(too_many_columns(dialect.width));
        }
        let columns = name_columns(&dialect, expected)
            .map_err(|error| error.at(format!("{path}, line {}", dialect.first_line)))?;
        let marks = vec![decimal; dialect.width];
        Ok(Self { path, window, pending: VecDeque::new(), dialect, columns, marks, rows_before: 0, is_spent: false })
    }

    /// Every row. A row that cannot be split into cells is an error.
    pub fn whole_table(&mut self) -> Result<Table> {
        let table = self.take_rows(usize::MAX, usize::MAX)?;
        match table.broken.first() {
            Some((row, error)) => Err(error.clone().at(table.place(*row))),
            None if table.rows() == 0 => {
                Err(Error::input("the table has a header and no rows").at(&self.path).help("add one row per example"))
            }
            None => Ok(table),
        }
    }

    pub fn read_all(mut self) -> Result<Data> {
        self.whole_table().map(|table| self.data(table))
    }

    fn data(&self, table: Table) -> Data {
        let mut data = Data::new(&self.path, Inputs::Table(table));
        data.layout.headerless = self.dialect.header.is_none().then_some((self.dialect.width, self.dialect.delimiter));
        data
    }

    fn next_row(&mut self) -> Result<Option<Record>> {
        loop {
            if self.pending.is_empty() {
                self.pending = self.window.take(self.dialect.delimiter).map_err(|error| error.at(&self.path))?;
            }
            let Some(record) = self.pending.pop_front() else { return Ok(None) };
            let is_above_rows = record.line < self.dialect.first_line + u64::from(self.dialect.header.is_some());
            // Files that were joined end to end repeat their header.
            let repeats_header = self.dialect.header.as_ref().is_some_and(|header| {
                header.len() > 1 && record.cells.iter().map(<[u8]>::trim_ascii).eq(header.iter().map(String::as_bytes))
            });
            // In a table of one column, `""` is how a gap is written.
            let is_gap = self.dialect.width == 1 && record.cells.len() == 1 && record.cells.as_slice().is_empty();
            if !is_above_rows
                && Some(record.line) != self.dialect.units_line
                && !repeats_header
                && (record.filled() > 0 || is_gap)
            {
                return Ok(Some(record));
            }
        }
    }

    fn cells<'a>(&self, record: &'a Record) -> Result<Vec<&'a str>> {
        let cells: std::result::Result<Vec<&str>, _> =
            record.cells.iter().map(|cell| str::from_utf8(cell).map(tidy)).collect();
        let cells = cells.map_err(|_| not_utf8())?;
        let width = self.dialect.width;
        if cells.get(width..).is_some_and(|extra| extra.iter().all(|cell| cell.is_empty())) {
            return Ok(cells);
        }
        let message =
            format!("this row has {}, and the table has {}", count(cells.len(), "cell"), count(width, "column"));
        Err(Error::input(message)
            .help("put quotes around a cell that holds the separator, and remove lines that are not rows"))
    }

    fn take_rows(&mut self, max_rows: usize, max_bytes: usize) -> Result<Table> {
        let mut columns: Vec<Cells> = self.columns.iter().map(|_| Cells::default()).collect();
        let (mut lines, mut broken, mut bytes) = (Vec::new(), Vec::new(), 0);
        while lines.len() < max_rows && bytes < max_bytes {
            let Some(record) = self.next_row()? else { break };
            let cells = self.cells(&record).unwrap_or_else(|error| {
                broken.push((lines.len(), error));
                vec![""; columns.len()]
            });
            columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
            lines.push(record.line);
            bytes += record.cells.as_slice().len() + columns.len();
            // Read whole, the first broken row is the error, and there is no need to go on.
            if max_rows == usize::MAX && !broken.is_empty() {
                break;
            }
        }
        let found = dialect::decimal_marks(columns.iter().map(Cells::iter), self.dialect.delimiter);
        let mut raw = Vec::new();
        for (((cells, (name, usage)), mark), found) in
            columns.into_iter().zip(&self.columns).zip(&mut self.marks).zip(found)
        {
            let has_marks = cells.iter().any(|cell| cell.contains(['.', ',']));
            *mark = mark.or(found.filter(|_| has_marks));
            raw.push(RawColumn { name: name.clone(), values: Values::Text(cells, mark.or(found)), usage: *usage });
        }
        let (row_count, rows_before) = (lines.len(), self.rows_before);
        self.rows_before += row_count;
        Ok(Table {
            path: self.path.clone(),
            columns: raw,
            lines,
            header_line: self.dialect.first_line,
            row_count,
            rows_before,
            id_column: None,
            broken,
        })
    }
}

impl Iterator for TableFile {
    type Item = Result<Data>;

    fn next(&mut self) -> Option<Result<Data>> {
        let table = (!self.is_spent).then(|| self.take_rows(BATCH_ROWS, BATCH_BYTES))?;
        // A table with no rows still gives one batch, so that its columns are checked.
        self.is_spent = !table.as_ref().is_ok_and(|table| table.rows() > 0);
        match table {
            Ok(table) if table.rows() == 0 && table.rows_before > 0 => None,
            table => Some(table.map(|table| self.data(table))),
        }
    }
}

const SAVE_AS_UTF8: &str = "save the table with the encoding UTF-8 (in Excel: CSV UTF-8)";

fn not_utf8() -> Error {
    Error::input("this line is not UTF-8 text").help(SAVE_AS_UTF8)
}

fn name_columns(dialect: &Dialect, expected: &Expected) -> Result<Vec<(String, Use)>> {
    let Some(header) = &dialect.header else {
        // New rows for a model usually lack the target, which moves the columns after it.
        let lacks_targets = expected
            .earlier
            .headerless
            .is_some_and(|(width, _)| width == dialect.width + expected.earlier.targets.len());
        let numbers = (1usize..)
            .map(|number| number.to_string())
            .filter(|name| !lacks_targets || !expected.earlier.targets.contains(name));
        return Ok(numbers.take(dialect.width).map(|name| (name, Use::IfInformative)).collect());
    };
    let mut seen = HashSet::default();
    let column = |(index, name): (usize, &String)| match name.as_str() {
        "" if index == 0 && !expected.keeps_unnamed => Ok(("(index)".into(), Use::Never)),
        "" => Ok((format!("(column {})", index + 1), Use::IfInformative)),
        _ if name.contains(char::REPLACEMENT_CHARACTER) => Err(not_utf8()),
        _ if seen.insert(name.clone()) => Ok((name.clone(), Use::IfInformative)),
        _ => Err(Error::input(format!("two columns are called {}", quoted(name)))
            .help("rename one; if the file has no header, pass --no-header")),
    };
    header.iter().enumerate().map(column).collect()
}
