//! One repository in the cache, laid out as `huggingface_hub` does it.
//!
//! `refs/main` names a commit, `snapshots/COMMIT/FILE` links to `blobs/ETAG`, and an empty `.no_exist/COMMIT/FILE`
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

use super::{check_cancelled, is_whole, settings};

/// Reading needs no lock. A writer holds the lock `sortal`.
pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

pub enum Entry {
    Whole(Vec<u8>),
    /// The repository is known to have no such file.
    Absent,
    /// Never fetched, or damaged since.
    Unknown,
}

impl Cache {
    pub fn new(root: &Path, owner: &str, name: &str) -> Self {
        let repository = format!("models--{owner}--{name}");
        Self { folder: root.join(&repository), locks: root.join(".locks").join(&repository) }
    }

    pub fn entry(&self, file: &str) -> Entry {
        let Ok(commit) = fs::read_to_string(self.folder.join("refs").join("main")) else {
            return Entry::Unknown;
        };
        let path = |part: &str| self.folder.join(part).join(commit.trim()).join(file);
        match fs::read(path("snapshots")) {
            Ok(bytes) if is_whole(&bytes, file) => Entry::Whole(bytes),
            Err(_) if path(".no_exist").exists() => Entry::Absent,
            _ => Entry::Unknown,
        }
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

    /// Contents that an earlier commit or another program left. Damaged ones are removed.
    pub fn blob(&self, etag: &str, file: &str) -> Option<Vec<u8>> {
        let path = self.folder.join("blobs").join(etag);
        let bytes = fs::read(&path).ok()?;
        if is_whole(&bytes, file) {
            return Some(bytes);
        }
        drop(fs::remove_file(path));
        None
    }

    pub fn write_blob(&self, etag: &str, bytes: &[u8]) -> io::Result<()> {
        self.write(&self.created("blobs")?.join(etag), bytes)
    }

    /// Makes a blob this commit's `file`, and the commit the current one.
    pub fn link(&self, commit: &str, file: &str, etag: &str) -> io::Result<()> {
        let link = self.created(Path::new("snapshots").join(commit))?.join(file);
        let target = PathBuf::from_iter(["..", "..", "blobs", etag]);
        drop(fs::remove_file(&link));
        // Where there are no links, the snapshot holds the file itself.
        if settings::is_on("HF_HUB_DISABLE_SYMLINKS") || symlink(target, &link).is_err() && !link.exists() {
            let blob = self.folder.join("blobs").join(etag);
            self.write(&link, &fs::read(blob)?)?;
        }
        self.set_current(commit)
    }

    pub fn mark_absent(&self, commit: &str, file: &str) -> io::Result<()> {
        File::create(self.created(Path::new(".no_exist").join(commit))?.join(file))?;
        // `huggingface_hub` calls a cache corrupt if a ref has no snapshot.
        self.created(Path::new("snapshots").join(commit))?;
        self.set_current(commit)
    }

    fn set_current(&self, commit: &str) -> io::Result<()> {
        self.write(&self.created("refs")?.join("main"), commit.as_bytes())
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
