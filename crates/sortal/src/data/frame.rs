//! Typed columns: everything about a row that can be computed without learning anything.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, parallel};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::categories::Categories;
use super::miniature::Miniatures;
use super::picture::Blank;
use super::table::Cells;
use super::vectors::{Texts, Vectors};

pub struct Frame {
    pub rows: usize,
    pub columns: Vec<Column>,
    /// For pictures whose copies are looked for.
    pub miniatures: Option<Miniatures>,
    /// The rows whose picture shows nothing.
    pub blanks: BTreeMap<usize, Blank>,
    /// Why a row cannot be used. Its values are placeholders.
    pub unreadable: BTreeMap<usize, Error>,
}

impl Frame {
    pub fn without_columns(rows: usize) -> Self {
        Self { rows, columns: Vec::new(), miniatures: None, blanks: BTreeMap::new(), unreadable: BTreeMap::new() }
    }

    /// Equal for rows of equal content. A picture's miniature stands for its features, whose last digits vary by processor.
    pub fn hashes(&self, rows: &[usize]) -> Vec<u64> {
        const BLOCK_ROWS: usize = 1024;
        let picture = |&row: &usize| self.miniatures.as_ref().and_then(|all| Some(all.rows.get(row)?.as_ref()?.hash));
        let of_block = |rows: &[usize]| {
            let mut hashes = Vec::from_iter(rows.iter().map(|row| picture(row).unwrap_or(0)));
            for column in self.columns.iter().filter(|column| self.miniatures.is_none() || !column.describes_pictures())
            {
                hashes.iter_mut().zip(rows).for_each(|(hash, &row)| *hash = mix(*hash, column.cell_hash(row)));
            }
            hashes
        };
        parallel::map(rows.chunks(BLOCK_ROWS), of_block).concat()
    }

    /// Appends variants of the rows `sources`: `variants` has their pictures' features, and the other columns are copied.
    pub fn append_variants(&mut self, sources: &[usize], variants: Self) {
        let all: Vec<usize> = (0..self.rows).chain(sources.iter().copied()).collect();
        for (own, more) in self.columns.iter_mut().zip(variants.columns) {
            match (own, more) {
                (Column::Vectors(own), Column::Vectors(more)) if own.texts.is_none() => own.values.extend(&more.values),
                (Column::Descriptors(own), Column::Descriptors(more)) => own.extend(&more),
                (own, _) => *own = own.select(&all),
            }
        }
        self.rows = all.len();
    }

    /// `changes` has, row by row, one amount for each column of numbers.
    pub fn add_to_numbers(&mut self, changes: &[f64]) {
        let numbers =
            self.columns.iter_mut().filter_map(|it| if let Column::Numbers(values) = it { Some(values) } else { None });
        for (place, values) in numbers.enumerate() {
            let own = changes[place..].iter().step_by(changes.len() / self.rows);
            Arc::make_mut(values).iter_mut().zip(own).for_each(|(value, change)| *value += change);
        }
    }
}

pub enum Column {
    /// NaN is a missing value.
    Numbers(Arc<Vec<f64>>),
    /// Seconds since 1970; NaN is a missing value.
    Dates(Arc<Vec<f64>>),
    Sparse(Arc<Csr<f64>>),
    /// The empty name is a missing value.
    Categories(Categories),
    Terms(TermCounts),
    Vectors(Vectors),
    Descriptors(Descriptors),
}

pub fn mix(hash: u64, next: u64) -> u64 {
    xxh3_64_with_seed(&next.to_le_bytes(), hash)
}

impl Column {
    pub fn describes_pictures(&self) -> bool {
        matches!(self, Self::Vectors(Vectors { texts: None, .. }) | Self::Descriptors(_))
    }

    pub fn embeds_texts(&self) -> bool {
        matches!(self, Self::Vectors(Vectors { texts: Some(_), .. }))
    }

