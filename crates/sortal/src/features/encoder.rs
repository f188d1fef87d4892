//! Turns typed columns into the matrix that a model takes.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};
use sortal_core::{Context, Error, Result};

use super::Entries;
use super::categories::Levels;
use super::codebook::Codebook;
use super::numbers::Scaler;
use super::vocabulary::Vocabulary;
use super::{Projection, Reduce};
use crate::data::frame::{Column, Frame};
use crate::data::split::{Rows, Training, Truth};
use crate::stats::Moments;

const MAX_ONE_HOT: usize = 10_000;
/// A tree's bins hold a category's number in one byte.
const MAX_CODES: usize = 255;

/// What a model wants its features to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// Comparable numbers without gaps.
    Scaled,
    /// Numbers as they are, categories as their number, and NaN for a gap.
    Typed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub style: Style,
    /// The most terms in one vocabulary.
    pub max_terms: usize,
    pub reduce: Option<Reduce>,
}

/// What one column of a matrix holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// What was learned about one column.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Part {
    Scaled(Scaler),
    /// Less `origin`, where f32 could not tell the values apart otherwise.
    Number {
        origin: f64,
    },
    OneHot(Levels),
    Code(Levels),
    Terms(Vocabulary),
    VisualWords(Codebook),
    Vectors {
        width: usize,
        scale: f32,
    },
}

type RowEncoder<'a> = Box<dyn Fn(usize, &mut Entries) + Sync + 'a>;

impl Part {
    fn fit(column: &Column, training: &Rows<Training>, plan: Plan, context: &Context) -> Self {
        let (rows, weights) = (training.rows(), &training.truth().weights[..]);
        match (column, plan.style) {
            (Column::Numbers(numbers), Style::Scaled) => Self::Scaled(Scaler::fit(numbers, rows, weights)),
            (Column::Numbers(numbers), Style::Typed) => {
                let Scaler { mean, scale, .. } = Scaler::fit(numbers, rows, weights);
                Self::Number { origin: if mean.abs() * scale > 1e4 { mean } else { 0.0 } }
            }
            (Column::Categories(categories), Style::Scaled) => {
                Self::OneHot(Levels::fit(categories, rows, MAX_ONE_HOT.min(plan.max_terms)))
            }
            (Column::Categories(categories), Style::Typed) => Self::Code(Levels::fit(categories, rows, MAX_CODES)),
            (Column::Terms(counts), _) => Self::Terms(Vocabulary::fit(counts, rows, weights, plan.max_terms)),
            (Column::Descriptors(descriptors), _) => Self::VisualWords(Codebook::fit(descriptors, rows, context)),
            (Column::Vectors(vectors), _) => {
                let is_alone = training.frame().columns.len() == 1;
                Self::Vectors {
                    width: vectors.cols(),
                    scale: if is_alone { 1.0 } else { unit_variance_scale(vectors, rows, weights) },
                }
            }
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Scaled(scaler) => scaler.width(),
            Self::Number { .. } | Self::Code(_) => 1,
            Self::OneHot(levels) => levels.width(),
            Self::Terms(vocabulary) => vocabulary.width(),
            Self::VisualWords(codebook) => codebook.width(),
            Self::Vectors { width, .. } => *width,
        }
    }

    /// About how many of its features are not zero in a row.
    fn filled(&self) -> usize {
        match self {
            Self::OneHot(_) => 1,
            Self::Terms(vocabulary) => vocabulary.width().min(30),
            _ => self.width(),
        }
    }

