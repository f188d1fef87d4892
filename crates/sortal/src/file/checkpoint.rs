//! The state of a network's training, in a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sortal_core::flags::CHECKPOINT;
use sortal_core::{Error, Result};
use sortal_nn::training::{Checkpoints, Found, is_checkpoint};

use super::Destination;
use crate::train::Trainer;

/// The named file or, while that holds another run, the first free one of `NAME.2`, `NAME.3` and so on.
#[derive(Default)]
struct CheckpointFile {
    named: PathBuf,
    in_use: Mutex<Option<PathBuf>>,
    /// Whether the file in use holds this run.
    is_stored: AtomicBool,
}

/// Beyond this many unfinished runs, the last is replaced.
const MAX_RUNS: usize = 9;

impl CheckpointFile {
    fn in_use(&self) -> MutexGuard<'_, Option<PathBuf>> {
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Checkpoints for CheckpointFile {
    fn load(&self, take: &mut dyn FnMut(Vec<u8>) -> Found) {
        let others = (2..=MAX_RUNS).map(|run| self.named.with_added_extension(run.to_string()));
        let mut free = None;
        let mut last = None;
        self.is_stored.store(false, Relaxed);
        for path in [self.named.clone()].into_iter().chain(others).filter(|path| Destination::checkpoint(path).is_ok())
        {
            match std::fs::read(&path).map_or(Found::Nothing, &mut *take) {
                Found::ThisRun => {
                    self.is_stored.store(true, Relaxed);
                    return *self.in_use() = Some(path);
                }
                Found::AnotherRun => last = Some(path),
                Found::Nothing => free = free.or(Some(path)),
            }
        }
        // What is there is a damaged checkpoint, which no run can go on from.
        free.iter().for_each(|path| drop(std::fs::remove_file(path)));
        *self.in_use() = free.or(last);
    }

    fn save(&self, bytes: &[u8]) -> Result<()> {
        for path in self.in_use().iter() {
            Destination::checkpoint(path)?.replace_with(bytes)?;
            self.is_stored.store(true, Relaxed);
        }
        Ok(())
    }

    fn is_stored(&self) -> bool {
        self.is_stored.load(Relaxed)
    }

    fn discard(&self) {
        let is_stored = self.is_stored.swap(false, Relaxed);
        if let Some(path) = self.in_use().as_ref().filter(|path| is_stored && Destination::checkpoint(path).is_ok()) {
            drop(std::fs::remove_file(path));
        }
    }

    fn spared(&self) -> Option<String> {
        self.in_use().as_ref().filter(|path| **path != self.named)?;
        Some(self.named.file_name().filter(|_| self.named.exists())?.to_string_lossy().into())
    }
}

impl Destination {
    /// A place for a checkpoint. It will be removed again, so it replaces nothing but another one.
    pub fn checkpoint(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut head = Vec::new();
        let mut is_ours =
            || File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_ok() && is_checkpoint(&head);
        if path.exists() && !(path.is_file() && is_ours()) {
            let error = Error::input("this is not a checkpoint, and Sortal will not replace it").at(path.display());
            return Err(error.help(format!("move it away, or name another {CHECKPOINT}")));
        }
        Self::named(path, &[])
    }
}

impl Trainer {
    /// A network's training keeps its state in this [file](Destination::checkpoint), and goes on from it if
    /// it is of the same data and settings. Another run's state is spared. [`Self::discard_checkpoint`] removes this one's.
    pub fn checkpoint(self, file: Destination) -> Self {
        self.with_checkpoints(CheckpointFile { named: file.path().into(), ..Default::default() })
    }
}