    /// The words and pairs of words of its texts, if it has them.
    pub fn words(&self) -> Option<&TermCounts> {
        match self {
            Self::Terms(terms) if terms.are_words => Some(terms),
            Self::Vectors(vectors) => vectors.texts.as_ref()?.words.as_ref(),
            _ => None,
        }
    }

    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) | Self::Dates(numbers) => numbers[row].is_nan(),
            Self::Categories(categories) => categories.name(row).is_empty(),
            Self::Terms(terms) => terms.row(row).is_empty(),
            Self::Sparse(matrix) => matrix.entries(row).next().is_none(),
            Self::Vectors(vectors) => vectors.texts.as_ref().is_some_and(|texts| texts.hashes[row] == 0),
            Self::Descriptors(_) => false,
        }
    }

    #[inline]
    pub fn cell_hash(&self, row: usize) -> u64 {
        match self {
            Self::Numbers(numbers) | Self::Dates(numbers) => (numbers[row] + 0.0).to_bits(),
            Self::Sparse(matrix) => {
                matrix.entries(row).fold(0, |hash, (index, value)| mix(mix(hash, index as u64), value.to_bits()))
            }
            Self::Categories(categories) => xxh3_64(categories.name(row).as_bytes()),
            Self::Terms(terms) => {
                terms.row(row).iter().fold(0, |hash, &(code, _)| mix(hash, terms.hash(code as usize)))
            }
            Self::Vectors(Vectors { texts: Some(Texts { hashes, .. }), .. }) => hashes[row],
            Self::Vectors(vectors) => xxh3_64(bytemuck::cast_slice(vectors.values.row(row))),
            Self::Descriptors(descriptors) => xxh3_64(descriptors.row(row)),
        }
    }

    /// A copy of the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &[f64]| Arc::new(rows.iter().map(|&row| values[row]).collect());
        match self {
            Self::Numbers(numbers) => Self::Numbers(pick(numbers)),
            Self::Dates(dates) => Self::Dates(pick(dates)),
            Self::Categories(categories) => Self::Categories(categories.select(rows)),
            Self::Vectors(vectors) => Self::Vectors(vectors.select(rows)),
            Self::Terms(counts) => Self::Terms(counts.select(rows)),
            Self::Descriptors(descriptors) => Self::Descriptors(Descriptors {
                per_row: descriptors.per_row,
                bytes: rows.iter().flat_map(|&row| descriptors.row(row)).copied().collect(),
            }),
            Self::Sparse(matrix) => Self::Sparse(matrix.select(rows).into()),
        }
    }

    /// Sets some `rows` of a column that describes pictures, from one that has only those.
    pub fn set_rows(&mut self, rows: &[usize], part: &Self) {
        for (index, &row) in rows.iter().enumerate() {
            match (&mut *self, part) {
                (Self::Descriptors(all), Self::Descriptors(own)) => all.row_mut(row).copy_from_slice(own.row(index)),
                (all, Self::Vectors(own)) => all.set_row(row, own.values.row(index)),
                _ => unreachable!("only pictures are described row by row"),
            }
        }
    }

    /// The same for one row.
    pub fn set_row(&mut self, row: usize, values: &[f32]) {
        match self {
            Self::Vectors(vectors) => vectors.values.row_mut(row).copy_from_slice(values),
            Self::Descriptors(Descriptors { bytes, .. }) => {
                bytes[row * values.len()..].iter_mut().zip(values).for_each(|(byte, &value)| *byte = value as u8)
            }
            _ => unreachable!("only pictures are described row by row"),
        }
    }
}

/// The same number of local descriptors for each picture.
pub struct Descriptors {
    pub per_row: usize,
    bytes: Vec<u8>,
}

impl Descriptors {
    pub fn zeros(rows: usize, per_row: usize) -> Self {
        Self { per_row, bytes: vec![0; rows * per_row * DESCRIPTOR_LEN] }
    }

    fn row_mut(&mut self, row: usize) -> &mut [u8] {
        &mut self.bytes[row * self.per_row * DESCRIPTOR_LEN..][..self.per_row * DESCRIPTOR_LEN]
    }

    pub fn extend(&mut self, more: &Self) {
        self.bytes.extend(&more.bytes);
    }

    pub fn row(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.per_row * DESCRIPTOR_LEN..][..self.per_row * DESCRIPTOR_LEN]
    }
}

/// The length of one local descriptor.
pub const DESCRIPTOR_LEN: usize = 128;

/// The terms of one text: where each occurrence lies in `text`, sorted by the term's hash.
pub struct Tokens {
    pub text: String,
    pub spans: Vec<(u64, Range<u32>)>,
}

/// How often each term occurs in each row.
#[derive(Default)]
pub struct TermCounts {
    /// Whether the counts are the features, not an input to TF-IDF.
    pub stay_counts: bool,
    /// Whether the terms are words, not runs of characters.
    pub are_words: bool,
    hashes: IndexSet<u64, foldhash::fast::RandomState>,
    texts: Cells,
    ends: Vec<usize>,
    entries: Vec<(u32, u32)>,
}

impl TermCounts {
    pub fn new(stay_counts: bool, are_words: bool) -> Self {
        Self { stay_counts, are_words, ..Self::default() }
    }

    pub fn push_row(&mut self, tokens: &Tokens) {
        for run in tokens.spans.chunk_by(|a, b| a.0 == b.0) {
            let (hash, span) = &run[0];
            self.push(*hash, &tokens.text[span.start as usize..span.end as usize], run.len() as u32);
        }
        self.ends.push(self.entries.len());
    }

    fn push(&mut self, hash: u64, text: &str, count: u32) {
        let (code, is_new) = self.hashes.insert_full(hash);
        if is_new {
            self.texts.push(text);
        }
        self.entries.push((code as u32, count));
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let mut chosen = Self::new(self.stay_counts, self.are_words);
        for &row in rows {
            self.row(row)
                .iter()
                .for_each(|&(code, count)| chosen.push(self.hash(code as usize), self.text(code as usize), count));
            chosen.ends.push(chosen.entries.len());
        }
        chosen
    }

    pub fn distinct(&self) -> usize {
        self.hashes.len()
    }

    pub fn hash(&self, code: usize) -> u64 {
        self.hashes[code]
    }

    pub fn text(&self, code: usize) -> &str {
        self.texts.get(code)
    }

    /// The code and count of each term of a row, in the order of their hashes.
    pub fn row(&self, row: usize) -> &[(u32, u32)] {
        &self.entries[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}
