//! One repository in the cache, laid out as `huggingface_hub` does it.
//!
//! `refs/BRANCH` names a commit, `snapshots/COMMIT/FILE` links to `blobs/ETAG`, and an empty `.no_exist/COMMIT/FILE`
//! records that there is no such file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use sortal_core::Context;

use super::{Wanted, check_cancelled, is_commit, settings, soundness};

/// Reading needs no lock. A writer holds the lock `sortal`.
pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

pub enum Entry {
    Whole(Vec<u8>),
    /// The repository is known to have no such file.
    Absent,
    /// Never fetched, or in doubt.
    Unknown,
}

impl Cache {
    pub fn new(root: &Path, owner: &str, name: &str) -> Self {
        let repository = format!("models--{owner}--{name}");
        Self { folder: root.join(&repository), locks: root.join(".locks").join(&repository) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What a branch or tag was when it was last looked up.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let commit = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_string()).filter(|commit| is_commit(commit))
    }

    pub fn set_commit(&self, revision: &str, commit: &str) -> io::Result<()> {
        if self.commit(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        let path = self.folder.join("refs").join(revision);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        self.write(&path, commit.as_bytes())
    }

    fn path(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(file)
    }

    pub fn has(&self, commit: &str, file: &str) -> bool {
        self.path(commit, file).exists()
    }

    pub fn entry(&self, commit: &str, file: Wanted) -> Entry {
        let path = self.path(commit, file.name);
        // A link names the ETag.
        let hashed = |bytes: &[u8]| soundness::matches_hash(bytes, fs::read_link(&path).ok()?.file_name()?.to_str()?);
        match fs::read(&path) {
            Ok(bytes) if hashed(&bytes).unwrap_or_else(|| (file.parses)(&bytes)) => Entry::Whole(bytes),
            Err(_) if self.folder.join(".no_exist").join(commit).join(file.name).exists() => Entry::Absent,
            _ => Entry::Unknown,
        }
    }

    /// What the commit's snapshot holds, sound or not.
    pub fn copy(&self, commit: &str, file: &str) -> io::Result<Option<Vec<u8>>> {
        read_if_there(&self.path(commit, file))
    }

    /// Waits for whoever holds this lock. Dropping the file releases it.
    pub fn lock(&self, name: &str, context: &Context) -> io::Result<File> {
        fs::create_dir_all(&self.locks)?;
        let lock = File::create(self.locks.join(format!("{name}.lock")))?;
        loop {
            check_cancelled(context)?;
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(50)),
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    /// What an earlier commit or another program left, sound or not.
    pub fn blob(&self, etag: &str) -> io::Result<Option<Vec<u8>>> {
        read_if_there(&self.folder.join("blobs").join(etag))
    }

    pub fn write_blob(&self, etag: &str, bytes: &[u8]) -> io::Result<()> {
        self.write(&self.created("blobs")?.join(etag), bytes)
    }

    /// Makes a blob this commit's `file`, in place of one that is missing or damaged.
    pub fn link(&self, commit: &str, file: &str, etag: &str) -> io::Result<()> {
        let link = self.with_folders(Path::new("snapshots").join(commit).join(file))?;
        let target = PathBuf::from_iter(file.split('/').map(|_| "..").chain(["..", "blobs", etag]));
        if fs::read_link(&link).is_ok_and(|own| own == target) {
            return Ok(());
        }
        drop(fs::remove_file(&link));
        // Where there are no links, the snapshot holds the file itself.
        if settings::is_on("HF_HUB_DISABLE_SYMLINKS") || symlink(target, &link).is_err() && !link.exists() {
            let blob = self.folder.join("blobs").join(etag);
            self.write(&link, &fs::read(blob)?)?;
        }
        Ok(())
    }

    pub fn mark_absent(&self, commit: &str, file: &str) -> io::Result<()> {
        File::create(self.with_folders(Path::new(".no_exist").join(commit).join(file))?)?;
        // `huggingface_hub` calls a cache corrupt if it has no folder of snapshots.
        self.created("snapshots").map(drop)
    }

    /// The whole path of a file, whose folders are made.
    fn with_folders(&self, file: PathBuf) -> io::Result<PathBuf> {
        self.created(file.parent().unwrap_or(&file)).map(|_| self.folder.join(&file))
    }

    fn created(&self, subfolder: impl AsRef<Path>) -> io::Result<PathBuf> {
        let folder = self.folder.join(subfolder);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Writes atomically. The temporary name is fixed, so what a killed run leaves is overwritten.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let temporary = self.created("blobs")?.join("sortal.incomplete");
        let write = || {
            let mut file = File::create(&temporary)?;
            file.write_all(bytes)?;
            file.sync_all()
        };
        write().and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| drop(fs::remove_file(&temporary)))
    }
}

/// A file that cannot be read may well be sound, so that is an error.
fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
