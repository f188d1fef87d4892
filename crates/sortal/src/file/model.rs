//! The model file; `docs/model-file.md` describes it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sortal_core::archive::{self, Archive};
use sortal_core::{Error, Result};

use super::Destination;
use crate::pipeline::{FORMAT_VERSION, Model};

const MODEL_FIRST: &str = "name the file that sortal train wrote, such as model.sortal, before the data";

#[derive(Serialize, Deserialize)]
struct Manifest<M> {
    format: u32,
    model: M,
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
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            Read::by_ref(&mut file).take(64).read_to_end(&mut bytes)?;
            if archive::is_archive(&bytes) {
                file.read_to_end(&mut bytes)?;
            }
            Self::from_bytes(bytes)
        };
        read().map_err(|error| error.at(path.display()))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        archive::write(&Manifest { format: FORMAT_VERSION, model: self })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        if !archive::is_archive(&bytes) {
            let error = Error::model("this is not a Sortal model, or its beginning is damaged");
            return Err(error.help(MODEL_FIRST));
        }
        let damaged = |error: Error| error.help("copy the file again from its source, or train the model again");
        let archive = Archive::open(bytes).map_err(damaged)?;
        let Version { format } = archive.peek().map_err(damaged)?;
        if format > FORMAT_VERSION {
            let message =
                format!("the model has the newer format {format}, and this Sortal reads up to {FORMAT_VERSION}");
            return Err(Error::model(message).help("upgrade Sortal"));
        }
        let Manifest::<Self> { model, .. } = archive.read().map_err(damaged)?;
        model.check().map_err(damaged)?;
        Ok(Self { format, ..model })
    }
}
