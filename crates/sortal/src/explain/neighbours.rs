//! Finds the training examples nearest to an input without keeping their contents. Each example is
//! a string of bits: on which side of some random planes it lies. Its distance from an input is how
//! far the input would have to move to cross the planes that part them (Gordo et al., 2014).

use rand::RngExt;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::Packed;
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Error, Result, Tensor, parallel};
use xxhash_rust::xxh3::xxh3_64;

use crate::data::view::View;
use crate::features::Space;
use crate::split::{Rows, Training};

pub const MAX_EXAMPLES: usize = 10_000;
/// One byte for each feature, within these bounds.
const BYTES: [usize; 2] = [8, 64];
/// Follows each place and each label. No path holds it.
const END: char = '\0';

#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprints {
    /// Where each plane lies along its direction.
    offsets: Tensor<f32>,
    /// One row per example.
    bits: Tensor<u8>,
    /// UTF-8: each example's place, then its label.
    names: Tensor<u8>,
}

/// A training example, and where it is within the training data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Neighbour {
    pub place: String,
    pub label: String,
}

/// A row whose file name or line is that of a training example.
#[derive(Clone, Copy)]
pub struct Namesake {
    pub position: usize,
    example: usize,
}

fn bits<'a>(along: &'a [f32], offsets: &'a [f32]) -> impl Iterator<Item = u8> + 'a {
    let byte =
        |(values, offsets): (&[f32], &[f32])| (0..8).map(|bit| u8::from(values[bit] > offsets[bit]) << bit).sum();
    along.chunks(8).zip(offsets.chunks(8)).map(byte)
}

/// Each point along each of `planes` directions, which follow from a hash and so need not be stored.
fn projected(points: &Dense<f32>, planes: usize) -> Dense<f32> {
    let entry = |place: usize| (xxh3_64(&(place as u64).to_le_bytes()) >> 40) as f32 / (1 << 23) as f32 - 1.0;
    let directions: Vec<f32> = (0..planes * points.cols()).map(entry).collect();
    Dense::new(points.rows(), planes, Packed::from_columns(&directions, points.cols()).product(points.values()))
}

impl Fingerprints {
    /// `name` gives the place and the label of the example at an index of `examples`.
    pub fn new(
        examples: &Rows<Training>,
        space: &Space,
        name: impl Fn(usize) -> [String; 2],
        context: &Context,
    ) -> Self {
        let bytes = space.width().clamp(BYTES[0], BYTES[1]);
        let rng = &mut context.rng("fingerprints");
        let along = projected(&space.points(&examples.view()), 8 * bytes);
        let between_two = |plane: usize| {
            let [a, b] = [(); 2].map(|()| along.row(rng.random_range(0..along.rows()))[plane]);
            a.midpoint(b).clamp(-1e30, 1e30)
        };
        let offsets: Vec<f32> = (0..8 * bytes).map(between_two).collect();
        let bits = along.iter_rows().flat_map(|row| bits(row, &offsets)).collect();
        let names: String =
            (0..examples.count()).flat_map(name).map(|name| format!("{}{END}", name.replace(END, " "))).collect();
        Self {
            bits: Tensor::new(&[examples.count(), bytes], bits),
            offsets: offsets.into(),
            names: names.into_bytes().into(),
        }
    }

    pub fn examples(&self) -> usize {
        self.bits.shape()[0]
    }

    fn names(&self) -> Vec<&str> {
        str::from_utf8(&self.names).unwrap_or_default().split_terminator(END).collect()
    }

    pub fn check(&self) -> Result<()> {
        let fits = matches!(*self.bits.shape(), [examples, bytes @ 1..=64] if 8 * bytes == self.offsets.len() && 2 * examples == self.names().len());
        Error::unless_sound(fits, "the fingerprints of the examples")
    }

    /// Among rows at these places.
    pub fn namesakes(&self, places_of_rows: impl Iterator<Item = String>) -> Vec<Namesake> {
        let places = self.names().into_iter().step_by(2).zip(0..);
        // The `train` folder of a split set may also be given on its own.
        let below = places.clone().filter_map(|(place, example)| Some((place.split_once('/')?.1, example)));
        let by_place: foldhash::HashMap<&str, usize> = below.chain(places).collect();
        places_of_rows
            .enumerate()
            .filter_map(|(position, place)| Some(Namesake { position, example: *by_place.get(place.as_str())? }))
            .collect()
    }

    /// Whether the rows are their namesakes: nearly all have its fingerprint, and most lack another's.
    pub fn are_same(&self, space: &Space, view: &View, namesakes: &[Namesake]) -> bool {
        let rows: Vec<usize> = namesakes.iter().map(|it| it.position).collect();
        let along = projected(&space.points(&view.select(&rows)), self.offsets.len());
        let bytes = self.offsets.len() / 8;
        let matches = |shift: usize| {
            let is_match = |(index, along): &(usize, &[f32])| {
                let stored = &self.bits[namesakes[(index + shift) % rows.len()].example * bytes..];
                // Another processor's rounding may flip a bit.
                bits(along, &self.offsets).zip(stored).map(|(own, stored)| (own ^ stored).count_ones()).sum::<u32>()
                    <= 1
            };
            along.iter_rows().enumerate().filter(is_match).count()
        };
        10 * matches(0) >= 9 * rows.len() && (rows.len() == 1 || 2 * matches(rows.len() / 2) <= rows.len())
    }

    /// For each row, its `count` nearest examples, nearest first.
    pub fn nearest(&self, space: &Space, view: &View, count: usize) -> Vec<Vec<Neighbour>> {
        let along = projected(&space.points(view), self.offsets.len());
        let names = self.names();
        let search = |along: &[f32]| {
            // For each byte of a fingerprint, what each of its 256 values adds to the distance.
            let table = |(values, offsets): (&[f32], &[f32])| -> [f32; 256] {
                let crossing = |byte: usize, bit: usize| {
                    let gap = values[bit] - offsets[bit];
                    if (gap > 0.0) == (byte >> bit & 1 == 1) { 0.0 } else { gap.abs() }
                };
                std::array::from_fn(|byte| (0..8).map(|bit| crossing(byte, bit)).sum())
            };
            let tables: Vec<[f32; 256]> = along.chunks(8).zip(self.offsets.chunks(8)).map(table).collect();
            let distance =
                |bits: &[u8]| bits.iter().zip(&tables).map(|(&byte, table)| table[byte as usize]).sum::<f32>();
            let mut found: Vec<(f32, usize)> = self.bits.chunks(tables.len()).map(distance).zip(0..).collect();
            let order = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            if found.len() > count {
                found.select_nth_unstable_by(count, order);
                found.truncate(count);
            }
            found.sort_by(order);
            found
                .iter()
                .map(|&(_, at)| Neighbour { place: names[2 * at].into(), label: names[2 * at + 1].into() })
                .collect()
        };
        parallel::map(along.values().chunks(along.cols()), search)
    }
}
