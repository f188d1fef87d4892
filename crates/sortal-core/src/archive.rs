//! Stores any serialisable value as one safetensors file: the value as JSON in the header, each
//! [`Tensor`] inside it as a tensor, and a checksum over both.
//!
//! Serde has no way to hand a side channel down to a field, so tensors travel through a
//! thread-local for the length of one call. In return a fitted type only derives `Serialize`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use safetensors::{Dtype, SafeTensors, View};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result};

const MANIFEST_KEY: &str = "sortal";
const CHECKSUM_NAME: &str = "checksum";

/// Whether a file that begins with `head` was written by [`write`].
pub fn is_archive(head: &[u8]) -> bool {
    let opening = format!(r#"{{"__metadata__":{{"{MANIFEST_KEY}":"#);
    head.get(8..).is_some_and(|header| header.starts_with(opening.as_bytes()))
}

/// A number that a [`Tensor`] can hold.
pub trait Element: Pod + Send + Sync {
    const DTYPE: Dtype;
    fn is_sound(self) -> bool;
}

macro_rules! elements {
    ($($number:ty => $dtype:ident, $sound:expr;)*) => {$(
        impl Element for $number {
            const DTYPE: Dtype = Dtype::$dtype;
            fn is_sound(self) -> bool {
                $sound(self)
            }
        }
    )*};
}

elements! {
    f32 => F32, f32::is_finite;
    f64 => F64, f64::is_finite;
    i8 => I8, |_| true;
    u8 => U8, |_| true;
    u32 => U32, |_| true;
    u64 => U64, |_| true;
}

/// A row-major array, cheap to clone, that is stored outside the JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor<T> {
    shape: Vec<usize>,
    values: Arc<Vec<T>>,
}

impl<T> Tensor<T> {
    pub fn new(shape: &[usize], values: Vec<T>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        Self { shape: shape.to_vec(), values: Arc::new(values) }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }
}

impl<T: Clone> Tensor<T> {
    /// Copies the values first if another tensor shares them.
    pub fn values_mut(&mut self) -> &mut [T] {
        Arc::make_mut(&mut self.values).as_mut_slice()
    }
}

impl<T> From<Vec<T>> for Tensor<T> {
    fn from(values: Vec<T>) -> Self {
        Self::new(&[values.len()], values)
    }
}

impl<T> Deref for Tensor<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values
    }
}

trait Bytes {
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Bytes for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// A tensor of any element type: a range of some buffer.
struct Entry {
    dtype: Dtype,
    shape: Vec<usize>,
    buffer: Arc<dyn Bytes>,
    range: Range<usize>,
}

impl Entry {
    fn of<T: Element>(tensor: &Tensor<T>) -> Self {
        let range = 0..size_of_val(&tensor[..]);
        Self { dtype: T::DTYPE, shape: tensor.shape.clone(), buffer: tensor.values.clone(), range }
    }

    fn bytes(&self) -> &[u8] {
        &self.buffer.bytes()[self.range.clone()]
    }
}

impl View for Entry {
    fn dtype(&self) -> Dtype {
        self.dtype
    }
    fn shape(&self) -> &[usize] {
        &self.shape
    }
    fn data(&self) -> Cow<'_, [u8]> {
        self.bytes().into()
    }
    fn data_len(&self) -> usize {
        self.range.len()
    }
}

type Entries = BTreeMap<String, Entry>;

thread_local! {
    static IN_TRANSIT: RefCell<Option<Entries>> = const { RefCell::new(None) };
}

fn with_entries<R>(entries: Entries, job: impl FnOnce() -> R) -> (R, Entries) {
    IN_TRANSIT.set(Some(entries));
    (job(), IN_TRANSIT.take().unwrap_or_default())
}

impl<T: Element> Serialize for Tensor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        IN_TRANSIT.with_borrow_mut(|entries| {
            let entries = entries.as_mut().ok_or_else(|| S::Error::custom("a tensor can only go into an archive"))?;
            let name = format!("tensor.{}", entries.len());
            entries.insert(name.clone(), Entry::of(self));
            serializer.serialize_str(&name)
        })
    }
}

