//! Columns as they fill up, from formats in which a cell may be a number or a text.

use indexmap::IndexMap;
use sortal_core::Result;

use super::Expected;
use crate::data::cell::{self, DecimalMark};
use crate::data::table::{Cells, Convention, RawColumn, Use, Values};
use crate::read::limits::check_columns;

/// A column stays numbers until it meets a text.
pub enum Gathered {
    Numbers(Vec<f64>),
    /// With the rows whose cells were numbers with a fraction.
    Text(Cells, Vec<usize>),
}

impl Default for Gathered {
    fn default() -> Self {
        Self::Numbers(Vec::new())
    }
}

impl Gathered {
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text(cells, _) => cells.iter().len(),
        }
    }

    /// NaN is a missing value.
    pub fn push_number(&mut self, number: f64) {
        match self {
            Self::Numbers(numbers) => numbers.push(number),
            Self::Text(cells, _) if number.is_nan() => cells.push(""),
            Self::Text(cells, fractions) => {
                fractions.extend((number.fract() != 0.0).then_some(cells.iter().len()));
                cells.push(&cell::spelled(number));
            }
        }
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) {
        match self {
            Self::Text(cells, _) => cells.push(text),
            Self::Numbers(numbers) if text.is_empty() => numbers.push(f64::NAN),
            Self::Numbers(numbers) => *self = Self::spelled(numbers, text),
        }
    }

    #[cold]
    fn spelled(numbers: &[f64], last: &str) -> Self {
        let mut column = Self::Text(Cells::default(), Vec::new());
        numbers.iter().for_each(|&number| column.push_number(number));
        column.push_text(last);
        column
    }

    fn pad(&mut self, rows: usize) {
        (self.rows()..rows).for_each(|_| self.push_number(f64::NAN));
    }

    /// Numbers among texts are spelled with the mark that the texts have, or that was `given`.
    pub fn into_values(self, given: Option<DecimalMark>) -> Values {
        use DecimalMark::{Comma, Point};
        let (cells, fractions) = match self {
            Self::Numbers(numbers) => return Values::Numbers(numbers.into()),
            Self::Text(cells, fractions) if fractions.is_empty() => return Values::Text(cells, Convention::default()),
            Self::Text(cells, fractions) => (cells, fractions),
        };
        let was_number = |row: usize| fractions.binary_search(&row).is_ok();
        let only_with = |mark: DecimalMark, other: DecimalMark| {
            let texts = cells.iter().zip(0..).filter(|&(_, row)| !was_number(row));
            texts.filter(|(text, _)| cell::number(text, mark).is_some() && cell::number(text, other).is_none()).count()
        };
        let mark =
            given.unwrap_or_else(|| if only_with(Comma, Point) > only_with(Point, Comma) { Comma } else { Point });
        let mut respelled = Cells::default();
        for (row, text) in cells.iter().enumerate() {
            if mark == Comma && was_number(row) {
                respelled.push(&text.replace('.', ","))
            } else {
                respelled.push(text)
            }
        }
        Values::Text(respelled, Convention { mark: Some(mark), order: None })
    }
}

/// Columns that appear by name, and that not every row fills.
#[derive(Default)]
pub struct NamedColumns {
    columns: IndexMap<String, Gathered, foldhash::fast::RandomState>,
    /// The first column of each folded name.
    places: foldhash::HashMap<String, usize>,
}

impl NamedColumns {
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// The column, with missing values up to `row`; `None` if it has that row already. A name in another
    /// letter case is the same column, unless one row has both.
    pub fn at(&mut self, name: &str, row: usize) -> Result<Option<&mut Gathered>> {
        let index = self.columns.get_index_of(name).unwrap_or_else(|| {
            let like = *self.places.entry(cell::folded(name)).or_insert(self.columns.len());
            match self.columns.get_index(like) {
                Some((_, column)) if column.rows() <= row => like,
                _ => self.columns.insert_full(name.into(), Gathered::default()).0,
            }
        });
        check_columns(self.count())?;
        self.columns[index].pad(row);
        Ok(Some(&mut self.columns[index]).filter(|column| column.rows() == row))
    }

    /// Takes the cells out. The names stay, so that every later batch has these columns too.
    pub fn take(&mut self, rows: usize, expected: &Expected) -> Vec<RawColumn> {
        // Where `outer` is null or empty, `outer.inner` is a missing value.
        let is_inner = |field: &&String| {
            let field = cell::folded(field);
            !self.places.contains_key(&field)
                && field.match_indices('.').any(|(end, _)| self.places.contains_key(&field[..end]))
        };
        for field in expected.fields.iter().filter(is_inner).collect::<Vec<_>>() {
            self.columns.entry(field.clone()).or_default();
        }
        let column = |(name, gathered): (&String, &mut Gathered)| {
            gathered.pad(rows);
            let values = std::mem::take(gathered).into_values(expected.spelling.convention.mark);
            RawColumn::new(name.clone(), values, usage(name))
        };
        self.columns.iter_mut().map(column).collect()
    }
}

/// pandas gives these names to the row index that it writes.
pub fn usage(name: &str) -> Use {
    if name == "Unnamed: 0" || name.starts_with("__index_level_") { Use::Never } else { Use::IfInformative }
}
