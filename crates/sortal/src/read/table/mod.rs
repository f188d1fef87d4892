//! Tables in any format, whole or in batches.

mod arff;
#[cfg(feature = "arrow")]
mod arrow;
mod conventions;
#[cfg(feature = "arrow")]
mod declarations;
mod delimited;
mod fasttext;
mod gathered;
mod grid;
mod header;
pub mod joined;
pub mod json;
mod legends;
pub mod libsvm;
#[cfg(feature = "arrow")]
mod parquet;
mod sheets;
pub mod totals;
mod workbook;

use encoding_rs::Encoding;
use sortal_core::flags::SHEET;
use sortal_core::{Error, Result};

use super::source::{Form, Source};
use crate::data::table::{Convention, Table};
use crate::data::{Data, Inputs, Layout, cell};
use conventions::Conventions;

/// What stands between the items of a list of labels.
pub const LIST_SEPARATOR: &str = "|";

/// What the user has said about a file's spelling.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub no_header: bool,
    pub convention: Convention,
    pub encoding: Option<&'static Encoding>,
    pub sheet: Option<String>,
}

/// What the caller knows of a table before reading it.
#[derive(Clone, Default)]
pub struct Expected {
    pub spelling: Spelling,
    /// The columns that a model reads.
    pub fields: Vec<String>,
    pub targets: Vec<String>,
    /// The layout of the table that a model was trained on.
    pub earlier: Layout,
    /// Whether a column with no name is data, not a row index.
    pub keeps_unnamed: bool,
}

impl Expected {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.fields.iter().chain(&self.targets).chain(&self.earlier.pictures)
    }

    fn is_target(&self, name: &str) -> bool {
        cell::find_name(self.targets.iter(), name).is_some()
    }
}

/// How much to read at a time.
#[derive(Clone, Copy, PartialEq)]
enum Amount {
    All,
    Batch,
}

impl Amount {
    /// Whether no more rows are wanted. Read whole, the first broken row is the error.
    fn is_reached(self, table: &Table, bytes: usize) -> bool {
        match self {
            Self::All => !table.broken.is_empty(),
            Self::Batch => table.rows() >= 8192 || bytes >= 4 << 20,
        }
    }
}

/// One format of table.
trait Rows {
    /// The next rows, which follow those of `table`'s earlier batches; none at the end.
    fn fill(&mut self, table: Table, amount: Amount) -> Result<Data>;

    /// Whether `1.234` is a fraction when nothing else says so.
    fn favours_points(&self) -> bool {
        true
    }

    /// What can be done only once the cells can be read as numbers.
    fn finish(&self, data: Data) -> Result<Data> {
        Ok(data)
    }
}

pub struct TableFile {
    name: String,
    rows: Box<dyn Rows>,
    conventions: Conventions,
    rows_before: usize,
    is_spent: bool,
}

impl TableFile {
    pub fn open(source: Source, expected: &Expected) -> Result<Self> {
        let name = source.name.clone();
        let form = source.form()?;
        let rows = || -> Result<Box<dyn Rows>> {
            match form {
                Form::Workbook => Ok(Box::new(workbook::open(source.into_file()?, expected)?)),
                _ if expected.spelling.sheet.is_some() => {
                    Err(Error::input("this is not a workbook, so it has no sheets").help(format!("leave out {SHEET}")))
                }
                #[cfg(feature = "arrow")]
                Form::Parquet => Ok(Box::new(parquet::open(source.into_file()?, expected)?)),
                #[cfg(not(feature = "arrow"))]
                Form::Parquet => Err(Error::input("this build cannot read Parquet files")
                    .help("turn on the cargo feature `arrow` of sortal, or save the table as CSV")),
                _ => text_rows(source.into_text(expected.spelling.encoding)?, expected),
            }
        };
        Ok(Self::new(rows().map_err(|error| error.at(&name))?, name, expected))
    }

    /// For a source that is UTF-8 already.
    pub fn open_text(text: Source, expected: &Expected) -> Result<Self> {
        let name = text.name.clone();
        Ok(Self::new(text_rows(text, expected).map_err(|error| error.at(&name))?, name, expected))
    }

    fn new(rows: Box<dyn Rows>, name: String, expected: &Expected) -> Self {
        let conventions = Conventions::new(expected, rows.favours_points());
        Self { name, rows, conventions, rows_before: 0, is_spent: false }
    }

    /// Every row; there must be one.
    pub fn read_all(self) -> Result<Data> {
        let data = self.read_part()?;
        match data.rows() {
            0 => Err(no_rows(&data.path)),
            _ => Ok(data),
        }
    }

    /// Every row of a file that may have none. A row that cannot be split into cells is an error.
    pub fn read_part(mut self) -> Result<Data> {
        let data = self.take_rows(Amount::All)?;
        if let Some((table, (row, error))) = data.table().and_then(|table| Some((table, table.broken.first()?))) {
            return Err(error.clone().at(table.place(*row)));
        }
        Ok(data)
    }

    /// The same without what a [`Data`] adds.
    pub fn whole_table(self) -> Result<Table> {
        let Inputs::Table(table) = self.read_all()?.inputs else { unreachable!("a table file holds a table") };
        Ok(table)
    }

    fn take_rows(&mut self, amount: Amount) -> Result<Data> {
        let empty = Table { rows_before: self.rows_before, ..Table::new(&self.name) };
        let mut data = self.rows.fill(empty, amount).map_err(|error| error.at(&self.name))?;
        if let Inputs::Table(table) = &mut data.inputs {
            data.layout.column_formats = self.conventions.settle(table)?;
        }
        let data = self.rows.finish(data)?;
        self.rows_before += data.rows();
        Ok(data)
    }
}

impl Iterator for TableFile {
    type Item = Result<Data>;

    fn next(&mut self) -> Option<Result<Data>> {
        let data = (!self.is_spent).then(|| self.take_rows(Amount::Batch))?;
        self.is_spent = !data.as_ref().is_ok_and(|data| data.rows() > 0);
        // A table with no rows still gives one batch, so that its columns are checked.
        (!self.is_spent || data.is_err() || self.rows_before == 0).then_some(data)
    }
}

fn no_rows(path: &str) -> Error {
    Error::input("the table has no rows").at(path).help("add one row per example")
}

fn text_rows(text: Source, expected: &Expected) -> Result<Box<dyn Rows>> {
    let start = text.head.trim_ascii_start();
    let begins =
        |opening: &str| start.get(..opening.len()).is_some_and(|own| own.eq_ignore_ascii_case(opening.as_bytes()));
    if ["<?xml", "<html", "<!doctype", "<table"].into_iter().any(begins) {
        return Err(
            Error::input("this is a web page or XML, whatever its name says").help("save the table as CSV or .xlsx")
        );
    }
    if json::recognises(&text.head) {
        Ok(Box::new(json::open(text, expected)?))
    } else if arff::recognises(&text.head) {
        Ok(Box::new(arff::open(text, expected)?))
    } else if fasttext::recognises(&text, expected) {
        Ok(Box::new(fasttext::open(text, expected)))
    } else if libsvm::recognises(&text.head, expected) {
        Ok(Box::new(libsvm::open(text, expected)))
    } else {
        Ok(Box::new(delimited::open(text.into_reader(), expected)?))
    }
}
