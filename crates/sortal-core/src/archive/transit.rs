//! Serde has no way to hand a side channel down to a field, so tensors travel through a
//! thread-local for the length of one call. In return a fitted type only derives `Serialize`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use safetensors::{Dtype, View};
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Element, Tensor};

pub trait Bytes {
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Bytes for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// A tensor of any element type: a range of some buffer.
pub struct Entry {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub buffer: Arc<dyn Bytes>,
    pub range: Range<usize>,
}

impl Entry {
    pub fn of<T: Element>(tensor: &Tensor<T>) -> Self {
        let range = 0..size_of_val(&tensor[..]);
        Self { dtype: T::DTYPE, shape: tensor.shape.clone(), buffer: tensor.values.clone(), range }
    }

    pub fn bytes(&self) -> &[u8] {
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

pub type Entries = BTreeMap<String, Entry>;

/// The one key of the object that stands for a tensor until it has its name. No user's text is an object.
const UNNAMED: &str = "\0tensor";

#[derive(Default)]
pub struct Transit {
    pub entries: Entries,
    /// Whether [`name_by_place`] will follow. Otherwise tensors are numbered.
    pub names_by_place: bool,
}

thread_local! {
    static IN_TRANSIT: RefCell<Option<Transit>> = const { RefCell::new(None) };
}

impl Transit {
    /// Runs `job`, which serialises or deserialises, and returns the tensors that there are afterwards.
    pub fn during<R>(self, job: impl FnOnce() -> R) -> (R, Entries) {
        IN_TRANSIT.set(Some(self));
        (job(), IN_TRANSIT.take().unwrap_or_default().entries)
    }
}

/// Names each tensor in `value` after the keys that lead to it, and moves it to `named`.
pub fn name_by_place(value: &mut Value, place: &mut String, numbered: &mut Entries, named: &mut Entries) {
    if let Some(entry) = value.get(UNNAMED).and_then(Value::as_u64).and_then(|number| numbered.remove(&name(number))) {
        named.insert(place.clone(), entry);
        *value = place.as_str().into();
        return;
    }
    let mut enter = |key: &dyn std::fmt::Display, inner: &mut Value| {
        if inner.is_object() || inner.is_array() {
            let len = place.len();
            *place += &format!("{}{key}", if len == 0 { "" } else { "." });
            name_by_place(inner, place, numbered, named);
            place.truncate(len);
        }
    };
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, inner)| enter(key, inner)),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, inner)| enter(&index, inner)),
        _ => {}
    }
}

fn name(number: u64) -> String {
    format!("tensor.{number}")
}

impl<T: Element> Serialize for Tensor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        IN_TRANSIT.with_borrow_mut(|transit| {
            let transit = transit.as_mut().ok_or_else(|| S::Error::custom("a tensor can only go into an archive"))?;
            let number = transit.entries.len() as u64;
            transit.entries.insert(name(number), Entry::of(self));
            if transit.names_by_place {
                serializer.collect_map([(UNNAMED, number)])
            } else {
                name(number).serialize(serializer)
            }
        })
    }
}

impl<'de, T: Element> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        // Each tensor is taken once, so a small file cannot ask for a great deal of memory.
        let entry = IN_TRANSIT.with_borrow_mut(|transit| transit.as_mut()?.entries.remove(&name));
        let entry = entry.filter(|entry| entry.dtype == T::DTYPE);
        let entry = entry.ok_or_else(|| D::Error::custom(format!("{name} is missing")))?;
        let values: Vec<T> = bytemuck::pod_collect_to_vec(entry.bytes());
        if values.iter().filter(|value| !value.is_sound()).count() > 0 {
            return Err(D::Error::custom(format!("{name} holds numbers that are not finite")));
        }
        Ok(Self { shape: entry.shape, values: Arc::new(values) })
    }
}
