//! Rows as a report shows them. They hold the data, so no model file and no JSON has them.

use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;

use crate::data::Inputs;
use crate::data::picture::{Picture, PictureSource, to_bytes};
use crate::data::table::Use;
use crate::data::view::Origin;
use crate::read::Files;
use crate::words::{abridged, shortened};

/// The longer side of a thumbnail.
pub const LARGE: usize = 224;
pub const SMALL: usize = 112;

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

/// Shows rows of some data.
pub struct Showcase<'a> {
    origin: Origin<'a>,
    /// Of a table: the columns to show, and its pictures.
    columns: Vec<usize>,
    listed: Option<Files>,
}

impl<'a> Showcase<'a> {
    /// Of a table it shows the first few of `columns`.
    pub fn new(columns: &[&str], origin: Origin<'a>) -> Self {
        const MAX_CELLS: usize = 6;
        let Some(table) = origin.data().table() else { return Self { origin, columns: Vec::new(), listed: None } };
        let columns = columns.iter().take(2 * MAX_CELLS).filter_map(|name| table.find(name).ok());
        // A picture's path may be absolute.
        let (pictures, mut columns): (Vec<usize>, Vec<usize>) =
            columns.partition(|&column| table.columns[column].usage == Use::AsPictures);
        columns.truncate(MAX_CELLS);
        let listed = pictures.first().map(|&column| Files::listed(table, column));
        // All threads work to find the white level, so it must be known before any of them asks for it.
        if let Some(files) = &listed {
            files.white();
        }
        Self { origin, columns, listed }
    }

    pub fn exhibit(&self, position: usize, side: usize) -> Exhibit {
        let (data, row) = self.origin.row(position);
        let small = |pictures: &dyn PictureSource| {
            thumbnail(&pictures.load_scaled(row, None, pictures.white(), side).ok()?, side)
        };
        let (cells, thumbnail) = match &data.inputs {
            Inputs::Pictures(pictures) => (Vec::new(), small(&**pictures)),
            Inputs::Table(table) => {
                let cell = |&column: &usize| {
                    (abridged(&table.columns[column].name, 22), shortened(&table.columns[column].text(row), 240))
                };
                (self.columns.iter().map(cell).collect(), self.listed.as_ref().and_then(|files| small(files)))
            }
        };
        Exhibit { place: data.inputs.locate(row), cells, thumbnail, ..Exhibit::default() }
    }
}

/// A picture that is smaller than `side` keeps its pixels.
pub fn thumbnail(picture: &Picture, side: usize) -> Option<Vec<u8>> {
    let [width, height] = picture.size_within(side);
    let pixels = to_bytes(&picture.resized(width, height));
    let mut jpeg = Vec::new();
    let quality = if width.max(height) < side { 92 } else { 78 };
    JpegEncoder::new_with_quality(&mut jpeg, quality)
        .encode(&pixels, width as u32, height as u32, ExtendedColorType::Rgb8)
        .ok()?;
    Some(jpeg)
}
