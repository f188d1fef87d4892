//! Runs an extractor's featurisers over data.

use sortal_core::flags::IGNORE;
use sortal_core::{Context, Error, Result, Task, Unit, parallel};

use super::Extractor;
use super::extractor::Input;
use super::featuriser::{Cells, Featuriser, Purpose};
use crate::data::frame::{Column, Frame};
use crate::data::table::Table;
use crate::data::view::Origin;
use crate::data::{Data, Inputs};

/// Pictures that are described at a time, where their frames need not be kept.
const BATCH_PICTURES: usize = 256;

impl Extractor {
    /// A frame that claims to have `rows`, and whose columns are empty.
    pub fn unread_frame(&self, rows: usize) -> Result<Frame> {
        Ok(Frame { rows, ..self.empty_frame()? })
    }

    /// The frame of the data that this extractor was chosen for.
    pub fn extract_training(&self, data: &Data, context: &Context) -> Result<Frame> {
        self.extract_rows(&data.all(), Purpose::Training, &self.task(data.rows(), context), context)
    }

    /// The frame of all rows, with what the search for copies needs.
    pub fn extract(&self, data: &Data, context: &Context) -> Result<Frame> {
        self.extract_rows(&data.all(), Purpose::Testing, &self.task(data.rows(), context), context)
    }

    /// A frame of all the data's rows, of which only the given ones, which are in order, have their pictures read.
    pub fn extract_among(&self, origin: &Origin, context: &Context) -> Result<Frame> {
        let part = self.extract_rows(origin, Purpose::Testing, &self.task(origin.count(), context), context)?;
        let (data, rows) = origin.rows();
        match self.picture_maps().filter(|_| self.takes_pictures()) {
            Some(maps) => maps.spread(part, rows, data.rows()),
            None => Ok(part),
        }
    }

    /// A frame whose first rows are the data's first `count`.
    pub fn extract_first(&self, data: &Data, count: usize, context: &Context) -> Result<Frame> {
        self.extract_rows(
            &data.all().select(&Vec::from_iter(0..count)),
            Purpose::Predicting,
            &self.task(count, context),
            context,
        )
    }

    /// The columns of all rows, for data whose copies have been found already.
    pub fn extract_columns(&self, data: &Data, context: &Context) -> Result<Vec<Column>> {
        // Training has told the user of stray words, and whatever else is unreadable is known too.
        Ok(self.extract_first(data, data.rows(), context)?.columns)
    }

    /// Reads the pictures that [`Self::extract_among`] left out of `frame`, for an extractor that takes pictures.
    pub fn complete(&self, frame: &mut Frame, done: &Origin, context: &Context) -> Result<()> {
        let (data, done) = done.rows();
        let rest: Vec<usize> = (0..data.rows()).filter(|row| done.binary_search(row).is_err()).collect();
        let part = self.extract_rows(
            &data.all().select(&rest),
            Purpose::Predicting,
            &self.task(rest.len(), context),
            context,
        )?;
        frame.columns.iter_mut().zip(&part.columns).for_each(|(column, part)| column.set_rows(&rest, part));
        Ok(())
    }

    /// Puts the columns of its last featuriser, a text encoder, into a frame that lacks them. Only some rows are embedded.
    pub fn insert_embeddings(&self, frame: &mut Frame, origin: &Origin, context: &Context) -> Result<()> {
        let (data, rows) = origin.rows();
        let Some(table) = data.table() else { return Ok(()) };
        for (input, place) in self.inputs_in(table)? {
            if let Some(Featuriser::Encoder(map)) = input.featurisers.last() {
                let vectors = map.column(table.rows(), rows, |row| table.columns[place].text(row), context)?;
                frame.columns.insert(input.columns.end - 1, Column::Vectors(vectors));
            }
        }
        Ok(())
    }

    /// Frames of a bounded size, each with the number of rows before it.
    pub fn extract_in_batches<'a>(
        &'a self,
        data: &'a Data,
        context: &'a Context,
    ) -> impl Iterator<Item = Result<(usize, Frame)>> + 'a {
        let step = if data.has_pictures() { BATCH_PICTURES } else { usize::MAX };
        let task = self.task(data.rows(), context);
        let all = data.all();
        (0..data.rows().max(1)).step_by(step).map(move |first| {
            let batch = all.select(&Vec::from_iter(first..data.rows().min(first + step)));
            Ok((first, self.extract_rows(&batch, Purpose::Predicting, &task, context)?))
        })
    }

    /// A table's column of pictures shows its own progress.
    fn task(&self, rows: usize, context: &Context) -> Task {
        if self.takes_pictures() { context.task("Reading pictures", rows as u64, Unit::Items) } else { Task::default() }
    }

    /// Pictures give a row each. A table is always taken whole, but networks see no other rows; its reader makes the batches.
    fn extract_rows(&self, origin: &Origin, purpose: Purpose, task: &Task, context: &Context) -> Result<Frame> {
        let (data, rows) = origin.rows();
        let frame = match (self.picture_maps().filter(|_| self.takes_pictures()), &data.inputs) {
            (None, Inputs::Table(table)) => self.extract_table(table, rows, purpose, context),
            (Some(maps), Inputs::Pictures(source)) => {
                maps.extract(&**source, rows, purpose != Purpose::Predicting, task, context)
            }
            (None, Inputs::Pictures(_)) => {
                let error = Error::input("these are pictures, and the model takes a table");
                Err(if self.reads_pictures() {
                    error.help(format!(
                        "give a table of picture paths and the other columns, or train with {IGNORE} for those"
                    ))
                } else {
                    error.help("give a table with the training table's columns")
                })
            }
            (Some(_), Inputs::Table(_)) => Err(Error::input("this is not a picture, and the model takes pictures")
                .help("give pictures, or a folder or array of them")),
        };
        frame.map_err(|error| error.at(&data.path))
    }

    /// Each input with its column's place in the table.
    pub fn inputs_in(&self, table: &Table) -> Result<Vec<(Input<'_>, usize)>> {
        let places = table.find_all(self.fields().map(|field| field.name.as_str()))?;
        Ok(self.inputs().zip(places).collect())
    }

    fn extract_table(
        &self,
        table: &Table,
        costly_rows: &[usize],
        purpose: Purpose,
        context: &Context,
    ) -> Result<Frame> {
        // A missing column is reported before any picture is read.
        let inputs = self.inputs_in(table)?;
        let extract = |(input, place): &(Input, usize)| {
            let cells = Cells { field: input.field, table, place: *place, costly_rows, purpose };
            input.featurisers.iter().map(|featuriser| featuriser.extract(&cells, context)).collect::<Vec<_>>()
        };
        let mut frame =
            Frame { unreadable: table.broken.iter().cloned().collect(), ..Frame::without_columns(table.rows()) };
        for part in parallel::map(&inputs, extract).into_iter().flatten() {
            let part = part?;
            frame.columns.extend(part.columns);
            frame.miniatures = frame.miniatures.or(part.miniatures);
            frame.blanks.extend(part.blanks);
            for (row, problem) in part.unreadable {
                frame.unreadable.entry(row).or_insert(problem);
            }
        }
        Ok(frame)
    }
}
