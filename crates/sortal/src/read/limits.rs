//! How much a file may ask for; `docs/data.md` states these limits.

use std::io::{self, BufRead, Read};

use sortal_core::{Error, Result};

use crate::words::{count, grouped};

pub const MAX_COLUMNS: usize = 200_000;
/// For a row of a table, and for a text file that is one example.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// For arrays and Parquet files, which state their size and may pack very well.
pub const MAX_UNPACKED_BYTES: u64 = 16 << 30;
/// What each cell takes in memory, besides its text.
pub const CELL_BYTES: u64 = 8;

pub fn check_columns(columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Error::input(format!("there are {}, and the limit is {}", count(columns, "column"), grouped(MAX_COLUMNS)))
        .help("put each example in a row, or reduce the columns first"))
}

pub fn too_long(what: &str) -> Error {
    Error::input(format!("{what} is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20))
        .help("give one example per row or file, and shorten very long texts")
}

/// The lines of a text with their numbers, without their ends.
pub fn lines(text: impl Read) -> impl Iterator<Item = Result<(u64, Vec<u8>)>> {
    let mut text = io::BufReader::with_capacity(1 << 16, text);
    (1..).map_while(move |number: u64| {
        let mut line = Vec::new();
        match text.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            Err(cause) => Some(Err(cause.into())),
            Ok(0) => None,
            Ok(len) if len > MAX_ROW_BYTES => Some(Err(too_long(&format!("line {number}")))),
            Ok(_) => {
                line.truncate(line.trim_ascii_end().len());
                Some(Ok((number, line)))
            }
        }
    })
}

/// How large a file's contents may become. It follows from the file's own size, so that a small
/// file never takes much time or memory.
#[derive(Clone, Copy)]
pub struct Allowance(u64);

impl Allowance {
    const ALWAYS: u64 = 256 << 20;
    const TIMES: u64 = 100;

    pub fn for_bytes(size: u64) -> Self {
        Self(size.saturating_mul(Self::TIMES).max(Self::ALWAYS))
    }

    pub fn check(self, size: u64) -> Result<()> {
        if size <= self.0 { Ok(()) } else { Err(Self::exceeded()) }
    }

    pub fn bytes(self) -> u64 {
        self.0
    }

    pub fn exceeded() -> Error {
        let times = Self::TIMES;
        let always = Self::ALWAYS >> 20;
        Error::input(format!("this unfolds to more than the limit of {times} times its size or {always} MiB"))
            .help("remove cells and columns that are not part of the table, or save it as plain CSV")
    }

    /// A reader that fails once `source` has given more than is allowed.
    pub fn guard(self, source: impl Read) -> impl Read {
        Guarded { source, allowance: self, given: 0 }
    }
}

struct Guarded<R> {
    source: R,
    allowance: Allowance,
    given: u64,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |cause: io::Error| Error::input(format!("it cannot be unpacked ({cause})")).help("copy the file again");
        let len = self.source.read(buffer).map_err(|cause| io::Error::other(damaged(cause)))?;
        self.given += len as u64;
        self.allowance.check(self.given).map(|()| len).map_err(io::Error::other)
    }
}
