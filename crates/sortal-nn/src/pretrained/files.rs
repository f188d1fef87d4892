//! The files of one network, in a folder or on the hub.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use safetensors::SafeTensors;
use serde_json::Value;
use sortal_core::{Context, Error, ErrorKind, Result};

use super::Source;
use super::hub::{Snapshot, Wanted};

const CONFIG: Wanted = json("config.json");
const PROCESSOR: Wanted = json("processor_config.json");
const PREPROCESSOR: Wanted = json("preprocessor_config.json");
const TOKENISER: Wanted = json("tokenizer.json");
const SENTENCE: Wanted = json("sentence_bert_config.json");
const POOLING: Wanted = json("1_Pooling/config.json");
const WEIGHTS: Wanted = Wanted { name: "model.safetensors", parses: |bytes| SafeTensors::read_metadata(bytes).is_ok() };

const fn json(name: &'static str) -> Wanted {
    Wanted { name, parses: |bytes| serde_json::from_slice::<Value>(bytes).is_ok() }
}

pub enum Files<'a> {
    Hub { snapshot: Snapshot<'a>, is_named: bool },
    Folder(&'a Path),
}

impl<'a> Files<'a> {
    pub fn open(source: &'a Source, context: &'a Context) -> Result<Self> {
        Ok(match source {
            Source::Hub { owner, name, revision } => Self::Hub {
                snapshot: Snapshot::open(owner, name, revision, &[CONFIG, WEIGHTS], context)?,
                is_named: source.short_name().is_some(),
            },
            Source::Folder(folder) => Self::Folder(folder),
        })
    }

    pub fn config(&self) -> Result<Value> {
        parsed(CONFIG, &self.required(CONFIG)?)
    }

    pub fn weights(&self) -> Result<Vec<u8>> {
        self.required(WEIGHTS)
    }

    pub fn tokeniser(&self) -> Result<Vec<u8>> {
        self.required(TOKENISER)
    }

    /// The longest sequence and the pooling, as sentence-transformers keeps them; null for other encoders.
    pub fn sentence_settings(&self) -> Result<[Value; 2]> {
        Ok([self.optional(SENTENCE)?.unwrap_or_default(), self.optional(POOLING)?.unwrap_or_default()])
    }

    /// The image processor's settings. As in `transformers`, those nested in the processor's come first.
    pub fn preprocessor(&self) -> Result<Option<Value>> {
        let nested = self.processor()?.and_then(|processor| processor.get("image_processor").cloned());
        match nested {
            None | Some(Value::Null) => self.optional(PREPROCESSOR),
            nested => Ok(nested),
        }
    }

    fn processor(&self) -> Result<Option<Value>> {
        match self {
            // The pinned commits have none.
            Self::Hub { is_named: true, .. } => Ok(None),
            // Few repositories have one, so cached settings must not need the hub's word that there is none.
            Self::Hub { snapshot, .. } if snapshot.is_cached(PREPROCESSOR) && !snapshot.is_cached(PROCESSOR) => self
                .optional(PROCESSOR)
                .or_else(|error| (error.kind() == ErrorKind::Download).then_some(None).ok_or(error)),
            _ => self.optional(PROCESSOR),
        }
    }

    fn optional(&self, file: Wanted) -> Result<Option<Value>> {
        let bytes = match self {
            Self::Hub { snapshot, .. } => snapshot.file(file)?,
            // A broken link is an error, not an absent file.
            Self::Folder(folder) => {
                folder.join(file.name).symlink_metadata().ok().map(|_| self.required(file)).transpose()?
            }
        };
        bytes.map(|bytes| parsed(file, &bytes)).transpose()
    }

    fn required(&self, file: Wanted) -> Result<Vec<u8>> {
        match self {
            Self::Hub { snapshot, .. } => snapshot.required(file),
            Self::Folder(folder) if folder.join(file.name).is_file() => {
                let path = folder.join(file.name);
                fs::read(&path).map_err(|cause| Error::io(&path, cause))
            }
            Self::Folder(folder) => Err(Error::new(ErrorKind::Io(NotFound), format!("{} is missing", file.name))
                .at(folder.display())
                .help("a folder of weights holds config.json and model.safetensors, and for text tokenizer.json")),
        }
    }
}

fn parsed(file: Wanted, bytes: &[u8]) -> Result<Value> {
    serde_json::from_slice(bytes).map_err(|cause| {
        Error::model(format!("{} is not valid JSON: {cause}", file.name)).help("delete the file and fetch it again")
    })
}
