//! Rows as a report shows them. They hold the data, so no model file and no JSON has them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use rayon::prelude::*;

use super::evaluator::Evaluator;
use crate::data::picture::{Picture, PictureSource, to_bytes};
use crate::data::table::Use;
use crate::data::{Data, Inputs};
use crate::metrics::Outcomes;
use crate::read::Files;
use crate::words::{abridged, shortened};

/// The longer side of a thumbnail.
pub const LARGE: usize = 224;
pub const SMALL: usize = 112;
const MISTAKES: usize = 12;
/// The cells of the confusion matrix share about this many examples; the largest get one at least.
const CELL_EXAMPLES: usize = 400;
const MAX_PER_CELL: usize = 6;
const MAX_FILLED_CELLS: usize = 1500;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exhibit {
    /// Where the row is within the data.
    pub place: String,
    pub truth: Option<String>,
    /// The model's label, and its probability.
    pub decision: Option<(String, f64)>,
    /// The columns of a table's row that matter most, by name.
    pub cells: Vec<(String, String)>,
    /// A small JPEG of a picture.
    pub thumbnail: Option<Vec<u8>>,
}

/// A cell of the confusion matrix: the head, the true class and the decision.
pub type Cell = [usize; 3];

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exhibits {
    /// The most confident first.
    pub mistakes: Vec<Exhibit>,
    /// Some rows of each cell, the largest cell first.
    pub cells: Vec<(Cell, Vec<Exhibit>)>,
    /// The first training rows whose label may be wrong. Their decision is the likeliest label.
    pub suspects: Vec<Exhibit>,
    /// A few pictures that were labelled rightly, and why.
    pub reasons: Vec<super::Reason>,
}

/// Shows rows of some data.
pub(super) struct Showcase<'a> {
    data: &'a Data,
    /// Of a table: the columns to show, and its pictures.
    columns: Vec<usize>,
    listed: Option<Files>,
}

impl<'a> Showcase<'a> {
    pub fn new(evaluator: &Evaluator, data: &'a Data) -> Self {
        const MAX_CELLS: usize = 6;
        let Some(table) = data.table() else { return Self { data, columns: Vec::new(), listed: None } };
        let columns = evaluator.columns.iter().take(2 * MAX_CELLS).filter_map(|name| table.find(name).ok());
        // A picture's path may be absolute.
        let (pictures, mut columns): (Vec<usize>, Vec<usize>) =
            columns.partition(|&column| table.columns[column].usage == Use::AsPictures);
        columns.truncate(MAX_CELLS);
        let listed = pictures.first().map(|&column| Files::listed(table, column));
        // It is found by all threads, which must not be waiting for it meanwhile.
        listed.iter().for_each(|files| _ = files.white());
        Self { data, columns, listed }
    }

    pub fn exhibit(&self, row: usize, side: usize) -> Exhibit {
        let small = |pictures: &dyn PictureSource| {
            thumbnail(&pictures.load(row, None).ok()?.with_white(pictures.white()).ok()?, side)
        };
        let (cells, thumbnail) = match &self.data.inputs {
            Inputs::Pictures(pictures) => (Vec::new(), small(&**pictures)),
            Inputs::Table(table) => {
                let cell = |&column: &usize| {
                    (abridged(&table.columns[column].name, 22), shortened(&table.columns[column].text(row), 240))
                };
                (self.columns.iter().map(cell).collect(), self.listed.as_ref().and_then(|files| small(files)))
            }
        };
        Exhibit { place: self.data.inputs.locate(row), cells, thumbnail, ..Exhibit::default() }
    }
}

impl Exhibits {
    pub(super) fn new(evaluator: &Evaluator, data: &Data, rows: &[usize], heads: &[Outcomes]) -> Self {
        let showcase = Showcase::new(evaluator, data);
        let confidence = |head: &Outcomes, index: usize| head.probabilities.row(index)[head.decisions[index]];
        let show = |&(confidence, index): &(f64, usize), side: usize| Exhibit {
            truth: Some(evaluator.label(heads.iter().map(|head| head.targets.labels[index] as usize))),
            decision: Some((evaluator.label(heads.iter().map(|head| head.decisions[index])), confidence)),
            ..showcase.exhibit(rows[index], side)
        };
        // With several labels, a row is as bad as its most confident wrong answer.
        let worst = |index: usize| {
            let wrong = heads.iter().filter(|head| head.decisions[index] != head.targets.labels[index] as usize);
            wrong.map(|head| (confidence(head, index), index)).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let mut wrong: Vec<(f64, usize)> = (0..rows.len()).filter_map(worst).collect();
        wrong.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut cells: BTreeMap<Cell, (usize, Vec<(f64, usize)>)> = BTreeMap::new();
        for (place, head) in heads.iter().enumerate() {
            for index in 0..rows.len() {
                let (size, first) =
                    cells.entry([place, head.targets.labels[index] as usize, head.decisions[index]]).or_default();
                *size += 1;
                first.extend((*size <= MAX_PER_CELL).then(|| (confidence(head, index), index)));
            }
        }
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.sort_by_key(|(_, (size, _))| Reverse(*size));
        cells.truncate(MAX_FILLED_CELLS);
        let needed = |each: usize| cells.iter().map(|(_, (size, _))| each.min(*size)).sum::<usize>();
        let each = (1..=MAX_PER_CELL).rfind(|&each| needed(each) <= CELL_EXAMPLES).unwrap_or(1).max(2);
        Self {
            mistakes: wrong.par_iter().take(MISTAKES).map(|row| show(row, LARGE)).collect(),
            cells: cells
                .par_iter()
                .map(|(cell, (_, first))| (*cell, first.iter().take(each).map(|row| show(row, SMALL)).collect()))
                .collect(),
            ..Self::default()
        }
    }
}

/// A picture that is smaller than `side` keeps its pixels.
pub fn thumbnail(picture: &Picture, side: usize) -> Option<Vec<u8>> {
    let [width, height] = picture.size_within(side);
    let (pixels, mut jpeg) = (to_bytes(&picture.resized(width, height)), Vec::new());
    let quality = if width.max(height) < side { 92 } else { 78 };
    JpegEncoder::new_with_quality(&mut jpeg, quality)
        .encode(&pixels, width as u32, height as u32, ExtendedColorType::Rgb8)
        .ok()?;
    Some(jpeg)
}
