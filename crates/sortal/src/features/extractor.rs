//! Rows as read, to typed columns.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::{Context, Error, Result, Task, Unit};

use super::FeatureChoice;
use super::pictures::PictureMaps;
use super::tokens::Tokenizer;
use crate::data::categories::Categories;
use crate::data::frame::{Column, Frame, TermCounts, Tokens};
use crate::data::schema::{self, Field, Kind};
use crate::data::table::{RawColumn, Table};
use crate::data::{Data, Inputs, cell};
use crate::notice::Notice;
use crate::words::quoted;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extractor {
    Table { fields: Vec<Field>, tokenizers: Vec<Tokenizer> },
    Pictures(PictureMaps),
}

impl Extractor {
    /// The extractor for `data`: the maps in `choices`, or the usual ones if there are none.
    pub fn choose(
        data: &Data,
        choices: &[FeatureChoice],
        context: &Context,
        notices: &mut Vec<Notice>,
    ) -> Result<Self> {
        let refuse = |choice: &FeatureChoice, wanted: &str, remedy: &str| {
            Err(Error::input(format!(
                "the features {} are for {wanted}, and this data has none",
                quoted(choice.name())
            ))
            .at(&data.path)
            .help(remedy))
        };
        let (for_text, for_pictures): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| choice.is_for_text());
        match (&data.inputs, for_text.first(), for_pictures.first()) {
            (Inputs::Pictures(_), Some(choice), _) => refuse(choice, "text", "leave out --features"),
            (Inputs::Pictures(source), ..) => Ok(Self::Pictures(PictureMaps::choose(&**source, choices, context)?)),
            (Inputs::Table(_), _, Some(choice)) => refuse(
                choice,
                "pictures",
                "leave out --features, or save an array with the shape (pictures, height, width)",
            ),
            (Inputs::Table(table), asked_for_text, None) => {
                let mut fields = schema::infer(table, notices)?;
                // Someone who asks for text features knows better than the guess that nothing is text.
                if let Some(choice) = asked_for_text.filter(|_| fields.iter().all(|field| field.kind != Kind::Text)) {
                    fields
                        .iter_mut()
                        .filter(|field| field.kind != Kind::Number)
                        .for_each(|field| field.kind = Kind::Text);
                    if fields.iter().all(|field| field.kind == Kind::Number) {
                        return refuse(choice, "text", "leave out --features");
                    }
                }
                let is_wanted = |tokenizer: &Tokenizer| {
                    choices.contains(&tokenizer.choice()) || (choices.is_empty() && *tokenizer != Tokenizer::Words)
                };
                let tokenizers = [Tokenizer::WordsAndPairs, Tokenizer::Characters, Tokenizer::Words]
                    .into_iter()
                    .filter(is_wanted)
                    .collect();
                Ok(Self::Table { fields, tokenizers })
            }
        }
    }

    /// Counts words where it would have made TF-IDF.
    pub fn count_words(&mut self) {
        if let Self::Table { tokenizers, .. } = self {
            *tokenizers = vec![Tokenizer::Words];
        }
    }

    /// Designed features to set against a backbone, if the pictures are tiny.
    pub fn for_tiny_pictures(data: &Data) -> Option<Self> {
        let Inputs::Pictures(source) = &data.inputs else { return None };
        PictureMaps::for_tiny(&**source).map(Self::Pictures)
    }

    /// The table columns that it reads.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Table { fields, .. } => fields,
            Self::Pictures(_) => &[],
        }
    }

    /// The names of the picture or text features, as `--features` takes them.
    pub fn map_names(&self) -> Vec<String> {
        match self {
            Self::Table { fields, .. } if fields.iter().all(|field| field.kind != Kind::Text) => Vec::new(),
            Self::Table { tokenizers, .. } => {
                tokenizers.chunk_by(|a, b| a.choice() == b.choice()).map(|run| run[0].choice().name()).collect()
            }
            Self::Pictures(maps) => maps.names(),
        }
    }

    /// The name of each column of its frames.
    pub fn column_names(&self) -> Vec<String> {
        let Self::Table { fields, tokenizers } = self else { return self.map_names() };
        let copies = |field: &Field| if field.kind == Kind::Text { tokenizers.len() } else { 1 };
        fields.iter().flat_map(|field| vec![field.name.clone(); copies(field)]).collect()
    }

    /// The kind of features in each column of its frames.
    pub fn column_maps(&self) -> Vec<String> {
        let Self::Table { fields, tokenizers } = self else { return self.map_names() };
        let maps = |field: &Field| match field.kind {
            Kind::Number => vec!["numbers".into()],
            Kind::Category | Kind::CasedCategory => vec!["categories".into()],
            Kind::Text => tokenizers.iter().map(|tokenizer| tokenizer.choice().name()).collect(),
        };
        fields.iter().flat_map(maps).collect()
    }

    /// A frame of no rows, against which a stored model is checked.
    pub fn empty_frame(&self) -> Result<Frame> {
        let columns = match self {
            Self::Pictures(maps) => maps.empty_columns(0)?,
            Self::Table { fields, tokenizers } => {
                let empty = |field: &Field| match field.kind {
                    Kind::Number => vec![Column::Numbers(Vec::new())],
                    Kind::Category | Kind::CasedCategory => vec![Column::Categories(Categories::default())],
                    Kind::Text => tokenizers.iter().map(|_| Column::Terms(TermCounts::default())).collect(),
                };
                fields.iter().flat_map(empty).collect()
            }
        };
        Ok(Frame { rows: 0, columns, miniatures: None, unreadable: BTreeMap::new() })
    }

    /// The frame of the data that this extractor was chosen for. A stray word among its numbers
    /// is a gap, which the user has been told.
    pub fn extract_training(&self, data: &Data, context: &Context) -> Result<Frame> {
        let mut frame = self.extract(data, context)?;
        if let Self::Table { .. } = self {
            frame.unreadable.clear();
        }
        Ok(frame)
    }

    /// The frame of all rows, with what the search for copies needs.
    pub fn extract(&self, data: &Data, context: &Context) -> Result<Frame> {
        self.extract_rows(data, &Vec::from_iter(0..data.rows()), true, &self.task(data.rows(), context), context)
    }

    /// A frame with one row for each of the given pictures.
    pub fn extract_some(&self, data: &Data, pictures: &[usize], context: &Context) -> Result<Frame> {
        self.extract_rows(data, pictures, false, &self.task(pictures.len(), context), context)
    }

    /// A backbone's column for all pictures, given the frame of some that it has described already.
    pub fn complete(&self, data: &Data, known: Option<(Frame, Vec<usize>)>, context: &Context) -> Result<Vec<Column>> {
        let Self::Pictures(maps) = self else { return Ok(self.extract(data, context)?.columns) };
        let done: foldhash::HashSet<usize> = known.iter().flat_map(|(_, rows)| rows).copied().collect();
        let rest: Vec<usize> = (0..data.rows()).filter(|row| !done.contains(row)).collect();
        let mut columns = maps.empty_columns(data.rows())?;
        for (frame, rows) in known.into_iter().chain([(self.extract_some(data, &rest, context)?, rest)]) {
            for (column, part) in columns.iter_mut().zip(&frame.columns) {
                let Column::Vectors(vectors) = part else { continue };
                rows.iter().zip(vectors.iter_rows()).for_each(|(&row, vector)| column.set_row(row, vector));
            }
        }
        Ok(columns)
    }

    /// Frames of a bounded size, each with the number of rows before it.
    pub fn extract_in_batches<'a>(
        &'a self,
        data: &'a Data,
        context: &'a Context,
    ) -> impl Iterator<Item = Result<(usize, Frame)>> + 'a {
        let step = if let Inputs::Pictures(_) = data.inputs { 256 } else { usize::MAX };
        let task = self.task(data.rows(), context);
        let batch = move |first: usize| {
            self.extract_rows(data, &Vec::from_iter(first..data.rows().min(first + step)), false, &task, context)
        };
        (0..data.rows().max(1)).step_by(step).map(move |first| Ok((first, batch(first)?)))
    }

    fn task(&self, rows: usize, context: &Context) -> Task {
        match self {
            Self::Pictures(_) => context.task("Reading pictures", rows as u64, Unit::Items),
            Self::Table { .. } => Task::default(),
        }
    }

    /// A table is always taken whole; its reader makes the batches.
    fn extract_rows(
        &self,
        data: &Data,
        rows: &[usize],
        finds_copies: bool,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        let mismatch = |message: &str, remedy: &str| Err(Error::input(message).help(remedy));
        let frame = match (self, &data.inputs) {
            (Self::Table { fields, tokenizers }, Inputs::Table(table)) => extract_table(table, fields, tokenizers),
            (Self::Pictures(maps), Inputs::Pictures(source)) => {
                maps.extract(&**source, rows, finds_copies, task, context)
            }
            (Self::Table { .. }, _) => mismatch(
                "these are pictures, and the model takes a table",
                "give a table with the training table's columns",
            ),
            (Self::Pictures(_), _) => mismatch(
                "this is not a picture, and the model takes pictures",
                "give pictures, or a folder or array of them",
            ),
        };
        frame.map_err(|error| error.at(&data.path))
    }
}

