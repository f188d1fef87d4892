//! A checksum stops random bytes at the door, so the bytes here are edits to a stored model, which
//! then gets its checksum anew.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use sortal::{Context, Decisions, Model, Result};

#[derive(Clone)]
struct Parts {
    manifest: Value,
    tensors: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
}

static MODELS: LazyLock<Vec<Parts>> = LazyLock::new(|| {
    let mut paths: Vec<_> = crate::stored().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "sortal"));
    paths.sort();
    paths.iter().map(|path| Parts::of(&std::fs::read(path).unwrap())).collect()
});

impl Parts {
    fn of(bytes: &[u8]) -> Self {
        let (_, header) = SafeTensors::read_metadata(bytes).unwrap();
        let tensors =
            SafeTensors::deserialize(bytes).unwrap().tensors().into_iter().filter(|(name, _)| name != "checksum");
        Self {
            manifest: serde_json::from_str(&header.metadata().as_ref().unwrap()["sortal"]).unwrap(),
            tensors: tensors
                .map(|(name, view)| (name, (view.dtype(), view.shape().into(), view.data().into())))
                .collect(),
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let manifest = self.manifest.to_string();
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        hash.update(manifest.as_bytes());
        let mut views = Vec::new();
        for (name, (dtype, shape, bytes)) in &self.tensors {
            hash.update(format!("{name} {dtype} {shape:?}").as_bytes());
            hash.update(bytes);
            views.push((name.as_str(), TensorView::new(*dtype, shape.clone(), bytes).unwrap()));
        }
        let checksum = hash.digest128().to_be_bytes();
        views.push(("checksum", TensorView::new(Dtype::U8, vec![16], &checksum).unwrap()));
        safetensors::serialize(views, Some(HashMap::from([("sortal".into(), manifest)]))).unwrap()
    }

    fn edit(&mut self, place: usize, how: u8, byte: u8) {
        if !how.is_multiple_of(4) {
            let mut pointers = Vec::new();
            gather_pointers(&self.manifest, String::new(), &mut pointers);
            return self
                .manifest
                .pointer_mut(&pointers[place % pointers.len()])
                .into_iter()
                .for_each(|value| edit_value(value, byte));
        }
        let count = self.tensors.len();
        let Some((_, shape, bytes)) = self.tensors.values_mut().nth(place % count) else { return };
        match (how / 4 % 8, bytes.len()) {
            (_, 0) => {}
            (0, _) => shape.reverse(),
            (1, _) => *shape = vec![shape.iter().product()],
            (2, len) if !shape.is_empty() => {
                let rows = usize::from(byte) % shape[0];
                bytes.truncate(len / shape[0] * rows);
                shape[0] = rows;
            }
            (_, len) => bytes[(place / count * 8 + usize::from(how / 32)) % len] = byte,
        }
    }
}

/// Of a long array only the first items, so that the edits spread over all kinds of value.
fn gather_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    let fields = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    let items = value.as_array().into_iter().flatten().take(6).enumerate().map(|(at, inner)| (at.to_string(), inner));
    fields.chain(items).for_each(|(key, inner)| gather_pointers(inner, format!("{pointer}/{key}"), pointers));
    pointers.push(pointer);
}

fn edit_value(value: &mut Value, byte: u8) {
    let numbers = json!([0, 1, 2, 3, 255, 65_536, u32::MAX, u64::MAX, -1, 0.5, 1e-300, 1e300, -1e300, null]);
    match (&mut *value, byte % 5) {
        (Value::Number(_) | Value::Null, _) => *value = numbers[usize::from(byte) % 14].clone(),
        (Value::Bool(truth), _) => *truth ^= true,
        (Value::Array(items), 0) => items.clear(),
        (Value::Array(items), 1) => drop(items.pop()),
        (Value::Array(items), 2) => items.extend(items.first().cloned()),
        (Value::Array(items), 3) => items.reverse(),
        (Value::String(text), _) if text.starts_with("tensor.") => *text = format!("tensor.{}", byte % 16),
        (Value::String(text), kind) => *text = ["", "number", "date", "text", "picture"][usize::from(kind)].into(),
        _ => *value = Value::Null,
    }
}

/// The first byte picks a model, and each four after it make one edit.
pub fn edited(bytes: &[u8]) -> bool {
    let Some((&model, edits)) = bytes.split_first() else { return false };
    let mut parts = MODELS[usize::from(model) % MODELS.len()].clone();
    for &[high, low, how, byte] in edits.as_chunks().0.iter().take(3) {
        parts.edit(u16::from_be_bytes([high, low]).into(), how, byte);
    }
    // Pages take far longer than the rest, so only some runs make them.
    Model::from_bytes(parts.to_bytes()).is_ok_and(|edited| use_in_every_way(&edited, model >= 224).is_ok())
}

fn use_in_every_way(model: &Model, makes_pages: bool) -> Result<()> {
    drop((model.facts(), model.describe(true), model.details_text(), model.training_data(), model.leaderboard_table()));
    drop(
        model
            .evaluation()
            .map(|evaluation| (evaluation.verdict(), evaluation.figures(), evaluation.decisions.sentences())),
    );
    let decisions = Decisions { coverage: Some(0.8), unfamiliar_rate: Some(0.1), ..Decisions::default() };
    drop(model.with_policy(&decisions).map(|changed| changed.change_from(model).table()));
    let path = crate::stored().join(if model.example_input().ends_with(".svm") { "new.svm" } else { "new.csv" });
    let read = || model.reader().read(&path);
    let context = Context::default();
    model.predict(&read()?, &context)?;
    let evaluation = model.evaluate(read()?, &context);
    if makes_pages {
        drop(evaluation.and_then(|evaluation| model.report(&evaluation)));
        drop(model.explain(&read()?, 1, &context).and_then(|explanations| model.explanation_report(&explanations)));
        drop((model.serving_page(), model.openapi()));
    }
    model.shift(read()?, &context).map(|shift| drop(shift.facts()))
}
