//! Files from Hugging Face, through its standard cache.

mod cache;
mod client;
mod http;
mod settings;
mod soundness;

use std::io;

use sortal_core::flags::FEATURES;
use sortal_core::{Context, Error, ErrorKind, Result, Task, Unit};

use cache::{Cache, Entry};
use client::{Client, Lookup, RemoteFile};

/// A file of a repository.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub name: &'static str,
    /// Where no hash is known, this tells whether to ask the hub about a cached copy. It proves no damage.
    pub parses: fn(&[u8]) -> bool,
}

/// One commit of a repository, so that files that belong together are never mixed with newer ones.
pub struct Snapshot<'a> {
    repository: Repository<'a>,
    commit: String,
}

impl<'a> Snapshot<'a> {
    /// A branch or tag means the commit in the cache if that has all the `needed` files, and otherwise the hub's.
    pub fn open(
        owner: &'a str,
        name: &'a str,
        revision: &str,
        needed: &[Wanted],
        context: &'a Context,
    ) -> Result<Self> {
        let repository =
            Repository { owner, name, cache: Cache::new(&settings::cache_folder()?, owner, name), context };
        let cache = &repository.cache;
        let suffices =
            |commit: &String| settings::is_offline() || needed.iter().all(|file| cache.has(commit, file.name));
        let known = if is_commit(revision) { Some(revision.into()) } else { cache.commit(revision).filter(suffices) };
        let commit = match known {
            Some(commit) => commit,
            None => {
                let first = needed[0];
                let found = repository.download(revision, first).map_err(|cause| repository.failed(first, cause))?;
                found.ok_or_else(|| repository.lacks(first))?.0
            }
        };
        Ok(Self { repository, commit })
    }

    /// `None` if the commit has no such file. The network is touched only if the cache lacks it whole.
    pub fn file(&self, file: Wanted) -> Result<Option<Vec<u8>>> {
        match self.repository.cache.entry(&self.commit, file) {
            Entry::Whole(bytes) => Ok(Some(bytes)),
            Entry::Absent => Ok(None),
            Entry::Unknown => match self.repository.download(&self.commit, file) {
                Ok(found) => Ok(found.map(|(_, bytes)| bytes)),
                Err(cause) => Err(self.repository.failed(file, cause)),
            },
        }
    }

    pub fn required(&self, file: Wanted) -> Result<Vec<u8>> {
        self.file(file)?.ok_or_else(|| self.repository.lacks(file))
    }

    /// Whether the cache holds a copy, sound or not.
    pub fn is_cached(&self, file: Wanted) -> bool {
        self.repository.cache.has(&self.commit, file.name)
    }
}

struct Repository<'a> {
    owner: &'a str,
    name: &'a str,
    cache: Cache,
    context: &'a Context,
}

impl Repository<'_> {
    /// The revision's commit, and the file there if it has one.
    fn download(&self, revision: &str, file: Wanted) -> io::Result<Option<(String, Vec<u8>)>> {
        let Self { owner, name, cache, context } = self;
        if settings::is_offline() {
            let folder = cache.folder().display();
            return Err(io::Error::other(format!(
                "it is not in the cache ({folder}), or not whole, and HF_HUB_OFFLINE is set"
            )));
        }
        let task = context.task(&format!("Downloading {name}"), 0, Unit::Bytes);
        let _turn = cache.lock("sortal", context)?;
        // Another run may have fetched it in the meantime.
        if is_commit(revision)
            && let Entry::Whole(bytes) = cache.entry(revision, file)
        {
            return Ok(Some((revision.into(), bytes)));
        }
        let client = Client::new(context)?;
        let remote = match client.look_up(owner, name, revision, file.name)? {
            Lookup::Found(remote) => remote,
            Lookup::Absent { commit } => {
                commit.map_or(Ok(()), |commit| cache.mark_absent(&commit, file.name))?;
                return Ok(None);
            }
        };
        let bytes = self.store(&client, &remote, file, &task)?;
        if !is_commit(revision) {
            cache.set_commit(revision, &remote.commit)?;
        }
        Ok(Some((remote.commit, bytes)))
    }

    /// A copy in the cache is replaced only if it differs from what the hub states, and only by one that does not.
    fn store(&self, client: &Client, remote: &RemoteFile, file: Wanted, task: &Task) -> io::Result<Vec<u8>> {
        let RemoteFile { commit, etag, size, .. } = remote;
        let may_be_sound = |bytes: &Vec<u8>| soundness::matches(bytes, etag, *size) != Some(false);
        // The lock that `huggingface_hub` holds while it downloads the same file.
        let _turn = self.cache.lock(etag, self.context)?;
        if let Some(bytes) = self.cache.copy(commit, file.name)?.filter(may_be_sound) {
            return Ok(bytes);
        }
        let bytes = match self.cache.blob(etag)?.filter(may_be_sound) {
            Some(bytes) => bytes,
            None => {
                let bytes = client.download(remote, task)?;
                // A server may send an error page as a success, or end a body of unknown length early.
                if !soundness::matches(&bytes, etag, *size).unwrap_or_else(|| (file.parses)(&bytes)) {
                    return Err(io::Error::other("what arrived is cut short or damaged"));
                }
                self.cache.write_blob(etag, &bytes)?;
                bytes
            }
        };
        self.cache.link(commit, file.name, etag)?;
        Ok(bytes)
    }

    fn lacks(&self, file: Wanted) -> Error {
        Error::new(ErrorKind::Io(io::ErrorKind::NotFound), format!("{}/{} has no {}", self.owner, self.name, file.name))
            .help("choose a repository and a revision with config.json and model.safetensors")
    }

    fn failed(&self, file: Wanted, cause: io::Error) -> Error {
        cause.downcast().unwrap_or_else(|cause| {
            let problem = format!("cannot download {} of {}/{}: {cause}", file.name, self.owner, self.name);
            Error::new(ErrorKind::Download, problem).help(format!(
                "connect once so that the weights are cached (unset HF_HUB_OFFLINE), or pass {FEATURES} FOLDER \
                with config.json and model.safetensors fetched elsewhere, or use {FEATURES} pixels or tfidf, which need no download"
            ))
        })
    }
}

fn is_commit(revision: &str) -> bool {
    soundness::is_hex(revision, 40)
}

/// A deadline does not stop a download, which would then have to start again in every run.
fn check_cancelled(context: &Context) -> io::Result<()> {
    match context.check() {
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(io::Error::other(error)),
        _ => Ok(()),
    }
}
