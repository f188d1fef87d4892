//! The environment variables of `huggingface_hub`.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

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

fn user_home() -> PathBuf {
    env::home_dir().unwrap_or_else(env::temp_dir)
}

fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    if let Ok(rest) = path.strip_prefix("~") {
        return Some(user_home().join(rest));
    }
    Some(path)
}

fn hf_home() -> PathBuf {
    let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| user_home().join(".cache"));
    path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

pub fn cache_folder() -> PathBuf {
    path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| hf_home().join("hub"))
}

pub fn endpoint() -> String {
    variable("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into()
}

pub fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let read = |path: PathBuf| fs::read_to_string(path).ok().and_then(trimmed);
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
