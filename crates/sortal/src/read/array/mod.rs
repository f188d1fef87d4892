//! `.npy` and IDX arrays, gzipped or not: a matrix is a table, and more dimensions are pictures.

mod element;
mod file;

use std::ops::Range;
use std::path::Path;

use sortal_core::{Error, Result};

use super::image::numbers::{Extent, Numbers};
use super::source::{Form, Source};
use super::table::{Expected, Spelling, TableFile};
use super::{ArrayBytes, Batches, image, limits};
use crate::data::categories::Categories;
use crate::data::classes::TAG_SEPARATOR;
use crate::data::picture::{Picture, PictureSource, Samples, ValueRange};
use crate::data::table::{RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs, Tagging};
use crate::words::count;
use element::Kind;
use file::ArrayFile;
pub use file::recognises;

/// Values read at a time.
const BLOCK_VALUES: usize = 1 << 20;

pub fn read(source: Source, labels: Option<&Path>, spelling: &Spelling) -> Result<Data> {
    let array = of_numbers(ArrayFile::open(source)?)?;
    let rows = array.rows();
    let labels = labels
        .map(|labels| read_labels(labels, rows, spelling).map_err(|error| error.at(labels.display())))
        .transpose()?;
    let mut data = whole(array)?;
    if let Some((labels, tagging)) = labels {
        (data.labels, data.layout.tagging) = (Some(labels), tagging);
    }
    Ok(data)
}

pub fn batches(source: Source) -> Result<Batches> {
    let array = of_numbers(ArrayFile::open(source)?)?;
    Ok(if array.shape.len() > 2 {
        Box::new([pictures(array)].into_iter())
    } else {
        Box::new(blocks(&array, 0..array.rows()).map(move |rows| table(&array, rows)))
    })
}

fn of_numbers(array: ArrayFile) -> Result<ArrayFile> {
    match array.element.kind {
        Kind::Utf32 | Kind::Ascii => Err(Error::input("the array holds text").at(&array.path).help("save text as CSV")),
        _ => Ok(array),
    }
}

fn blocks(array: &ArrayFile, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let step = (BLOCK_VALUES / array.row_len()).max(1);
    let end = rows.end;
    rows.step_by(step).map(move |first| first..end.min(first + step))
}

fn table(array: &ArrayFile, rows: Range<usize>) -> Result<Data> {
    limits::check_columns(array.row_len()).map_err(|error| error.at(&array.path))?;
    let cells = (rows.len() as u64).saturating_mul(array.row_len() as u64);
    sortal_core::memory::check(cells.saturating_mul(limits::CELL_BYTES)).map_err(|error| error.at(&array.path))?;
    let mut columns: Vec<Vec<f64>> = (0..array.row_len()).map(|_| Vec::with_capacity(rows.len())).collect();
    for block in blocks(array, rows.clone()) {
        let numbers = array.numbers(block)?;
        columns
            .iter_mut()
            .enumerate()
            .for_each(|(col, column)| column.extend(numbers[col..].iter().step_by(array.row_len())));
    }
    let column = |(index, numbers): (usize, Vec<f64>)| {
        RawColumn::new((index + 1).to_string(), Values::Numbers(numbers.into()), Use::IfInformative)
    };
    let table = Table {
        columns: columns.into_iter().enumerate().map(column).collect(),
        row_count: rows.len(),
        rows_before: rows.start,
        ..Table::new(&array.path)
    };
    let mut data = Data::new(&array.path, Inputs::Table(table));
    data.layout.headerless = Some((array.row_len(), b','));
    Ok(data)
}

pub fn from_memory(name: &str, values: ArrayBytes) -> Result<Data> {
    whole(of_numbers(ArrayFile::from_memory(name, values)?)?)
}

fn whole(array: ArrayFile) -> Result<Data> {
    if array.shape.len() > 2 { pictures(array) } else { table(&array, 0..array.rows()) }
}

type Labelled = (Categories, Option<Tagging>);

pub fn labels_from_memory(values: ArrayBytes, rows: usize) -> Result<Labelled> {
    array_labels(&ArrayFile::from_memory("labels", values)?, rows)
}

fn array_labels(array: &ArrayFile, rows: usize) -> Result<Labelled> {
    if array.rows() != rows {
        return Err(mismatch(array.rows(), rows));
    }
    limits::check_columns(array.row_len())?;
    Ok(match array.row_len() {
        1 => (
            super::labels(
                array.bytes(0..rows)?.chunks_exact(array.element.size).map(|bytes| array.element.text(bytes)),
            ),
            None,
        ),
        columns => (super::labels(tags(array)?.iter()), Some(Tagging::Array(columns))),
    })
}

