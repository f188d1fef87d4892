//! Damage that happens by accident.

use rand::RngExt;
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Result, Rng, normal};

use crate::data::Data;
use crate::data::augmentation::row_rng;
use crate::data::frame::{Column, Frame};
use crate::data::raster::{Raster, turned};
use crate::data::schema::Kind;
use crate::data::{Inputs, cell};
use crate::features::Extractor;
use crate::pipeline::Model;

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

/// Those that the model's columns can suffer. Beside pictures, noise in numbers has a name of its own.
pub fn of_cells(extractor: &Extractor) -> Vec<Corruption<OfCells>> {
    let has = |nouns: &[&str]| extractor.fields().iter().any(|field| nouns.contains(&field.kind.noun()));
    let noise = if extractor.reads_pictures() { "number-noise" } else { "noise" };
    [
        (
            has(&["number", "sparse"]),
            Corruption { name: noise, unit: "standard deviations", strengths: [0.1, 0.3, 1.0], apply: OfCells::Noise },
        ),
        (
            has(&["number", "sparse", "category", "date"]),
            Corruption {
                name: "missing",
                unit: "share of cells",
                strengths: [0.1, 0.25, 0.5],
                apply: OfCells::Missing,
            },
        ),
        (
            has(&["text"]),
            Corruption {
                name: "typos",
                unit: "share of letters",
                strengths: [0.02, 0.05, 0.15],
                apply: OfCells::Typos,
            },
        ),
    ]
    .into_iter()
    .filter_map(|(suits, corruption)| suits.then_some(corruption))
    .collect()
}

impl Model {
    /// Some rows of the data's `frame`, damaged.
    pub(super) fn corrupted(
        &self,
        data: &Data,
        frame: &Frame,
        rows: &[usize],
        (kind, strength): (OfCells, f64),
        rng: &mut Rng,
    ) -> Result<Frame> {
        let mut frame = frame.select(rows);
        let is_lost = |rng: &mut Rng| kind == OfCells::Missing && rng.random_bool(strength);
        let noise = |rng: &mut Rng| if kind == OfCells::Noise { strength * f64::from(normal(rng)) } else { 0.0 };
        for (place, column) in frame.columns.iter_mut().enumerate() {
            match column {
                Column::Numbers(values) | Column::Dates(values) => {
                    let deviation = self.detector.space.deviation(place);
                    std::sync::Arc::make_mut(values).iter_mut().for_each(|value| {
                        *value = if is_lost(rng) { f64::NAN } else { *value + deviation * noise(rng) }
                    });
                }
                Column::Categories(own) => {
                    *own = (0..rows.len()).map(|row| if is_lost(rng) { "" } else { own.name(row) }).collect()
                }
                // Zeros stay zeros, so the noise is a share of each value.
                Column::Sparse(own) => {
                    let mut damaged = Csr::new(own.cols());
                    for row in 0..rows.len() {
                        let entries: Vec<_> = own.entries(row).filter(|_| !is_lost(rng)).collect();
                        damaged.push_row(entries.into_iter().map(|(col, value)| (col, value * (1.0 + noise(rng)))));
                    }
                    *own = damaged.into();
                }
                _ => {}
            }
        }
        if let (OfCells::Typos, Extractor::Table(maps), Inputs::Table(table)) = (kind, &self.extractor, &data.inputs) {
            let mut columns = frame.columns.iter_mut();
            for field in &maps.fields {
                let own: Vec<&mut Column> = columns.by_ref().take(maps.maps(field).len()).collect();
                if field.kind == Kind::Text {
                    let (raw, seed) = (&table.columns[table.find(&field.name)?], rng.random());
                    let text =
                        |index: usize| with_typos(&raw.text(rows[index]), strength, &mut row_rng(seed, index)).into();
                    own.into_iter()
                        .zip(&maps.tokenizers)
                        .for_each(|(column, it)| *column = Column::Terms(it.count(rows.len(), text)));
                }
            }
        }
        Ok(frame)
    }
}

/// A `share` of the letters is dropped, doubled, swapped with the next, or replaced by another of the text.
fn with_typos(text: &str, share: f64, rng: &mut Rng) -> String {
    let letters: Vec<char> = text.chars().filter(|sign| sign.is_alphanumeric()).collect();
    let (mut typed, mut signs) = (String::new(), text.chars().filter(|_| !cell::is_missing(text)));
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
