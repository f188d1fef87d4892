use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sortal_core::flags::FEATURES;
use sortal_core::{Context, Error, Result};
use sortal_nn::Source;

use crate::words::quoted;

/// A kind of features that the user can ask for; parse one from its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum FeatureChoice {
    /// Asks for nothing, so that the data decides.
    Auto,
    Pixels,
    Hog,
    Edges,
    Color,
    Lbp,
    SiftWords,
    Tfidf,
    Counts,
    /// Categories as the class shares of their rows.
    TargetEncoding,
    /// A pretrained network, for pictures unless it turns out to read text.
    Backbone(Source),
    /// One that is known to read text.
    TextEncoder(Source),
}

/// What a kind of features describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Modality {
    Pictures,
    Text,
    Categories,
}

const NAMED: [(&str, FeatureChoice); 10] = [
    ("auto", FeatureChoice::Auto),
    ("pixels", FeatureChoice::Pixels),
    ("hog", FeatureChoice::Hog),
    ("edges", FeatureChoice::Edges),
    ("color", FeatureChoice::Color),
    ("lbp", FeatureChoice::Lbp),
    ("sift-words", FeatureChoice::SiftWords),
    ("tfidf", FeatureChoice::Tfidf),
    ("counts", FeatureChoice::Counts),
    ("target-encoding", FeatureChoice::TargetEncoding),
];

impl FeatureChoice {
    pub(crate) fn names() -> Vec<&'static str> {
        NAMED.iter().map(|(name, _)| *name).chain(Source::names()).collect()
    }

    /// A name that holds no path.
    pub fn name(&self) -> String {
        match self {
            Self::Backbone(source) | Self::TextEncoder(source) => source.name(),
            _ => NAMED.iter().filter(|(_, choice)| choice == self).map(|(name, _)| *name).collect(),
        }
    }

    /// Where its weights lie, if it is a folder of them.
    pub fn folder(&self) -> Option<&Path> {
        if let Source::Folder(path) = self.source()? { Some(path) } else { None }
    }

    /// If it is a pretrained network.
    pub(crate) fn source(&self) -> Option<&Source> {
        if let Self::Backbone(source) | Self::TextEncoder(source) = self { Some(source) } else { None }
    }

    /// Itself, or the text encoder that it names.
    pub(crate) fn resolved(&self, context: &Context) -> Result<Self> {
        Ok(match self {
            Self::Backbone(source) if source.reads_text(context)? => Self::TextEncoder(source.clone()),
            other => other.clone(),
        })
    }

    pub(crate) fn modality(&self) -> Option<Modality> {
        match self {
            Self::Auto => None,
            Self::Tfidf | Self::Counts | Self::TextEncoder(_) => Some(Modality::Text),
            Self::TargetEncoding => Some(Modality::Categories),
            _ => Some(Modality::Pictures),
        }
    }

    pub(crate) fn describes_text(&self) -> bool {
        self.modality() == Some(Modality::Text)
    }

    /// Those of `choices` that describe this.
    pub(crate) fn of(choices: &[Self], modality: Modality) -> Vec<Self> {
        choices.iter().filter(|choice| choice.modality() == Some(modality)).cloned().collect()
    }

    /// Fails if it is a folder of weights that is not there.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(path) = self.folder().filter(|path| !path.is_dir()) else { return Ok(()) };
        let name = quoted(path.to_string_lossy());
        Err(Error::input(format!("{name} is neither a kind of features nor a folder of weights"))
            .help(format!("choose from {}, hf:OWNER/NAME, or a folder", Self::names().join(", "))))
    }

    /// The error for data that has nothing for it to describe.
    pub(crate) fn unsuitable(&self) -> Error {
        let (wanted, other_remedy) = match self.modality() {
            Some(Modality::Text) => ("text", ""),
            Some(Modality::Categories) => ("labelled categories", ""),
            _ => ("pictures", ", or save an array with the shape (pictures, height, width)"),
        };
        Error::input(format!("the features {} are for {wanted}, and this data has none", quoted(self.name())))
            .help(format!("leave out {FEATURES}{other_remedy}"))
    }
}

/// Any unknown name is taken for a folder, so that a stored model's options open where that folder is absent.
impl From<String> for FeatureChoice {
    fn from(text: String) -> Self {
        let text = text.trim();
        match NAMED.into_iter().find(|(name, _)| *name == text) {
            Some((_, choice)) => choice,
            None => Self::Backbone(Source::parse(text).unwrap_or_else(|| Source::Folder(text.into()))),
        }
    }
}

impl From<FeatureChoice> for String {
    fn from(choice: FeatureChoice) -> Self {
        choice.name()
    }
}

impl FromStr for FeatureChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let choice = Self::from(text.to_owned());
        choice.check()?;
        Ok(choice)
    }
}
