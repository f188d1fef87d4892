//! Turns typed columns into the matrix that a model takes.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};
use sortal_core::{Context, Error, Result, parallel};

use super::categories::Levels;
use super::transform::Transform;
use super::writer::Writer;
use super::{Entries, Projection, Reduce};
use crate::data::concealed;
use crate::data::frame::{Column, Frame};
use crate::data::view::{ColumnView, View};
use crate::split::{Rows, Targets, Training};
use crate::stats::Contrast;

/// What a model wants its features to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// Comparable numbers without missing values.
    Scaled,
    /// Numbers as they are, categories as their number, and NaN for a missing value.
    Typed,
    /// As scaled, but dates count for nothing, since new rows always have new ones.
    Timeless,
}

/// Which descriptions of texts and pictures a model sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blocks {
    /// Terms, and each network's last layer.
    All,
    /// No text encoder, where there are terms.
    Terms,
    /// No terms, where there is a text encoder.
    LastLayer,
    /// The same with the networks' middle layers too.
    AllLayers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub blocks: Blocks,
    pub style: Style,
    /// The most terms in one vocabulary.
    pub max_terms: usize,
    pub reduce: Option<Reduce>,
    /// Whether categories become the class shares of their rows.
    pub encodes_targets: bool,
    /// Whether numbers get a periodic embedding.
    pub embeds_numbers: bool,
}

impl Plan {
    pub const fn new(style: Style, max_terms: usize) -> Self {
        Self { blocks: Blocks::All, style, max_terms, reduce: None, encodes_targets: false, embeds_numbers: false }
    }
}

/// What one column of a matrix holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FeatureKind {
    Number,
    /// How often something occurs.
    Count,
    /// A whole number below `levels`, of which `gap` stands for a missing value.
    Category {
        levels: usize,
        gap: Option<usize>,
    },
}

/// What a row has that training never saw.
#[derive(Clone, Copy)]
pub struct Unseen {
    /// 2 for each new category, and for each vocabulary the share of terms that are new.
    pub amount: f32,
    /// Whether the row is text alone, and has no known word.
    pub is_wordless: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoder {
    pub(super) transforms: Vec<Transform>,
    pub(super) projection: Option<Projection>,
}

impl Encoder {
    /// Returns the encoder with the features of the rows that it was fitted on. Where a transform has
    /// learned from their labels these are cross-fitted, and so differ from what [`Self::transform`] gives.
    pub fn fit_transform(training: &Rows<Training>, plan: Plan, context: &Context) -> Result<(Self, Matrix)> {
        context.check()?;
        let view = training.view();
        let columns: Vec<ColumnView> = view.columns().collect();
        let transforms = parallel::map(columns.iter(), |&column| Transform::fit(column, training, plan, context));
        let mut encoder = Self { transforms, projection: None };
        if encoder.width() == 0 {
            return Err(Error::input("no word or feature occurs often enough to learn from")
                .help("check that the text column is the right one"));
        }
        let mut writers = encoder.writers(&view).expect("the transforms were fitted on these columns");
        for ((writer, transform), ColumnView { column, rows }) in
            writers.iter_mut().zip(&encoder.transforms).zip(columns)
        {
            if let (Transform::TargetMeans(means), Column::Categories(categories)) = (transform, column) {
                *writer = writer.replaced_by(means.cross_fitted(categories, rows, training));
            }
        }
        let x = encoder.write(&writers, view.count());
        drop(writers);
        let Targets { labels, weights, .. } = training.targets();
        encoder.projection = plan.reduce.map(|reduce| reduce.fit(&x, labels, weights, context)).transpose()?;
        let x = encoder.project(x);
        Ok((encoder, x))
    }

    /// Puts a frame's vectors side by side, if it holds nothing that must be learned.
    pub fn frozen(view: &View) -> Option<Self> {
        let transform = |view: ColumnView| match view.column {
            Column::Vectors(vectors) => Some(Transform::Vectors { width: vectors.width(), scale: 1.0 }),
            _ => None,
        };
        Some(Self { projection: None, transforms: view.columns().map(transform).collect::<Option<_>>()? })
    }

    /// The number of features that each column gives, before any projection.
    pub fn column_widths(&self) -> impl Iterator<Item = usize> {
        self.transforms.iter().map(Transform::width)
    }

