//! The hub's protocol: a HEAD request names a file's commit, ETag and location, and a GET fetches it.

use std::io::{self, Read};
use std::time::Duration;

use sortal_core::{Context, Task};
use ureq::http::{Method, StatusCode, Uri};

use super::http::{self, Http, Response, header};
use super::{check_cancelled, is_commit, settings};

const MAX_REDIRECTS: usize = 10;

pub struct Client<'a> {
    http: Http,
    endpoint: String,
    context: &'a Context,
}

pub enum Lookup {
    Found(RemoteFile),
    Absent { commit: Option<String> },
}

pub struct RemoteFile {
    pub commit: String,
    pub etag: String,
    location: Uri,
    pub size: Option<u64>,
}

impl<'a> Client<'a> {
    pub fn new(context: &'a Context) -> io::Result<Self> {
        let endpoint = settings::endpoint();
        let Some(origin) = endpoint.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some()) else {
            return Err(io::Error::other("HF_ENDPOINT is not a URL"));
        };
        Ok(Self { http: Http::new(origin, settings::token()), endpoint, context })
    }

    pub fn look_up(&self, owner: &str, name: &str, revision: &str, file: &str) -> io::Result<Lookup> {
        let timeout = settings::timeout("HF_HUB_ETAG_TIMEOUT", 10.0);
        let address = |revision: &str| {
            http::parse(&format!("{}/{owner}/{name}/resolve/{}/{file}", self.endpoint, revision.replace('/', "%2F")))
        };
        let mut location = address(revision)?;
        let mut commit = None;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.http.send(Method::HEAD, &location, 0, timeout, self.context)?;
            commit = file_name(&response, "x-repo-commit")?.or(commit);
            if let Some(other) = commit.as_deref().filter(|&commit| is_commit(revision) && commit != revision) {
                return Err(io::Error::other(format!("the server answered with the commit {other}, not {revision}")));
            }
            let error_code = header(&response, "x-error-code");
            if response.status() == StatusCode::NOT_FOUND && matches!(error_code, None | Some("EntryNotFound")) {
                return Ok(Lookup::Absent { commit });
            }
            let linked_etag = file_name(&response, "x-linked-etag")?;
            let mut size = header(&response, "x-linked-size");
            if let Some(target) = http::redirect(&location, &response)? {
                location = target;
                // A redirect to a CDN describes the file itself; that of a renamed repository does not.
                if linked_etag.is_none() {
                    continue;
                }
            } else {
                check_status(&response)?;
                size = size.or(header(&response, "content-length"));
            }
            let etag = if linked_etag.is_some() { linked_etag } else { file_name(&response, "etag")? };
            let (Some(commit), Some(etag)) = (commit, etag) else {
                return Err(io::Error::other("the server names no commit or no ETag, so it is not a hub"));
            };
            let size = size.and_then(|size| size.parse().ok());
            // A branch may move before the download.
            if location == address(revision)? {
                location = address(&commit)?;
            }
            return Ok(Lookup::Found(RemoteFile { commit, etag, location, size }));
        }
        Err(too_many_redirects())
    }

    /// Resumes after a break, as long as the server takes ranges and each attempt gets further.
    pub fn download(&self, file: &RemoteFile, task: &Task) -> io::Result<Vec<u8>> {
        // `huggingface_hub` waits 10 seconds, six times over.
        let timeout = settings::timeout("HF_HUB_DOWNLOAD_TIMEOUT", 60.0);
        task.set_total(file.size.unwrap_or(0));
        let mut bytes = Vec::new();
        loop {
            let start = bytes.len();
            let response = self.get(&file.location, start, timeout)?;
            let range = header(&response, "content-range").unwrap_or_default();
            if start > 0 && !range.starts_with(&format!("bytes {start}-")) {
                return Err(io::Error::other("the connection broke, and the server does not resume"));
            }
            let takes_ranges = start > 0 || header(&response, "accept-ranges") == Some("bytes");
            match self.receive(response, &mut bytes, task) {
                Ok(()) => return Ok(bytes),
                Err(_) if takes_ranges && bytes.len() > start => {}
                Err(cause) => return Err(cause),
            }
        }
    }

    fn get(&self, location: &Uri, start: usize, timeout: Duration) -> io::Result<Response> {
        let mut location = location.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.http.send(Method::GET, &location, start, timeout, self.context)?;
            let Some(target) = http::redirect(&location, &response)? else {
                check_status(&response)?;
                return Ok(response);
            };
            location = target;
        }
        Err(too_many_redirects())
    }

    fn receive(&self, response: Response, bytes: &mut Vec<u8>, task: &Task) -> io::Result<()> {
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 1 << 16];
        loop {
            check_cancelled(self.context)?;
            let len = body.read(&mut buffer).map_err(|cause| http::explained(cause.into()))?;
            if len == 0 {
                return Ok(());
            }
            bytes.try_reserve(len)?;
            bytes.extend_from_slice(&buffer[..len]);
            task.advance(len as u64);
        }
    }
}

fn too_many_redirects() -> io::Error {
    io::Error::other("there are too many redirects")
}

fn check_status(response: &Response) -> io::Result<()> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let hint = match status.as_u16() {
        401 | 403 => " (check the name; a private or gated repository needs HF_TOKEN)",
        404 => " (check the name and the revision)",
        _ => "",
    };
    Err(io::Error::other(format!("the server answered {status}{hint}")))
}

/// A header that becomes part of a path in the cache, and so must not lead out of it.
fn file_name(response: &Response, name: &str) -> io::Result<Option<String>> {
    let Some(value) = header(response, name) else {
        return Ok(None);
    };
    let value = value.trim_start_matches("W/").trim_matches('"');
    // The lock and the temporary file of Sortal's own begin with its name.
    if value.is_empty() || value.starts_with('.') || value.starts_with("sortal") || value.contains(['/', '\\', ':']) {
        return Err(io::Error::other(format!("the server sent an invalid {name}")));
    }
    Ok(Some(value.into()))
}
