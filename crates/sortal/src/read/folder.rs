//! Folders of pictures or of text files.

use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};

use super::pictures::Files;
use super::table::Expected;
use super::walk::{self, within};
use super::{Batches, documents, image};
use crate::data::Data;

use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, shown};

/// Files that people keep beside pictures. Any other file is taken for a picture, and is named
/// if it is not one.
const COMPANIONS: [&str; 20] = [
    "txt", "md", "csv", "tsv", "json", "jsonl", "xml", "yaml", "yml", "html", "xmp", "aae", "npy", "parquet", "sortal",
    "cache", "xlsx", "xls", "ods", "log",
];

/// The files below a folder, in sorted path order.
pub struct Listing {
    pub examples: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
    pub are_texts: bool,
}

impl Listing {
    pub fn of(folder: &Path, expected: &Expected) -> Result<Self> {
        let files = walk::files(folder)?;
        let texts = files.iter().filter(|path| documents::is_document(path)).count();
        let pictures = files.iter().filter(|path| image::has_picture_extension(path)).count();
        let is_picture = |path: &Path| !COMPANIONS.contains(&&*image::extension(path)) || image::is_picture_file(path);
        // Pictures often have a text beside each, or a licence at the top.
        let are_texts = if expected.fields.is_empty() {
            texts > 2 * pictures && 2 * texts > files.len() - texts
        } else {
            texts > 0
        };
        let (examples, others) =
            files.into_iter().partition(|path| if are_texts { documents::is_document(path) } else { is_picture(path) });
        Ok(Self { examples, others, are_texts })
    }

    fn filled(folder: &Path, expected: &Expected) -> Result<Self> {
        let empty = || {
            nothing_here(folder)
                .help("name a picture, a folder of pictures or .txt files, or one file that holds a table")
        };
        Some(Self::of(folder, expected)?).filter(|listing| !listing.examples.is_empty()).ok_or_else(empty)
    }

    pub fn read(self, folder: &Path, root: &Path, expected: &Expected) -> Result<Data> {
        if !self.are_texts {
            return Ok(Files::new(root, self.examples).into_data(folder));
        }
        let data = documents::read(folder, root, &self.examples, expected);
        documents::check_mostly_readable(&data).map(|()| data)
    }
}

pub fn passed_over<'a>(root: &Path, files: impl Iterator<Item = &'a PathBuf>, why: &str) -> Option<Notice> {
    let files: Vec<String> = files.map(|path| within(root, path)).collect();
    let message = |amount: String| format!("Passed over {amount} {why}: {}.", list(files.clone(), 3));
    (!files.is_empty()).then(|| Notice::new(NoticeKind::OtherFiles, message(count(files.len(), "file"))))
}

pub fn nothing_here(folder: &Path) -> Error {
    Error::input("there are no pictures or .txt files here").at(shown(folder))
}

/// Every example below a folder.
pub fn unlabelled(folder: &Path, expected: &Expected) -> Result<Data> {
    Listing::filled(folder, expected)?.read(folder, folder, expected)
}

/// The same, a bounded number of texts at a time.
pub fn batches(folder: &Path, expected: &Expected) -> Result<Batches> {
    let listing = Listing::filled(folder, expected)?;
    if !listing.are_texts {
        return Ok(Box::new([listing.read(folder, folder, expected)].into_iter()));
    }
    let mut notice = passed_over(folder, listing.others.iter(), "of other kinds");
    let folder = folder.to_owned();
    let expected = expected.clone();
    let paths = listing.examples;
    Ok(Box::new((0..paths.len()).step_by(documents::BATCH_FILES).map(move |first| {
        let paths = &paths[first..paths.len().min(first + documents::BATCH_FILES)];
        Ok(Data { notices: Vec::from_iter(notice.take()), ..documents::read(&folder, &folder, paths, &expected) })
    })))
}

/// Whether some examples are in no subfolder, so that subfolders cannot be their labels.
pub fn has_loose_examples(folder: &Path, expected: &Expected) -> Result<bool> {
    let Listing { examples, are_texts, .. } = Listing::of(folder, expected)?;
    let loose: Vec<&PathBuf> = examples.iter().filter(|path| path.parent() == Some(folder)).collect();
    Ok(if are_texts {
        10 * loose.len() > examples.len()
    } else {
        loose.iter().any(|path| image::has_picture_extension(path))
    })
}
