//! Some rows together with what they are rows of. Whatever reads chosen rows takes one of these and
//! counts from 0 within it, so a row number is never used with another part's frame or data.

use std::borrow::Cow;

use super::Data;
use super::frame::{Column, Frame};
use super::picture::Blank;

/// Some rows of a frame, in order.
#[derive(Clone)]
pub struct View<'a> {
    frame: &'a Frame,
    rows: Cow<'a, [usize]>,
}

/// One column of a view.
#[derive(Clone, Copy)]
pub struct ColumnView<'a> {
    pub column: &'a Column,
    pub rows: &'a [usize],
}

fn picked(rows: &[usize], positions: &[usize]) -> Cow<'static, [usize]> {
    positions.iter().map(|&position| rows[position]).collect()
}

impl Frame {
    pub fn all(&self) -> View<'_> {
        View { frame: self, rows: (0..self.rows).collect() }
    }
}

impl<'a> View<'a> {
    /// Only `split` calls this, with the rows that it keeps beside the frame.
    pub fn new(frame: &'a Frame, rows: &'a [usize]) -> Self {
        Self { frame, rows: rows.into() }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn select(&self, positions: &[usize]) -> Self {
        Self { frame: self.frame, rows: picked(&self.rows, positions) }
    }

    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = View<'_>> {
        self.rows.chunks(rows).map(|rows| View::new(self.frame, rows))
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = ColumnView<'_>> {
        self.frame.columns.iter().map(|column| ColumnView { column, rows: &self.rows })
    }

    pub fn column(&self, index: usize) -> Option<ColumnView<'_>> {
        self.frame.columns.get(index).map(|column| ColumnView { column, rows: &self.rows })
    }

    /// With the values of all the frame's rows, in the order of the data's.
    pub fn whole_column(&self, index: usize) -> &'a Column {
        &self.frame.columns[index]
    }

    pub fn is_readable(&self, position: usize) -> bool {
        !self.frame.unreadable.contains_key(&self.rows[position])
    }

    pub fn blank(&self, position: usize) -> Option<Blank> {
        self.frame.blanks.get(&self.rows[position]).copied()
    }

    /// A hash of each row's values.
    pub fn hashes(&self) -> Vec<u64> {
        self.frame.hashes(&self.rows)
    }

    /// A copy that has only these rows.
    pub fn to_frame(&self) -> Frame {
        Frame { columns: self.columns().map(ColumnView::copied).collect(), ..Frame::without_columns(self.count()) }
    }
}

impl ColumnView<'_> {
    pub fn copied(self) -> Column {
        self.column.select(self.rows)
    }
}

/// Some rows of data as it was read, in order.
#[derive(Clone)]
pub struct Origin<'a> {
    data: &'a Data,
    rows: Cow<'a, [usize]>,
}

impl Data {
    pub(crate) fn all(&self) -> Origin<'_> {
        Origin { data: self, rows: (0..self.rows()).collect() }
    }
}

impl<'a> Origin<'a> {
    /// Only `split` calls this, with the rows that it keeps beside the data.
    pub fn new(data: &'a Data, rows: &'a [usize]) -> Self {
        Self { data, rows: rows.into() }
    }

    pub fn data(&self) -> &'a Data {
        self.data
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn select(&self, positions: &[usize]) -> Self {
        Self { data: self.data, rows: picked(&self.rows, positions) }
    }

    /// The data, and a row's number in it.
    pub fn row(&self, position: usize) -> (&'a Data, usize) {
        (self.data, self.rows[position])
    }

    /// The data, and every row's number in it.
    pub fn rows(&self) -> (&'a Data, &[usize]) {
        (self.data, &self.rows)
    }

    /// Where to find a row, in words that may be stored.
    pub fn locate(&self, position: usize) -> String {
        self.data.inputs.locate(self.rows[position])
    }

    /// A row's place among those that were given.
    pub fn position(&self, position: usize) -> usize {
        self.data.position(self.rows[position])
    }

    /// A row's name in predictions.
    pub fn id(&self, position: usize) -> String {
        self.data.inputs.id(self.rows[position])
    }

    /// A row's text in one column of a table; empty for pictures.
    pub fn cell(&self, position: usize, column: usize) -> Cow<'a, str> {
        self.data.table().map(|table| table.columns[column].text(self.rows[position])).unwrap_or_default()
    }
}