    /// Where each column's features lie, before any projection.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let span = |width: usize| {
            end += width;
            end - width..end
        };
        self.column_widths().map(span).collect()
    }

    /// Among a column's features: the place of a term by its hash, or of a sparse index.
    pub fn place(&self, column: usize, key: u64) -> Option<usize> {
        match &self.transforms[column] {
            Transform::Terms(vocabulary) => vocabulary.place(key).map(|place| place as usize),
            Transform::Sparse(indices) => indices.place(key as usize),
            _ => None,
        }
    }

    /// A linear function of the features of a column of vectors, as a weight and an offset for each of a vector's `len` values.
    pub fn on_vectors(&self, column: usize, weights: &[f64], len: usize) -> Option<[Vec<f64>; 2]> {
        match &self.transforms[column] {
            &Transform::Vectors { width, scale } => {
                let middle = std::iter::repeat_n(0.0, len - width);
                Some([middle.chain(weights.iter().map(|weight| weight * f64::from(scale))).collect(), vec![0.0; len]])
            }
            Transform::Layers(layers) => {
                let own = Vec::from_iter(
                    weights.iter().zip(&*layers.scales).map(|(weight, &scale)| weight * f64::from(scale)),
                );
                let offsets = own.iter().zip(&*layers.means).map(|(weight, &mean)| -weight * f64::from(mean)).collect();
                Some([own, offsets])
            }
            _ => None,
        }
    }

    pub fn uses(&self, column: usize) -> bool {
        !matches!(self.transforms[column], Transform::Unused)
    }

    /// The commonest single words of the columns that hold words, each with its feature.
    pub fn common_words(&self, hold_words: &[bool], limit: usize) -> Vec<(usize, &str)> {
        let mut words = Vec::new();
        let each = limit / hold_words.iter().filter(|&&holds| holds).count().max(1);
        for ((transform, span), holds_words) in self.transforms.iter().zip(self.spans()).zip(hold_words) {
            if let (Transform::Terms(vocabulary), true) = (transform, holds_words) {
                words.extend(
                    span.zip(vocabulary.terms())
                        .filter(|(_, term)| !term.contains(' ') && concealed::is_readable(term))
                        .take(each),
                );
            }
        }
        words
    }

    /// A linear function of its features, as one of the features before any projection.
    pub fn pulled_back(&self, contrast: Contrast) -> Contrast {
        self.projection.as_ref().map(|projection| projection.pulled_back(&contrast)).unwrap_or(contrast)
    }

    pub fn width(&self) -> usize {
        self.projection.as_ref().map_or_else(|| self.column_widths().sum(), Projection::outputs)
    }

    pub fn is_projected(&self) -> bool {
        self.projection.is_some()
    }

    /// The categories that it knows in a column.
    pub fn levels_of(&self, column: usize) -> Option<&Levels> {
        match &self.transforms[column] {
            Transform::OneHot(levels) | Transform::Code(levels) => Some(levels),
            Transform::TargetMeans(means) => Some(&means.levels),
            _ => None,
        }
    }

    pub fn encodes_targets(&self) -> bool {
        self.transforms.iter().any(|transform| matches!(transform, Transform::TargetMeans(_)))
    }

    /// For each feature that numbers categories, their names.
    pub fn levels(&self) -> foldhash::HashMap<usize, Vec<String>> {
        let starts = self.spans().into_iter().map(|span| span.start);
        let levels = |(transform, start): (&Transform, usize)| {
            if let Transform::Code(levels) = transform {
                Some((start, levels.names().map(String::from).collect()))
            } else {
                None
            }
        };
        self.transforms.iter().zip(starts).filter_map(levels).collect()
    }

    pub fn kinds(&self) -> Vec<FeatureKind> {
        if self.is_projected() {
            return vec![FeatureKind::Number; self.width()];
        }
        let kind = |transform: &Transform| match transform {
            Transform::Code(levels) => FeatureKind::Category { levels: levels.width(), gap: levels.missing_code() },
            Transform::Terms(_) => FeatureKind::Count,
            Transform::Sparse(indices) if indices.are_counts => FeatureKind::Count,
            _ => FeatureKind::Number,
        };
        self.transforms.iter().flat_map(|transform| std::iter::repeat_n(kind(transform), transform.width())).collect()
    }

    /// The name of each feature, given the name of each column.
    pub fn names(&self, columns: &[String]) -> Vec<String> {
        if self.is_projected() {
            return (1..=self.width()).map(|number| format!("component {number}")).collect();
        }
        self.transforms.iter().zip(columns).flat_map(|(transform, column)| transform.names(column)).collect()
    }

    /// How many terms from the training texts it keeps.
    pub fn terms(&self) -> usize {
        self.transforms.iter().filter(|transform| matches!(transform, Transform::Terms(_))).map(Transform::width).sum()
    }

    pub fn unseen(&self, view: &View) -> Vec<Unseen> {
        let is_text =
            self.transforms.iter().all(|transform| matches!(transform, Transform::Terms(_) | Transform::Unused))
                && self.terms() > 0;
        let mut unseen = vec![Unseen { amount: 0.0, is_wordless: is_text }; view.count()];
        for (transform, ColumnView { column, rows }) in self.transforms.iter().zip(view.columns()) {
            match (transform, column) {
                (Transform::OneHot(levels), Column::Categories(categories)) => {
                    let codes = levels.codes(categories);
                    unseen
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(unseen, &row)| unseen.amount += 2.0 * f32::from(codes.of(row).is_none()));
                }
                (Transform::Terms(vocabulary), Column::Terms(counts)) => {
                    let places = vocabulary.places_of(counts);
                    for (unseen, terms) in unseen.iter_mut().zip(rows.iter().map(|&row| counts.row(row))) {
                        let known = terms.iter().filter(|&&(code, _)| places[code as usize].is_some()).count();
                        unseen.amount += (terms.len() - known) as f32 / terms.len().max(1) as f32;
                        unseen.is_wordless &= known == 0 || !counts.are_words;
                    }
                }
                (Transform::Sparse(indices), Column::Sparse(matrix)) => {
                    for (unseen, &row) in unseen.iter_mut().zip(rows) {
                        let new = matrix.entries(row).filter(|&(index, _)| indices.place(index).is_none()).count();
                        unseen.amount += new as f32 / matrix.entries(row).count().max(1) as f32;
                    }
                }
                _ => {}
            }
        }
        unseen
    }

    /// Fails unless it can encode frames like this one.
    pub fn check(&self, frame: &Frame) -> Result<()> {
        let width = self.column_widths().sum();
        let projects = self.projection.as_ref().is_none_or(|projection| projection.fits(width));
        Error::unless_sound(
            self.writers(&frame.all()).is_some() && width > 0 && projects,
            "the features and the columns",
        )
    }

    fn writers<'a>(&'a self, view: &'a View) -> Option<Vec<Writer<'a>>> {
        if self.transforms.len() != view.columns().len() {
            return None;
        }
        self.transforms.iter().zip(view.columns()).map(|(transform, column)| Writer::new(transform, column)).collect()
    }

    /// The features of new rows.
    pub fn transform(&self, view: &View) -> Matrix {
        self.project(self.unprojected(view))
    }

    pub fn project(&self, x: Matrix) -> Matrix {
        self.projection.as_ref().map(|projection| projection.apply(&x)).unwrap_or(x)
    }

    pub fn unprojected(&self, view: &View) -> Matrix {
        self.write(&self.writers(view).expect("an encoder is checked against its extractor when loaded"), view.count())
    }

    fn write(&self, writers: &[Writer], rows: usize) -> Matrix {
        const BLOCK_ROWS: usize = 4096;
        const BLOCK_VALUES: usize = 1 << 13;
        let spans = self.spans();
        let fill = |position: usize, entries: &mut Entries| {
            entries.clear();
            for (writer, span) in writers.iter().zip(&spans) {
                let start = entries.len();
                writer.write(position, entries);
                entries[start..].iter_mut().for_each(|(place, _)| *place += span.start);
            }
        };
        let width = spans.last().map_or(0, |span| span.end);
        if width <= 256.max(8 * self.transforms.iter().map(Transform::filled).sum::<usize>()) {
            let mut dense = Dense::zeros(rows, width);
            // Column by column within a block that stays in cache, so that each kind of column has a loop of its own.
            let block_rows = (BLOCK_VALUES / width).clamp(8, 256);
            dense.values_mut().par_chunks_mut(block_rows * width).enumerate().for_each(|(block, out)| {
                let entries = &mut Entries::new();
                for (writer, span) in writers.iter().zip(&spans) {
                    let rows = out.chunks_exact_mut(width).map(|row| &mut row[span.clone()]);
                    writer.write_dense(block * block_rows, rows, entries);
                }
            });
            return Matrix::Dense(dense);
        }
        let mut sparse = Csr::new(width);
        for first in (0..rows).step_by(BLOCK_ROWS) {
            let mut filled = vec![Entries::new(); BLOCK_ROWS.min(rows - first)];
            filled.par_iter_mut().enumerate().for_each(|(index, entries)| fill(first + index, entries));
            filled.into_iter().for_each(|entries| sparse.push_row(entries));
        }
        Matrix::Sparse(sparse)
    }
}
