//! A column with one vector for each picture or text.

use sortal_core::matrix::{Dense, Design};

use super::frame::TermCounts;
use super::table::picked;

pub struct Vectors {
    pub values: Dense<f32>,
    /// So many values at the front of each row are from a network's middle layers, and the rest from its last.
    pub middle: usize,
    /// Absent for pictures.
    pub texts: Option<Texts>,
}

/// What tells texts apart, since the last digits of their vectors vary by processor.
pub struct Texts {
    /// Of each one's tokens; 0 if it has none.
    pub hashes: Vec<u64>,
    /// Where copies are looked for.
    pub words: Option<TermCounts>,
}

impl Vectors {
    /// Each row has room for so many `layers`, all equally wide.
    pub fn zeros(rows: usize, width: usize, layers: usize) -> Self {
        Self { values: Dense::zeros(rows, width), middle: width - width / layers, texts: None }
    }

    /// The width of the last layer's part.
    pub fn width(&self) -> usize {
        self.values.cols() - self.middle
    }

    /// The last layer's part of a row.
    pub fn last(&self, row: usize) -> &[f32] {
        &self.values.row(row)[self.middle..]
    }

    /// A copy without the middle layers.
    pub fn of_last_layer(&self) -> Self {
        let rows = self.values.rows();
        let values = Dense::new(rows, self.width(), (0..rows).flat_map(|row| self.last(row)).copied().collect());
        Self { values, middle: 0, texts: None }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let texts = self.texts.as_ref().map(|Texts { hashes, words }| Texts {
            hashes: picked(hashes, rows),
            words: words.as_ref().map(|words| words.select(rows)),
        });
        Self { values: self.values.select(rows), middle: self.middle, texts }
    }
}
