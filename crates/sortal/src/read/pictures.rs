//! Picture files as a source of pictures.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use sortal_core::{Error, Result};

use super::source::Source;
use super::{image, walk};
use crate::data::picture::{Picture, PictureSource, ValueRange};
use crate::data::table::Table;
use crate::data::{Data, Inputs};
use crate::words::shown;

pub struct Files {
    /// The folder that the user named.
    root: PathBuf,
    paths: Vec<PathBuf>,
    /// Empty, unless a table names the rows.
    ids: Vec<String>,
    white: OnceLock<Option<f32>>,
}

impl Files {
    pub fn new(root: &Path, paths: Vec<PathBuf>) -> Self {
        Self { root: root.into(), paths, ids: Vec::new(), white: OnceLock::new() }
    }

    /// The pictures whose paths, relative to the table, are in a column.
    pub fn listed(table: &Table, column: usize) -> Self {
        let base = Path::new(&table.path).parent().unwrap_or(Path::new(""));
        let path = |row: usize| match &*table.columns[column].text(row) {
            "" => PathBuf::new(),
            // A table that was made on Windows.
            cell if cell.contains('\\') && !base.join(cell).exists() => base.join(cell.replace('\\', "/")),
            cell => base.join(cell),
        };
        let ids = (0..table.rows()).map(|row| table.id(row)).collect();
        Self { ids, ..Self::new(base, (0..table.rows()).map(path).collect()) }
    }

    pub fn exists(&self, index: usize) -> bool {
        self.paths[index].is_file()
    }

    pub fn into_data(self, name: &Path) -> Data {
        Data::new(shown(name), Inputs::Pictures(Box::new(self)))
    }

    /// Cameras put 10, 12 or 14 bits into files of 16, which then look black.
    fn find_white(&self) -> Option<f32> {
        const SAMPLE: usize = 64;
        let white_among = |step: usize| {
            let fine = self.paths.par_iter().step_by(step).filter(|path| image::has_sixteen_bits(path));
            let brightest =
                fine.filter_map(|path| Some(image::decode(path).ok()?.brightest())).reduce_with(f32::max)?;
            let mut whites = [8, 10, 12, 14].into_iter().map(|bits| ((1 << bits) - 1) as f32 / 65535.0);
            whites.find(|&white| brightest <= white * 1.0001)
        };
        white_among(self.paths.len().div_ceil(SAMPLE).max(1)).and_then(|_| white_among(1))
    }
}

impl PictureSource for Files {
    fn count(&self) -> usize {
        self.paths.len()
    }

    fn load(&self, index: usize, _: Option<ValueRange>) -> Result<Picture> {
        match &self.paths[index] {
            path if path.as_os_str().is_empty() => Err(Error::input("the cell names no picture")),
            path => image::decode(path),
        }
    }

    fn white(&self) -> Option<f32> {
        *self.white.get_or_init(|| self.find_white())
    }

    fn id(&self, index: usize) -> String {
        self.ids.get(index).cloned().unwrap_or_else(|| shown(&self.paths[index]))
    }

    fn place(&self, index: usize) -> String {
        Some(shown(&self.paths[index]))
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| format!("row {}", self.id(index)))
    }

    fn locate(&self, index: usize) -> String {
        Some(walk::within(&self.root, &self.paths[index])).filter(|path| !path.is_empty()).unwrap_or(self.place(index))
    }
}

/// One picture from a pipe, which can be read only once.
struct Piped {
    path: PathBuf,
    bytes: Vec<u8>,
}

pub fn single(source: Source) -> Result<Data> {
    let (path, name, mut bytes) = (source.path.clone(), source.name.clone(), Vec::new());
    source
        .into_reader()
        .take(image::MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::from(cause).at(&name))?;
    Ok(Data::new(name, Inputs::Pictures(Box::new(Piped { path, bytes }))))
}

impl PictureSource for Piped {
    fn count(&self) -> usize {
        1
    }

    fn load(&self, _: usize, _: Option<ValueRange>) -> Result<Picture> {
        image::decode_bytes(&self.bytes, &self.path)
    }

    fn id(&self, _: usize) -> String {
        shown(&self.path)
    }

    fn locate(&self, _: usize) -> String {
        walk::name_of(&self.path)
    }
}
