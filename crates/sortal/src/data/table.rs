//! A table as it was read, before its columns have types.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sortal_core::flags::{DATES, DECIMAL, NO_HEADER};
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, Result, parallel};

use super::cell::{self, DecimalMark};
use super::date::{self, DateOrder};
use crate::words::{names, quoted};

pub fn mark_help() -> String {
    format!("name the decimal mark: {DECIMAL} point or {DECIMAL} comma")
}

pub fn order_help() -> String {
    format!("name the order: {DATES} day-first or {DATES} month-first")
}

/// The name of the one column of a sparse table.
pub const SPARSE_COLUMN: &str = "features";

/// The cells of one column, end to end in one string.
#[derive(Default)]
pub struct Cells {
    text: String,
    /// In four bytes each, since a large table has very many.
    ends: Vec<u32>,
    /// The rows at which those began again from 0.
    wraps: Vec<usize>,
}

impl Cells {
    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.wraps.resize((self.text.len() as u64 >> 32) as usize, self.ends.len());
        self.ends.push(self.text.len() as u32);
    }

    fn end(&self, row: usize) -> usize {
        ((self.wraps.partition_point(|&wrap| wrap <= row) as u64) << 32 | u64::from(self.ends[row])) as usize
    }

    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.end(before))..self.end(row)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.ends.len()).map(|row| self.get(row))
    }
}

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
}

impl RawColumn {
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
}

impl Table {
    /// A table with no rows or columns yet.
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            columns: Vec::new(),
            places: Places::Array,
            header: path.into(),
            row_count: 0,
            rows_before: 0,
            id_column: None,
            broken: Vec::new(),
            holds_pictures: false,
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

    /// The path and line of a row.
    pub fn place(&self, row: usize) -> String {
        match &self.places {
            Places::Files(files) => files[row][0].clone(),
            _ => format!("{}, {}", self.path, self.line(row)),
        }
    }

    /// The same without the folders above the data.
    pub fn locate(&self, row: usize) -> String {
        match &self.places {
            Places::Files(files) => files[row][1].clone(),
            _ => format!("{}, {}", Path::new(&self.path).file_name().unwrap_or_default().display(), self.line(row)),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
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

    /// Lets a large table's column keep its numbers and forget their spelling, if every cell is one.
    pub fn settle(&mut self, names: &[&str]) -> Result<()> {
        const LARGE_CELLS: usize = 2_000_000;
        for names in names
            .chunks(rayon::current_num_threads())
            .filter(|_| self.row_count * names.len() >= LARGE_CELLS)
            .collect::<Vec<_>>()
        {
            let read = |name: &&str| self.find(name).and_then(|place| Ok((place, self.numbers(&self.columns[place])?)));
            for (place, (numbers, strays)) in
                parallel::map(names.iter(), read).into_iter().collect::<Result<Vec<_>>>()?
            {
                if strays.is_empty() {
                    self.columns[place].values = Values::Numbers(numbers);
                }
            }
        }
        Ok(())
    }

    /// A column as numbers with NaN for missing values, and the rows whose cells are neither.
    pub fn numbers(&self, column: &RawColumn) -> Result<(Arc<Vec<f64>>, Vec<usize>)> {
        use DecimalMark::{Comma, Point};
        if let Values::Numbers(numbers) = &column.values
            && !numbers.iter().any(|number| number.abs() > 1e100)
        {
            return Ok((numbers.clone(), Vec::new()));
        }
        let readings = |row: usize| match &column.values {
            Values::Text(cells, Convention { mark: Some(mark), .. }) => [cell::number(cells.get(row), *mark), None],
            Values::Text(cells, _) => [Point, Comma].map(|mark| cell::number(cells.get(row), mark)),
            Values::Numbers(numbers) => [Some(numbers[row]).filter(|number| number.abs() <= 1e100), None],
            Values::Sparse(_) => [None, None],
        };
        self.read(column, readings, ["as a fraction or as thousands", &mark_help()])
    }

    /// The same for dates, in seconds since 1970.
    pub fn dates(&self, column: &RawColumn) -> Result<(Arc<Vec<f64>>, Vec<usize>)> {
        let readings = |row: usize| match &column.values {
            Values::Text(cells, Convention { order: Some(order), .. }) => [date::seconds(cells.get(row), *order), None],
            _ => [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date::seconds(&column.text(row), order)),
        };
        self.read(column, readings, ["with the day or with the month first", &order_help()])
    }

    /// Fails at a cell whose two `readings` differ.
    fn read(
        &self,
        column: &RawColumn,
        readings: impl Fn(usize) -> [Option<f64>; 2],
        [ways, remedy]: [&str; 2],
    ) -> Result<(Arc<Vec<f64>>, Vec<usize>)> {
        let mut values = Vec::with_capacity(self.rows());
        let mut strays = Vec::new();
        for row in 0..self.rows() {
            values.push(match readings(row) {
                [Some(one), Some(other)] if one != other => {
                    let message =
                        format!("{} in column {} can be read {ways}", quoted(column.text(row)), quoted(&column.name));
                    return Err(Error::input(message).at(self.place(row)).help(remedy));
                }
                [Some(value), _] | [_, Some(value)] => value,
                [None, None] => {
                    strays.extend((!cell::is_missing_among_numbers(&column.text(row))).then_some(row));
                    f64::NAN
                }
            });
        }
        Ok((values.into(), strays))
    }
}
