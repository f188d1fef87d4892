//! Builds networks from checkpoints as `transformers` and `timm` save them.

mod clip;
mod hub;
mod resnet;
mod transformer;
mod weights;

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sortal_core::{Context, Error, ErrorKind, Result};

use crate::Backbone;
use weights::Weights;

/// Every pretrained network sees the whole picture at this size.
const SIDE: usize = 224;
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];

const NAMED: [(&str, &str); 4] = [
    ("dinov2-small", "facebook/dinov2-small"),
    ("resnet18", "timm/resnet18.a1_in1k"),
    ("resnet50", "timm/resnet50.a1_in1k"),
    ("vit-base", "google/vit-base-patch16-224"),
];

/// Where pretrained weights come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A Hugging Face repository.
    Hub { owner: String, name: String },
    /// A folder with `config.json` and `model.safetensors`.
    Folder(PathBuf),
}

enum Family {
    Clip,
    Dinov2,
    Vit,
    ResNet(resnet::Naming),
}

impl Source {
    /// The names that need no `hf:`.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMED.iter().map(|&(name, _)| name)
    }

    /// Understands one of [`Self::names`], `hf:OWNER/NAME`, or the path of a folder.
    pub fn parse(text: &str) -> Option<Self> {
        let named = NAMED.iter().find(|(name, _)| *name == text).map(|&(_, repository)| repository);
        let Some(repository) = named.or(text.strip_prefix("hf:")) else {
            return Path::new(text).is_dir().then(|| Self::Folder(text.into()));
        };
        let (owner, name) = repository.split_once('/')?;
        let is_plain =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        (is_plain(owner) && is_plain(name)).then(|| Self::Hub { owner: owner.into(), name: name.into() })
    }

    /// A short name that holds no path.
    pub fn name(&self) -> String {
        match self {
            Self::Hub { owner, name } => {
                let repository = format!("{owner}/{name}");
                let named = NAMED.iter().find(|(_, known)| *known == repository);
                named.map_or(format!("hf:{repository}"), |(name, _)| name.to_string())
            }
            Self::Folder(path) => path.file_name().map_or("local weights".into(), |name| name.to_string_lossy().into()),
        }
    }

    /// Builds the network, downloading its weights if they are not in the cache.
    pub fn load(&self, context: &Context) -> Result<Backbone> {
        self.build(context).map_err(|error| error.at(self.name()))
    }

    fn build(&self, context: &Context) -> Result<Backbone> {
        let config: Value = self.json("config.json", context)?;
        let family = family(&config)?;
        let (mean, std) = self.input_statistics(&family, &config, context)?;
        let bytes = self.file("model.safetensors", context)?;
        let weights = Weights::new(&bytes)?;
        let layers = match family {
            Family::Clip => clip::layers(&weights, &config)?,
            Family::Dinov2 => transformer::layers(&weights, &config, &transformer::DINOV2)?,
            Family::Vit => transformer::layers(&weights, &config, &transformer::VIT)?,
            Family::ResNet(naming) => resnet::layers(&weights, &config, naming)?,
        };
        let network = Backbone { side: SIDE, mean, std, layers };
        network.outputs()?;
        Ok(network)
    }

    fn json(&self, file: &str, context: &Context) -> Result<Value> {
        serde_json::from_slice(&self.file(file, context)?)
            .map_err(|cause| Error::model(format!("{file} is not valid JSON: {cause}")).help("fetch the file again"))
    }

    fn file(&self, file: &str, context: &Context) -> Result<Vec<u8>> {
        match self {
            Self::Hub { owner, name } => hub::fetch(owner, name, file, context),
            Self::Folder(folder) if folder.join(file).is_file() => {
                fs::read(folder.join(file)).map_err(|cause| Error::io(&folder.join(file), cause))
            }
            Self::Folder(folder) => Err(Error::new(ErrorKind::Io(NotFound), format!("{file} is missing"))
                .at(folder.display())
                .help("a folder of weights holds config.json and model.safetensors")),
        }
    }

    /// The mean and standard deviation that the network's inputs were normalised with.
    fn input_statistics(&self, family: &Family, config: &Value, context: &Context) -> Result<([f32; 3], [f32; 3])> {
        let usual = match family {
            Family::Clip => (clip::MEAN, clip::STD),
            Family::Vit => ([0.5; 3], [0.5; 3]),
            _ => (IMAGENET_MEAN, IMAGENET_STD),
        };
        let (settings, mean, std) = match family {
            Family::ResNet(resnet::Naming::Timm) => (config["pretrained_cfg"].clone(), "mean", "std"),
            _ => match self.json("preprocessor_config.json", context) {
                Ok(settings) => (settings, "image_mean", "image_std"),
                Err(error) if error.kind() == ErrorKind::Io(NotFound) => return Ok(usual),
                Err(error) => return Err(error),
            },
        };
        let triple = |key: &str| serde_json::from_value(settings[key].clone()).ok();
        Ok((triple(mean).unwrap_or(usual.0), triple(std).unwrap_or(usual.1)))
    }
}

fn family(config: &Value) -> Result<Family> {
    match config["model_type"].as_str().or(config["architecture"].as_str()).unwrap_or("unnamed") {
        "clip" | "clip_vision_model" => Ok(Family::Clip),
        "dinov2" => Ok(Family::Dinov2),
        "vit" => Ok(Family::Vit),
        "resnet" => Ok(Family::ResNet(resnet::Naming::Transformers)),
        "resnet18" | "resnet34" | "resnet50" | "resnet101" | "resnet152" => Ok(Family::ResNet(resnet::Naming::Timm)),
        other => Err(unsupported(&format!("the architecture \"{other}\""))),
    }
}

fn unsupported(what: &str) -> Error {
    Error::model(format!("Sortal cannot run {what}"))
        .help("use a plain DINOv2, ViT, CLIP or ResNet saved by transformers, or a ResNet saved by timm")
}

impl Default for Source {
    /// DINOv2-small, the most accurate of the named networks for its cost.
    fn default() -> Self {
        Self::Hub { owner: "facebook".into(), name: "dinov2-small".into() }
    }
}
