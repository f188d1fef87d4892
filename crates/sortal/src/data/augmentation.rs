//! Random variants of a training picture.

use std::str::FromStr;

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result, Rng};

use super::raster::{Raster, turned};
use crate::words::quoted;

/// A change that must leave a picture's label true; only the user can know whether it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[non_exhaustive]
pub enum Augmentation {
    /// Left and right change places, half of the time.
    Flip,
    /// Top and bottom do.
    FlipVertical,
    /// From 70% of each side to all of it.
    Crop,
    /// By up to a tenth of each side.
    Shift,
    /// By up to 15°.
    Rotate,
    /// Brightness and contrast, by up to a quarter.
    Brightness,
    /// Each of red, green and blue, by up to 15%.
    Color,
    /// With a standard deviation of up to 0.05.
    Noise,
}

use Augmentation::*;

const NAMED: [(&str, Augmentation); 8] = [
    ("flip", Flip),
    ("flip-vertical", FlipVertical),
    ("crop", Crop),
    ("shift", Shift),
    ("rotate", Rotate),
    ("brightness", Brightness),
    ("color", Color),
    ("noise", Noise),
];

impl TryFrom<String> for Augmentation {
    type Error = String;

    fn try_from(name: String) -> std::result::Result<Self, String> {
        name.parse().map_err(|error: Error| format!("{error}; {}", error.remedy().unwrap_or_default()))
    }
}

impl Augmentation {
    pub(crate) fn names() -> Vec<&'static str> {
        NAMED.iter().map(|&(name, _)| name).collect()
    }

    pub fn name(self) -> &'static str {
        NAMED[self as usize].0
    }
}

impl FromStr for Augmentation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace("colour", "color");
        NAMED.iter().find(|(own, _)| *own == name).map(|&(_, kind)| kind).ok_or_else(|| {
            Error::input(format!("there is no augmentation called {}", quoted(text)))
                .help(format!("choose from {}", NAMED.map(|(name, _)| name).join(", ")))
        })
    }
}

/// A generator for what is done to one row, whichever thread does it.
pub fn row_rng(seed: u64, row: usize) -> Rng {
    let mut rng = Rng::seed_from_u64(seed);
    rng.set_stream(row as u64);
    rng
}

/// One draw of all the `changes` together.
pub fn variant(mut raster: Raster, changes: &[Augmentation], rng: &mut Rng) -> Raster {
    let mut up_to =
        |kind: Augmentation, most: f32| if changes.contains(&kind) { rng.random_range(-most..=most) } else { 0.0 };
    let zoom = 1.0 - up_to(Crop, 0.3).abs();
    let degrees = up_to(Rotate, 15.0);
    let axes = [(Flip, raster.shape.width as f32), (FlipVertical, raster.shape.height as f32)];
    // Whole pixels, so that a shift blurs nothing.
    let axes = axes.map(|(flip, len)| {
        (zoom.copysign(up_to(flip, 1.0)), up_to(Shift, len / 10.0).round() + up_to(Crop, len * (1.0 - zoom) / 2.0))
    });
    if changes.iter().any(|&change| change <= Rotate) {
        let [cos, sin] = turned([1.0, 0.0], degrees);
        raster = raster.warped(|[x, y]| {
            [axes[0].0 * (x * cos - y * sin) + axes[0].1, axes[1].0 * (x * sin + y * cos) + axes[1].1]
        });
    }
    if changes.contains(&Brightness) || changes.contains(&Color) {
        let gain = 1.0 + up_to(Brightness, 0.25);
        let is_coloured = raster.shape.channels > 1;
        let gains = [(); 3].map(|()| gain * if is_coloured { 1.0 + up_to(Color, 0.15) } else { 1.0 });
        raster = raster.with_contrast(1.0 + up_to(Brightness, 0.25)).mapped(|value, channel| value * gains[channel]);
    }
    let deviation = up_to(Noise, 0.05).abs();
    if deviation > 0.0 { raster.with_noise(deviation, rng) } else { raster }
}

#[cfg(test)]
mod tests {
    use sortal_nn::Shape;

    use super::*;

    #[test]
    fn each_change_changes_something_and_only_flips_mirror() {
        let ramps = (0..400).flat_map(|place| [(place % 20) as f32 / 25.0, (place / 20) as f32 / 25.0, 0.5]);
        let raster = Raster { shape: Shape { height: 20, width: 20, channels: 3 }, values: ramps.collect() };
        assert_eq!(variant(raster.clone(), &[], &mut row_rng(0, 0)).values, raster.values);
        for (name, kind) in NAMED {
            assert_eq!(kind.name(), name);
            let variants: Vec<_> =
                (0..40).map(|row| variant(raster.clone(), &[kind], &mut row_rng(0, row)).values).collect();
            assert!(variants.iter().filter(|&values| *values != raster.values).count() > 10, "{name}");
            assert!(variants.iter().flatten().all(|value| (0.0..=1.0).contains(value)), "{name}");
            let mirrored = |from: usize, to: usize| variants.iter().any(|values| values[from] > values[to]);
            assert_eq!(
                [mirrored(3 * 200, 3 * 219), mirrored(3 * 10 + 1, 3 * 390 + 1)],
                [kind == Flip, kind == FlipVertical]
            );
        }
    }
}
