//! A table as it was read, before its columns have types.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::flags::NO_HEADER;
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, Result, parallel};

use super::categories::Categories;
use super::cell::{self, DecimalMark};
pub use super::cells::Cells;
use super::date::DateOrder;
use crate::words::{names, quoted};

/// The name of the one column of a sparse table.
pub const SPARSE_COLUMN: &str = "features";

/// How a column spells numbers and dates; `None` where nothing shows it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Convention {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
}

pub enum Values {
    Text(Cells, Convention),
    /// NaN is a missing value.
    Numbers(Arc<Vec<f64>>),
    Sparse(Arc<Csr<f64>>),
}

/// Whether a column may become a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Unless it looks like an identifier.
    IfInformative,
    Always,
    AsCategory,
    AsText,
    AsPictures,
    Never,
}

pub struct RawColumn {
    pub name: String,
    pub values: Values,
    pub usage: Use,
    /// Whether its type in a file or a frame says that it holds categories.
    pub is_categorical: bool,
    /// Whether its type says that its numbers are the seconds of durations.
    pub is_duration: bool,
    /// Where its pictures are, unless its cells are their paths from the table's folder.
    pub pictures: Option<PictureStore>,
}

pub enum PictureStore {
    /// The cells are the names of files in these folders, each with the endings that they lack.
    Folders(Vec<(PathBuf, Vec<String>)>),
    /// The bytes of a file for each row; none where the cell has a path instead.
    Embedded(Vec<Vec<u8>>),
}

impl RawColumn {
    pub fn new(name: impl Into<String>, values: Values, usage: Use) -> Self {
        Self { name: name.into(), values, usage, is_categorical: false, is_duration: false, pictures: None }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let values = match &self.values {
            Values::Text(cells, convention) => {
                Values::Text(rows.iter().map(|&row| cells.get(row)).collect(), *convention)
            }
            Values::Numbers(numbers) => Values::Numbers(picked(numbers, rows).into()),
            Values::Sparse(matrix) => Values::Sparse(matrix.select(rows).into()),
        };
        let pictures = self.pictures.as_ref().map(|store| match store {
            PictureStore::Folders(folders) => PictureStore::Folders(folders.clone()),
            PictureStore::Embedded(files) => PictureStore::Embedded(picked(files, rows)),
        });
        Self { name: self.name.clone(), values, pictures, ..*self }
    }

    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match &self.values {
            Values::Text(cells, _) => cells.get(row).into(),
            Values::Numbers(numbers) if numbers[row].is_nan() => "".into(),
            Values::Numbers(numbers) => cell::spelled(numbers[row]).into(),
            Values::Sparse(matrix) => matrix.entries(row).map(|(index, value)| format!("{index}:{value} ")).collect(),
        }
    }
}

/// Where the rows of a table lie.
pub enum Places {
    /// In an array, whose rows count from 1.
    Array,
    /// On the lines or rows with these numbers.
    Numbered(&'static str, Vec<u64>),
    /// Each in a file: its path as given, and within the data.
    Files(Vec<[String; 2]>),
}

impl Places {
    pub fn numbered(noun: &'static str) -> Self {
        Self::Numbered(noun, Vec::new())
    }

    pub fn noun(&self) -> &'static str {
        if let Self::Numbered(noun, _) = self { noun } else { "row" }
    }
}

/// A whole table, or one batch of its rows.
pub struct Table {
    /// The path as given.
    pub path: String,
    pub columns: Vec<RawColumn>,
    pub places: Places,
    /// The path of each row's file, if the table was joined from several.
    pub files: Option<Box<Categories>>,
    /// Where the header is, for messages.
    pub header: String,
    pub row_count: usize,
    /// How many rows came before this batch.
    pub rows_before: usize,
    pub id_column: Option<usize>,
    /// Rows that could not be split into cells, whose cells are all empty.
    pub broken: Vec<(usize, Error)>,
    /// Whether a column of pictures holds them in base64, and not their paths.
    pub holds_pictures: bool,
    /// Whether a column that no row fills is absent, as in JSON.
    pub omits_empty_columns: bool,
}

