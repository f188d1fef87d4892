//! One input, cut into the parts that an explanation speaks of: cells, words, and regions of a picture.

use std::ops::Range;

use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, Result, parallel};
use unicode_segmentation::UnicodeSegmentation;

use super::pictures::PictureMaps;

use super::{BaselineValue, Extractor, Featuriser, Images};
use crate::data::cell;
use crate::data::frame::{Column, Frame};
use crate::data::picture::Picture;
use crate::data::schema::Kind;
use crate::data::view::{ColumnView, Origin, View};

/// One field of the input, or its picture.
pub struct Piece<'a> {
    pub name: &'a str,
    /// The columns of the frame that it gives.
    pub columns: Range<usize>,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Cell(String),
    /// With the place of each word.
    Text(String, Vec<Range<usize>>, Vec<&'a Featuriser>),
    /// The indices and values that are not 0.
    Sparse(Vec<(usize, f64)>),
    /// With the number of regions along each side.
    Picture(Picture, usize, &'a PictureMaps),
}

impl Content<'_> {
    pub fn parts(&self) -> usize {
        match self {
            Self::Cell(_) => 1,
            Self::Text(_, words, _) => words.len(),
            Self::Sparse(entries) => entries.len(),
            Self::Picture(_, side, _) => side * side,
        }
    }
}

pub struct Instance<'a> {
    /// Of its one row.
    pub view: View<'a>,
    pub pieces: Vec<Piece<'a>>,
}

/// What stands between spaces; in a script without spaces, each word by Unicode's rules.
fn words(text: &str) -> Vec<Range<usize>> {
    let is_unspaced = |sign: char| matches!(sign, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}');
    let span = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let cut = |run: &str| {
        if run.contains(is_unspaced) { run.split_word_bounds().map(span).collect() } else { vec![span(run)] }
    };
    text.split_whitespace().flat_map(cut).collect()
}

fn picture<'a>(maps: &'a PictureMaps, picture: Picture) -> Content<'a> {
    /// No map looks at more pixels, and every variant is a copy.
    const MAX_SIDE: usize = 448;
    Content::Picture(picture.at_most(MAX_SIDE), if maps.has_backbone() { 5 } else { 7 }, maps)
}

impl<'a> Instance<'a> {
    /// The row at `index` of some rows, whose features are `view` and whose pictures are `images`.
    pub fn new(
        extractor: &'a Extractor,
        origin: &Origin,
        view: &View<'a>,
        images: Option<&Images<'a>>,
        index: usize,
    ) -> Result<Self> {
        let own_picture = || {
            let images = images.ok_or_else(|| Error::input("there are no pictures here"))?;
            images.picture(index).map(|own| picture(images.maps, own))
        };
        let view = view.select(&[index]);
        let Some(table) = origin.data().table() else {
            let piece = Piece { name: "picture", columns: 0..view.columns().len(), content: own_picture()? };
            return Ok(Self { view, pieces: vec![piece] });
        };
        let mut pieces = Vec::new();
        for (input, place) in extractor.inputs_in(table)? {
            let text = || origin.cell(index, place).into_owned();
            let content = match (input.field.kind, view.column(input.columns.start).map(|it| (it.column, it.rows[0]))) {
                (Kind::Picture, _) => own_picture()?,
                (Kind::Text, _) => {
                    let text = Some(text()).filter(|text| !cell::is_missing(text)).unwrap_or_default();
                    Content::Text(text.clone(), words(&text), input.featurisers)
                }
                (_, Some((Column::Sparse(matrix), row))) => Content::Sparse(matrix.entries(row).collect()),
                // A missing value looks the same however it was spelled.
                (_, Some((Column::Numbers(values) | Column::Dates(values), row))) if values[row].is_nan() => {
                    Content::Cell(String::new())
                }
                (_, Some((Column::Categories(categories), row))) if categories.name(row).is_empty() => {
                    Content::Cell(String::new())
                }
                _ => Content::Cell(text()),
            };
            pieces.push(Piece { name: &input.field.name, columns: input.columns, content });
        }
        Ok(Self { view, pieces })
    }

    /// One row for each of `variants`, in which `is_kept(variant, part)` says which parts stay.
    /// Parts count through all pieces. A word or an index goes, a cell becomes typical, and a region
    /// takes the picture's mean colour.
    pub fn variants(
        &self,
        variants: usize,
        is_kept: impl Fn(usize, usize) -> bool + Sync,
        baselines: &[BaselineValue],
    ) -> Result<Frame> {
        let mut frame = Frame::without_columns(variants);
        let mut first = 0;
        for Piece { columns, content, .. } in &self.pieces {
            let is_kept = |variant: usize, part: usize| is_kept(variant, first + part);
            let each = 0..variants;
            let stand_in = &baselines[columns.start];
            let numbers = |own: f64| {
                let other = if let BaselineValue::Median(median) = stand_in { *median } else { f64::NAN };
                (0..variants).map(|variant| if is_kept(variant, 0) { own } else { other }).collect::<Vec<_>>().into()
            };
            let ColumnView { column, rows } = self.view.column(columns.start).expect("each piece has a column");
            match (content, column) {
                (Content::Text(text, words, featurisers), _) => {
                    let without = |variant: usize| {
                        let mut left = String::new();
                        let mut from = 0;
                        for (_, word) in words.iter().enumerate().filter(|&(part, _)| !is_kept(variant, part)) {
                            left += &text[std::mem::replace(&mut from, word.end)..word.start];
                        }
                        (left + &text[from..]).into()
                    };
                    frame.columns.extend(featurisers.iter().filter_map(|it| it.of_texts(variants, without)));
                }
                (Content::Picture(picture, side, maps), _) => {
                    let describe =
                        |variant: usize| maps.describe(&picture.with_regions(*side, |part| is_kept(variant, part)), 1);
                    let mut columns = maps.empty_columns(variants)?;
                    for (variant, vectors) in parallel::map(each, describe).iter().enumerate() {
                        columns.iter_mut().zip(vectors).for_each(|(column, vector)| column.set_row(variant, vector));
                    }
                    frame.columns.extend(columns);
                }
                (Content::Sparse(entries), Column::Sparse(own)) => {
                    let mut matrix = Csr::new(own.cols());
                    for variant in each {
                        matrix.push_row(
                            entries
                                .iter()
                                .zip(0..)
                                .filter(|&(_, part)| is_kept(variant, part))
                                .map(|(&entry, _)| entry),
                        );
                    }
                    frame.columns.push(Column::Sparse(matrix.into()));
                }
                (_, Column::Numbers(own)) => frame.columns.push(Column::Numbers(numbers(own[rows[0]]))),
                (_, Column::Dates(own)) => frame.columns.push(Column::Dates(numbers(own[rows[0]]))),
                (_, Column::Categories(own)) => {
                    let other = if let BaselineValue::Commonest(name) = stand_in { name } else { "" };
                    let names = each.map(|variant| if is_kept(variant, 0) { own.name(rows[0]) } else { other });
                    frame.columns.push(Column::Categories(names.collect()));
                }
                _ => unreachable!("a cell holds a number, a date or a category"),
            }
            first += content.parts();
        }
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_with_and_without_spaces() {
        let found = |text: &'static str| words(text).into_iter().map(|word| &text[word]).collect::<Vec<_>>();
        assert_eq!(found(" Win  £100, now!\n"), ["Win", "£100,", "now!"]);
        assert_eq!(found("中文 ok"), ["中", "文", "ok"]);
    }
}
