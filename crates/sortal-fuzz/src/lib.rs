//! Each target takes any bytes, must not panic, and says whether Sortal accepted them.

mod model_file;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sortal::{Context, Embedder, FeatureChoice, Model, Reader, Result, Status};
use tempfile::NamedTempFile;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]) -> bool,
    /// Inputs that are accepted.
    pub seeds: &'static [&'static [u8]],
}

pub static TARGETS: [Target; 4] = [
    Target { name: "model", run: model_file::edited, seeds: &[b"\x00", b"\x07\x00\x09\x00\x01", b"\x0b\x01\x00\x01\x02"] },
    Target {
        name: "arrays",
        run: |bytes| embeds(bytes, &[]) | embeds(bytes, &[FeatureChoice::Pixels]),
        seeds: &[
            b"\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x02abcdefgh",
            b"\0\0\x0d\x02\0\0\0\x02\0\0\0\x01?\x80\0\0@\0\0\0",
            b"\x93NUMPY\x01\0\x3a\0{'descr': '<i2', 'fortran_order': True, 'shape': (2, 2)} \nabcdefgh",
        ],
    },
    Target {
        name: "libsvm",
        run: |bytes| embeds(bytes, &[]) | predicts(&SPARSE, bytes),
        seeds: &[b"+1 1:0.5 7:-2e3 # remark\n-1 qid:3 2:1\n1,2 4000000000:1\n", b"1:1 2:nan\n3:1\n"],
    },
    Target {
        name: "cells",
        run: |bytes| embeds(bytes, &[]) | predicts(&EVERY_COLUMN, bytes),
        seeds: &[
            b"size,weight,colour,day,note\n\"1,234.5\",($3),Red,13/02/24 2:30 PM,\"fast\n car\"\n5 %,NA,2.0,5 Mar 2024,\n",
            b"sep=;\nTitle\nsize;weight;colour;day;note\n1.234,5;-;\xc3\xa9;2024-03-05T01:30+01:30;a\n2;3;b;20240305;c\n",
            b"{\"size\": NaN, \"weight\": 1, \"colour\": [\"a\"], \"day\": \"14:30\", \"note\": null, \"v\": {\"w\": [1]}}\n",
        ],
    },
];

static SPARSE: LazyLock<Model> = LazyLock::new(|| Model::load(stored().join("sparse.sortal")).unwrap());
static EVERY_COLUMN: LazyLock<Model> = LazyLock::new(|| Model::load(stored().join("every-column.sortal")).unwrap());

fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored")
}

fn in_file(bytes: &[u8], job: impl FnOnce(&Path) -> Result<()>) -> bool {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    job(file.path()).is_ok()
}

/// Reads a file as training would, up to its features.
fn embeds(bytes: &[u8], features: &[FeatureChoice]) -> bool {
    let context = Context::default();
    in_file(bytes, |path| {
        let data = Reader::default().columns_only().unlabelled(path)?;
        if features.is_empty() && data.has_pictures() {
            return Err(sortal::Error::input("the usual features would be downloaded"));
        }
        for batch in Embedder::new(&data, features, &context)?.batches(&context) {
            let batch = batch?;
            assert!(!batch.problems.is_empty() || batch.vectors.values().iter().all(|value| value.is_finite()));
        }
        Ok(())
    })
}

fn predicts(model: &Model, bytes: &[u8]) -> bool {
    in_file(bytes, |path| {
        for data in model.reader().batches(&[path])? {
            for prediction in model.predict(&data?, &Context::default())? {
                let total: f64 = prediction.probabilities.iter().sum();
                assert!(prediction.status == Status::Unreadable || (total - 1.0).abs() < 1e-6, "{prediction:?}");
            }
        }
        Ok(())
    })
}