    /// `None` if the column is not of the kind that this part was fitted on.
    fn encoder<'a>(&'a self, column: &'a Column) -> Option<RowEncoder<'a>> {
        Some(match (self, column) {
            (Self::Scaled(scaler), Column::Numbers(numbers)) => {
                Box::new(|row, entries| scaler.encode(numbers[row], entries))
            }
            (Self::Number { origin }, Column::Numbers(numbers)) => {
                Box::new(move |row, entries| entries.push((0, (numbers[row] - origin).clamp(-1e18, 1e18) as f32)))
            }
            (Self::OneHot(levels), Column::Categories(categories)) => {
                let number = levels.numberer(categories);
                Box::new(move |row, entries| entries.extend(number(row).map(|level| (level, 1.0))))
            }
            (Self::Code(levels), Column::Categories(categories)) => {
                let number = levels.numberer(categories);
                Box::new(move |row, entries| entries.push((0, number(row).map_or(f32::NAN, |level| level as f32))))
            }
            (Self::Terms(vocabulary), Column::Terms(counts)) if vocabulary.is_sound() => {
                Box::new(vocabulary.encoder(counts))
            }
            (&Self::Vectors { width, scale }, Column::Vectors(vectors)) if width == vectors.cols() => {
                Box::new(move |row, entries| {
                    entries.extend(vectors.row(row).iter().map(|value| value * scale).enumerate())
                })
            }
            (Self::VisualWords(codebook), Column::Descriptors(descriptors)) if codebook.is_sound() => {
                Box::new(codebook.encoder(descriptors))
            }
            _ => return None,
        })
    }

    fn names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Scaled(scaler) => {
                [column.into(), format!("{column} is missing")].into_iter().take(scaler.width()).collect()
            }
            Self::Number { origin } if *origin != 0.0 => vec![format!("({column} - {origin})")],
            Self::Number { .. } | Self::Code(_) => vec![column.into()],
            Self::OneHot(levels) => levels.names().map(|level| format!("{column} = {level}")).collect(),
            Self::Terms(vocabulary) => vocabulary.terms().map(|term| format!("{column}: \"{term}\"")).collect(),
            Self::VisualWords(_) | Self::Vectors { .. } => {
                (0..self.width()).map(|index| format!("{column}[{index}]")).collect()
            }
        }
    }
}

/// The factor that gives a block of features a total variance of 1, so that blocks weigh alike.
fn unit_variance_scale(vectors: &Dense<f32>, rows: &[usize], weights: &[f64]) -> f32 {
    let mut moments = vec![Moments::default(); vectors.cols()];
    for (&row, &weight) in rows.iter().zip(weights).step_by(rows.len().div_ceil(5000)) {
        moments.iter_mut().zip(vectors.row(row)).for_each(|(moments, &value)| moments.add(value.into(), weight));
    }
    let variance: f64 = moments.iter().map(Moments::variance).sum();
    if variance > 1e-12 { variance.sqrt().recip() as f32 } else { 1.0 }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoder {
    parts: Vec<Part>,
    projection: Option<Projection>,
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
            return Err(Error::input("no word occurs often enough to learn from")
                .help("check that the text column is the right one"));
        }
        let x = encoder.encode(training.frame(), training.rows());
        let Truth { labels, weights, .. } = training.truth();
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

    pub fn width(&self) -> usize {
        self.projection.as_ref().map_or_else(|| self.column_widths().sum(), Projection::outputs)
    }

    pub fn is_projected(&self) -> bool {
        self.projection.is_some()
    }

    /// For each feature that numbers categories, their names.
    pub fn levels(&self) -> foldhash::HashMap<usize, Vec<String>> {
        let starts = self.column_widths().scan(0, |next, width| Some(std::mem::replace(next, *next + width)));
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
            Part::Code(levels) => FeatureKind::Category { levels: levels.width(), gap: levels.gap() },
            Part::Terms(_) => FeatureKind::Count,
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
        let is_text = self.parts.iter().all(|part| matches!(part, Part::Terms(_)));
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
        self.project(self.side_by_side(frame, rows))
    }

    fn project(&self, x: Matrix) -> Matrix {
        self.projection.as_ref().map(|projection| projection.apply(&x)).unwrap_or(x)
    }

    fn side_by_side(&self, frame: &Frame, rows: &[usize]) -> Matrix {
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
