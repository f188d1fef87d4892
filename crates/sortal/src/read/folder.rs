//! Folders of pictures or of text files.

use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};

use super::pictures::Files;
use super::table::Expected;
use super::walk::{self, name_of, subfolders, within};
use super::{Batches, documents, image};
use crate::data::Data;
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, names, shown};

/// Files that people keep beside pictures. Any other file is taken for a picture, and is named
/// if it is not one.
const COMPANIONS: [&str; 18] = [
    "txt", "md", "csv", "tsv", "json", "jsonl", "xml", "yaml", "yml", "html", "xmp", "aae", "npy", "parquet", "sortal",
    "cache", "xlsx", "log",
];
const VALIDATION_NAMES: [&str; 3] = ["val", "valid", "validation"];

/// The files below a folder, in sorted path order.
struct Listing {
    examples: Vec<PathBuf>,
    others: Vec<PathBuf>,
    are_texts: bool,
}

impl Listing {
    fn of(folder: &Path, expected: &Expected) -> Result<Self> {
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

    fn read(self, folder: &Path, root: &Path, expected: &Expected) -> Result<Data> {
        if !self.are_texts {
            return Ok(Files::new(root, self.examples).into_data(folder));
        }
        let data = documents::read(folder, root, &self.examples, expected);
        documents::check_mostly_readable(&data).map(|()| data)
    }
}

fn passed_over<'a>(root: &Path, files: impl Iterator<Item = &'a PathBuf>, why: &str) -> Option<Notice> {
    let files: Vec<String> = files.map(|path| within(root, path)).collect();
    let message = |amount: String| format!("Passed over {amount} {why}: {}.", list(files.clone(), 3));
    (!files.is_empty()).then(|| Notice::new(NoticeKind::OtherFiles, message(count(files.len(), "file"))))
}

fn nothing_here(folder: &Path) -> Error {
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

/// A folder of class folders, or one that is split into `train`, `val` and `test`.
pub fn labelled(root: &Path, expected: &Expected) -> Result<Data> {
    let folders = subfolders(root)?;
    let called = |names: &[&str]| {
        folders.iter().find(|folder| names.iter().any(|name| name_of(folder).eq_ignore_ascii_case(name)))
    };
    let validation = called(&VALIDATION_NAMES);
    let test = called(&["test", "testing"]);
    // A class may be called "train" too, beside "car"; then it holds examples, not folders.
    let training = match called(&["train", "training"]) {
        Some(training) if !subfolders(training)?.is_empty() => training,
        Some(training) if validation.or(test).is_some() => training,
        _ => return class_folders(root, root, expected),
    };
    let mut data = class_folders(root, training, expected)?;
    let mut parts = Vec::new();
    for folder in folders.iter().filter(|&folder| folder != training) {
        let is_part = [validation, test].contains(&Some(folder));
        if is_part && !subfolders(folder)?.is_empty() {
            parts.push((Some(folder) == test, Box::new(class_folders(root, folder, expected)?)));
        } else {
            let why = if is_part {
                "it has no class folders, so its labels are unknown"
            } else {
                "it is not train, val or test"
            };
            data.notices.push(Notice::new(
                NoticeKind::UnusedFolder,
                format!("The folder \"{}\" was not used: {why}.", name_of(folder)),
            ));
        }
    }
    parts.sort_by_key(|&(is_test, _)| is_test);
    data.test = parts.pop().map(|(_, part)| part);
    data.validation = parts.pop().map(|(_, part)| part);
    Ok(data)
}

fn class_folders(root: &Path, folder: &Path, expected: &Expected) -> Result<Data> {
    let is_in_class = |path: &PathBuf| path.parent() != Some(folder);
    let mut listing = Listing::of(folder, expected)?;
    let loose: Vec<PathBuf> = listing.examples.extract_if(.., |path| !is_in_class(path)).collect();
    let what = if listing.are_texts { ".txt files" } else { "pictures" };
    if listing.examples.is_empty() {
        let has_pictures = listing.others.iter().any(|path| is_in_class(path) && image::has_picture_extension(path));
        if has_pictures && !expected.fields.is_empty() {
            let error = Error::input("these are pictures, and the model takes a table").at(shown(folder));
            return Err(error.help("give data in the form that it was trained on"));
        }
        let error = if loose.is_empty() {
            nothing_here(folder)
        } else {
            Error::input(format!("the {what} are not in class folders")).at(shown(folder))
        };
        return Err(
            error.help("make one subfolder per class, such as cats/ and dogs/; for a table, name the file itself")
        );
    }
    let class_of =
        |path: &PathBuf| name_of(path.ancestors().find(|above| above.parent() == Some(folder)).unwrap_or(path));
    let labels = super::labels(listing.examples.iter().map(class_of));

    let strays = loose.iter().filter(|path| listing.are_texts || image::has_picture_extension(path));
    let mut notices = Vec::from_iter(passed_over(root, strays, "outside the class folders"));
    notices.extend(passed_over(root, listing.others.iter().filter(|path| is_in_class(path)), "of other kinds"));
    let all = super::labels(subfolders(folder)?.iter().map(|path| name_of(path)));
    let empty: Vec<&str> = all.names().filter(|name| !labels.contains(name)).collect();
    if !empty.is_empty() {
        notices.push(Notice::new(NoticeKind::EmptyClass, format!("There are no {what} in {}.", names(empty))));
    }
    Ok(Data { labels: Some(labels), notices, ..listing.read(folder, root, expected)? })
}
