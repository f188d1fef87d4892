//! Rows as read, to typed columns.

use serde::{Deserialize, Serialize};
use sortal_core::{Context, Error, Result, Task, Unit};

use super::FeatureChoice;
use super::pictures::PictureMaps;
use super::table::{Purpose, TableMaps, unsuitable};
use super::tokens::Tokenizer;
use crate::data::frame::{Column, Frame};
use crate::data::schema::{Field, Kind};
use crate::data::{Data, Inputs, Layout};
use crate::notice::Notice;
use crate::read::Reader;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extractor {
    Table(TableMaps),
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
        match (&data.inputs, choices.iter().find(|choice| choice.is_for_text())) {
            (Inputs::Pictures(_), Some(choice)) => Err(unsuitable(choice).at(&data.path)),
            (Inputs::Pictures(source), None) => PictureMaps::choose(&**source, choices, context).map(Self::Pictures),
            (Inputs::Table(table), _) => TableMaps::choose(table, choices, context, notices)
                .map(Self::Table)
                .map_err(|error| error.at(&data.path)),
        }
    }

    /// Counts words where it would have made TF-IDF.
    pub fn count_words(&mut self) {
        if let Self::Table(maps) = self {
            maps.tokenizers = vec![Tokenizer::Words];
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
            Self::Table(maps) => &maps.fields,
            Self::Pictures(_) => &[],
        }
    }

    /// A reader for more data like that of this `layout`.
    pub fn reader(&self, layout: &Layout) -> Reader {
        let named = |is_meant: fn(Kind) -> bool| {
            self.fields().iter().filter(|field| is_meant(field.kind)).map(|field| field.name.clone()).collect()
        };
        Reader::remembering(layout.clone(), named(|_| true), named(|kind| kind == Kind::Picture))
    }

    pub fn picture_maps(&self) -> Option<&PictureMaps> {
        match self {
            Self::Pictures(maps) => Some(maps),
            Self::Table(maps) => maps.pictures().ok(),
        }
    }

    /// Describes pictures by a trained network from now on.
    pub fn adopt(&mut self, name: &str, network: sortal_nn::Network) {
        let maps = match self {
            Self::Pictures(maps) => Some(maps),
            Self::Table(maps) => maps.pictures_mut(),
        };
        if let Some(maps) = maps {
            maps.adopt(name, network);
        }
    }

    pub fn reads_pictures(&self) -> bool {
        self.picture_maps().is_some()
    }

    /// For each column of its frames, whether it holds the words of a text.
    pub fn word_columns(&self) -> Vec<bool> {
        let Self::Table(maps) = self else { return Vec::new() };
        let of_field = |field: &Field| match field.kind {
            Kind::Text => maps.tokenizers.iter().map(|&tokenizer| tokenizer != Tokenizer::Characters).collect(),
            _ => vec![false; maps.maps(field).len()],
        };
        maps.fields.iter().flat_map(of_field).collect()
    }

    /// The names of the features for text or pictures, as `--features` takes them.
    pub fn maps_for(&self, kind: Kind) -> Vec<String> {
        let mut names = match self {
            Self::Table(maps) => maps.fields.iter().find(|field| field.kind == kind).map(|field| maps.maps(field)),
            Self::Pictures(maps) => (kind == Kind::Picture).then(|| maps.names()),
        };
        names.iter_mut().for_each(Vec::dedup);
        names.unwrap_or_default()
    }

    pub fn map_names(&self) -> Vec<String> {
        [self.maps_for(Kind::Picture), self.maps_for(Kind::Text)].concat()
    }

    /// The name of each column of its frames.
    pub fn column_names(&self) -> Vec<String> {
        let Self::Table(maps) = self else { return self.column_maps() };
        maps.fields.iter().flat_map(|field| vec![field.name.clone(); maps.maps(field).len()]).collect()
    }

    /// The kind of features in each column of its frames.
    pub fn column_maps(&self) -> Vec<String> {
        match self {
            Self::Table(maps) => maps.fields.iter().flat_map(|field| maps.maps(field)).collect(),
            Self::Pictures(maps) => maps.names(),
        }
    }

    /// A frame of no rows, against which a stored model is checked.
    pub fn empty_frame(&self) -> Result<Frame> {
        let columns = match self {
            Self::Pictures(maps) => maps.empty_columns(0)?,
            Self::Table(maps) => maps.empty_columns()?,
        };
        Ok(Frame { columns, ..Frame::without_columns(0) })
    }

    /// A frame that claims to have `rows`, and whose columns are empty.
    pub fn unread_frame(&self, rows: usize) -> Result<Frame> {
        Ok(Frame { rows, ..self.empty_frame()? })
    }

    /// The frame of the data that this extractor was chosen for.
    pub fn extract_training(&self, data: &Data, context: &Context) -> Result<Frame> {
        self.extract_all(data, Purpose::Training, context)
    }

    /// The frame of all rows, with what the search for copies needs.
    pub fn extract(&self, data: &Data, context: &Context) -> Result<Frame> {
        self.extract_all(data, Purpose::Testing, context)
    }

    fn extract_all(&self, data: &Data, purpose: Purpose, context: &Context) -> Result<Frame> {
        self.extract_rows(data, &Vec::from_iter(0..data.rows()), purpose, &self.task(data.rows(), context), context)
    }

    /// A frame with one row for each of the given pictures, or for every row of a table.
    pub fn extract_some(&self, data: &Data, pictures: &[usize], context: &Context) -> Result<Frame> {
        self.extract_rows(data, pictures, Purpose::Predicting, &self.task(pictures.len(), context), context)
    }

    /// A backbone's column for all pictures, given the frame of some that it has described already.
    pub fn complete(&self, data: &Data, known: Option<(Frame, Vec<usize>)>, context: &Context) -> Result<Vec<Column>> {
        let Self::Pictures(maps) = self else { return Ok(self.extract(data, context)?.columns) };
        let done: foldhash::HashSet<usize> = known.iter().flat_map(|(_, rows)| rows).copied().collect();
        let rest: Vec<usize> = (0..data.rows()).filter(|row| !done.contains(row)).collect();
        let mut columns = maps.empty_columns(data.rows())?;
        for (frame, rows) in known.into_iter().chain([(self.extract_some(data, &rest, context)?, rest)]) {
            columns.iter_mut().zip(&frame.columns).for_each(|(column, part)| column.set_rows(&rows, part));
        }
        Ok(columns)
    }

    /// A frame of all rows, of which only the given ones have their pictures read.
    pub fn extract_among(&self, data: &Data, rows: &[usize], context: &Context) -> Result<Frame> {
        let part = self.extract_some(data, rows, context)?;
        if let Self::Pictures(maps) = self { maps.spread(part, rows, data.rows()) } else { Ok(part) }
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
            self.extract_rows(
                data,
                &Vec::from_iter(first..data.rows().min(first + step)),
                Purpose::Predicting,
                &task,
                context,
            )
        };
        (0..data.rows().max(1)).step_by(step).map(move |first| Ok((first, batch(first)?)))
    }

    fn task(&self, rows: usize, context: &Context) -> Task {
        match self {
            Self::Pictures(_) => context.task("Reading pictures", rows as u64, Unit::Items),
            Self::Table(_) => Task::default(),
        }
    }

    /// A table is always taken whole, but for the pictures of other `rows`; its reader makes the batches.
    fn extract_rows(
        &self,
        data: &Data,
        rows: &[usize],
        purpose: Purpose,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        let mismatch = |message: &str, remedy: &str| Err(Error::input(message).help(remedy));
        let frame = match (self, &data.inputs) {
            (Self::Table(maps), Inputs::Table(table)) => maps.extract(table, rows, purpose, context),
            (Self::Pictures(maps), Inputs::Pictures(source)) => {
                maps.extract(&**source, rows, purpose != Purpose::Predicting, task, context)
            }
            (Self::Table(_), _) => mismatch(
                "these are pictures, and the model takes a table",
                if self.reads_pictures() {
                    "give a table of picture paths and the other columns, or train with --ignore for those"
                } else {
                    "give a table with the training table's columns"
                },
            ),
            (Self::Pictures(_), _) => mismatch(
                "this is not a picture, and the model takes pictures",
                "give pictures, or a folder or array of them",
            ),
        };
        frame.map_err(|error| error.at(&data.path))
    }
}
