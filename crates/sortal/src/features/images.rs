//! The pictures of some data as an extractor reads them, and the features of changed ones.

use std::ops::Range;

use sortal_core::{Context, Result, Task};
use sortal_nn::Shape;

use super::Extractor;
use super::pictures::PictureMaps;
use crate::data::frame::{Column, Frame};
use crate::data::picture::{Picture, PictureSource};
use crate::data::raster::Raster;
use crate::data::schema::Kind;
use crate::data::{Data, Inputs};
use crate::read::Files;

enum Source<'a> {
    Given(&'a dyn PictureSource),
    Listed(Files),
}

pub struct Images<'a> {
    source: Source<'a>,
    pub maps: &'a PictureMaps,
    /// The columns of the frame that the pictures give.
    columns: Range<usize>,
}

impl Extractor {
    pub fn images<'a>(&'a self, data: &'a Data) -> Option<Images<'a>> {
        let maps = self.picture_maps()?;
        let (source, first) = match (self, &data.inputs) {
            (Self::Pictures(_), Inputs::Pictures(source)) => (Source::Given(&**source), 0),
            (Self::Table(own), Inputs::Table(table)) => {
                let place = own.fields.iter().position(|field| field.kind == Kind::Picture)?;
                let before = own.fields[..place].iter().map(|field| own.maps(field).len()).sum();
                (Source::Listed(Files::listed(table, table.find(&own.fields[place].name).ok()?)), before)
            }
            _ => return None,
        };
        Some(Images { source, maps, columns: first..first + maps.names().len() })
    }
}

impl Images<'_> {
    pub fn source(&self) -> &dyn PictureSource {
        match &self.source {
            Source::Given(source) => *source,
            Source::Listed(files) => files,
        }
    }

    pub fn picture(&self, row: usize) -> Result<Picture> {
        self.maps.load(self.source(), row)
    }

    /// A picture at no larger a size than its features see, since shrinking would undo a change.
    pub fn raster(&self, row: usize) -> Result<Raster> {
        let (picture, seen) = (self.picture(row)?, self.maps.largest_view());
        let channels = if picture.is_grey() { 1 } else { 3 };
        Ok(Raster::new(
            &picture,
            Shape { width: picture.width.min(seen.width), height: picture.height.min(seen.height), channels },
        ))
    }

    /// The given rows of `frame`, each with the picture that `picture` makes for its place among them.
    pub fn replaced(
        &self,
        frame: &Frame,
        rows: &[usize],
        picture: impl Fn(usize) -> Result<Picture> + Sync,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        let described = self.maps.describe_all(rows.len(), picture, false, task, context)?;
        if let Some((&index, error)) = described.unreadable.first_key_value() {
            return Err(error.clone().at(self.source().place(rows[index])));
        }
        let others = |columns: &[Column]| columns.iter().map(|column| column.select(rows)).collect::<Vec<_>>();
        let (before, after) =
            (others(&frame.columns[..self.columns.start]), others(&frame.columns[self.columns.end..]));
        let columns = before.into_iter().chain(described.columns).chain(after).collect();
        Ok(Frame { columns, ..Frame::without_columns(rows.len()) })
    }

    /// Adds the rows that [`Self::replaced`] would give to the end of `frame`.
    pub fn extend(
        &self,
        frame: &mut Frame,
        rows: &[usize],
        picture: impl Fn(usize) -> Result<Picture> + Sync,
        task: &Task,
        context: &Context,
    ) -> Result<()> {
        let all: Vec<usize> = (0..frame.rows).chain(rows.iter().copied()).collect();
        for (column, more) in self.replaced(frame, rows, picture, task, context)?.columns.into_iter().enumerate() {
            match (&mut frame.columns[column], more) {
                (Column::Vectors(own), Column::Vectors(more)) => own.extend(&more),
                (Column::Descriptors(own), Column::Descriptors(more)) => own.extend(&more),
                (own, _) => *own = own.select(&all),
            }
        }
        frame.rows = all.len();
        Ok(())
    }
}
