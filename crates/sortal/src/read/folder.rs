//! Folders of pictures.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};
use walkdir::WalkDir;

use super::image;
use crate::data::picture::{Picture, PictureSource, ValueRange};
use crate::data::table::Table;
use crate::data::{Data, Inputs};
use crate::notice::Notice;
use crate::words::{count, list, names};

/// Files that people keep beside pictures. Any other file is taken for a picture, and is named
/// if it is not one.
const COMPANIONS: [&str; 16] = [
    "txt", "md", "csv", "tsv", "json", "jsonl", "xml", "yaml", "yml", "html", "xmp", "aae", "npy", "parquet", "sortal",
    "cache",
];
const VALIDATION_NAMES: [&str; 3] = ["val", "valid", "validation"];

struct Files {
    /// The folder that the user named.
    root: PathBuf,
    paths: Vec<PathBuf>,
    /// Empty, unless a table names the rows.
    ids: Vec<String>,
}

impl PictureSource for Files {
    fn count(&self) -> usize {
        self.paths.len()
    }

    fn load(&self, index: usize, _: Option<ValueRange>) -> Result<Picture> {
        image::decode(&self.paths[index])
    }

    fn id(&self, index: usize) -> String {
        self.ids.get(index).cloned().unwrap_or_else(|| self.paths[index].display().to_string())
    }

    fn place(&self, index: usize) -> String {
        self.paths[index].display().to_string()
    }

    fn locate(&self, index: usize) -> String {
        within(&self.root, &self.paths[index])
    }
}

fn within(root: &Path, path: &Path) -> String {
    let inside = path.strip_prefix(root).unwrap_or(path);
    if inside.is_absolute() { name_of(path) } else { inside.display().to_string() }
}

fn is_clutter(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.starts_with('.') || ["__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir"].contains(&&*name)
}

/// The pictures below `folder` in sorted path order, and the other files.
fn list_files(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let walk = WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_clutter(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().map(Path::to_owned) {
                // A broken link is reported as an unreadable picture.
                Some(link) if link.is_symlink() => {
                    files.extend(Some(link).filter(|link| !link.file_name().is_some_and(is_clutter)))
                }
                path => return Err(Error::io(path.as_deref().unwrap_or(folder), error.into())),
            },
        }
    }
    Ok(files.into_iter().partition(|path| !COMPANIONS.contains(&&*image::extension(path))))
}

fn no_pictures(folder: &Path) -> Error {
    Error::input("there are no pictures here").at(folder.display())
}

/// The pictures whose paths, relative to `base`, are in a column.
pub fn listed(table: &Table, column: usize, base: &Path) -> Inputs {
    let paths = (0..table.rows()).map(|row| base.join(&*table.columns[column].text(row))).collect();
    Inputs::Pictures(Box::new(Files {
        root: base.into(),
        paths,
        ids: (0..table.rows()).map(|row| table.id(row)).collect(),
    }))
}

pub fn single_pictures(paths: Vec<PathBuf>) -> Data {
    Data::new(
        paths[0].clone().display(),
        Inputs::Pictures(Box::new(Files { root: PathBuf::new(), paths, ids: Vec::new() })),
    )
}

/// Every picture below a folder.
pub fn unlabelled(folder: &Path) -> Result<Data> {
    let (paths, _) = list_files(folder)?;
    if paths.is_empty() {
        return Err(no_pictures(folder).help("name a picture, a folder of pictures, or a table"));
    }
    Ok(Data::new(folder.display(), Inputs::Pictures(Box::new(Files { root: folder.into(), paths, ids: Vec::new() }))))
}

/// Whether some pictures are in no subfolder, so that subfolders cannot be their labels.
pub fn has_loose_pictures(folder: &Path) -> Result<bool> {
    Ok(list_files(folder)?.0.iter().any(|path| path.parent() == Some(folder) && image::has_picture_extension(path)))
}

/// A folder of class folders, or one that is split into `train`, `val` and `test`.
pub fn labelled(root: &Path) -> Result<Data> {
    let folders = subfolders(root)?;
    let called = |names: &[&str]| {
        folders.iter().find(|folder| names.iter().any(|name| name_of(folder).eq_ignore_ascii_case(name)))
    };
    let (validation, test) = (called(&VALIDATION_NAMES), called(&["test", "testing"]));
    // A class may be called "train" too, beside "car"; then it holds pictures, not folders.
    let training = match called(&["train", "training"]) {
        Some(training) if !subfolders(training)?.is_empty() => training,
        Some(training) if validation.or(test).is_some() => training,
        _ => return class_folders(root, root),
    };
    let mut data = class_folders(root, training)?;
    let mut parts = Vec::new();
    for folder in folders.iter().filter(|&folder| folder != training) {
        let is_part = [validation, test].contains(&Some(folder));
        if is_part && !subfolders(folder)?.is_empty() {
            parts.push((Some(folder) == test, Box::new(class_folders(root, folder)?)));
        } else {
            let why = if is_part {
                "it has no class folders, so its labels are unknown"
            } else {
                "it is not train, val or test"
            };
            data.notices
                .push(Notice::new("unused-folder", format!("The folder \"{}\" was not used: {why}.", name_of(folder))));
        }
    }
    parts.sort_by_key(|&(is_test, _)| is_test);
    data.test = parts.pop().map(|(_, part)| part);
    data.validation = parts.pop().map(|(_, part)| part);
    Ok(data)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.map_err(|cause| Error::io(folder, cause))?.into_iter();
    let mut folders: Vec<PathBuf> =
        entries.filter(|entry| !is_clutter(&entry.file_name())).map(|entry| entry.path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    Ok(folders)
}

fn class_folders(root: &Path, folder: &Path) -> Result<Data> {
    let is_in_class = |path: &PathBuf| path.parent() != Some(folder);
    let (pictures, others) = list_files(folder)?;
    let (paths, loose): (Vec<PathBuf>, Vec<PathBuf>) = pictures.into_iter().partition(is_in_class);
    if paths.is_empty() {
        let error = if loose.is_empty() {
            no_pictures(folder)
        } else {
            Error::input("the pictures are not in class folders").at(folder.display())
        };
        return Err(
            error.help("make one subfolder per class, such as cats/ and dogs/; for a table, name the file itself")
        );
    }
    let class_of =
        |path: &PathBuf| name_of(path.ancestors().find(|above| above.parent() == Some(folder)).unwrap_or(path));
    let classes: Vec<String> = paths.iter().map(class_of).collect();

    let mut notices = Vec::new();
    let mut pass_over = |files: Vec<PathBuf>, why: &str| {
        if !files.is_empty() {
            let some = list(files.iter().map(|path| within(root, path)), 3);
            notices
                .push(Notice::new("other-files", format!("Passed over {} {why}: {some}.", count(files.len(), "file"))));
        }
    };
    pass_over(
        loose.into_iter().filter(|path| image::has_picture_extension(path)).collect(),
        "outside the class folders",
    );
    pass_over(others.into_iter().filter(is_in_class).collect(), "of other kinds");
    let empty: Vec<String> =
        subfolders(folder)?.iter().map(|path| name_of(path)).filter(|name| !classes.contains(name)).collect();
    if !empty.is_empty() {
        notices.push(Notice::new("empty-class", format!("There are no pictures in {}.", names(empty))));
    }
    let data =
        Data::new(folder.display(), Inputs::Pictures(Box::new(Files { root: root.into(), paths, ids: Vec::new() })));
    Ok(Data { labels: Some(super::labels(classes.iter())), notices, ..data })
}
