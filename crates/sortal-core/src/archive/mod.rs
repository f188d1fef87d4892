//! Stores any serialisable value as one safetensors file: the value as JSON in the header, each
//! [`Tensor`] inside it as a tensor, and a checksum over both.

pub mod packed;
mod tensor;
mod transit;

use std::collections::HashMap;
use std::sync::Arc;

use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result};
pub use tensor::{Element, Tensor};
use transit::{Bytes, Entries, Entry, Transit, name_by_place};

const MANIFEST_KEY: &str = "sortal";
const CHECKSUM_NAME: &str = "checksum";

/// Whether a file that begins with `head` was written by [`write()`].
pub fn is_archive(head: &[u8]) -> bool {
    let opening = format!(r#"{{"__metadata__":{{"{MANIFEST_KEY}":"#);
    head.get(8..).is_some_and(|header| header.starts_with(opening.as_bytes()))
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
    let (manifest, entries) = Transit::default().during(|| serde_json::to_string(value));
    Ok(checksum(&manifest.map_err(Error::model)?, &entries))
}

/// The bytes of an archive of `value`, whose tensors are numbered. Equal values give equal bytes.
pub fn write(value: &impl Serialize) -> Result<Vec<u8>> {
    let (manifest, entries) = Transit::default().during(|| serde_json::to_string(value));
    sealed(manifest.map_err(Error::model)?, entries)
}

/// The same with each tensor named after its place in the manifest, as in `layers.0.weight`.
pub fn write_named(value: &impl Serialize) -> Result<Vec<u8>> {
    let transit = Transit { names_by_place: true, ..Transit::default() };
    let (manifest, mut numbered) = transit.during(|| serde_json::to_value(value));
    let mut manifest = manifest.map_err(Error::model)?;
    let mut named = Entries::new();
    name_by_place(&mut manifest, &mut String::new(), &mut numbered, &mut named);
    sealed(manifest.to_string(), named)
}

fn sealed(manifest: String, mut entries: Entries) -> Result<Vec<u8>> {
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

    /// Replaces the manifest by what `change` makes of it. The function that `change` is given
    /// stores a value as [`packed`] does, and returns what stands for it in the manifest.
    pub fn rewrite(&mut self, change: impl FnOnce(Value, &mut dyn FnMut(Value) -> Value) -> Value) -> Result<()> {
        let mut pack = |value: Value| {
            let name = format!("packed.{}", self.entries.len());
            self.entries.insert(name.clone(), Entry::of(&Tensor::from(value.to_string().into_bytes())));
            name.into()
        };
        self.manifest = change(parse(&self.manifest)?, &mut pack).to_string();
        Ok(())
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        Transit { entries: self.entries, ..Transit::default() }.during(|| parse(&self.manifest)).0
    }
}

fn parse<T: DeserializeOwned>(manifest: &str) -> Result<T> {
    // As bytes, like what is packed, so that the two share their compiled parsers.
    serde_json::from_slice(manifest.as_bytes())
        .map_err(|cause| Error::model(format!("the manifest is not valid: {cause}")))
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

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Named {
        title: String,
        layers: Vec<(Tensor<i8>, Tensor<half::f16>)>,
        #[serde(with = "packed")]
        words: Vec<String>,
    }

    #[test]
    fn tensors_are_named_by_their_place_and_keep_their_type() {
        let layers = vec![(vec![-128, 127].into(), vec![half::f16::from_f32(0.1)].into())];
        let value = Named { title: "tensor.0".into(), layers, words: vec!["aardvark".into()] };
        let bytes = write_named(&value).unwrap();
        let tensors = SafeTensors::deserialize(&bytes).unwrap();
        let types = ["layers.0.0", "layers.0.1", "words"].map(|name| tensors.tensor(name).unwrap().dtype());
        assert_eq!(types, [Dtype::I8, Dtype::F16, Dtype::U8]);
        let archive = Archive::open(bytes).unwrap();
        assert!(!archive.manifest.contains("aardvark"));
        assert_eq!(archive.read::<Named>().unwrap(), value);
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
