//! Picture files as a source of pictures.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use sortal_core::{Error, Result};

use super::source::Source;
use super::{image, walk};
use crate::data::picture::{Picture, PictureSource, ValueRange};
use crate::data::{Data, Inputs};
use crate::words::shown;

/// A picture in any format that Sortal reads.
pub enum PictureFile {
    Path(PathBuf),
    Bytes(Vec<u8>),
}

impl PictureFile {
    fn decode(&self) -> Result<Picture> {
        match self {
            Self::Path(path) if path.as_os_str().is_empty() => Err(Error::input("the cell names no picture")),
            Self::Path(path) => image::decode(path),
            Self::Bytes(bytes) if bytes.is_empty() => {
                Err(Error::input("there is no picture here").help("give the picture itself; in a cell, as base64"))
            }
            Self::Bytes(bytes) => image::decode_bytes(bytes, Path::new("")),
        }
    }

    fn has_sixteen_bits(&self) -> bool {
        match self {
            Self::Path(path) => {
                image::may_have_sixteen_bits(path)
                    && image::read(path).is_ok_and(|bytes| image::has_sixteen_bits(&bytes))
            }
            Self::Bytes(bytes) => image::has_sixteen_bits(bytes),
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
}

impl Files {
    pub fn of(root: &Path, files: Vec<PictureFile>) -> Self {
        Self { root: root.into(), files, ids: Vec::new(), white: OnceLock::new() }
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

    pub fn exists(&self, index: usize) -> bool {
        self.path(index).is_some_and(|path| path.is_file())
    }

    pub fn into_data(self, name: &Path) -> Data {
        Data::new(shown(name), Inputs::Pictures(Box::new(self)))
    }

    /// Cameras put 10, 12 or 14 bits into files of 16, which then look black.
    fn find_white(&self) -> Option<f32> {
        const SAMPLE: usize = 64;
        let white_among = |step: usize| {
            let fine = self.files.par_iter().step_by(step).filter(|file| file.has_sixteen_bits());
            let brightest = fine.filter_map(|file| Some(file.decode().ok()?.brightest())).reduce_with(f32::max)?;
            let mut whites = [8, 10, 12, 14].into_iter().map(|bits| ((1 << bits) - 1) as f32 / 65535.0);
            whites.find(|&white| brightest <= white * 1.0001)
        };
        white_among(self.files.len().div_ceil(SAMPLE).max(1)).and_then(|_| white_among(1))
    }
}

impl PictureSource for Files {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn load(&self, index: usize, _: Option<ValueRange>) -> Result<Picture> {
        self.files[index].decode()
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
