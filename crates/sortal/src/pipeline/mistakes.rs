use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use rayon::prelude::*;

use super::judge::Judge;
use crate::data::picture::{Picture, PictureSource, to_bytes};
use crate::data::table::Use;
use crate::data::{Data, Inputs};
use crate::metrics::Outcomes;
use crate::read::Files;
use crate::words::shortened;

const SHOWN: usize = 24;

/// A row that the model got wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mistake {
    /// Where the row is within the data.
    pub place: String,
    pub truth: String,
    pub decision: String,
    pub confidence: f64,
    /// The first columns of a table's row, by name.
    pub cells: Vec<(String, String)>,
    /// A small JPEG of a picture.
    pub thumbnail: Option<Vec<u8>>,
}

pub fn most_confident(judge: &Judge, data: &Data, rows: &[usize], heads: &[Outcomes]) -> Vec<Mistake> {
    // With several labels, a row is as bad as its most confident wrong answer.
    let worst = |index: usize| {
        let wrong = heads.iter().filter(|head| head.decisions[index] != head.truth.labels[index] as usize);
        wrong
            .map(|head| (head.probabilities.row(index)[head.decisions[index]], index))
            .max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut wrong: Vec<(f64, usize)> = (0..rows.len()).filter_map(worst).collect();
    wrong.sort_by(|a, b| b.0.total_cmp(&a.0));
    let describe = |&(confidence, index): &(f64, usize)| {
        let (cells, thumbnail) = show(judge, data, rows[index]);
        Mistake {
            place: data.inputs.locate(rows[index]),
            truth: judge.label(heads.iter().map(|head| head.truth.labels[index] as usize)),
            decision: judge.label(heads.iter().map(|head| head.decisions[index])),
            confidence,
            cells,
            thumbnail,
        }
    };
    wrong.par_iter().take(SHOWN).map(describe).collect()
}

fn show(judge: &Judge, data: &Data, row: usize) -> (Vec<(String, String)>, Option<Vec<u8>>) {
    const MAX_CELLS: usize = 10;
    let small =
        |pictures: &dyn PictureSource| thumbnail(&pictures.load(row, None).ok()?.with_white(pictures.white()).ok()?);
    match &data.inputs {
        Inputs::Pictures(pictures) => (Vec::new(), small(&**pictures)),
        Inputs::Table(table) => {
            let columns = judge.columns.iter().take(MAX_CELLS).filter_map(|name| table.find(name).ok());
            // A picture's path may be absolute.
            let (pictures, others): (Vec<usize>, Vec<usize>) =
                columns.partition(|&column| table.columns[column].usage == Use::AsPictures);
            let cell = |&column: &usize| {
                (table.columns[column].name.clone(), shortened(&table.columns[column].text(row), 240))
            };
            (
                others.iter().map(cell).collect(),
                pictures.first().and_then(|&column| small(&Files::listed(table, column))),
            )
        }
    }
}

fn thumbnail(picture: &Picture) -> Option<Vec<u8>> {
    const SIDE: usize = 224;
    let longest = picture.width.max(picture.height);
    let [width, height] = [picture.width, picture.height].map(|side| (side * SIDE / longest).max(1));
    let (pixels, mut jpeg) = (to_bytes(&picture.resized(width, height)), Vec::new());
    JpegEncoder::new_with_quality(&mut jpeg, 80)
        .encode(&pixels, width as u32, height as u32, ExtendedColorType::Rgb8)
        .ok()?;
    Some(jpeg)
}
