//! A transform at work on one column.

use sortal_core::matrix::{Csr, Dense, Design};

use super::Entries;
use super::calendar::Calendar;
use super::categories::Codes;
use super::codebook;
use super::layers::Layers;
use super::numbers::Scaler;
use super::periodic::Periodic;
use super::sparse::Indices;
use super::target_means::TargetMeans;
use super::transform::Transform;
use super::vocabulary::Vocabulary;
use crate::data::frame::{Column, Descriptors, TermCounts};
use crate::data::vectors::Vectors;
use crate::data::view::ColumnView;
use crate::optim::kmeans::Centres;

/// Writes the features of each row of a column's view.
pub struct Writer<'a> {
    rows: &'a [usize],
    source: Source<'a>,
}

/// A transform with its column, and with whatever must be looked up only once for that column.
enum Source<'a> {
    Scaled(&'a Scaler, &'a [f64]),
    Periodic(&'a Periodic, &'a [f64]),
    Number {
        origin: f64,
        numbers: &'a [f64],
    },
    OneHot(Codes<'a>),
    Code(Codes<'a>),
    TargetMeans(&'a TargetMeans, Codes<'a>),
    /// The features themselves, by position.
    CrossFitted(Vec<Vec<f32>>),
    Terms(&'a Vocabulary, &'a TermCounts, Vec<Option<u32>>),
    Dates(&'a Calendar, &'a [f64]),
    Sparse(&'a Indices, &'a Csr<f64>),
    Unused,
    VisualWords {
        centres: Centres,
        words: usize,
        descriptors: &'a Descriptors,
    },
    Vectors {
        scale: f32,
        vectors: &'a Vectors,
    },
    Layers(&'a Layers, &'a Dense<f32>),
}

impl<'a> Writer<'a> {
    /// `None` if the column is not of the kind that the transform was fitted on, or the transform is not sound.
    pub fn new(transform: &'a Transform, ColumnView { column, rows }: ColumnView<'a>) -> Option<Self> {
        let source = match (transform, column) {
            (Transform::Scaled(scaler), Column::Numbers(numbers)) => Source::Scaled(scaler, numbers),
            (Transform::Periodic(embedding), Column::Numbers(numbers)) => Source::Periodic(embedding, numbers),
            (&Transform::Number { origin }, Column::Numbers(numbers)) => Source::Number { origin, numbers },
            (Transform::OneHot(levels), Column::Categories(categories)) => Source::OneHot(levels.codes(categories)),
            (Transform::Code(levels), Column::Categories(categories)) => Source::Code(levels.codes(categories)),
            (Transform::TargetMeans(means), Column::Categories(categories)) if means.is_sound() => {
                Source::TargetMeans(means, means.levels.codes(categories))
            }
            (Transform::Terms(vocabulary), Column::Terms(counts)) if vocabulary.is_sound() => {
                Source::Terms(vocabulary, counts, vocabulary.places_of(counts))
            }
            (Transform::Dates(calendar), Column::Dates(dates)) => Source::Dates(calendar, dates),
            (Transform::Sparse(indices), Column::Sparse(matrix)) if indices.is_sound() => {
                Source::Sparse(indices, matrix)
            }
            (Transform::Unused, _) => Source::Unused,
            (Transform::VisualWords(codebook), Column::Descriptors(descriptors)) if codebook.is_sound() => {
                Source::VisualWords { centres: codebook.centres(), words: codebook.width(), descriptors }
            }
            (&Transform::Vectors { width, scale }, Column::Vectors(vectors)) if width == vectors.width() => {
                Source::Vectors { scale, vectors }
            }
            (Transform::Layers(layers), Column::Vectors(Vectors { values, .. }))
                if [layers.means.len(), layers.scales.len()] == [values.cols(); 2] =>
            {
                Source::Layers(layers, values)
            }
            _ => return None,
        };
        Some(Self { rows, source })
    }

    /// One that writes `features`, which has a row for each of its own.
    pub fn replaced_by(&self, features: Vec<Vec<f32>>) -> Self {
        Self { rows: self.rows, source: Source::CrossFitted(features) }
    }

    /// Fills the rows from position `first` on, which hold zeros. `entries` is room to work in.
    pub fn write_dense<'b>(&self, first: usize, out: impl Iterator<Item = &'b mut [f32]>, entries: &mut Entries) {
        let rows = &self.rows[first..];
        match &self.source {
            Source::Scaled(scaler, numbers) => {
                for (out, &row) in out.zip(rows) {
                    scaler.feature(numbers[row]).into_iter().for_each(|(place, value)| out[place] = value);
                }
            }
            Source::Vectors { scale, vectors } => {
                for (out, &row) in out.zip(rows) {
                    out.iter_mut().zip(vectors.last(row)).for_each(|(out, value)| *out = value * scale);
                }
            }
            Source::Layers(layers, vectors) => {
                for (out, &row) in out.zip(rows) {
                    out.iter_mut().zip(layers.features(vectors.row(row))).for_each(|(out, value)| *out = value);
                }
            }
            _ => {
                for (out, position) in out.zip(first..) {
                    self.write(position, entries);
                    entries.drain(..).for_each(|(place, value)| out[place] = value);
                }
            }
        }
    }

    pub fn write(&self, position: usize, entries: &mut Entries) {
        let row = self.rows[position];
        match &self.source {
            Source::Scaled(scaler, numbers) => entries.extend(scaler.feature(numbers[row])),
            Source::Periodic(embedding, numbers) => embedding.encode(numbers[row], entries),
            Source::Number { origin, numbers } => entries.push((0, squeezed(numbers[row] - origin))),
            Source::OneHot(codes) => entries.extend(codes.of(row).map(|level| (level, 1.0))),
            Source::Code(codes) => entries.push((0, codes.of(row).map_or(f32::NAN, |level| level as f32))),
            Source::TargetMeans(means, codes) => entries.extend(means.of(codes.of(row)).iter().copied().enumerate()),
            Source::CrossFitted(features) => entries.extend(features[position].iter().copied().enumerate()),
            Source::Terms(vocabulary, counts, places) => vocabulary.encode(counts.row(row), places, entries),
            Source::Dates(calendar, dates) => calendar.encode(dates[row], entries),
            Source::Sparse(indices, matrix) => indices.encode(matrix, row, entries),
            Source::Unused => {}
            Source::Layers(layers, vectors) => entries.extend(layers.features(vectors.row(row)).enumerate()),
            Source::VisualWords { centres, words, descriptors } => {
                codebook::encode(centres, *words, descriptors.row(row), entries)
            }
            Source::Vectors { scale, vectors } => {
                entries.extend(vectors.last(row).iter().map(|value| value * scale).enumerate())
            }
        }
    }
}

/// Keeps the order of numbers whose squares f32 could not hold.
fn squeezed(number: f64) -> f32 {
    const LARGE: f64 = 1e18;
    let excess = number.abs() / LARGE;
    (if excess > 1.0 { number.signum() * LARGE * (1.0 + excess.ln() / 16.0) } else { number }) as f32
}