impl<'de, T: Element> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        // Each tensor is taken once, so a small file cannot ask for a great deal of memory.
        let entry = IN_TRANSIT.with_borrow_mut(|entries| entries.as_mut()?.remove(&name));
        let entry = entry.filter(|entry| entry.dtype == T::DTYPE);
        let entry = entry.ok_or_else(|| D::Error::custom(format!("{name} is missing")))?;
        let values: Vec<T> = bytemuck::pod_collect_to_vec(entry.bytes());
        if values.iter().filter(|value| !value.is_sound()).count() > 0 {
            return Err(D::Error::custom(format!("{name} holds numbers that are not finite")));
        }
        Ok(Self { shape: entry.shape, values: Arc::new(values) })
    }
}

fn checksum(manifest: &str, entries: &Entries) -> [u8; 16] {
    let mut hash = Xxh3::new();
    hash.update(manifest.as_bytes());
    for (name, entry) in entries {
        hash.update(format!("{name} {} {:?}", entry.dtype, entry.shape).as_bytes());
        hash.update(entry.bytes());
    }
    hash.digest128().to_be_bytes()
}

/// The checksum that an archive of `value` would have.
pub fn digest(value: &impl Serialize) -> Result<[u8; 16]> {
    let (manifest, entries) = with_entries(Entries::new(), || serde_json::to_string(value));
    Ok(checksum(&manifest.map_err(Error::model)?, &entries))
}

/// The bytes of an archive of `value`. Equal values give equal bytes.
pub fn write(value: &impl Serialize) -> Result<Vec<u8>> {
    let (manifest, mut entries) = with_entries(Entries::new(), || serde_json::to_string(value));
    let manifest = manifest.map_err(Error::model)?;
    let sum = Tensor::from(checksum(&manifest, &entries).to_vec());
    entries.insert(CHECKSUM_NAME.into(), Entry::of(&sum));
    safetensors::serialize(entries, Some(HashMap::from([(MANIFEST_KEY.into(), manifest)]))).map_err(Error::model)
}

/// An archive whose checksum holds.
pub struct Archive {
    manifest: String,
    entries: Entries,
}

impl Archive {
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let (header_len, header) =
            SafeTensors::read_metadata(&bytes).map_err(|_| Error::model("the file is cut short or damaged"))?;
        let manifest = header.metadata().as_ref().and_then(|metadata| metadata.get(MANIFEST_KEY));
        let manifest = manifest.ok_or_else(|| Error::model("the file has no manifest"))?.clone();
        let buffer: Arc<dyn Bytes> = Arc::new(bytes);
        let start = 8 + header_len;
        let mut entries = Entries::new();
        for (name, info) in header.tensors() {
            let range = start + info.data_offsets.0..start + info.data_offsets.1;
            entries.insert(name, Entry { dtype: info.dtype, shape: info.shape.clone(), buffer: buffer.clone(), range });
        }
        let stored = entries.remove(CHECKSUM_NAME).filter(|entry| entry.dtype == Dtype::U8);
        if stored.is_none_or(|stored| stored.bytes() != checksum(&manifest, &entries)) {
            return Err(Error::model("the file is damaged: its checksum does not match"));
        }
        Ok(Self { manifest, entries })
    }

    /// Reads a part of the manifest that holds no tensor, such as a version.
    pub fn peek<T: DeserializeOwned>(&self) -> Result<T> {
        parse(&self.manifest)
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        with_entries(self.entries, || parse(&self.manifest)).0
    }
}

fn parse<T: DeserializeOwned>(manifest: &str) -> Result<T> {
    serde_json::from_str(manifest).map_err(|cause| Error::model(format!("the manifest is not valid: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Sample = (String, Tensor<f32>, Tensor<u64>);

    fn sample() -> Sample {
        ("name".into(), Tensor::new(&[2, 2], vec![1.0, -2.0, 3.5, 0.0]), vec![7, u64::MAX].into())
    }

    #[test]
    fn a_value_comes_back_whole() {
        let bytes = write(&sample()).unwrap();
        assert!(is_archive(&bytes));
        assert_eq!(Archive::open(bytes).unwrap().read::<Sample>().unwrap(), sample());
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_refused() {
        let bytes = write(&sample()).unwrap();
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Archive::open(damaged).is_err(), "bit {bit}");
            assert!(Archive::open(bytes[..bit / 8].to_vec()).is_err());
        }
    }

    #[test]
    fn numbers_that_are_not_finite_are_refused() {
        let bytes = write(&Tensor::from(vec![f32::NAN])).unwrap();
        assert!(Archive::open(bytes).unwrap().read::<Tensor<f32>>().is_err());
    }
}
