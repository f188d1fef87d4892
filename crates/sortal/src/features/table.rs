//! The fields of a table, to typed columns.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::Csr;
use sortal_core::{Context, Error, Result, Unit};

use super::FeatureChoice;
use super::pictures::PictureMaps;
use super::tokens::Tokenizer;
use crate::data::categories::Categories;
use crate::data::cell;
use crate::data::frame::{Column, Frame, TermCounts};
use crate::data::picture::PictureSource;
use crate::data::schema::{self, Field, Kind};
use crate::data::table::{RawColumn, Table, Values};
use crate::notice::Notice;
use crate::read::Files;
use crate::words::quoted;

/// What a table is read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Stray words are missing values, which the user has been told; copies are looked for.
    Training,
    /// Copies are looked for.
    Testing,
    Predicting,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TableMaps {
    pub fields: Vec<Field>,
    /// For each column of text.
    pub tokenizers: Vec<Tokenizer>,
    /// For each column of picture paths.
    pictures: Option<PictureMaps>,
}

/// The columns that one field gives.
#[derive(Default)]
struct Typed {
    columns: Vec<Column>,
    /// Rows that cannot be used, and why.
    problems: Vec<(usize, Error)>,
    miniatures: Option<Vec<Vec<u8>>>,
}

pub fn unsuitable(choice: &FeatureChoice) -> Error {
    let (wanted, remedy) = match choice.is_for_text() {
        true => ("text", "leave out --features"),
        false => ("pictures", "leave out --features, or save an array with the shape (pictures, height, width)"),
    };
    Error::input(format!("the features {} are for {wanted}, and this data has none", quoted(choice.name())))
        .help(remedy)
}

impl TableMaps {
    pub fn choose(
        table: &Table,
        choices: &[FeatureChoice],
        context: &Context,
        notices: &mut Vec<Notice>,
    ) -> Result<Self> {
        let (for_text, for_pictures): (Vec<_>, Vec<_>) = choices.iter().cloned().partition(FeatureChoice::is_for_text);
        let mut fields = schema::infer(table, notices)?;
        let pictures = match fields.iter().find(|field| field.kind == Kind::Picture) {
            Some(field) => {
                Some(PictureMaps::choose(&Files::listed(table, table.find(&field.name)?), &for_pictures, context)?)
            }
            None => for_pictures.first().map_or(Ok(None), |choice| Err(unsuitable(choice)))?,
        };
        // Someone who asks for text features knows better than the guess that nothing is text.
        if let Some(choice) = for_text.first().filter(|_| fields.iter().all(|field| field.kind != Kind::Text)) {
            fields.iter_mut().filter(|field| field.kind.noun() == "category").for_each(|field| field.kind = Kind::Text);
            if fields.iter().all(|field| field.kind != Kind::Text) {
                return Err(unsuitable(choice));
            }
        }
        let is_wanted = |tokenizer: &Tokenizer| {
            for_text.contains(&tokenizer.choice()) || (for_text.is_empty() && *tokenizer != Tokenizer::Words)
        };
        let tokenizers = [Tokenizer::WordsAndPairs, Tokenizer::Characters, Tokenizer::Words];
        Ok(Self { fields, tokenizers: tokenizers.into_iter().filter(is_wanted).collect(), pictures })
    }

    /// The kind of features in each column that a field gives.
    pub fn maps(&self, field: &Field) -> Vec<String> {
        match field.kind {
            Kind::Number | Kind::Sparse => vec!["numbers".into()],
            Kind::Category | Kind::CasedCategory => vec!["categories".into()],
            Kind::Date => vec!["dates".into()],
            Kind::Text => self.tokenizers.iter().map(|tokenizer| tokenizer.choice().name()).collect(),
            Kind::Picture => self.pictures.iter().flat_map(PictureMaps::names).collect(),
        }
    }

    pub(super) fn pictures(&self) -> Result<&PictureMaps> {
        self.pictures.as_ref().ok_or_else(|| Error::model("a column of pictures has no features"))
    }

    pub(super) fn pictures_mut(&mut self) -> Option<&mut PictureMaps> {
        self.pictures.as_mut()
    }

