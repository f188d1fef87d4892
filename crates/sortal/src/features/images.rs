//! The pictures of some data as an extractor reads them, and the features of changed ones.

use std::ops::Range;

use sortal_core::{Context, Error, Result, Task};
use sortal_nn::Shape;

use super::Extractor;
use super::pictures::PictureMaps;
use crate::data::Inputs;
use crate::data::frame::Frame;
use crate::data::picture::{Picture, PictureSource};
use crate::data::raster::Raster;
use crate::data::schema::Kind;
use crate::data::view::{ColumnView, Origin, View};
use crate::read::Files;

enum Source<'a> {
    Given(&'a dyn PictureSource),
    Listed(Files),
}

/// The pictures of some rows, which count from 0.
pub struct Images<'a> {
    source: Source<'a>,
    rows: Vec<usize>,
    pub maps: &'a PictureMaps,
    /// The columns of the frame that the pictures give.
    columns: Range<usize>,
}

impl Extractor {
    pub fn images<'a>(&'a self, origin: &Origin<'a>) -> Option<Images<'a>> {
        let maps = self.picture_maps()?;
        let (data, rows) = origin.rows();
        let (source, columns) = match &data.inputs {
            Inputs::Pictures(source) if self.takes_pictures() => (Source::Given(&**source), 0..maps.names().len()),
            Inputs::Pictures(_) => return None,
            Inputs::Table(table) => {
                let input = self.inputs().find(|input| input.field.kind == Kind::Picture)?;
                (Source::Listed(Files::listed(table, table.find(&input.field.name).ok()?)), input.columns)
            }
        };
        Some(Images { source, rows: rows.into(), maps, columns })
    }
}

impl Images<'_> {
    fn source(&self) -> &dyn PictureSource {
        match &self.source {
            Source::Given(source) => *source,
            Source::Listed(files) => files,
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn picture(&self, index: usize) -> Result<Picture> {
        self.picture_for(0, index)
    }

    /// With enough pixels for a network of this `side` too.
    pub fn picture_for(&self, side: usize, index: usize) -> Result<Picture> {
        self.maps.load_for(side, self.source(), self.rows[index]).map_err(|error| self.locate(index, error))
    }

    fn locate(&self, index: usize, error: Error) -> Error {
        error.at(self.source().place(self.rows[index]))
    }

    /// The input of a network from scratch.
    pub fn usual_shape(&self, side: Option<usize>) -> Shape {
        self.maps.usual_shape(self.source(), side)
    }

    /// A picture at no larger a size than its features see, since shrinking would undo a change.
    pub fn raster(&self, index: usize) -> Result<Raster> {
        let picture = self.picture(index)?;
        let seen = self.maps.largest_view();
        let channels = if picture.is_grey() { 1 } else { 3 };
        Ok(Raster::new(
            &picture,
            Shape { width: picture.width.min(seen.width), height: picture.height.min(seen.height), channels },
        ))
    }

    /// The same rows' features, each with the picture that `picture` makes in place of its own.
    pub fn replaced(
        &self,
        view: &View,
        picture: impl Fn(usize) -> Result<Picture> + Sync,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        let described = self.maps.describe_all(view.count(), picture, false, task, context)?;
        if let Some((&index, error)) = described.unreadable.first_key_value() {
            return Err(self.locate(index, error.clone()));
        }
        let before = view.columns().take(self.columns.start).map(ColumnView::copied);
        let after = view.columns().skip(self.columns.end).map(ColumnView::copied);
        Ok(Frame {
            columns: before.chain(described.columns).chain(after).collect(),
            blanks: described.blanks,
            ..Frame::without_columns(view.count())
        })
    }
}
