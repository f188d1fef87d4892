//! Picture files as a source of pictures.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use sortal_core::{Error, Result};

use super::image::Decoded;
use super::image::numbers::Extent;
use super::source::Source;
use super::{image, walk};
use crate::data::picture::{Picture, PictureSource, ValueRange};
use crate::data::{Data, Inputs};
use crate::words::shown;

/// How many files are looked at to tell whether all need to be.
const SAMPLE: usize = 64;

trait Contents: BufRead + Seek {}

impl<T: BufRead + Seek> Contents for T {}

/// A picture in any format that Sortal reads.
pub enum PictureFile {
    Path(PathBuf),
    Bytes(Vec<u8>),
}

impl PictureFile {
    fn decode(&self, side: usize) -> Result<Decoded> {
        match self {
            Self::Path(path) if path.as_os_str().is_empty() => Err(Error::input("the cell names no picture")),
            Self::Path(path) => image::decode(path, side),
            Self::Bytes(bytes) if bytes.is_empty() => {
                Err(Error::input("there is no picture here").help("give the picture itself; in a cell, as base64"))
            }
            Self::Bytes(bytes) => image::decode_bytes(bytes, Path::new(""), side),
        }
    }

    fn open(&self) -> Option<Box<dyn Contents + '_>> {
        match self {
            // Opening a pipe would wait for its writer.
            Self::Path(path) if !path.is_file() => None,
            Self::Path(path) => Some(Box::new(BufReader::new(File::open(path).ok()?))),
            Self::Bytes(bytes) => Some(Box::new(Cursor::new(bytes))),
        }
    }

    /// Its brightest value, if it has sixteen bits.
    fn brightest(&self) -> Option<f32> {
        match self.open().is_some_and(image::has_sixteen_bits).then(|| self.decode(usize::MAX))? {
            Ok(Decoded::Picture(picture)) => Some(picture.brightest()),
            _ => None,
        }
    }

    fn is_unscaled(&self) -> bool {
        self.open().is_some_and(image::is_unscaled)
    }

    fn extent(&self) -> Option<Extent> {
        match self.is_unscaled().then(|| self.decode(usize::MAX))? {
            Ok(Decoded::Unscaled(picture)) => Some(picture.extent()),
            _ => None,
        }
    }

    /// Without opening a file.
    fn suggests_numbers(&self) -> bool {
        match self {
            Self::Path(path) => image::extension(path).starts_with("tif"),
            Self::Bytes(_) => self.is_unscaled(),
        }
    }
}

pub struct Files {
    /// The folder that the user named.
    root: PathBuf,
    files: Vec<PictureFile>,
    /// Empty, unless something other than their paths names the rows.
    ids: Vec<String>,
    white: OnceLock<Option<f32>>,
    range: OnceLock<Option<ValueRange>>,
}

impl Files {
    pub fn of(root: &Path, files: Vec<PictureFile>) -> Self {
        Self { root: root.into(), files, ids: Vec::new(), white: OnceLock::new(), range: OnceLock::new() }
    }

    pub fn new(root: &Path, paths: Vec<PathBuf>) -> Self {
        Self::of(root, paths.into_iter().map(PictureFile::Path).collect())
    }

    fn path(&self, index: usize) -> Option<&PathBuf> {
        if let PictureFile::Path(path) = &self.files[index] {
            Some(path).filter(|path| !path.as_os_str().is_empty())
        } else {
            None
        }
    }

    /// The same with other names for the rows than their paths.
    pub fn named(self, ids: Vec<String>) -> Self {
        Self { ids, ..self }
    }

    pub fn into_data(self, name: &Path) -> Data {
        Data::new(shown(name), Inputs::Pictures(Box::new(self)))
    }

    /// Cameras put 10, 12 or 14 bits into files of 16, which then look black.
    fn find_white(&self) -> Option<f32> {
        let white_among = |step: usize| {
            let brightest =
                self.files.par_iter().step_by(step).filter_map(PictureFile::brightest).reduce_with(f32::max)?;
            let mut whites = [8, 10, 12, 14].into_iter().map(|bits| ((1 << bits) - 1) as f32 / 65535.0);
            whites.find(|&white| brightest <= white * 1.0001)
        };
        white_among(self.sample_step()).and_then(|_| white_among(1))
    }

    /// One range for all float and signed pictures, as if they were one array.
    fn find_range(&self) -> Option<ValueRange> {
        let may_have_numbers = self.files.iter().any(PictureFile::suggests_numbers)
            || self.files.par_iter().step_by(self.sample_step()).any(PictureFile::is_unscaled);
        let files = may_have_numbers.then_some(&self.files)?;
        files.par_iter().filter_map(PictureFile::extent).reduce_with(Extent::join).map(Extent::range)
    }

    fn sample_step(&self) -> usize {
        self.files.len().div_ceil(SAMPLE).max(1)
    }
}

impl PictureSource for Files {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn load(&self, index: usize, range: Option<ValueRange>) -> Result<Picture> {
        self.load_scaled(index, range, None, 0)
    }

    fn load_scaled(&self, index: usize, range: Option<ValueRange>, white: Option<f32>, side: usize) -> Result<Picture> {
        match self.files[index].decode(side)? {
            Decoded::Picture(picture) => picture.with_white(white),
            Decoded::Unscaled(picture) => picture.scaled(range),
        }
    }

    fn value_range(&self) -> Option<ValueRange> {
        *self.range.get_or_init(|| self.find_range())
    }

    fn white(&self) -> Option<f32> {
        *self.white.get_or_init(|| self.find_white())
    }

    fn id(&self, index: usize) -> String {
        self.ids.get(index).cloned().or_else(|| self.path(index).map(shown)).unwrap_or_else(|| (index + 1).to_string())
    }

    fn place(&self, index: usize) -> String {
        self.path(index).map_or_else(|| self.locate(index), shown)
    }

    fn locate(&self, index: usize) -> String {
        self.path(index).map_or_else(|| format!("picture {}", index + 1), |path| walk::within(&self.root, path))
    }
}

/// One picture from a pipe, which can be read only once.
pub fn single(source: Source) -> Result<Data> {
    let id = shown(&source.path);
    let name = source.name.clone();
    let mut bytes = Vec::new();
    source
        .into_reader()
        .take(image::MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::from(cause).at(&name))?;
    Ok(Files { ids: vec![id], ..Files::of(Path::new(""), vec![PictureFile::Bytes(bytes)]) }.into_data(Path::new(&name)))
}