/// Rows that cannot be used, and why.
type Problems = Vec<(usize, Error)>;

fn extract_table(table: &Table, fields: &[Field], tokenizers: &[Tokenizer]) -> Result<Frame> {
    let places: foldhash::HashMap<&str, usize> = table.names().zip(0..).collect();
    let typed = |field: &Field| -> Result<(Vec<Column>, Problems)> {
        let place = places.get(&*field.name).copied().map_or_else(|| table.find(&field.name), Ok)?;
        let raw = &table.columns[place];
        Ok(match field.kind {
            Kind::Number => {
                let (numbers, mut strays) = table.numbers(raw)?;
                strays.retain(|&row| !field.gaps.contains(&cell::folded(&raw.text(row))));
                let problem = |row: usize| {
                    Error::input(format!("{} in column {} is not a number", quoted(raw.text(row)), quoted(&raw.name)))
                };
                (vec![Column::Numbers(numbers)], strays.into_iter().map(|row| (row, problem(row))).collect())
            }
            Kind::Category | Kind::CasedCategory => {
                let categories: Categories = (0..table.rows()).map(|row| raw.text(row)).collect();
                let unify = |name: &str| match field.kind {
                    _ if cell::is_gap(name) => String::new(),
                    Kind::Category => cell::folded(name),
                    _ => name.into(),
                };
                (vec![Column::Categories(categories.renamed(unify))], Vec::new())
            }
            Kind::Text => (
                tokenizers.iter().map(|&tokenizer| Column::Terms(count_terms(raw, table.rows(), tokenizer))).collect(),
                Vec::new(),
            ),
        })
    };
    let mut frame = Frame {
        rows: table.rows(),
        columns: Vec::new(),
        miniatures: None,
        unreadable: table.broken.iter().cloned().collect(),
    };
    for result in fields.par_iter().map(typed).collect::<Vec<_>>() {
        let (columns, problems) = result?;
        frame.columns.extend(columns);
        for (row, problem) in problems {
            frame.unreadable.entry(row).or_insert(problem);
        }
    }
    Ok(frame)
}

fn count_terms(column: &RawColumn, rows: usize, tokenizer: Tokenizer) -> TermCounts {
    const BLOCK_ROWS: usize = 1024;
    let mut counts = TermCounts::new(tokenizer == Tokenizer::Words, tokenizer != Tokenizer::Characters);
    for first in (0..rows).step_by(BLOCK_ROWS) {
        let cut =
            |row: usize| tokenizer.cut(Some(&*column.text(row)).filter(|text| !cell::is_gap(text)).unwrap_or_default());
        let block: Vec<Tokens> = (first..rows.min(first + BLOCK_ROWS)).into_par_iter().map(cut).collect();
        block.iter().for_each(|tokens| counts.push_row(tokens));
    }
    counts
}