    pub fn empty_columns(&self) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for field in &self.fields {
            match field.kind {
                Kind::Number => columns.push(Column::Numbers(Arc::default())),
                Kind::Date => columns.push(Column::Dates(Arc::default())),
                Kind::Sparse => columns.push(Column::Sparse(Csr::new(0).into())),
                Kind::Category | Kind::CasedCategory => columns.push(Column::Categories(Categories::default())),
                Kind::Text => columns.extend(self.tokenizers.iter().map(|_| Column::Terms(TermCounts::default()))),
                Kind::Picture => columns.extend(self.pictures()?.empty_columns(0)?),
            }
        }
        Ok(columns)
    }

    /// Each field's column in the table.
    pub(super) fn places(&self, table: &Table) -> Result<Vec<usize>> {
        let places: foldhash::HashMap<&str, usize> = table.names().zip(0..).collect();
        let place = |field: &Field| places.get(&*field.name).copied().map_or_else(|| table.find(&field.name), Ok);
        self.fields.iter().map(place).collect()
    }

    /// Pictures are read only in the given `rows`, which are in order.
    pub fn extract(&self, table: &Table, rows: &[usize], purpose: Purpose, context: &Context) -> Result<Frame> {
        // A missing column is reported before any picture is read.
        let places = self.places(table)?;
        let typed = |(field, &place): (&Field, &usize)| self.typed(field, table, place, rows, purpose, context);
        let unreadable = table.broken.iter().cloned().collect();
        let mut frame = Frame { rows: table.rows(), columns: Vec::new(), miniatures: None, unreadable };
        for result in self.fields.par_iter().zip(&places).map(typed).collect::<Vec<_>>() {
            let Typed { columns, problems, miniatures } = result?;
            frame.columns.extend(columns);
            frame.miniatures = frame.miniatures.or(miniatures);
            for (row, problem) in problems {
                frame.unreadable.entry(row).or_insert(problem);
            }
        }
        Ok(frame)
    }

    fn typed(
        &self,
        field: &Field,
        table: &Table,
        place: usize,
        rows: &[usize],
        purpose: Purpose,
        context: &Context,
    ) -> Result<Typed> {
        let raw = &table.columns[place];
        let sound = |columns: Vec<Column>| Typed { columns, ..Typed::default() };
        let with_strays = |column: fn(Arc<Vec<f64>>) -> Column, (values, strays): (Arc<Vec<f64>>, Vec<usize>)| {
            let is_problem = |&row: &usize| {
                purpose != Purpose::Training && !field.missing_words.contains(&cell::folded(&raw.text(row)))
            };
            let problem = |row: usize| {
                let (text, name) = (quoted(raw.text(row)), quoted(&raw.name));
                let remedy = if field.kind == Kind::Date {
                    "write it like 2024-03-05, or leave it empty"
                } else {
                    "write a number, or leave it empty"
                };
                (row, Error::input(format!("{text} in column {name} is not a {}", field.kind.noun())).help(remedy))
            };
            Typed {
                problems: strays.into_iter().filter(is_problem).map(problem).collect(),
                ..sound(vec![column(values)])
            }
        };
        Ok(match (field.kind, &raw.values) {
            (Kind::Number, _) => with_strays(Column::Numbers, table.numbers(raw)?),
            (Kind::Date, _) => with_strays(Column::Dates, table.dates(raw)?),
            (Kind::Sparse, Values::Sparse(matrix)) => sound(vec![Column::Sparse(matrix.clone())]),
            (Kind::Sparse, _) => {
                return Err(Error::input("the model takes sparse rows").help("give a LIBSVM file, as in training"));
            }
            (Kind::Category | Kind::CasedCategory, _) => {
                sound(vec![Column::Categories(categories(field, raw, table.rows()))])
            }
            (Kind::Text, _) => {
                let terms = |tokenizer: &Tokenizer| Column::Terms(tokenizer.count(table.rows(), |row| raw.text(row)));
                sound(self.tokenizers.iter().map(terms).collect())
            }
            (Kind::Picture, _) => {
                let (files, maps) = (Files::listed(table, place), self.pictures()?);
                let task = context.task("Reading pictures", rows.len() as u64, Unit::Items);
                let frame = maps.extract(&files, rows, purpose != Purpose::Predicting, &task, context)?;
                let frame = maps.spread(frame, rows, table.rows())?;
                let problems = frame.unreadable.into_iter().map(|(row, error)| {
                    let problem = Error::input(format!("{}: {error}", files.locate(row)));
                    (row, error.remedy().into_iter().fold(problem, Error::help))
                });
                Typed { columns: frame.columns, problems: problems.collect(), miniatures: frame.miniatures }
            }
        })
    }
}

fn categories(field: &Field, raw: &RawColumn, rows: usize) -> Categories {
    let mark = if let Values::Text(_, convention) = raw.values { convention.mark } else { None };
    // 2.0 and 2 are one category, and so are 1.5 and 1,5; but 02 is another.
    let as_number = |name: &str| {
        let is_decimal =
            name.contains(['.', ',']) && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b','..=b'.'));
        let is_padded = name.ends_with('0') && !name.trim_end_matches('0').ends_with(['.', ',']);
        mark.filter(|_| is_decimal && !is_padded).and_then(|mark| cell::number(name, mark)).map(cell::spelled)
    };
    let unify = |name: &str| match field.kind {
        _ if cell::is_missing(name) => String::new(),
        Kind::Category => as_number(name).unwrap_or_else(|| cell::folded(name)),
        _ => as_number(name).unwrap_or_else(|| cell::composed(name)),
    };
    (0..rows).map(|row| raw.text(row)).collect::<Categories>().renamed(unify)
}
