use std::str::FromStr;

use sortal_core::{Error, Result};
use sortal_nn::Source;

use crate::words::quoted;

/// A feature map that the user can ask for; parse one from its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeatureChoice {
    Pixels,
    Hog,
    Edges,
    Color,
    Lbp,
    SiftWords,
    Tfidf,
    Counts,
    Backbone(Source),
}

const NAMED: [(&str, FeatureChoice); 8] = [
    ("pixels", FeatureChoice::Pixels),
    ("hog", FeatureChoice::Hog),
    ("edges", FeatureChoice::Edges),
    ("color", FeatureChoice::Color),
    ("lbp", FeatureChoice::Lbp),
    ("sift-words", FeatureChoice::SiftWords),
    ("tfidf", FeatureChoice::Tfidf),
    ("counts", FeatureChoice::Counts),
];

impl FeatureChoice {
    pub fn name(&self) -> String {
        match self {
            Self::Backbone(source) => source.name(),
            _ => NAMED.iter().filter(|(_, choice)| choice == self).map(|(name, _)| *name).collect(),
        }
    }

    pub(super) fn is_for_text(&self) -> bool {
        matches!(self, Self::Tfidf | Self::Counts)
    }
}

impl FromStr for FeatureChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = NAMED.into_iter().find(|(name, _)| *name == text).map(|(_, choice)| choice);
        named.or_else(|| Source::parse(text).map(Self::Backbone)).ok_or_else(|| {
            let names: Vec<&str> = NAMED.iter().map(|(name, _)| *name).chain(Source::names()).collect();
            Error::input(format!("{} is neither a kind of features nor a folder of weights", quoted(text)))
                .help(format!("choose from auto, {}, hf:OWNER/NAME, or a folder", names.join(", ")))
        })
    }
}
