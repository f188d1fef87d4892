//! A file or a pipe, and which form of data it holds. Content decides, since extensions are often
//! wrong or missing.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use sortal_core::flags::ENCODING;
use sortal_core::{Error, Result};

use super::limits::Allowance;
use super::{array, image};
use crate::words::shown;

const HEAD_BYTES: u64 = 1 << 16;
pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Picture,
    Array,
    Parquet,
    Workbook,
    Text,
}

pub struct Source {
    pub path: PathBuf,
    /// For messages.
    pub name: String,
    /// The first bytes.
    pub head: Vec<u8>,
    rest: Rest,
}

enum Rest {
    File(File),
    Stream(Box<dyn Read>),
}

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if is_standard_input(path) {
            return Self::begin(path.into(), "standard input".into(), Rest::Stream(Box::new(io::stdin())));
        }
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        Self::begin(
            path.into(),
            shown(path),
            if path.is_file() { Rest::File(file) } else { Rest::Stream(Box::new(file)) },
        )
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::begin(PathBuf::new(), name.into(), Rest::Stream(Box::new(Cursor::new(bytes))))
    }

    fn begin(path: PathBuf, name: String, mut rest: Rest) -> Result<Self> {
        let reader: &mut dyn Read = match &mut rest {
            Rest::File(file) => file,
            Rest::Stream(stream) => stream,
        };
        let mut head = Vec::new();
        reader.take(HEAD_BYTES).read_to_end(&mut head).map_err(|cause| Error::from(cause).at(&name))?;
        Ok(Self { path, name, head, rest })
    }

    pub fn form(&self) -> Result<Form> {
        let head = &self.head[..];
        let refuse = |what: &str, remedy: &str| Err(Error::input(what).at(&self.name).help(remedy));
        let mut unpacked = Vec::new();
        if head.starts_with(GZIP_MAGIC) {
            // What is damaged here is reported when the file is read.
            drop(MultiGzDecoder::new(head).take(8).read_to_end(&mut unpacked));
        }
        Ok(match head {
            _ if array::recognises(head) || array::recognises(&unpacked) => Form::Array,
            [b'P', b'A', b'R', b'1', ..b' ', ..] => Form::Parquet,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Form::Workbook,
            _ if image::recognises(&self.path, head) => Form::Picture,
            _ if sortal_core::archive::is_archive(head) => {
                return refuse("this is a model, not data", "name the model first, then the data");
            }
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => {
                return refuse("Sortal cannot read Feather files", "save it as Parquet");
            }
            _ => Form::Text,
        })
    }

    pub fn into_reader(self) -> Box<dyn Read> {
        let rest = match self.rest {
            Rest::File(file) => Box::new(file),
            Rest::Stream(stream) => stream,
        };
        Box::new(Cursor::new(self.head).chain(rest))
    }

    /// For forms that are not read from front to back. A pipe is first copied to a temporary file.
    pub fn into_file(self) -> Result<File> {
        let mut file = match self.rest {
            Rest::File(file) => file,
            Rest::Stream(_) => {
                let mut file = tempfile::tempfile()?;
                io::copy(&mut self.into_reader(), &mut file)?;
                file
            }
        };
        file.rewind()?;
        Ok(file)
    }

    /// Its text as UTF-8, unpacked if it is gzipped. Without an encoding or a byte order mark the
    /// bytes pass unchanged, so that those which are not UTF-8 can be reported with their line.
    pub fn into_text(self, encoding: Option<&'static Encoding>) -> Result<Self> {
        let path = self.path.clone();
        let name = self.name.clone();
        let bytes: Box<dyn Read> = if self.head.starts_with(GZIP_MAGIC) {
            let mut file = self.into_file()?;
            let allowance = Allowance::for_bytes(file.metadata()?.len());
            // Unpacking alone is quick, and takes no memory, so a file past the limit is refused before it is parsed.
            io::copy(&mut allowance.guard(MultiGzDecoder::new(&file)), &mut io::sink())
                .map_err(|cause| Error::from(cause).at(&name))?;
            file.rewind()?;
            Box::new(MultiGzDecoder::new(file))
        } else {
            self.into_reader()
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let text = Self::begin(path, name, Rest::Stream(Box::new(decoder.build(bytes))))?;
        if !text.head.iter().take(4096).any(|&byte| byte == 0) {
            return Ok(text);
        }
        Err(match infer::get(&text.head) {
            Some(kind) => Error::input(format!("Sortal cannot read {} files", kind.extension().to_uppercase()))
                .help("unpack it, or save the table as CSV"),
            None => Error::input("this has NUL bytes, so it is neither UTF-8 text, nor a picture, nor an array")
                .help(format!("if it is UTF-16 text, pass {ENCODING} utf-16le")),
        }
        .at(text.name))
    }
}

pub fn not_utf8(what: &str) -> Error {
    Error::input(format!("this {what} is not UTF-8 text")).help(format!(
        "save it as UTF-8 (in Excel: CSV UTF-8), or name the data's encoding, as in {ENCODING} windows-1252"
    ))
}
