//! A model holds a word or category that only a few subjects share as its hash, so that it still counts and cannot be read.

use xxhash_rust::xxh3::xxh3_64;

/// What this many subjects share is no one's secret.
pub const MIN_SUBJECTS: usize = 5;
/// Begins a hash. Unicode keeps it for a program's own use.
const MARK: char = '\u{fdd2}';

/// What to store for a name that this many subjects have.
pub fn stored(name: &str, subjects: usize) -> String {
    if subjects >= MIN_SUBJECTS || name.is_empty() { name.into() } else { format!("{MARK}{:x}", hash(name)) }
}

pub fn hash(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// The hash of the name that a stored one stands for.
pub fn key(stored: &str) -> u64 {
    stored.strip_prefix(MARK).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or_else(|| hash(stored))
}

pub fn is_readable(stored: &str) -> bool {
    !stored.starts_with(MARK)
}

pub fn shown(stored: &str) -> &str {
    if is_readable(stored) { stored } else { "(rare)" }
}

/// For each of some names, how many subjects have it, as far as that matters.
pub struct Subjects {
    counts: Vec<u8>,
    /// The first groups that had each name.
    groups: Vec<[u32; MIN_SUBJECTS - 1]>,
}

impl Subjects {
    pub fn new(names: usize) -> Self {
        Self { counts: vec![0; names], groups: vec![[0; MIN_SUBJECTS - 1]; names] }
    }

    pub fn add(&mut self, name: usize, group: usize) {
        let count = self.of(name);
        if count < MIN_SUBJECTS && !self.groups[name][..count].contains(&(group as u32)) {
            if let Some(slot) = self.groups[name].get_mut(count) {
                *slot = group as u32;
            }
            self.counts[name] += 1;
        }
    }

    pub fn of(&self, name: usize) -> usize {
        self.counts[name].into()
    }
}