impl Table {
    /// A table with no rows or columns yet.
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            columns: Vec::new(),
            places: Places::Array,
            files: None,
            header: path.into(),
            row_count: 0,
            rows_before: 0,
            id_column: None,
            broken: Vec::new(),
            holds_pictures: false,
            omits_empty_columns: false,
        }
    }

    /// Counts one more row, which lies on the line or row with this `number`.
    pub fn push_row(&mut self, number: u64) {
        self.row_count += 1;
        if let Places::Numbered(_, numbers) = &mut self.places {
            numbers.push(number);
        }
    }

    pub fn rows(&self) -> usize {
        self.row_count
    }

    pub fn id(&self, row: usize) -> String {
        match (self.id_column, &self.places) {
            (Some(column), _) => self.columns[column].text(row).into(),
            (None, Places::Files(files)) => files[row][0].clone(),
            (None, _) => (self.rows_before + row + 1).to_string(),
        }
    }

    pub fn line(&self, row: usize) -> String {
        match &self.places {
            Places::Numbered(noun, numbers) if row < numbers.len() => format!("{noun} {}", numbers[row]),
            _ => format!("row {}", self.rows_before + row + 1),
        }
    }

    pub fn file(&self, row: usize) -> &str {
        self.files.as_ref().map_or(&self.path, |files| files.name(row))
    }

    /// The path and line of a row.
    pub fn place(&self, row: usize) -> String {
        match &self.places {
            Places::Files(files) => files[row][0].clone(),
            _ => format!("{}, {}", self.file(row), self.line(row)),
        }
    }

    /// The same without the folders above the data.
    pub fn locate(&self, row: usize) -> String {
        match &self.places {
            Places::Files(files) => files[row][1].clone(),
            _ => format!("{}, {}", Path::new(self.file(row)).file_name().unwrap_or_default().display(), self.line(row)),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// [`Self::find`] for many names, without a pass over the columns for each.
    pub fn find_all<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Vec<usize>> {
        let exact: HashMap<&str, usize> = self.names().zip(0..).collect();
        let folded = LazyCell::new(|| {
            let mut places = HashMap::default();
            for (name, place) in self.names().zip(0..) {
                places.entry(cell::folded(name)).and_modify(|known| *known = None).or_insert(Some(place));
            }
            places
        });
        let place = |name: &str| exact.get(name).copied().or_else(|| *folded.get(&cell::folded(name))?);
        names.map(|name| place(name).map_or_else(|| self.find(name), Ok)).collect()
    }

    /// The index of the column called `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        cell::find_name(self.names(), name).ok_or_else(|| {
            // Only CSV and sheets have a header of their own, which may be missing.
            let advice = if self.header == self.path {
                String::new()
            } else {
                format!("; if the file has no header, pass {NO_HEADER}")
            };
            let remedy = format!("the columns are {}{advice}", names(self.names()));
            Error::input(format!("there is no column {}", quoted(name))).at(&self.path).help(remedy)
        })
    }

    /// A copy of some rows, which keep their places.
    pub fn select(&self, rows: &[usize]) -> Self {
        let places = match &self.places {
            Places::Array => {
                Places::Numbered("row", rows.iter().map(|row| (self.rows_before + row + 1) as u64).collect())
            }
            Places::Numbered(noun, numbers) => Places::Numbered(noun, picked(numbers, rows)),
            Places::Files(files) => Places::Files(picked(files, rows)),
        };
        let problems: HashMap<usize, &Error> = self.broken.iter().map(|(row, error)| (*row, error)).collect();
        let broken = rows.iter().enumerate().filter_map(|(now, row)| Some((now, (*problems.get(row)?).clone())));
        Self {
            columns: parallel::map(self.columns.iter(), |column| column.select(rows)),
            places,
            files: self.files.as_ref().map(|files| files.select(rows).into()),
            row_count: rows.len(),
            broken: broken.collect(),
            path: self.path.clone(),
            header: self.header.clone(),
            ..*self
        }
    }
}

pub fn picked<T: Clone>(all: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| all[row].clone()).collect()
}
