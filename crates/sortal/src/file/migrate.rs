//! Brings the manifest of an older format up to date, one format at a time, before it is parsed.
//! Nothing here knows a type of the library or judges the file: what is missing becomes null, and parsing
//! then refuses it. To rename a stored field, raise the format and add a step.

use serde_json::{Value, json};

/// Moves a value into a tensor of its own, and returns what stands for it.
type Pack<'a> = &'a mut dyn FnMut(Value) -> Value;

pub fn to_newest(format: u32, mut manifest: Value, pack: Pack) -> Value {
    if format < 2 {
        from_1_to_2(&mut manifest);
    }
    from_2_to_3(manifest, pack)
}

fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}

fn put(object: &mut Value, key: &str, value: Value) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(key.into(), value);
    }
}

/// Renames `from` in the object that `pointer` leads to, if there is one.
fn rename(value: &mut Value, pointer: &str, from: &str, to: &str) {
    if let Some(object) = value.pointer_mut(pointer) {
        let moved = take(object, from);
        put(object, to, moved);
    }
}

fn items(array: Value) -> Vec<Value> {
    if let Value::Array(items) = array { items } else { Vec::new() }
}

/// Format 2 added trained networks and augmentation.
fn from_1_to_2(manifest: &mut Value) {
    if let Some(summary) = manifest.pointer_mut("/model/summary") {
        put(summary, "augmentations", json!([]));
    }
}

/// Format 3 has three sections, a featuriser for each column, members with several models, and bulk in tensors.
fn from_2_to_3(mut manifest: Value, pack: Pack) -> Value {
    let old = &mut take(&mut manifest, "model");
    rename(old, "/layout", "habits", "column_formats");

    let mut ensemble = take(old, "ensemble");
    let members = items(take(&mut ensemble, "members")).into_iter().map(|old| member(old, pack)).collect();
    put(&mut ensemble, "members", members);

    let mut heads = items(take(old, "heads"));
    let mut held_out_scores: Vec<Value> = heads.iter_mut().map(|head| take(head, "held_out")).collect();
    for scores in &mut held_out_scores {
        rename(scores, "", "units", "groups");
    }

    let mut detector = take(old, "detector");
    let space = encoder(take(&mut detector, "space"), pack);
    put(&mut detector, "space", space);

    json!({
        "format": 3,
        "predictor": {
            "classes": take(old, "classes"),
            "layout": take(old, "layout"),
            "extractor": extractor(take(old, "extractor")),
            "ensemble": ensemble,
            "heads": heads,
        },
        "monitoring": {
            "novelty": {"detector": detector, "threshold": take(old, "frontier")},
            "profile": take(old, "profile"),
            "held_out_scores": held_out_scores,
            "held_out_distances": take(old, "held_out_remoteness"),
        },
        "report": {
            "options": null,
            "summary": pack(take(old, "summary")),
            "evaluation": pack(take(old, "evaluation")),
            "baselines": take(old, "typical"),
            "fingerprints": take(old, "fingerprints"),
        },
    })
}

fn member(mut old: Value, pack: Pack) -> Value {
    let name = take(&mut old, "name");
    let model = json!({
        "encoder": encoder(take(&mut old, "encoder"), pack),
        "heads": {"hidden": take(&mut old, "hidden"), "classifiers": take(&mut old, "heads")},
        "log_class_weights": take(&mut old, "log_class_weights"),
    });
    json!({"id": name, "family": name, "settings": take(&mut old, "settings"), "models": [model]})
}

fn encoder(mut old: Value, pack: Pack) -> Value {
    let mut transforms = items(take(&mut old, "parts"));
    for transform in &mut transforms {
        for scaler in ["/scaled", "/dates/scaler"] {
            rename(transform, scaler, "flags_gaps", "flags_missing");
        }
        for names in ["/one-hot/common", "/one-hot/rare", "/code/common", "/code/rare"] {
            if let Some(names) = transform.pointer_mut(names) {
                *names = pack(names.take());
            }
        }
    }
    json!({"transforms": transforms, "projection": take(&mut old, "projection")})
}

/// Format 2 chose a column's featurisers by its kind.
fn extractor(mut old: Value) -> Value {
    let mut table = take(&mut old, "table");
    if table.is_null() {
        return json!({"columns": [], "featurisers": [{"pictures": take(&mut old, "pictures")}]});
    }
    let terms: Vec<Value> =
        items(take(&mut table, "tokenizers")).iter().map(|name| json!({"terms": tokenizer(name)})).collect();
    let for_kind: [(&[&str], Vec<Value>); 6] = [
        (&["number"], vec!["numbers".into()]),
        (&["date"], vec!["dates".into()]),
        (&["sparse"], vec!["sparse".into()]),
        (&["category", "cased-category"], vec!["categories".into()]),
        (&["text"], terms),
        (&["picture"], vec![json!({"pictures": take(&mut table, "pictures")})]),
    ];
    let fields = items(take(&mut table, "fields"));
    let mut places = vec![Vec::new(); fields.len()];
    let mut featurisers = Vec::new();
    for (kinds, own) in for_kind {
        let takers: Vec<usize> =
            (0..fields.len()).filter(|&field| kinds.iter().any(|&kind| fields[field]["kind"] == kind)).collect();
        for &field in &takers {
            places[field].extend(featurisers.len()..featurisers.len() + own.len());
        }
        if !takers.is_empty() {
            featurisers.extend(own);
        }
    }
    let columns: Value =
        fields.into_iter().zip(places).map(|(field, places)| json!({"field": field, "featurisers": places})).collect();
    json!({"columns": columns, "featurisers": featurisers})
}

