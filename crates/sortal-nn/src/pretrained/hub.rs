//! Files from Hugging Face, through its standard cache.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use safetensors::SafeTensors;
use sortal_core::{Context, Error, ErrorKind, Result, Task, Unit};

const WAYS_OUT: &str = "connect once so that the weights are cached (unset HF_HUB_OFFLINE), or pass --features FOLDER \
    with config.json and model.safetensors fetched elsewhere, or use --features pixels, which needs no download";

/// The contents of a repository's file. The network is touched only if the cache lacks it whole.
pub fn fetch(owner: &str, name: &str, file: &str, context: &Context) -> Result<Vec<u8>> {
    let failed = |cause: &dyn Display| {
        Error::new(ErrorKind::Download, format!("cannot download {file} of {owner}/{name}: {cause}")).help(WAYS_OUT)
    };
    let explained = |cause: HFError| match cause {
        HFError::EntryNotFound { .. } => Error::new(ErrorKind::Io(NotFound), format!("{owner}/{name} has no {file}"))
            .help("choose a repository with config.json and model.safetensors"),
        cause => failed(&cause),
    };
    let client = HFClient::builder().retry_max_attempts(2).build_sync().map_err(explained)?;
    let repository = client.model(owner, name);
    let cached = || match repository.download_file().filename(file).local_files_only(true).send() {
        Err(HFError::LocalEntryNotFound { .. }) => Ok(None),
        found => found.map(Some).map_err(explained),
    };
    if let Some(bytes) = cached()?.and_then(|path| whole(&path, file)) {
        return Ok(bytes);
    }
    if is_offline() {
        return Err(failed(&"it is not in the cache, or not whole, and HF_HUB_OFFLINE is set"));
    }
    let task = context.task(&format!("Downloading {name}"), 0, Unit::Bytes);
    let _turn = take_turn(owner, name).map_err(|cause| failed(&cause))?;
    if let Some(path) = cached()? {
        match whole(&path, file) {
            Some(bytes) => return Ok(bytes),
            None => discard(&path),
        }
    }
    let download = repository.download_file().filename(file).progress(Download { task, done: AtomicU64::new(0) });
    let path = download.send().map_err(explained)?;
    whole(&path, file).ok_or_else(|| {
        discard(&path);
        failed(&"what arrived is cut short or damaged")
    })
}

/// `hf-hub` stores whatever body the server sends, even an error page or one that ends early.
fn whole(path: &Path, file: &str) -> Option<Vec<u8>> {
    fs::read(path).ok().filter(|bytes| match file.ends_with(".json") {
        true => serde_json::from_slice::<serde_json::Value>(bytes).is_ok_and(|value| value.is_object()),
        false => SafeTensors::read_metadata(bytes).is_ok(),
    })
}

/// Removes a file from the cache, where it is a link to its contents.
fn discard(path: &Path) {
    path.canonicalize().into_iter().chain([path.into()]).for_each(|path| drop(fs::remove_file(path)));
}

/// Waits for any other run that downloads from this repository; `hf-hub` gives up after ten seconds.
fn take_turn(owner: &str, name: &str) -> std::io::Result<File> {
    let folder: PathBuf = hf_hub::resolve_cache_dir().join(".locks").join(format!("models--{owner}--{name}"));
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("sortal.lock"))?;
    lock.lock().map(|()| lock)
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
