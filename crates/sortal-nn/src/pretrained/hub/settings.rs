//! The environment variables of `huggingface_hub`.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use sortal_core::{Error, ErrorKind, Result};

/// A variable that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().and_then(trimmed)
}

fn trimmed(text: String) -> Option<String> {
    Some(text.trim().to_string()).filter(|text| !text.is_empty())
}

pub fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

pub fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `None` if it begins with `~` and the user has no home, in `HOME` or in the password database.
fn expanded(path: PathBuf) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

fn hf_home() -> PathBuf {
    path("HF_HOME").unwrap_or_else(|| path("XDG_CACHE_HOME").unwrap_or("~/.cache".into()).join("huggingface"))
}

/// Never a shared temporary folder, where another user could plant weights.
pub fn cache_folder() -> Result<PathBuf> {
    let folder =
        path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| hf_home().join("hub"));
    expanded(folder).ok_or_else(|| {
        Error::new(ErrorKind::Download, "this user has no home folder to keep the weights in")
            .help("set HF_HOME to a folder")
    })
}

pub fn endpoint() -> String {
    variable("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into()
}

pub fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let read = |path: PathBuf| fs::read_to_string(expanded(path)?).ok().and_then(trimmed);
    variable("HF_TOKEN")
        .or_else(|| variable("HUGGING_FACE_HUB_TOKEN"))
        .or_else(|| path("HF_TOKEN_PATH").and_then(read))
        .or_else(|| read(hf_home().join("token")))
}

/// The seconds in a variable, of which 0 means the default.
pub fn timeout(name: &str, default: f64) -> Duration {
    // People write huge numbers for "never", which no clock or socket may overflow on.
    const LONGEST: f64 = 1e6;
    let seconds = variable(name).and_then(|value| value.parse::<f64>().ok()).filter(|&seconds| seconds > 0.0);
    Duration::from_secs_f64(seconds.unwrap_or(default).min(LONGEST))
}
