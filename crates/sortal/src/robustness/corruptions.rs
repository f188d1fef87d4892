//! Damage that happens by accident.

use rand::RngExt;
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Result, Rng, normal};

use crate::data::augmentation::row_rng;
use crate::data::frame::{Column, Frame};
use crate::data::raster::{Raster, turned};

use super::Stressor;
use crate::data::cell;
use crate::data::schema::Kind;
use crate::features::Extractor;
use crate::split::Rows;

/// A kind of damage at a few strengths, the mildest first.
pub struct Corruption<Apply> {
    pub name: &'static str,
    pub unit: &'static str,
    pub strengths: [f64; 3],
    pub apply: Apply,
}

type OfPicture = fn(Raster, f32, &mut Rng) -> Result<Raster>;

fn either_way(amount: f32, rng: &mut Rng) -> f32 {
    if rng.random() { amount } else { -amount }
}

pub const OF_PICTURES: [Corruption<OfPicture>; 7] = [
    Corruption {
        name: "noise",
        unit: "standard deviation",
        strengths: [0.04, 0.1, 0.2],
        apply: |raster, deviation, rng| Ok(raster.with_noise(deviation, rng)),
    },
    Corruption {
        name: "blur",
        unit: "share of the side",
        strengths: [0.015, 0.03, 0.06],
        apply: |raster, share, _| {
            let deviation = share * raster.shorter_side();
            Ok(raster.blurred(deviation))
        },
    },
    Corruption {
        name: "brightness",
        unit: "added or taken",
        strengths: [0.1, 0.25, 0.4],
        apply: |raster, amount, rng| {
            let amount = either_way(amount, rng);
            Ok(raster.mapped(|value, _| value + amount))
        },
    },
    Corruption {
        name: "contrast",
        unit: "share lost",
        strengths: [0.3, 0.6, 0.85],
        apply: |raster, lost, _| Ok(raster.with_contrast(1.0 - lost)),
    },
    Corruption {
        name: "jpeg",
        unit: "100 less the quality",
        strengths: [50.0, 80.0, 95.0],
        apply: |raster, loss, _| raster.compressed(100 - loss as u8),
    },
    Corruption {
        name: "rotation",
        unit: "degrees",
        strengths: [10.0, 25.0, 45.0],
        apply: |raster, degrees, rng| {
            let degrees = either_way(degrees, rng);
            Ok(raster.warped(|point| turned(point, degrees)))
        },
    },
    Corruption {
        name: "occlusion",
        unit: "share covered",
        strengths: [0.1, 0.25, 0.5],
        apply: |raster, share, rng| Ok(raster.occluded(share, rng.random())),
    },
];

#[derive(Clone, Copy, PartialEq)]
pub enum OfCells {
    Noise,
    Missing,
    Typos,
}

pub const OF_CELLS: [Corruption<OfCells>; 3] = [
    Corruption { name: "number-noise", unit: "standard deviations", strengths: [0.1, 0.3, 1.0], apply: OfCells::Noise },
    Corruption { name: "missing", unit: "share of cells", strengths: [0.1, 0.25, 0.5], apply: OfCells::Missing },
    Corruption { name: "typos", unit: "share of letters", strengths: [0.02, 0.05, 0.15], apply: OfCells::Typos },
];

/// Those that the model's columns can suffer. Where there are no pictures, noise in numbers is just noise.
pub fn of_cells(extractor: &Extractor) -> Vec<Corruption<OfCells>> {
    let mut suitable = Vec::new();
    for mut corruption in OF_CELLS {
        let can_suffer = |kind: Kind| match corruption.apply {
            OfCells::Noise => matches!(kind, Kind::Number | Kind::Sparse),
            OfCells::Missing => !matches!(kind, Kind::Text | Kind::Picture),
            OfCells::Typos => kind == Kind::Text,
        };
        if extractor.fields().any(|field| can_suffer(field.kind)) {
            if corruption.apply == OfCells::Noise && !extractor.reads_pictures() {
                corruption.name = "noise";
            }
            suitable.push(corruption);
        }
    }
    suitable
}

impl Stressor<'_> {
    /// The features of some rows, damaged.
    pub(super) fn corrupted<Role: Sync>(
        &self,
        rows: &Rows<Role>,
        (kind, strength): (OfCells, f64),
        rng: &mut Rng,
    ) -> Result<Frame> {
        let mut frame = rows.view().to_frame();
        let is_lost = |rng: &mut Rng| kind == OfCells::Missing && rng.random_bool(strength);
        let noise = |rng: &mut Rng| if kind == OfCells::Noise { strength * f64::from(normal(rng)) } else { 0.0 };
        for (place, column) in frame.columns.iter_mut().enumerate() {
            match column {
                Column::Numbers(values) | Column::Dates(values) => {
                    let deviation = self.novelty.detector.space.deviation(place);
                    std::sync::Arc::make_mut(values).iter_mut().for_each(|value| {
                        *value = if is_lost(rng) { f64::NAN } else { *value + deviation * noise(rng) }
                    });
                }
                Column::Categories(own) => {
                    *own = (0..rows.count()).map(|row| if is_lost(rng) { "" } else { own.name(row) }).collect()
                }
                // Zeros stay zeros, so the noise is a share of each value.
                Column::Sparse(own) => {
                    let mut damaged = Csr::new(own.cols());
                    for row in 0..rows.count() {
                        let entries: Vec<_> = own.entries(row).filter(|_| !is_lost(rng)).collect();
                        damaged.push_row(entries.into_iter().map(|(col, value)| (col, value * (1.0 + noise(rng)))));
                    }
                    *own = damaged.into();
                }
                _ => {}
            }
        }
        let origin = rows.origin();
        if let Some(table) = origin.data().table().filter(|_| kind == OfCells::Typos) {
            for (input, place) in self.predictor.extractor.inputs_in(table)? {
                if input.field.kind != Kind::Text {
                    continue;
                }
                let seed = rng.random();
                let text =
                    |index: usize| with_typos(&origin.cell(index, place), strength, &mut row_rng(seed, index)).into();
                let damaged = input.featurisers.iter().filter_map(|featuriser| featuriser.of_texts(rows.count(), text));
                frame.columns.splice(input.columns, damaged);
            }
        }
        Ok(frame)
    }
}

/// A `share` of the letters is dropped, doubled, swapped with the next, or replaced by another of the text.
fn with_typos(text: &str, share: f64, rng: &mut Rng) -> String {
    let letters: Vec<char> = text.chars().filter(|sign| sign.is_alphanumeric()).collect();
    let mut typed = String::new();
    let mut signs = text.chars().filter(|_| !cell::is_missing(text));
    while let Some(sign) = signs.next() {
        match (sign.is_alphanumeric() && rng.random_bool(share)).then(|| rng.random_range(0..4)) {
            None => typed.push(sign),
            Some(0) => {}
            Some(1) => typed.extend([sign; 2]),
            Some(2) => typed.extend(signs.next().into_iter().chain([sign])),
            Some(_) => typed.push(letters[rng.random_range(0..letters.len())]),
        }
    }
    typed
}
