//! The state of a run, kept so that it can go on after a kill.

use serde::{Deserialize, Serialize};
use sortal_core::Result;
use sortal_core::archive::{self, Archive};

use super::TrainingState;
use super::training_loop::Progress;

/// What a stored state turns out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    ThisRun,
    AnotherRun,
    /// It is missing or damaged.
    Nothing,
}

/// Where a run keeps its state.
pub trait Checkpoints: Send + Sync {
    /// Shows `take` the stored states until it accepts one. Later saves spare those that it refused.
    fn load(&self, take: &mut dyn FnMut(Vec<u8>) -> Found);
    fn save(&self, bytes: &[u8]) -> Result<()>;
    /// Whether this run has a state to go on from.
    fn is_stored(&self) -> bool;
    fn discard(&self);
    /// The name of another run's state, if one was spared.
    fn spared(&self) -> Option<String>;
}

/// Whether a file that begins with `head` is the state of a run.
pub fn is_checkpoint(head: &[u8]) -> bool {
    archive::is_archive(head) && String::from_utf8_lossy(head).contains(r#":"{\"checkpoint\":"#)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// A digest of the data and the settings. It comes first, and marks the file as a checkpoint.
    #[serde(rename = "checkpoint")]
    pub key: [u8; 16],
    pub state: TrainingState,
    pub progress: Progress,
}

impl Checkpoint {
    /// A stored one of the same run, or else itself.
    pub fn or_later(self, checkpoints: &dyn Checkpoints) -> Self {
        let mut later = None;
        checkpoints.load(&mut |bytes| {
            let Ok(archive) = Archive::open(bytes) else { return Found::Nothing };
            match archive.read::<Self>() {
                Ok(stored) if stored.continues(&self) => {
                    later = Some(stored);
                    Found::ThisRun
                }
                // One that is whole and cannot be read is another release's.
                _ => Found::AnotherRun,
            }
        });
        later.unwrap_or(self)
    }

    fn continues(&self, start: &Self) -> bool {
        self.key == start.key && self.state.is_like(&start.state) && self.progress.best.is_like(&start.progress.best)
    }
}
