//! The values of options, from the text of a command line.

use std::ffi::OsStr;
use std::num::NonZeroUsize;

use clap::builder::{PossibleValue, TypedValueParser};
use serde::de::{DeserializeOwned, Error as _, Visitor, value};
use serde_json::Value;

/// A parser with the names that help, completions and Python's types offer for it.
#[derive(Clone)]
pub struct Offering<T> {
    pub names: Vec<&'static str>,
    pub parse: fn(&str) -> Result<T, String>,
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Offering<T> {
    type Value = T;

    fn parse_ref(&self, command: &clap::Command, option: Option<&clap::Arg>, text: &OsStr) -> Result<T, clap::Error> {
        self.parse.parse_ref(command, option, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.names.iter().map(PossibleValue::new)))
    }
}

/// For an enum, by its names in JSON.
pub fn one_of<T: DeserializeOwned>() -> Offering<T> {
    let mut names = &[][..];
    drop(T::deserialize(Variants(&mut names)));
    let parse = |name: &str| {
        serde_json::from_value(name.into())
            .map_err(|cause| cause.to_string().replace("unknown variant", "unknown name"))
    };
    Offering { names: names.into(), parse }
}

/// Notes the names that an enum asks a deserialiser for.
struct Variants<'a>(&'a mut &'static [&'static str]);

impl<'de> serde::Deserializer<'de> for Variants<'_> {
    type Error = value::Error;

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        *self.0 = names;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
        Err(value::Error::custom("only the names are wanted"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

pub fn from_one(text: &str) -> Result<usize, &'static str> {
    text.parse().map(NonZeroUsize::get).map_err(|_| "give a whole number from 1 up")
}

/// The size of an attack is often written as `8/255`.
pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let [above, below] = [above, below].map(|part| part.trim().parse::<f64>().ok());
    above.zip(below).map(|(above, below)| above / below).ok_or("give a number, such as 0.03 or 8/255")
}

pub fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= 1024).ok_or("give a whole number from 1 to 1024")
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (1e-3..1e9).contains(seconds)).ok_or("give a number of seconds above 0")
}

/// Values may be spelled as in Python: `True`, `None`, `1e-3`, or a list such as `0.3,0.7`.
pub fn setting(text: &str) -> Result<(String, Value), String> {
    fn value(text: &str) -> Value {
        match (text.to_lowercase().as_str(), text.parse::<i64>(), text.parse::<f64>()) {
            ("true", ..) => true.into(),
            ("false", ..) => false.into(),
            ("none", ..) => Value::Null,
            (_, Ok(whole), _) => whole.into(),
            (_, _, Ok(number)) if !number.is_nan() => number.clamp(-1e300, 1e300).into(),
            _ if text.contains(',') || text.starts_with(['[', '(']) => {
                let items = text.trim_matches(['[', ']', '(', ')']).split_terminator(',');
                items.map(|item| value(item.trim().trim_start_matches(['[', '(']))).collect()
            }
            (word, ..) => word.into(),
        }
    }
    let (key, text) = text.split_once('=').ok_or("write it as KEY=VALUE, such as C=1")?;
    Ok((key.trim().into(), value(text.trim())))
}

/// A class's name may hold commas and equals signs, so an item ends only after a number.
pub fn shares(text: &str) -> Result<Vec<(String, f64)>, String> {
    let mut shares = Vec::new();
    let mut item = String::new();
    for part in text.split_inclusive(',') {
        item += part;
        if let Some((class, share)) = item.trim_end_matches(',').rsplit_once('=')
            && let Ok(share) = share.trim().parse()
        {
            shares.push((class.trim().into(), share));
            item.clear();
        }
    }
    if item.is_empty() { Ok(shares) } else { Err(format!("\"{item}\" has no share; write, for example, a=0.9,b=0.1")) }
}
