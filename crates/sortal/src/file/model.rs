//! The model file; `docs/model-file.md` describes it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sortal_core::archive::{self, Archive};
use sortal_core::{Error, Result};

use super::{Destination, migrate};
use crate::model::{FORMAT_VERSION, Model};

const MODEL_FIRST: &str = "name the file that sortal train wrote, such as model.sortal, before the data";

/// The file's top level, written out apart from [`Model`].
#[derive(Serialize, Deserialize)]
struct Manifest<P, M, R> {
    format: u32,
    predictor: P,
    monitoring: M,
    report: R,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl Model {
    /// Writes the model whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Destination::named(path, &[])?.replace_with(&self.to_bytes()?)
    }

    /// Reads a model and checks all of it. Nothing in the file is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || -> Result<Self> {
            if path.is_dir() {
                return Err(Error::model("this is a folder, not a Sortal model").help(MODEL_FIRST));
            }
            let mut file = File::open(path)?;
            let mut bytes = Vec::new();
            Read::by_ref(&mut file).take(64).read_to_end(&mut bytes)?;
            if archive::is_archive(&bytes) {
                file.read_to_end(&mut bytes)?;
            }
            Self::from_bytes(bytes)
        };
        read().map_err(|error| error.at(path.display()))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Self { predictor, monitoring, record, .. } = self;
        archive::write_named(&Manifest { format: FORMAT_VERSION, predictor, monitoring, report: record })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        if !archive::is_archive(&bytes) {
            let error = Error::model("this is not a Sortal model, or its beginning is damaged");
            return Err(error.help(MODEL_FIRST));
        }
        let damaged = |error: Error| error.help("copy the file again from its source, or train the model again");
        let mut archive = Archive::open(bytes).map_err(damaged)?;
        let Version { format } = archive.peek().map_err(damaged)?;
        if format > FORMAT_VERSION {
            let message =
                format!("the model has the newer format {format}, and this Sortal reads up to {FORMAT_VERSION}");
            return Err(Error::model(message).help("upgrade Sortal"));
        }
        if format < FORMAT_VERSION {
            archive.rewrite(|manifest, pack| migrate::to_newest(format, manifest, pack)).map_err(damaged)?;
        }
        let Manifest { predictor, monitoring, report, .. } = archive.read().map_err(damaged)?;
        let model = Self { format, predictor, monitoring, record: report };
        model.check().map_err(damaged)?;
        Ok(model)
    }
}
