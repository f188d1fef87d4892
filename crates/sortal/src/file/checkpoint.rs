//! The state of a network's training, in a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sortal_core::{Error, Result};
use sortal_nn::training::{Checkpoints, is_checkpoint};

use super::Destination;
use crate::pipeline::Trainer;

struct CheckpointFile(Destination);

impl Checkpoints for CheckpointFile {
    fn load(&self) -> Option<Vec<u8>> {
        std::fs::read(self.0.path()).ok()
    }

    fn save(&self, bytes: &[u8]) -> Result<()> {
        self.0.replace_with(bytes)
    }

    fn discard(&self) {
        drop(std::fs::remove_file(self.0.path()));
    }
}

impl Destination {
    /// A place for a checkpoint. It will be removed again, so it replaces nothing but another one.
    pub fn checkpoint(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut head) = (path.as_ref(), Vec::new());
        let mut is_ours =
            || File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_ok() && is_checkpoint(&head);
        if path.exists() && !(path.is_file() && is_ours()) {
            let error = Error::input("this is not a checkpoint, and Sortal will not replace it").at(path.display());
            return Err(error.help("move it away, or name another --checkpoint"));
        }
        Self::named(path, &[])
    }
}

impl Trainer {
    /// A network's training keeps its state in this [file](Destination::checkpoint), and goes on from it if
    /// it is of the same data and settings. [`Self::discard_checkpoint`] removes it.
    pub fn checkpoint(self, file: Destination) -> Self {
        self.with_checkpoints(CheckpointFile(file))
    }
}
