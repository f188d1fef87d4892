//! How a network's inputs were scaled and normalised, read as `transformers` and `timm` read it.

use serde_json::Value;
use sortal_core::{Error, Result};

use super::clip;

/// What is taken from RGB values in 0..1, and what they are then divided by.
#[derive(Clone, Copy)]
pub struct Statistics {
    pub mean: [f32; 3],
    pub std: [f32; 3],
}

pub const IMAGENET: Statistics = Statistics { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
pub const HALVES: Statistics = Statistics { mean: [0.5; 3], std: [0.5; 3] };
pub const CLIP: Statistics = Statistics { mean: clip::MEAN, std: clip::STD };

/// From the `config.json` that `timm` saves, which once had these settings at the top.
pub fn of_timm(config: &Value) -> Result<Statistics> {
    let settings = Settings::new(config.get("pretrained_cfg").unwrap_or(config))?;
    let mean = settings.colours("mean")?.unwrap_or(IMAGENET.mean);
    checked(Statistics { mean, std: settings.colours("std")?.unwrap_or(IMAGENET.std) })
}

/// From an image processor's settings. `usual` is the class of processor for settings that name none.
pub fn of_transformers(settings: &Value, usual: &str) -> Result<Statistics> {
    let settings = Settings::new(settings)?;
    let mut statistics = Statistics { mean: [0.0; 3], std: [1.0; 3] };
    if settings.is_on("do_normalize")? {
        let class = ["image_processor_type", "feature_extractor_type"].iter().find_map(|&key| settings.0[key].as_str());
        let class = class.unwrap_or(usual);
        let colours = |key: &str, default: Option<[f32; 3]>| {
            settings.colours(key)?.or(default).ok_or_else(|| unreadable(format!("{key} is missing for a {class}")))
        };
        let defaults = defaults(class);
        statistics = Statistics {
            mean: colours("image_mean", defaults.map(|defaults| defaults.mean))?,
            std: colours("image_std", defaults.map(|defaults| defaults.std))?,
        };
    }
    // The factor is meant for bytes, and Sortal's values are already divided by 255.
    let scale = if settings.is_on("do_rescale")? {
        let positive = |value: &Value| value.as_f64().filter(|&factor| factor > 0.0);
        settings.read("rescale_factor", "a positive number", positive)?.map_or(1.0, |factor| 255.0 * factor)
    } else {
        255.0
    };
    let scaled = |values: [f32; 3]| values.map(|value| (f64::from(value) / scale) as f32);
    checked(Statistics { mean: scaled(statistics.mean), std: scaled(statistics.std) })
}

/// What a class of processor takes for a setting that is left out.
fn defaults(class: &str) -> Option<Statistics> {
    match class.split_once("ImageProcessor").or(class.split_once("FeatureExtractor"))?.0 {
        "Bit" | "CLIP" => Some(CLIP),
        "ConvNext" | "Siglip" | "ViT" => Some(HALVES),
        _ => None,
    }
}

fn checked(statistics: Statistics) -> Result<Statistics> {
    let Statistics { mean, std } = statistics;
    if mean.iter().all(|mean| mean.is_finite()) && std.iter().all(|&std| std.is_normal() && std > 0.0) {
        return Ok(statistics);
    }
    Err(unreadable("the mean must be finite, and the standard deviation positive".into()))
}

fn unreadable(problem: String) -> Error {
    Error::model(format!("the preprocessor's settings cannot be used: {problem}"))
        .help("correct them in a folder with a copy of the network's files")
}

struct Settings<'a>(&'a Value);

impl<'a> Settings<'a> {
    fn new(settings: &'a Value) -> Result<Self> {
        if settings.is_object() { Ok(Self(settings)) } else { Err(unreadable("they are not a JSON object".into())) }
    }

    /// `None` if it is left out.
    fn read<T>(&self, key: &str, expected: &str, parse: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let value = self.0.get(key);
        value
            .map(|value| parse(value).ok_or_else(|| unreadable(format!("{key} is {value}, not {expected}"))))
            .transpose()
    }

    /// To `transformers`, a switch that is left out is on, and one that is null is off.
    fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self
            .read(key, "true or false", |value| value.as_bool().or(value.as_null().map(|()| false)))?
            .unwrap_or(true))
    }

    fn colours(&self, key: &str) -> Result<Option<[f32; 3]>> {
        let number = |value: &Value| value.as_f64().map(|number| number as f32);
        self.read(key, "one number or three", |value| match value.as_array().map(Vec::as_slice) {
            Some([red, green, blue]) => Some([number(red)?, number(green)?, number(blue)?]),
            Some([all]) => Some([number(all)?; 3]),
            _ => Some([number(value)?; 3]),
        })
    }
}
