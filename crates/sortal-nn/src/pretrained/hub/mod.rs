//! Files from Hugging Face, through its standard cache.

mod cache;
mod client;
mod http;
mod settings;

use std::io::{self, ErrorKind::NotFound};

use safetensors::SafeTensors;
use sortal_core::flags::FEATURES;
use sortal_core::{Context, Error, ErrorKind, Result, Unit};

use cache::{Cache, Entry};
use client::{Client, Lookup};

fn ways_out() -> String {
    format!(
        "connect once so that the weights are cached (unset HF_HUB_OFFLINE), or pass {FEATURES} FOLDER \
    with config.json and model.safetensors fetched elsewhere, or use {FEATURES} pixels, which needs no download"
    )
}

/// The contents of a repository's file. The network is touched only if the cache lacks it whole.
pub fn fetch(owner: &str, name: &str, file: &str, context: &Context) -> Result<Vec<u8>> {
    match cached_or_downloaded(owner, name, file, context) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(Error::new(ErrorKind::Io(NotFound), format!("{owner}/{name} has no {file}"))
            .help("choose a repository with config.json and model.safetensors")),
        Err(cause) => Err(cause.downcast().unwrap_or_else(|cause| {
            Error::new(ErrorKind::Download, format!("cannot download {file} of {owner}/{name}: {cause}"))
                .help(ways_out())
        })),
    }
}

/// `None` if the repository has no such file.
fn cached_or_downloaded(owner: &str, name: &str, file: &str, context: &Context) -> io::Result<Option<Vec<u8>>> {
    let cache = Cache::new(&settings::cache_folder(), owner, name);
    match cache.entry(file) {
        Entry::Whole(bytes) => return Ok(Some(bytes)),
        Entry::Absent => return Ok(None),
        Entry::Unknown => {}
    }
    if settings::is_on("HF_HUB_OFFLINE") {
        return Err(io::Error::other("it is not in the cache, or not whole, and HF_HUB_OFFLINE is set"));
    }
    let task = context.task(&format!("Downloading {name}"), 0, Unit::Bytes);
    let _turn = cache.lock("sortal", context)?;
    if let Entry::Whole(bytes) = cache.entry(file) {
        return Ok(Some(bytes));
    }
    let client = Client::new(context)?;
    let remote = match client.look_up(owner, name, file)? {
        Lookup::Found(remote) => remote,
        Lookup::Absent { commit } => {
            if let Some(commit) = commit {
                cache.mark_absent(&commit, file)?;
            }
            return Ok(None);
        }
    };
    // The lock that `huggingface_hub` holds while it downloads the same file.
    let _blob_turn = cache.lock(&remote.etag, context)?;
    let bytes = match cache.blob(&remote.etag, file) {
        Some(bytes) => bytes,
        None => {
            let bytes = client.download(&remote, &task)?;
            if !is_whole(&bytes, file) {
                return Err(io::Error::other("what arrived is cut short or damaged"));
            }
            cache.write_blob(&remote.etag, &bytes)?;
            bytes
        }
    };
    cache.link(&remote.commit, file, &remote.etag)?;
    Ok(Some(bytes))
}

/// A server may send an error page as a success, or end a body of unknown length early.
fn is_whole(bytes: &[u8], file: &str) -> bool {
    if file.ends_with(".json") {
        serde_json::from_slice::<serde_json::Value>(bytes).is_ok_and(|value| value.is_object())
    } else {
        SafeTensors::read_metadata(bytes).is_ok()
    }
}

/// A deadline does not stop a download, which would then have to start again in every run.
fn check_cancelled(context: &Context) -> io::Result<()> {
    match context.check() {
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(io::Error::other(error)),
        _ => Ok(()),
    }
}
