//! The cells of a column as numbers or as dates.

use std::sync::Arc;

use sortal_core::flags::{DATES, DECIMAL};
use sortal_core::{Error, Result, parallel};

use super::cell::{self, DecimalMark};
use super::date::{self, DAY, DateOrder};
use super::meaning::{self, Notation};
use super::quantity;
use super::table::{Convention, RawColumn, Table, Values};
use crate::words::quoted;

pub fn mark_help() -> String {
    format!("name the decimal mark: {DECIMAL} point or {DECIMAL} comma")
}

pub fn order_help() -> String {
    format!("name the order: {DATES} day-first or {DATES} month-first")
}

impl Table {
    /// Lets a large table's column keep its numbers and forget their spelling, if every cell is one.
    pub fn settle(&mut self, names: &[&str]) -> Result<()> {
        const LARGE_CELLS: usize = 2_000_000;
        if self.row_count * names.len() < LARGE_CELLS {
            return Ok(());
        }
        // A few at a time, so that text and numbers are never both held whole.
        let step = rayon::current_num_threads().max(LARGE_CELLS / self.row_count / 10);
        for places in self.find_all(names.iter().copied())?.chunks(step) {
            for (&place, (numbers, strays)) in
                places.iter().zip(parallel::try_map(places.iter(), |&place| self.numbers(&self.columns[place]))?)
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
        self.numbers_in(column, &Notation::default())
    }

    /// The same for a column that may hold flags, or have a unit.
    pub fn numbers_in(&self, column: &RawColumn, notation: &Notation) -> Result<(Arc<Vec<f64>>, Vec<usize>)> {
        use DecimalMark::{Comma, Point};
        if let Values::Numbers(numbers) = &column.values
            && !numbers.iter().any(|number| number.abs() > 1e100)
        {
            return Ok((numbers.clone(), Vec::new()));
        }
        if let Values::Text(cells, Convention { mark: Some(mark), .. }) = &column.values {
            let mut numbers = Vec::with_capacity(self.rows());
            numbers.extend(
                cells.iter().map_while(|text| if text.is_empty() { Some(f64::NAN) } else { cell::number(text, *mark) }),
            );
            if numbers.len() == self.rows() {
                return Ok((numbers.into(), Vec::new()));
            }
        }
        let in_notation = |text: &str, mark: DecimalMark| match notation {
            Notation { flag: Some([no, _]), .. } if no == "0" => meaning::flag(text).map(f64::from),
            Notation { flag: Some(_), .. } => meaning::flag_or_initial(text).map(f64::from),
            Notation { unit: Some(unit), .. } => {
                quantity::with_unit(text, mark).filter(|(_, own)| own == unit).map(|(number, _)| number)
            }
            Notation { is_duration: true, .. } => quantity::duration(text),
            // As a sheet's durations arrive.
            _ if text.contains(" days ") => quantity::duration(text),
            _ => None,
        };
        let number = |text: &str, mark: DecimalMark| cell::number(text, mark).or_else(|| in_notation(text, mark));
        let readings = |row: usize| match &column.values {
            Values::Text(cells, Convention { mark: Some(mark), .. }) => [number(cells.get(row), *mark), None],
            Values::Text(cells, _) => [Point, Comma].map(|mark| number(cells.get(row), mark)),
            Values::Numbers(numbers) => [Some(numbers[row]).filter(|number| number.abs() <= 1e100), None],
            Values::Sparse(_) => [None, None],
        };
        self.read(column, readings, ["as a fraction or as thousands", &mark_help()])
    }

    /// The same for dates, in seconds since 1970.
    pub fn dates(&self, column: &RawColumn) -> Result<(Arc<Vec<f64>>, Vec<usize>)> {
        // A small number counts milliseconds only beside large ones, or if it is whole days.
        let millis =
            |row: usize| meaning::whole_number(&column.text(row))?.parse::<f64>().ok().filter(|it| it.abs() < 1e13);
        let first = || (0..self.rows().min(200)).filter_map(millis);
        let are_whole_days = first().all(|millis| millis % (1000.0 * DAY) == 0.0);
        let are_all_numbers =
            (0..self.rows().min(200)).all(|row| millis(row).is_some() || cell::is_missing(&column.text(row)));
        let counts_millis = first().any(|millis| millis.abs() >= 1e11)
            || (are_whole_days && are_all_numbers && first().next().is_some());
        let seconds = |row: usize, order: DateOrder| {
            let counted = counts_millis.then(|| millis(row)).flatten().map(|millis| millis / 1000.0);
            let text = column.text(row);
            counted.or_else(|| date::seconds(meaning::whole_number(&text).unwrap_or(&text), order))
        };
        let readings = |row: usize| match &column.values {
            Values::Text(_, Convention { order: Some(order), .. }) => [seconds(row, *order), None],
            _ => [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| seconds(row, order)),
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
