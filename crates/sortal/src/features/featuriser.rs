//! What can be made of one input column without learning anything. A featuriser is data, and the
//! model file holds it. To add one, give it a variant here and a name in `choice.rs`.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sortal_core::matrix::Csr;
use sortal_core::{Context, Error, Result, Unit};

use super::pictures::PictureMaps;
use super::tokens::Tokenizer;
use super::{FeatureChoice, Modality, TextMap};
use crate::data::categories::Categories;
use crate::data::frame::{Column, Frame, TermCounts};
use crate::data::meaning::Notation;
use crate::data::picture::PictureSource;
use crate::data::schema::{Field, Kind};
use crate::data::table::{RawColumn, Table, Values};
use crate::data::{cell, concealed};
use crate::read::Files;
use crate::words::quoted;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Featuriser {
    Numbers,
    Dates,
    Sparse,
    Categories,
    Terms(Tokenizer),
    Encoder(TextMap),
    /// Its maps share one decoding of each picture, and each gives a column.
    Pictures(PictureMaps),
}

/// What data is read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Stray words are missing values, which the user has been told; copies are looked for.
    Training,
    /// Copies are looked for.
    Testing,
    Predicting,
}

/// One column of a table, and what it is read for.
pub struct Cells<'a> {
    pub field: &'a Field,
    pub table: &'a Table,
    pub place: usize,
    /// Networks see only these rows, which are in order.
    pub costly_rows: &'a [usize],
    pub purpose: Purpose,
}

impl Featuriser {
    /// Those for the cells of a table: the ones in `choices`, or the usual ones.
    pub fn for_cells(choices: &[FeatureChoice]) -> Vec<Self> {
        let mut for_text = FeatureChoice::of(choices, Modality::Text);
        if for_text.is_empty() {
            for_text.push(FeatureChoice::Tfidf);
        }
        let tokenizers = [Tokenizer::WORDS_AND_PAIRS, Tokenizer::CHARACTERS, Tokenizer::WORD_COUNTS];
        let terms = tokenizers.into_iter().filter(|tokenizer| for_text.contains(&tokenizer.choice())).map(Self::Terms);
        [Self::Numbers, Self::Dates, Self::Sparse, Self::Categories].into_iter().chain(terms).collect()
    }

    pub fn takes(&self, kind: Kind) -> bool {
        match self {
            Self::Numbers => kind == Kind::Number,
            Self::Dates => kind == Kind::Date,
            Self::Sparse => kind == Kind::Sparse,
            Self::Categories => matches!(kind, Kind::Category | Kind::CasedCategory),
            Self::Terms(_) | Self::Encoder(_) => kind == Kind::Text,
            Self::Pictures(_) => kind == Kind::Picture,
        }
    }

