//! A table as it was read, before its columns have types.

use std::borrow::Cow;
use std::path::Path;

use sortal_core::{Error, Result};

use super::cell::{self, DecimalMark};
use crate::words::{names, quoted};

/// The cells of one column, end to end in one string.
#[derive(Default)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.ends.len()).map(|row| self.get(row))
    }
}

pub enum Values {
    /// The mark is `None` where the cells could be read with either.
    Text(Cells, Option<DecimalMark>),
    /// NaN is a gap.
    Numbers(Vec<f64>),
}

/// Whether a column may become a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Unless it looks like an identifier.
    IfInformative,
    Always,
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
            Values::Numbers(numbers) => numbers[row].to_string().into(),
        }
    }
}

/// A whole table, or one batch of its rows.
pub struct Table {
    /// The path as given.
    pub path: String,
    pub columns: Vec<RawColumn>,
    /// The line on which each row starts; empty for an array.
    pub lines: Vec<u64>,
    pub header_line: u64,
    pub row_count: usize,
    /// How many rows came before this batch.
    pub rows_before: usize,
    pub id_column: Option<usize>,
    /// Rows that could not be split into cells, whose cells are all empty.
    pub broken: Vec<(usize, Error)>,
}

impl Table {
    pub fn rows(&self) -> usize {
        self.row_count
    }

    pub fn id(&self, row: usize) -> String {
        self.id_column
            .map_or_else(|| (self.rows_before + row + 1).to_string(), |column| self.columns[column].text(row).into())
    }

    pub fn line(&self, row: usize) -> String {
        self.lines.get(row).map_or_else(|| format!("row {}", self.rows_before + row + 1), |line| format!("line {line}"))
    }

    /// The path and line of a row.
    pub fn place(&self, row: usize) -> String {
        format!("{}, {}", self.path, self.line(row))
    }

    /// The file's name and the line of a row.
    pub fn locate(&self, row: usize) -> String {
        format!("{}, {}", Path::new(&self.path).file_name().unwrap_or_default().display(), self.line(row))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// The index of the column called `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        cell::find_name(self.names(), name).ok_or_else(|| {
            let remedy =
                format!("the columns are {}; if the file has no header, pass --no-header", names(self.names()));
            Error::input(format!("there is no column {}", quoted(name))).at(&self.path).help(remedy)
        })
    }

    /// A column as numbers with NaN for gaps, and the rows whose cells are neither.
    pub fn numbers(&self, column: &RawColumn) -> Result<(Vec<f64>, Vec<usize>)> {
        let mut strays = Vec::new();
        let mut numbers = Vec::with_capacity(self.rows());
        for row in 0..self.rows() {
            let number = match &column.values {
                Values::Numbers(numbers) => {
                    Some(numbers[row]).filter(|number| number.is_nan() || number.abs() <= 1e100)
                }
                Values::Text(cells, mark) => {
                    let text = cells.get(row);
                    let number = cell::number(text, mark.unwrap_or(DecimalMark::Point));
                    if mark.is_none()
                        && cell::number(text, DecimalMark::Comma).is_some_and(|other| Some(other) != number)
                    {
                        let message = format!(
                            "{} in column {} can be read as a fraction or as thousands",
                            quoted(text),
                            quoted(&column.name)
                        );
                        return Err(Error::input(message)
                            .at(self.place(row))
                            .help("name the decimal mark: --decimal point or --decimal comma"));
                    }
                    number.or(cell::is_gap_among_numbers(text).then_some(f64::NAN))
                }
            };
            strays.extend(number.is_none().then_some(row));
            numbers.push(number.unwrap_or(f64::NAN));
        }
        Ok((numbers, strays))
    }
}
