//! Text to token ids, by `kitoken`, from the `tokenizer.json` that Hugging Face's `tokenizers` writes.

use std::sync::{Arc, OnceLock};

use kitoken::{InsertionPosition, Kitoken, Normalization, Processing};
use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Tensor};

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokeniser {
    /// The file as it came, which does not depend on the library that reads it.
    definition: Tensor<u8>,
    #[serde(skip)]
    built: Arc<OnceLock<Result<Built>>>,
}

pub struct Built {
    kitoken: Kitoken,
    /// The special tokens that begin and end a sequence.
    pub ends: [u32; 2],
}

impl Tokeniser {
    pub fn new(definition: Vec<u8>) -> Self {
        Self { definition: definition.into(), built: Arc::default() }
    }

    pub fn built(&self) -> Result<&Built> {
        self.built.get_or_init(|| Built::new(&self.definition)).as_ref().map_err(Error::clone)
    }
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::model(format!("tokenizer.json cannot be used: {cause}")).help("save the tokeniser again with transformers")
}

impl Built {
    fn new(json: &[u8]) -> Result<Self> {
        let mut definition = kitoken::convert::convert_tokenizers(json).map_err(unusable)?;
        let config = &mut definition.config;
        config.processing.retain(|step| !matches!(step, Processing::Pad { .. } | Processing::Truncate { .. }));
        // `tokenizers` lowers each letter alone, so it never writes a final sigma.
        if let Some(at) = config.normalization.iter().position(|step| matches!(step, Normalization::CaseFold { .. })) {
            config.normalization.insert(at, Normalization::Replace { pattern: 'Σ'.into(), replacement: "σ".into() });
        }
        let special = |positions: &[InsertionPosition]| {
            let template = definition.config.templates.iter().find(|it| positions.contains(&it.position));
            let token =
                definition.specials.iter().find(|it| template.is_some_and(|own| own.content.as_bytes() == it.bytes));
            token.map(|token| token.id).ok_or_else(|| unusable("it names no tokens to begin and end a text with"))
        };
        let first = special(&[InsertionPosition::SequenceStart])?;
        let last = special(&[InsertionPosition::SequenceEnd, InsertionPosition::SubSequenceEnd])?;
        Ok(Self { kitoken: Kitoken::from_definition(definition).map_err(unusable)?, ends: [first, last] })
    }

    /// Without the special tokens around them. A text that cannot be cut into known tokens has none.
    pub fn ids(&self, text: &str) -> Vec<u32> {
        if text.trim().is_empty() { Vec::new() } else { self.kitoken.encode(text, true).unwrap_or_default() }
    }
}