fn read_labels(path: &Path, rows: usize, spelling: &Spelling) -> Result<Labelled> {
    let source = Source::open(path)?;
    if source.form()? == Form::Array {
        return array_labels(&ArrayFile::open(source)?, rows);
    }
    let spelling = Spelling { no_header: true, ..spelling.clone() };
    let table = TableFile::open(source, &Expected { spelling, ..Expected::default() })?.whole_table()?;
    let [column] = &table.columns[..] else {
        return Err(Error::input("the labels have several columns").help("write one label per line"));
    };
    // One line too many is a header.
    match table.rows().checked_sub(rows) {
        Some(first @ 0..=1) => Ok((super::labels_in_cells((first..table.rows()).map(|row| column.text(row))), None)),
        _ => Err(mismatch(table.rows(), rows)),
    }
}

fn mismatch(labels: usize, rows: usize) -> Error {
    let message = format!("there are {} for {}", count(labels, "label"), count(rows, "row"));
    Error::input(message).help("check that the two files belong together")
}

/// From a matrix of 0 and 1: the numbers, from 0, of each row's columns that hold 1.
fn tags(array: &ArrayFile) -> Result<Vec<String>> {
    let numbers = array.numbers(0..array.rows())?;
    if array.shape.len() > 2 || !numbers.iter().all(|number| [0.0, 1.0].contains(number)) {
        let error = Error::input(format!("the labels have the shape {:?}", array.shape));
        return Err(error.help("give one label per row, or a matrix of 0 and 1 with one column per label"));
    }
    let ones = |row: &[f64]| {
        (0..row.len()).filter(|&col| row[col] == 1.0).map(|col| col.to_string()).collect::<Vec<_>>().join(TAG_SEPARATOR)
    };
    Ok(numbers.chunks_exact(array.row_len()).map(ones).collect())
}

struct PictureArray {
    array: ArrayFile,
    height: usize,
    width: usize,
    /// How far apart two pixels lie, and two channels; 0 for the one channel of grey.
    strides: [usize; 2],
    /// `None` for bytes.
    extent: Option<Extent>,
}

fn pictures(array: ArrayFile) -> Result<Data> {
    let (height, width, strides) = match array.shape[1..] {
        [height, width] | [height, width, 1] | [1, height, width] => (height, width, [1, 0]),
        [height, width, 3] => (height, width, [3, 1]),
        [3, height, width] => (height, width, [1, height * width]),
        _ => {
            let error =
                Error::input(format!("the shape {:?} is neither a table nor pictures", array.shape)).at(&array.path);
            return Err(error.help("use (rows, columns), (pictures, height, width) or (pictures, height, width, 3)"));
        }
    };
    image::check_size(width, height).map_err(|error| error.at(&array.path))?;
    let is_bytes = array.element.kind == Kind::Unsigned && array.element.size == 1;
    let extent = if is_bytes { None } else { Some(extent(&array)?) };
    let path = array.path.clone();
    Ok(Data::new(path, Inputs::Pictures(Box::new(PictureArray { array, height, width, strides, extent }))))
}

fn floats(array: &ArrayFile, rows: Range<usize>) -> Result<Vec<f32>> {
    Ok(array.numbers(rows)?.iter().map(|&value| value as f32).collect())
}

fn extent(array: &ArrayFile) -> Result<Extent> {
    blocks(array, 0..array.rows())
        .try_fold(Extent::default(), |extent, block| Ok(extent.join(Extent::of(floats(array, block)?))))
}

impl PictureSource for PictureArray {
    fn count(&self) -> usize {
        self.array.rows()
    }

    fn load(&self, index: usize, range: Option<ValueRange>) -> Result<Picture> {
        let [pixel_stride, channel_stride] = self.strides;
        let places = (0..self.height * self.width).map(|pixel| pixel * pixel_stride);
        let places = places.map(|first| [first, first + channel_stride, first + 2 * channel_stride]);
        let samples = match self.value_range().map(|own| range.unwrap_or(own)) {
            None => {
                let bytes = self.array.bytes(index..index + 1)?;
                Samples::Bytes(
                    places
                        .map(|[red, green, blue]| [bytes[red], bytes[green], bytes[blue]])
                        .collect::<Vec<_>>()
                        .into_flattened(),
                )
            }
            Some(range) => {
                let values = floats(&self.array, index..index + 1)?;
                Samples::Fine(
                    Numbers { width: self.width, height: self.height, strides: self.strides, values }.scaled(range)?,
                )
            }
        };
        Ok(Picture { width: self.width, height: self.height, samples })
    }

    fn value_range(&self) -> Option<ValueRange> {
        self.extent.map(Extent::range)
    }

    fn check_range(&self, trained: ValueRange) -> Result<()> {
        self.extent.map_or(Ok(()), |extent| extent.check(trained))
    }

    fn id(&self, index: usize) -> String {
        (index + 1).to_string()
    }

    fn locate(&self, index: usize) -> String {
        format!("{}, picture {}", Path::new(&self.array.path).file_name().unwrap_or_default().display(), index + 1)
    }
}
