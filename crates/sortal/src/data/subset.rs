//! Data without some of its rows.

use sortal_core::Result;

use super::picture::{Picture, PictureSource, ValueRange};
use super::table::picked;
use super::{Data, Inputs};

impl Data {
    /// Only these rows, which are in order.
    pub(crate) fn select(self, rows: &[usize]) -> Self {
        if rows.len() == self.rows() {
            return self;
        }
        let positions = rows.iter().map(|&row| self.position(row)).collect();
        Self {
            inputs: match self.inputs {
                Inputs::Table(table) => Inputs::Table(table.select(rows)),
                Inputs::Pictures(all) => Inputs::Pictures(Box::new(Subset { all, rows: rows.into() })),
            },
            listing: self.listing.map(|table| table.select(rows)),
            labels: self.labels.map(|labels| labels.select(rows)),
            weights: self.weights.map(|weights| picked(&weights, rows)),
            groups: self.groups.map(|groups| groups.select(rows)),
            times: self.times.map(|times| picked(&times, rows)),
            positions,
            ..self
        }
    }

    /// A row's place among those that were given.
    pub(crate) fn position(&self, row: usize) -> usize {
        self.positions.get(row).copied().unwrap_or(row)
    }
}

struct Subset {
    all: Box<dyn PictureSource>,
    rows: Vec<usize>,
}

impl PictureSource for Subset {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn load(&self, index: usize, range: Option<ValueRange>) -> Result<Picture> {
        self.all.load(self.rows[index], range)
    }

    fn load_scaled(&self, index: usize, range: Option<ValueRange>, white: Option<f32>, side: usize) -> Result<Picture> {
        self.all.load_scaled(self.rows[index], range, white, side)
    }

    fn check_range(&self, trained: ValueRange) -> Result<()> {
        self.all.check_range(trained)
    }

    fn value_range(&self) -> Option<ValueRange> {
        self.all.value_range()
    }

    fn white(&self) -> Option<f32> {
        self.all.white()
    }

    fn id(&self, index: usize) -> String {
        self.all.id(self.rows[index])
    }

    fn locate(&self, index: usize) -> String {
        self.all.locate(self.rows[index])
    }

    fn place(&self, index: usize) -> String {
        self.all.place(self.rows[index])
    }
}