/// The settings that each name stood for.
fn tokenizer(name: &Value) -> Value {
    match name.as_str() {
        Some("words-and-pairs") => {
            json!({"analyzer": "words", "ngram_range": [1, 2], "max_characters": null, "weights": "tfidf"})
        }
        Some("characters") => {
            json!({"analyzer": "characters", "ngram_range": [2, 5], "max_characters": 5000, "weights": "tfidf"})
        }
        Some("words") => {
            json!({"analyzer": "words", "ngram_range": [1, 1], "max_characters": null, "weights": "counts"})
        }
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::PathBuf;

    use sortal_core::Context;
    use sortal_core::archive::Archive;

    use super::*;
    use crate::model::{FORMAT_VERSION, Model};

    fn stored(name: &str) -> PathBuf {
        PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/stored")).join(name)
    }

    /// The bytes and the manifest of each stored model of an older format.
    fn older() -> Vec<(Vec<u8>, Value)> {
        let paths = stored("").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut files = Vec::new();
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "sortal")) {
            let bytes = std::fs::read(path).unwrap();
            let manifest: Value = Archive::open(bytes.clone()).unwrap().peek().unwrap();
            if manifest["format"] != FORMAT_VERSION {
                files.push((bytes, manifest));
            }
        }
        assert!([1, 2].iter().all(|&format| files.iter().any(|(_, manifest)| manifest["format"] == format)));
        files
    }

    /// Counts each number, truth value and text.
    fn count_leaves(value: &Value, counts: &mut BTreeMap<String, usize>) {
        match value {
            Value::Object(fields) => fields.values().for_each(|inner| count_leaves(inner, counts)),
            Value::Array(items) => items.iter().for_each(|inner| count_leaves(inner, counts)),
            Value::Null => {}
            leaf => *counts.entry(leaf.to_string()).or_default() += 1,
        }
    }

    #[test]
    fn no_value_of_an_older_manifest_is_lost() {
        for (_, mut manifest) in older() {
            let format = manifest["format"].as_u64().unwrap() as u32;
            let mut before = BTreeMap::new();
            let mut after = BTreeMap::new();
            count_leaves(&to_newest(format, manifest.clone(), &mut |value| value), &mut after);
            // These names become the settings that they stood for.
            manifest.pointer_mut("/model/extractor/table/tokenizers").map(Value::take);
            count_leaves(&manifest["model"], &mut before);
            for (leaf, count) in before {
                assert!(after.get(&leaf).is_some_and(|&kept| kept >= count), "{leaf}");
            }
        }
    }

    #[test]
    fn an_older_model_is_the_same_when_saved_again() {
        for (bytes, manifest) in older() {
            let migrated = Model::from_bytes(bytes).unwrap();
            let again = Model::from_bytes(migrated.to_bytes().unwrap()).unwrap();
            assert_eq!((json!(migrated.format), again.format), (manifest["format"].clone(), FORMAT_VERSION));
            // Through text, as in the file: `json!` would widen each f32.
            let evaluation: Value = serde_json::to_string(&again.evaluation()).unwrap().parse().unwrap();
            assert_eq!(evaluation, manifest["model"]["evaluation"]);
            assert_eq!(json!(again.summary().leaderboard), manifest["model"]["summary"]["leaderboard"]);
            let rows = stored(if again.predictor.layout.is_indexed { "new.svm" } else { "new.csv" });
            let [before, after] = [migrated, again].map(|model| {
                let predictions = model.predict(&model.reader().read(&rows).unwrap(), &Context::default()).unwrap();
                Vec::from_iter(predictions.iter().map(|it| it.to_json(model.classes(), true)))
            });
            assert_eq!(before, after);
        }
    }

    #[test]
    fn columns_of_one_kind_share_their_featurisers() {
        let fields =
            json!([{"name": "a", "kind": "text"}, {"name": "b", "kind": "number"}, {"name": "c", "kind": "text"}]);
        let new = extractor(
            json!({"table": {"fields": fields, "tokenizers": ["words-and-pairs", "characters"], "pictures": null}}),
        );
        let places = Vec::from_iter(items(new["columns"].clone()).iter().map(|column| column["featurisers"].clone()));
        assert_eq!(json!(places), json!([[1, 2], [0], [1, 2]]));
        assert_eq!(new["featurisers"][2]["terms"]["ngram_range"], json!([2, 5]));
    }

    #[test]
    fn a_manifest_of_any_shape_is_left_for_parsing_to_refuse() {
        let members = json!([7, {"encoder": {"parts": [1, {"scaled": []}, {"code": "x"}]}}]);
        for model in [
            json!(null),
            json!([1]),
            json!({"ensemble": {"members": members}, "heads": [0], "extractor": {"table": {"fields": [3]}}}),
        ] {
            let migrated = to_newest(1, json!({"model": model}), &mut |value| value);
            assert!(migrated["predictor"]["classes"].is_null());
        }
    }
}