    /// The kind of features in each column that it gives.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Numbers | Self::Sparse => vec!["numbers".into()],
            Self::Dates => vec!["dates".into()],
            Self::Categories => vec!["categories".into()],
            Self::Terms(tokenizer) => vec![tokenizer.choice().name()],
            Self::Encoder(map) => vec![map.name.clone()],
            Self::Pictures(maps) => maps.names(),
        }
    }

    /// Its columns for no rows. Fails if it is not sound.
    pub fn empty_columns(&self) -> Result<Vec<Column>> {
        Ok(vec![match self {
            Self::Numbers => Column::Numbers(Arc::default()),
            Self::Dates => Column::Dates(Arc::default()),
            Self::Sparse => Column::Sparse(Csr::new(0).into()),
            Self::Categories => Column::Categories(Categories::default()),
            Self::Terms(tokenizer) => {
                Error::unless_sound(tokenizer.is_sound(), "the lengths of the terms")?;
                Column::Terms(TermCounts::default())
            }
            Self::Encoder(map) => Column::Vectors(map.empty_column(0)?),
            Self::Pictures(maps) => return maps.empty_columns(0),
        }])
    }

    /// Its column for any texts, if it takes text. Explanations and stress tests change texts through this.
    pub fn of_texts<'a>(&self, rows: usize, text: impl Fn(usize) -> Cow<'a, str> + Sync) -> Option<Column> {
        match self {
            Self::Terms(tokenizer) => Some(Column::Terms(tokenizer.count(rows, text))),
            Self::Encoder(map) => {
                map.column(rows, &Vec::from_iter(0..rows), text, &Context::default()).ok().map(Column::Vectors)
            }
            _ => None,
        }
    }

    /// A frame of all the table's rows, with the columns that it gives.
    pub fn extract(&self, cells: &Cells, context: &Context) -> Result<Frame> {
        let Cells { field, table, .. } = cells;
        let raw = &table.columns[cells.place];
        let mut frame = Frame::without_columns(table.rows());
        match self {
            Self::Numbers | Self::Dates => {
                let (values, strays) = if field.kind == Kind::Date {
                    table.dates(raw)?
                } else {
                    table.numbers_in(raw, &field.notation)?
                };
                frame.columns.push(if field.kind == Kind::Date {
                    Column::Dates(values)
                } else {
                    Column::Numbers(values)
                });
                if cells.purpose != Purpose::Training {
                    frame.unreadable =
                        strays.into_iter().filter_map(|row| Some((row, stray(field, raw, row)?))).collect();
                }
            }
            Self::Sparse => {
                let Values::Sparse(matrix) = &raw.values else {
                    return Err(Error::input("the model takes sparse rows").help("give a LIBSVM file, as in training"));
                };
                frame.columns.push(Column::Sparse(matrix.clone()));
            }
            Self::Categories => {
                frame.columns.push(Column::Categories(categories(field, raw, table.rows())));
                if let (Values::Numbers(numbers), false) = (&raw.values, cells.purpose == Purpose::Training) {
                    let message =
                        format!("the code in column {} is a float, which has lost its last digits", quoted(&raw.name));
                    let rounded = (0..table.rows()).filter(|&row| numbers[row].abs() >= cell::LARGEST_EXACT);
                    frame.unreadable =
                        rounded.map(|row| (row, Error::input(&message).help("keep such codes as text"))).collect();
                }
            }
            Self::Terms(_) => frame.columns.extend(self.of_texts(table.rows(), |row| raw.text(row))),
            Self::Encoder(map) => {
                let mut vectors = map.column(table.rows(), cells.costly_rows, |row| raw.text(row), context)?;
                if let Some(texts) = vectors.texts.as_mut().filter(|_| cells.purpose != Purpose::Predicting) {
                    texts.words = Some(Tokenizer::WORDS_AND_PAIRS.count(table.rows(), |row| raw.text(row)));
                }
                frame.columns.push(Column::Vectors(vectors));
            }
            Self::Pictures(maps) => return pictures(maps, cells, context),
        }
        Ok(frame)
    }
}

/// What is wrong with a word among numbers or dates, unless training took it for a missing value.
fn stray(field: &Field, raw: &RawColumn, row: usize) -> Option<Error> {
    let text = raw.text(row);
    if field.missing_words.iter().any(|word| concealed::key(word) == concealed::hash(&cell::folded(&text))) {
        return None;
    }
    let remedy = match &field.notation {
        _ if field.kind == Kind::Date => "write it like 2024-03-05".into(),
        Notation { flag: Some(_), .. } => "write true or false".into(),
        Notation { unit: Some(unit), .. } => format!("write a number in {}", quoted(unit)),
        Notation { is_duration: true, .. } => "write it like 1:04:21, or in seconds".into(),
        _ => "write a number".into(),
    };
    let error =
        Error::input(format!("{} in column {} is not a {}", quoted(text), quoted(&raw.name), field.kind.noun()));
    Some(error.help(format!("{remedy}, or leave it empty")))
}

fn pictures(maps: &PictureMaps, cells: &Cells, context: &Context) -> Result<Frame> {
    let files = Files::listed(cells.table, cells.place);
    let task = context.task("Reading pictures", cells.costly_rows.len() as u64, Unit::Items);
    let read = maps.extract(&files, cells.costly_rows, cells.purpose != Purpose::Predicting, &task, context)?;
    let mut frame = maps.spread(read, cells.costly_rows, cells.table.rows())?;
    for (&row, error) in &mut frame.unreadable {
        let named = Error::input(format!("{}: {error}", files.locate(row)));
        *error = match error.remedy() {
            Some(remedy) => named.help(remedy),
            None => named,
        };
    }
    Ok(frame)
}

fn categories(field: &Field, raw: &RawColumn, rows: usize) -> Categories {
    let mark = if let Values::Text(_, convention) = raw.values { convention.mark } else { None };
    let unify = |name: &str| field.notation.category(name, mark, field.kind == Kind::CasedCategory);
    (0..rows).map(|row| raw.text(row)).collect::<Categories>().renamed(unify)
}
