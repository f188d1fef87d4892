//! Turns typed columns into the matrix that a model takes.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};
use sortal_core::{Context, Error, Result};

use super::part::{Part, RowEncoder};
use super::{Entries, Projection, Reduce};
use crate::data::frame::{Column, Frame};
use crate::data::split::{Rows, Targets, Training};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub style: Style,
    /// The most terms in one vocabulary.
    pub max_terms: usize,
    pub reduce: Option<Reduce>,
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
    pub(super) parts: Vec<Part>,
    pub(super) projection: Option<Projection>,
}

impl Encoder {
    /// Returns the encoder with the features of the rows that it was fitted on.
    pub fn fit(training: &Rows<Training>, plan: Plan, context: &Context) -> Result<(Self, Matrix)> {
        context.check()?;
        let mut encoder = Self {
            projection: None,
            parts: training
                .frame()
                .columns
                .par_iter()
                .map(|column| Part::fit(column, training, plan, context))
                .collect(),
        };
        if encoder.width() == 0 {
            return Err(Error::input("no word or feature occurs often enough to learn from")
                .help("check that the text column is the right one"));
        }
        let x = encoder.encode(training.frame(), training.rows());
        let Targets { labels, weights, .. } = training.targets();
        encoder.projection = plan.reduce.map(|reduce| reduce.fit(&x, labels, weights, context)).transpose()?;
        let x = encoder.project(x);
        Ok((encoder, x))
    }

    /// Puts a frame's vectors side by side, if it holds nothing that must be learned.
    pub fn frozen(frame: &Frame) -> Option<Self> {
        let part = |column: &Column| match column {
            Column::Vectors(vectors) => Some(Part::Vectors { width: vectors.cols(), scale: 1.0 }),
            _ => None,
        };
        Some(Self { projection: None, parts: frame.columns.iter().map(part).collect::<Option<_>>()? })
    }

    /// The number of features that each column gives, before any projection.
    pub fn column_widths(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(Part::width)
    }

    /// Where each column's features lie, before any projection.
    pub fn spans(&self) -> Vec<Range<usize>> {
        self.column_widths().scan(0, |next, width| Some(std::mem::replace(next, *next + width)..*next)).collect()
    }

    /// Among a column's features: the place of a term by its hash, or of a sparse index.
    pub fn place(&self, column: usize, key: u64) -> Option<usize> {
        match &self.parts[column] {
            Part::Terms(vocabulary) => vocabulary.place(key).map(|place| place as usize),
            Part::Sparse(indices) => indices.place(key as usize),
            _ => None,
        }
    }

    /// What a column of vectors is multiplied by.
    pub fn vector_scale(&self, column: usize) -> Option<f64> {
        if let Part::Vectors { scale, .. } = self.parts[column] { Some(scale.into()) } else { None }
    }

