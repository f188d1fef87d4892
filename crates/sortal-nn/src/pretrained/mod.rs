//! Builds networks from checkpoints as `transformers` and `timm` save them.

mod bert;
mod clip;
mod files;
mod hub;
mod preprocessor;
mod resnet;
mod siglip;
mod transformer;
mod weights;

use std::path::{Path, PathBuf};

use serde_json::Value;
use sortal_core::{Context, Error, Result};

use crate::tokeniser::Tokeniser;
use crate::{Backbone, TextEncoder};
use files::Files;
use preprocessor::Statistics;
use weights::Weights;

/// Every pretrained network sees the whole picture at this size.
const SIDE: usize = 224;
const MAIN: &str = "main";
const ENGLISH: &str = "minilm";
const MULTILINGUAL: &str = "minilm-multilingual";

/// Each is pinned to a commit, so that its name always means the same weights.
const NAMED: [(&str, &str); 8] = [
    ("dinov2-small", "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    ("dinov2-base", "facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415"),
    ("siglip2", "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"),
    ("resnet18", "timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    ("resnet50", "timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef"),
    ("vit-base", "google/vit-base-patch16-224@3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3"),
    (ENGLISH, "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    (
        MULTILINGUAL,
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
];

/// Where pretrained weights come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A Hugging Face repository at a branch, a tag or a commit.
    Hub { owner: String, name: String, revision: String },
    /// A folder with `config.json` and `model.safetensors`.
    Folder(PathBuf),
}

enum Family {
    Clip,
    Dinov2,
    Siglip,
    Vit,
    ResNet(resnet::Naming),
}

impl Source {
    /// The names that need no `hf:`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMED.iter().map(|&(name, _)| name)
    }

    /// Understands one of [`Self::names`], `hf:OWNER/NAME`, `hf:OWNER/NAME@REVISION`, or the path of a folder.
    pub fn parse(text: &str) -> Option<Self> {
        let named = NAMED.iter().find(|(name, _)| *name == text).map(|&(_, repository)| repository);
        let Some(repository) = named.or(text.strip_prefix("hf:")) else {
            return Path::new(text).is_dir().then(|| Self::Folder(text.into()));
        };
        let (repository, revision) = repository.split_once('@').unwrap_or((repository, MAIN));
        let (owner, name) = repository.split_once('/')?;
        let is_plain =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        // A revision, such as `refs/pr/1`, is also a path in the cache.
        let is_revision = revision.split('/').all(|part| is_plain(part) && !part.starts_with('.'));
        (is_plain(owner) && is_plain(name) && is_revision).then(|| Self::Hub {
            owner: owner.into(),
            name: name.into(),
            revision: revision.into(),
        })
    }

    fn short_name(&self) -> Option<&'static str> {
        Self::names().find(|name| Self::parse(name).as_ref() == Some(self))
    }

    /// A short name that holds no path.
    pub fn name(&self) -> String {
        match self {
            Self::Hub { owner, name, revision } if revision == MAIN => format!("hf:{owner}/{name}"),
            Self::Hub { owner, name, revision } => {
                self.short_name().map_or_else(|| format!("hf:{owner}/{name}@{revision}"), String::from)
            }
            Self::Folder(path) => path.file_name().map_or("local weights".into(), |name| name.to_string_lossy().into()),
        }
    }

    /// The usual text encoder.
    pub fn for_text(is_english: bool) -> Self {
        Self::parse(if is_english { ENGLISH } else { MULTILINGUAL }).expect("it is a named network")
    }

    /// The network that knows most that the default one does not.
    pub fn second_opinion() -> Self {
        Self::parse("siglip2").expect("it is a named network")
    }

    /// Whether it reads text and not pictures. Unless it has a short name, its configuration is fetched to tell.
    pub fn reads_text(&self, context: &Context) -> Result<bool> {
        match self.short_name() {
            Some(name) => Ok([ENGLISH, MULTILINGUAL].contains(&name)),
            None => {
                let config = Files::open(self, context).and_then(|files| files.config());
                let config = config.map_err(|error| error.at(self.name()))?;
                Ok(bert::recognises(&config)
                    || family(&config).map(|_| false).map_err(|error| error.at(self.name()))?)
            }
        }
    }

    /// Builds the text encoder, downloading its files if they are not in the cache.
    pub fn load_text_encoder(&self, context: &Context) -> Result<TextEncoder> {
        let build = || {
            let files = Files::open(self, context)?;
            let config = files.config()?;
            let settings = files.sentence_settings()?;
            let tokeniser = Tokeniser::new(files.tokeniser()?);
            let (network, _) = rayon::join(
                || bert::network(&Weights::new(&files.weights()?)?, &config, &settings),
                || tokeniser.built().is_ok(),
            );
            let encoder = TextEncoder { tokeniser, network: network? };
            encoder.outputs().map(|_| encoder)
        };
        build().map_err(|error: Error| error.at(self.name()))
    }

    /// Builds the network for pictures, downloading its weights if they are not in the cache.
    pub fn load(&self, context: &Context) -> Result<Backbone> {
        self.build(context).map_err(|error| error.at(self.name()))
    }

    fn build(&self, context: &Context) -> Result<Backbone> {
        let files = Files::open(self, context)?;
        let config = files.config()?;
        let family = family(&config)?;
        let Statistics { mean, std } = input_statistics(&family, &config, &files)?;
        let bytes = files.weights()?;
        let weights = Weights::new(&bytes)?;
        let layers = match family {
            Family::Clip => clip::layers(&weights, &config)?,
            Family::Dinov2 => transformer::layers(&weights, &config, &transformer::DINOV2)?,
            Family::Siglip => siglip::layers(&weights, &config)?,
            Family::Vit => transformer::layers(&weights, &config, &transformer::VIT)?,
            Family::ResNet(naming) => resnet::layers(&weights, &config, naming)?,
        };
        let network = Backbone { side: SIDE, mean, std, layers };
        network.outputs()?;
        Ok(network)
    }
}

