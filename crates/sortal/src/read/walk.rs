//! The files below a folder.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use sortal_core::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use crate::words::shown;

fn is_clutter(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.starts_with('.') || ["__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir"].contains(&&*name)
}

pub fn name_of(path: &Path) -> String {
    shown(path.file_name().unwrap_or_default())
}

/// A path without the folders above `root`, so that it may be stored.
pub fn within(root: &Path, path: &Path) -> String {
    let inside = path.strip_prefix(root).unwrap_or(path);
    if inside.is_absolute() { name_of(path) } else { shown(inside) }
}

/// Whether `link` leads to `folder`, whose path is canonical, or to a folder that holds it.
fn leads_up(link: &Path, folder: &Path) -> bool {
    link.is_symlink() && link.canonicalize().is_ok_and(|target| folder.starts_with(target))
}

/// In sorted path order. Links are followed, but not upwards, where the test part may lie, and
/// not twice to one folder from within one subfolder.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let top = folder.canonicalize().map_err(|cause| Error::io(folder, cause))?;
    let mut visited = HashSet::default();
    let is_wanted = |entry: &DirEntry| {
        if entry.depth() == 1 {
            visited.clear();
        }
        let mut is_new = || !leads_up(entry.path(), &top) && visited.insert(entry.path().canonicalize().ok());
        !is_clutter(entry.file_name()) && (!entry.file_type().is_dir() || is_new())
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path().map(Path::to_owned) {
                // A broken link is reported as an unreadable file.
                Some(link) if link.is_symlink() => {
                    files.extend(Some(link).filter(|link| !link.file_name().is_some_and(is_clutter)))
                }
                path => return Err(Error::io(path.as_deref().unwrap_or(folder), error.into())),
            },
        }
    }
    Ok(files)
}

pub fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let failed = |cause| Error::io(folder, cause);
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(failed)?;
    let top = folder.canonicalize().map_err(failed)?;
    let mut folders: Vec<PathBuf> =
        entries.iter().filter(|entry| !is_clutter(&entry.file_name())).map(|entry| entry.path()).collect();
    folders.retain(|path| path.is_dir() && !leads_up(path, &top));
    folders.sort();
    Ok(folders)
}

/// The first entries of a folder in no particular order, for a quick look at what it holds.
pub fn glance(folder: &Path, limit: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = folder.to_owned();
    let entries = fs::read_dir(folder.join(".")).into_iter().flatten().flatten().take(limit);
    entries.filter(|entry| !is_clutter(&entry.file_name())).map(move |entry| folder.join(entry.file_name()))
}
