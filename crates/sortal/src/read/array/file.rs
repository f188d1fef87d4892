//! An array file from which any rows can be read without holding the rest in memory.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use flate2::read::MultiGzDecoder;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use sortal_core::{Error, Result};

use super::element::{Element, Kind};
use crate::read::ArrayBytes;
use crate::read::guard::decoding;
use crate::read::limits::MAX_UNPACKED_BYTES;
use crate::read::source::{GZIP_MAGIC, Source};

const NPY_MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u64 = 1 << 16;

pub struct ArrayFile {
    pub path: String,
    /// At least one dimension, and none of length 0.
    pub shape: Vec<usize>,
    pub element: Element,
    storage: Storage,
}

enum Storage {
    /// With the place of the first value.
    File(Mutex<File>, u64),
    Memory(Box<dyn AsRef<[u8]> + Send + Sync>),
}

struct Header {
    shape: Vec<u64>,
    element: Element,
    column_major: bool,
}

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(NPY_MAGIC) || matches!(head, [0, 0, 8..=14, 1..=4, ..])
}

impl ArrayFile {
    pub fn open(source: Source) -> Result<Self> {
        let name = source.name.clone();
        decoding(|| Self::unpack(source)).map_err(|error| error.at(name).help("save or download the file again"))
    }

    fn unpack(source: Source) -> Result<Self> {
        let path = source.name.clone();
        let is_packed = source.head.starts_with(GZIP_MAGIC);
        let mut file = source.into_file()?;
        let mut source: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(&file)) } else { Box::new(&file) };
        let Header { shape, element, column_major } = read_header(&mut source.by_ref().take(MAX_HEADER_BYTES))?;
        let size = shape.iter().fold(element.size as u64, |size, &len| size.saturating_mul(len));
        if size == 0 || shape.is_empty() {
            return Err(Error::input("the array is empty").help("give an array with one row per example"));
        }
        let unpacked = is_packed.then(|| unpack(&mut source, size)).transpose()?;
        drop(source);
        file = unpacked.unwrap_or(file);
        let mut start = file.stream_position()?;
        if file.metadata()?.len().saturating_sub(start) < size {
            return Err(Error::input(format!("the file is too short for an array of the shape {shape:?}")));
        }
        let shape: Vec<usize> = shape.iter().map(|&len| len as usize).collect();
        if column_major {
            (file, start) = (row_major_copy(file, &shape, element.size)?, 0);
        }
        Ok(Self { path, shape, element, storage: Storage::File(Mutex::new(file), start) })
    }

    pub fn from_memory(name: &str, ArrayBytes { bytes, dtype, shape }: ArrayBytes) -> Result<Self> {
        let element = element(&DType::Plain(
            dtype.parse().map_err(|_| Error::input(format!("{dtype} is not a type of array")))?,
        ))?;
        let size = (*bytes).as_ref().len();
        if size == 0
            || shape.is_empty()
            || shape.iter().try_fold(element.size, |size, &len| size.checked_mul(len)) != Some(size)
        {
            return Err(
                Error::input("the array is empty, or not of its shape").help("give an array with one row per example")
            );
        }
        Ok(Self { path: name.into(), shape, element, storage: Storage::Memory(bytes) })
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }

    pub fn bytes(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let row_bytes = self.row_len() * self.element.size;
        let (file, start) = match &self.storage {
            Storage::Memory(bytes) => {
                return Ok((**bytes).as_ref()[rows.start * row_bytes..rows.end * row_bytes].into());
            }
            Storage::File(file, start) => (file, start),
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = vec![0; rows.len() * row_bytes];
        let read = file
            .seek(SeekFrom::Start(start + (rows.start * row_bytes) as u64))
            .and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|cause| Error::from(cause).at(&self.path))
    }

    pub fn numbers(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        Ok(self.bytes(rows)?.chunks_exact(self.element.size).map(|bytes| self.element.number(bytes)).collect())
    }
}

/// Unpacks into a temporary file. One byte more is asked for so that gzip's checksum is tested.
fn unpack(source: &mut impl Read, size: u64) -> Result<File> {
    if size > MAX_UNPACKED_BYTES {
        let error = Error::input(format!("the array would unpack to more than {} GiB", MAX_UNPACKED_BYTES >> 30));
        return Err(error.help("unpack it first with gunzip"));
    }
    let mut unpacked = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    io::copy(&mut source.take(size + 1), &mut unpacked)?;
    unpacked.rewind()?;
    Ok(unpacked.into_inner().map_err(io::Error::from)?)
}

fn row_major_copy(mut file: File, shape: &[usize], size: usize) -> io::Result<File> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut copy = BufWriter::new(tempfile::tempfile()?);
    for index in 0..shape.iter().product() {
        let (_, place) =
            shape.iter().rev().fold((index, 0), |(rest, place), len| (rest / len, place * len + rest % len));
        copy.write_all(&bytes[place * size..][..size])?;
    }
    Ok(copy.into_inner()?)
}

fn read_header(source: &mut impl Read) -> Result<Header> {
    let damaged = |cause: io::Error| Error::input(format!("the array's header is damaged: {cause}"));
    let mut magic = [0; 4];
    source.read_exact(&mut magic).map_err(damaged)?;
    let (kind, size) = match magic {
        _ if NPY_MAGIC.starts_with(&magic) => {
            return npy_header(&NpyHeader::from_reader(magic.chain(source)).map_err(damaged)?);
        }
        [0, 0, 0x08, _] => (Kind::Unsigned, 1),
        [0, 0, 0x09, _] => (Kind::Signed, 1),
        [0, 0, 0x0b, _] => (Kind::Signed, 2),
        [0, 0, 0x0c, _] => (Kind::Signed, 4),
        [0, 0, 0x0d, _] => (Kind::Float, 4),
        [0, 0, 0x0e, _] => (Kind::Float, 8),
        _ => {
            return Err(Error::input("this is not a .npy or IDX array"));
        }
    };
    let mut lengths = vec![0; 4 * usize::from(magic[3])];
    source.read_exact(&mut lengths).map_err(damaged)?;
    let shape = lengths.as_chunks().0.iter().map(|&len| u32::from_be_bytes(len).into()).collect();
    Ok(Header { shape, element: Element { kind, size, big_endian: true }, column_major: false })
}

fn npy_header(header: &NpyHeader) -> Result<Header> {
    Ok(Header {
        shape: header.shape().to_vec(),
        element: element(&header.dtype())?,
        column_major: header.order() == Order::Fortran,
    })
}

fn element(dtype: &DType) -> Result<Element> {
    let unsupported = || {
        Error::input(format!("Sortal cannot read arrays of the type {}", dtype.descr()))
            .help("save numbers with array.astype(float), and labels with labels.astype(str)")
    };
    let DType::Plain(dtype) = dtype else { return Err(unsupported()) };
    let (kind, size) = match (dtype.type_char(), dtype.size_field() as usize) {
        (TypeChar::Bool, 1) => (Kind::Bool, 1),
        (TypeChar::Uint, size @ 1..=8) => (Kind::Unsigned, size),
        (TypeChar::Int, size @ 1..=8) => (Kind::Signed, size),
        (TypeChar::Float, size @ (2 | 4 | 8)) => (Kind::Float, size),
        (TypeChar::ByteStr, size) => (Kind::Ascii, size),
        (TypeChar::UnicodeStr, chars) => (Kind::Utf32, chars.saturating_mul(4)),
        _ => return Err(unsupported()),
    };
    Ok(Element { kind, size, big_endian: dtype.endianness() == Endianness::Big })
}
