//! Files from Hugging Face, through its standard cache.

use std::io::ErrorKind::NotFound;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use sortal_core::{Context, Error, ErrorKind, Result, Task, Unit};

const WAYS_OUT: &str = "connect once so that the weights are cached (unset HF_HUB_OFFLINE), or pass --features FOLDER \
    with config.json and model.safetensors fetched elsewhere, or use --features pixels, which needs no download";

/// The path of a repository's file. The network is touched only if the cache lacks it.
pub fn fetch(owner: &str, name: &str, file: &str, context: &Context) -> Result<PathBuf> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Download, format!("cannot download {file} of {owner}/{name}: {cause}")).help(WAYS_OUT)
    };
    let client = HFClient::builder().retry_max_attempts(2).build_sync().map_err(|cause| failed(&cause))?;
    let repository = client.model(owner, name);
    let found = match repository.download_file().filename(file).local_files_only(true).send() {
        Err(HFError::LocalEntryNotFound { .. }) if is_offline() => {
            return Err(failed(&"it is not in the cache, and HF_HUB_OFFLINE is set"));
        }
        Err(HFError::LocalEntryNotFound { .. }) => {
            let task = context.task(&format!("Downloading {name}"), 0, Unit::Bytes);
            repository.download_file().filename(file).progress(Download { task, done: AtomicU64::new(0) }).send()
        }
        cached => cached,
    };
    found.map_err(|cause| match cause {
        HFError::EntryNotFound { .. } => Error::new(ErrorKind::Io(NotFound), format!("{owner}/{name} has no {file}"))
            .help("choose a repository with config.json and model.safetensors"),
        cause => failed(&cause),
    })
}

/// The `huggingface_hub` switch, which the `hf-hub` crate does not read.
fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

struct Download {
    task: Task,
    done: AtomicU64,
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, total) = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) if !files.is_empty() => {
                (files[0].bytes_completed, files[0].total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. }) => {
                (*bytes_completed, *total_bytes)
            }
            _ => return,
        };
        self.task.set_total(total);
        self.task.advance(done.saturating_sub(self.done.fetch_max(done, Ordering::Relaxed)));
    }
}