fn input_statistics(family: &Family, config: &Value, files: &Files) -> Result<Statistics> {
    // What the published weights were trained with, and the class of processor that `transformers` takes.
    let (usual, class) = match family {
        Family::Clip => (preprocessor::CLIP, "CLIPImageProcessor"),
        Family::Dinov2 => (preprocessor::IMAGENET, "BitImageProcessor"),
        Family::Siglip => (preprocessor::HALVES, "SiglipImageProcessor"),
        Family::Vit => (preprocessor::HALVES, "ViTImageProcessor"),
        Family::ResNet(resnet::Naming::Transformers) => (preprocessor::IMAGENET, "ConvNextImageProcessor"),
        Family::ResNet(resnet::Naming::Timm) => return preprocessor::of_timm(config),
    };
    let class = config["image_processor_type"].as_str().unwrap_or(class);
    files.preprocessor()?.map_or(Ok(usual), |settings| preprocessor::of_transformers(&settings, class))
}

fn family(config: &Value) -> Result<Family> {
    match config["model_type"].as_str().or(config["architecture"].as_str()).unwrap_or("unnamed") {
        "clip" | "clip_vision_model" => Ok(Family::Clip),
        "dinov2" => Ok(Family::Dinov2),
        "siglip" | "siglip_vision_model" => Ok(Family::Siglip),
        _ if bert::recognises(config) => {
            Err(Error::input("this network reads text, not pictures")
                .help("choose one for pictures, such as dinov2-small"))
        }
        "vit" => Ok(Family::Vit),
        "resnet" => Ok(Family::ResNet(resnet::Naming::Transformers)),
        "resnet18" | "resnet34" | "resnet50" | "resnet101" | "resnet152" => Ok(Family::ResNet(resnet::Naming::Timm)),
        other => Err(unsupported(&format!("the architecture \"{other}\""))),
    }
}

fn unsupported(what: &str) -> Error {
    Error::model(format!("Sortal cannot run {what}"))
        .help("use a plain DINOv2, ViT, CLIP, SigLIP, ResNet, BERT, DistilBERT or RoBERTa saved by transformers, or a ResNet saved by timm")
}

impl Default for Source {
    /// DINOv2-small, the most accurate of the named networks for its cost.
    fn default() -> Self {
        Self::parse("dinov2-small").expect("it is a named network")
    }
}