    /// The commonest single words of the columns that hold words, each with its feature.
    pub fn common_words(&self, hold_words: &[bool], limit: usize) -> Vec<(usize, &str)> {
        let (mut words, each) = (Vec::new(), limit / hold_words.iter().filter(|&&holds| holds).count().max(1));
        for ((part, span), holds_words) in self.parts.iter().zip(self.spans()).zip(hold_words) {
            if let (Part::Terms(vocabulary), true) = (part, holds_words) {
                words.extend(span.zip(vocabulary.terms()).filter(|(_, term)| !term.contains(' ')).take(each));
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

    /// For each feature that numbers categories, their names.
    pub fn levels(&self) -> foldhash::HashMap<usize, Vec<String>> {
        let starts = self.spans().into_iter().map(|span| span.start);
        let levels = |(part, start): (&Part, usize)| {
            if let Part::Code(levels) = part { Some((start, levels.names().map(String::from).collect())) } else { None }
        };
        self.parts.iter().zip(starts).filter_map(levels).collect()
    }

    pub fn kinds(&self) -> Vec<FeatureKind> {
        if self.is_projected() {
            return vec![FeatureKind::Number; self.width()];
        }
        let kind = |part: &Part| match part {
            Part::Code(levels) => FeatureKind::Category { levels: levels.width(), gap: levels.missing_code() },
            Part::Terms(_) => FeatureKind::Count,
            Part::Sparse(indices) if indices.are_counts => FeatureKind::Count,
            _ => FeatureKind::Number,
        };
        self.parts.iter().flat_map(|part| std::iter::repeat_n(kind(part), part.width())).collect()
    }

    /// The name of each feature, given the name of each column.
    pub fn names(&self, columns: &[String]) -> Vec<String> {
        if self.is_projected() {
            return (1..=self.width()).map(|number| format!("component {number}")).collect();
        }
        self.parts.iter().zip(columns).flat_map(|(part, column)| part.names(column)).collect()
    }

    /// How many terms from the training texts it keeps.
    pub fn terms(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Terms(_))).map(Part::width).sum()
    }

    pub fn unseen(&self, frame: &Frame, rows: &[usize]) -> Vec<Unseen> {
        let is_text = self.parts.iter().all(|part| matches!(part, Part::Terms(_) | Part::Unused)) && self.terms() > 0;
        let mut unseen = vec![Unseen { amount: 0.0, is_wordless: is_text }; rows.len()];
        for pair in self.parts.iter().zip(&frame.columns) {
            match pair {
                (Part::OneHot(levels), Column::Categories(categories)) => {
                    let number = levels.numberer(categories);
                    unseen
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(unseen, &row)| unseen.amount += 2.0 * f32::from(number(row).is_none()));
                }
                (Part::Terms(vocabulary), Column::Terms(counts)) => {
                    let places = vocabulary.places_of(counts);
                    for (unseen, terms) in unseen.iter_mut().zip(rows.iter().map(|&row| counts.row(row))) {
                        let known = terms.iter().filter(|&&(code, _)| places[code as usize].is_some()).count();
                        unseen.amount += (terms.len() - known) as f32 / terms.len().max(1) as f32;
                        unseen.is_wordless &= known == 0 || !counts.are_words;
                    }
                }
                (Part::Sparse(indices), Column::Sparse(matrix)) => {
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
        Error::unless_sound(self.row_encoders(frame).is_some() && width > 0 && projects, "the features and the columns")
    }

    fn row_encoders<'a>(&'a self, frame: &'a Frame) -> Option<Vec<(usize, RowEncoder<'a>)>> {
        let encoders =
            self.parts.iter().zip(&frame.columns).map(|(part, column)| Some((part.width(), part.encoder(column)?)));
        (self.parts.len() == frame.columns.len()).then(|| encoders.collect())?
    }

    pub fn encode(&self, frame: &Frame, rows: &[usize]) -> Matrix {
        self.project(self.unprojected(frame, rows))
    }

    pub fn project(&self, x: Matrix) -> Matrix {
        self.projection.as_ref().map(|projection| projection.apply(&x)).unwrap_or(x)
    }

    pub fn unprojected(&self, frame: &Frame, rows: &[usize]) -> Matrix {
        const BLOCK_ROWS: usize = 4096;
        let encoders = self.row_encoders(frame).expect("an encoder is checked against its extractor when loaded");
        let fill = |row: usize, entries: &mut Entries| {
            entries.clear();
            let mut offset = 0;
            for (width, encode) in &encoders {
                let start = entries.len();
                encode(row, entries);
                entries[start..].iter_mut().for_each(|(place, _)| *place += offset);
                offset += width;
            }
        };
        let width: usize = self.column_widths().sum();
        if width <= 256.max(8 * self.parts.iter().map(Part::filled).sum::<usize>()) {
            let mut dense = Dense::zeros(rows.len(), width);
            dense.values_mut().par_chunks_mut(width).zip(rows).for_each_init(Entries::new, |entries, (out, &row)| {
                fill(row, entries);
                entries.iter().for_each(|&(place, value)| out[place] = value);
            });
            return Matrix::Dense(dense);
        }
        let mut sparse = Csr::new(width);
        for block in rows.chunks(BLOCK_ROWS) {
            let mut filled = vec![Entries::new(); block.len()];
            filled.par_iter_mut().zip(block).for_each(|(entries, &row)| fill(row, entries));
            filled.into_iter().for_each(|entries| sparse.push_row(entries));
        }
        Matrix::Sparse(sparse)
    }
}
