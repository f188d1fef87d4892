//! What a path holds, and which reader takes it.

use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};

use super::pictures::{self, Files};
use super::shards::Shards;
use super::source::{Form, Source, is_standard_input};
use super::table::{TableFile, joined};
use super::{Batches, Reader, array, documents, folder, is_document, is_picture_file};
use crate::data::Data;
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, shown};

enum Opened {
    Array(Source),
    Table(Box<TableFile>),
    /// A picture or a text.
    Single(Box<Data>),
}

/// Fails if there is nothing at `path`.
fn is_folder(path: &Path) -> Result<bool> {
    Ok(!is_standard_input(path) && path.metadata().map_err(|cause| Error::io(path, cause))?.is_dir())
}

impl Reader {
    /// Reads all of `path` with its labels, if it has any. `-` is standard input.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        if !is_folder(path)? {
            return self.read_file(path, |data| {
                let error = Error::input(format!("this is a single {}", data.inputs.noun())).at(&data.path);
                Err(error.help("name the folder that has one subfolder per class"))
            });
        }
        let Some(shards) = Shards::find(path)? else { return self.read_folder(path) };
        let (parts, notice) = if self.labels.is_some() { (vec![shards], None) } else { shards.into_parts() };
        let mut data = self.with_labels(parts[0].read(&self.expected())?)?;
        data.notices.extend(notice);
        // A model's own reader knows more of the table than its training part shows.
        let later = if self.classes.is_empty() { &self.for_test_of(&data) } else { self };
        let mut held_out = Vec::new();
        for shards in &parts[1..] {
            let part = later.clone().optional_labels().with_roles(shards.read(&later.expected())?)?;
            if part.labels.as_ref().is_some_and(|labels| labels.names().any(|label| !label.is_empty())) {
                held_out.push(part);
            } else {
                let message = format!(
                    "Passed over {} without labels, from {}.",
                    count(part.rows(), "row"),
                    part.inputs.locate(0)
                );
                data.notices.push(Notice::new(NoticeKind::MissingLabels, message));
            }
        }
        Ok(data.with_held_out(held_out))
    }

    /// Reads tables with the same columns as one. A single path may be any data.
    pub fn read_all(&self, paths: &[impl AsRef<Path>]) -> Result<Data> {
        let read = |path: &Path| {
            let not_a_table = || Error::input("this is not a table, and only tables can be joined").at(shown(path));
            let not_a_table = || not_a_table().help("name one array, or the one folder that holds the class folders");
            if is_folder(path)? {
                return Shards::find(path)?.ok_or_else(not_a_table)?.read(&self.expected());
            }
            if let Opened::Table(file) = self.open(path)? { file.read_part() } else { Err(not_a_table()) }
        };
        match paths {
            [] => Err(Error::input("no data was named").help("name a file or a folder")),
            [path] => self.read(path),
            [first, ..] => {
                let parts = paths.iter().map(|path| read(path.as_ref())).collect::<Result<_>>()?;
                self.with_labels(joined::join(&shown(first.as_ref()), parts)?)
            }
        }
    }

    /// A table with its roles, and with any labels from a file of their own.
    fn with_labels(&self, data: Data) -> Result<Data> {
        let (Some(path), Some(table)) = (&self.labels, data.table()) else { return self.with_roles(data) };
        let mut labels = self.label_file(path)?;
        let matched = labels.match_rows(table)?;
        self.with_roles(labels.into_table(&matched, data))
    }

    /// Reads all of `path`, with its labels if it has them.
    pub fn read_with_optional_labels(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let reader = self.clone().optional_labels();
        if is_folder(path)? && (self.labels.is_some() || !folder::has_loose_examples(path, &self.expected())?) {
            reader.read(path)
        } else {
            reader.unlabelled(path)
        }
    }

    /// Reads the rows that `embed` describes: files in sorted path order, or a whole table.
    pub fn unlabelled(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        if !is_folder(path)? {
            return self.read_file(path, Ok);
        }
        match Shards::find(path)? {
            Some(shards) => self.with_roles(shards.read(&self.expected())?),
            None => folder::unlabelled(path, &self.expected()),
        }
    }

    /// Reads `paths` in order and without labels, a bounded number of rows at a time. A folder
    /// gives every picture or text below it in sorted path order.
    pub fn batches<'a, P: AsRef<Path>>(
        &'a self,
        paths: &[P],
    ) -> Result<impl Iterator<Item = Result<Data>> + use<'a, P>> {
        // Pictures that are named one by one are still decoded side by side.
        let mut runs: Vec<(bool, Vec<PathBuf>)> = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            match (!is_folder(path)? && is_picture_file(path), runs.last_mut()) {
                (true, Some((true, run))) => run.push(path.into()),
                (is_picture, _) => runs.push((is_picture, vec![path.into()])),
            }
        }
        let one = |data: Result<Data>| -> Batches { Box::new([data].into_iter()) };
        let open = move |(are_pictures, paths): (bool, Vec<PathBuf>)| match paths[0].clone() {
            first if are_pictures => Ok(one(Ok(Files::new(Path::new(""), paths).into_data(&first)))),
            path if path.is_dir() => match Shards::find(&path)? {
                Some(shards) => Ok(shards.batches(&self.expected())),
                None => folder::batches(&path, &self.expected()),
            },
            path => match self.open(&path)? {
                Opened::Array(source) => array::batches(source),
                Opened::Table(file) => Ok(file as Batches),
                Opened::Single(data) => Ok(one(Ok(*data))),
            },
        };
        Ok(runs.into_iter().flat_map(move |run| open(run).unwrap_or_else(|error| one(Err(error)))).map(|data| {
            let mut data = data?;
            self.assign_inputs(&mut data).map(|()| data)
        }))
    }

    fn read_file(&self, path: &Path, if_single: impl Fn(Data) -> Result<Data>) -> Result<Data> {
        match self.open(path)? {
            Opened::Array(source) => self.with_roles(array::read(source, self.labels.as_deref(), &self.spelling())?),
            Opened::Table(file) => self.with_labels(file.read_all()?),
            Opened::Single(data) => if_single(*data),
        }
    }

    fn open(&self, path: &Path) -> Result<Opened> {
        let source = Source::open(path)?;
        let expected = self.expected();
        let form = source.form()?;
        Ok(match form {
            Form::Array => Opened::Array(source),
            Form::Picture if path.is_file() => {
                Opened::Single(Files::new(Path::new(""), vec![path.into()]).into_data(path).into())
            }
            Form::Picture => Opened::Single(pictures::single(source)?.into()),
            Form::Text if self.remembered.has_documents && is_document(path) => {
                Opened::Single(documents::read(path, Path::new(""), &[path.into()], &expected).into())
            }
            Form::Text if self.remembered.has_documents && is_standard_input(path) => {
                match source.into_text(self.spelling().encoding)? {
                    text if documents::has_header(&text, &expected) => {
                        Opened::Table(TableFile::open_text(text, &expected)?.into())
                    }
                    text => Opened::Single(documents::single(text, &expected).into()),
                }
            }
            _ => Opened::Table(TableFile::open(source, &expected)?.into()),
        })
    }
}
