//! Which of a download's files and folders are for training, validation and testing, as their names say.

use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};

use super::walk::{name_of, subfolders};
use crate::data::headers::{is_in, words};
use crate::words::{names, shown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Training,
    Validation,
    Test,
}

impl Part {
    /// Of a name such as `train`, `seg_test` or `validationSet`.
    pub fn named(name: &str) -> Option<Self> {
        const NAMES: [(Part, &str); 3] = [
            (Part::Training, "train training"),
            (Part::Validation, "val valid validation dev eval"),
            (Part::Test, "test testing"),
        ];
        words(name).iter().find_map(|word| {
            let word = ["set", "data", "images"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
            NAMES.iter().find(|(_, names)| is_in(word, &[names])).map(|&(part, _)| part)
        })
    }

    /// By the last name in a path that says so.
    pub fn of(path: &Path) -> Option<Self> {
        path.iter().rev().find_map(|name| Self::named(&name.to_string_lossy()))
    }
}

/// A subfolder, with its part if it is one.
pub type Subfolder = (PathBuf, Option<Part>);

/// Those of a folder that is split. The training part is the first.
pub fn of_folder(root: &Path) -> Result<Option<Vec<Subfolder>>> {
    let is_plain =
        |folder: &Path| name_of(folder).chars().all(char::is_alphabetic) && words(&name_of(folder)).len() == 1;
    let mut folders = Vec::from_iter(subfolders(root)?.into_iter().map(|it| (Part::named(&name_of(&it)), it)));
    // `train` goes before `train_extra`.
    folders.sort_by_key(|(part, folder)| (part.is_none(), *part, !is_plain(folder)));
    let [(Some(Part::Training), training), others @ ..] = &folders[..] else { return Ok(None) };
    // A class may be called "train" or "train station" too; then it holds examples, not folders.
    let has_folders = !subfolders(training)?.is_empty();
    let rest =
        |folder: &Path| Vec::from_iter(words(&name_of(folder)).into_iter().filter(|word| Part::named(word).is_none()));
    let mut held_out = others.iter().filter(|(part, _)| *part > Some(Part::Training));
    let is_split = (has_folders && is_plain(training))
        || held_out.any(|(_, folder)| has_folders || rest(folder) == rest(training));
    if !is_split {
        return Ok(None);
    }
    let mut found: Vec<(PathBuf, Option<Part>)> = Vec::new();
    for (part, folder) in folders {
        match found.iter().find(|(_, earlier)| part.is_some() && *earlier == part) {
            Some((rival, _)) if part == Some(Part::Training) && !is_plain(rival) => {
                let message =
                    format!("{} could each be the folder to train on", names([rival, &folder].map(|it| name_of(it))));
                return Err(Error::input(message).at(shown(root)).help("name that folder itself"));
            }
            rival => found.push((folder, part.filter(|_| rival.is_none()))),
        }
    }
    Ok(Some(found))
}

/// Past the folders that hold nothing but one more folder of folders, as unpacking an archive leaves them.
pub fn unwrapped(folder: &Path, is_class: &dyn Fn(&Path) -> bool) -> Result<PathBuf> {
    match &subfolders(folder)?[..] {
        [only] if subfolders(only)?.len() > 1 && !is_class(only) => unwrapped(only, is_class),
        _ => Ok(folder.into()),
    }
}
