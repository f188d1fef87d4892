//! For `#[serde(with = "packed")]`: keeps a value's JSON in a tensor of bytes. It is for whatever
//! grows with the data, since a safetensors header ends at 100 MB. The value must hold no tensor.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Tensor;

pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    Tensor::from(serde_json::to_vec(value).map_err(S::Error::custom)?).serialize(serializer)
}

pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    serde_json::from_slice(&Tensor::<u8>::deserialize(deserializer)?).map_err(D::Error::custom)
}
