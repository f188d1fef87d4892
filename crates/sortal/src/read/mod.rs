//! Files and folders to [`Data`].

mod array;
mod delimited;
mod folder;
mod image;
mod roles;
mod tags;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use sortal_core::{Error, Result};
use unicode_normalization::UnicodeNormalization;

use crate::data::categories::Categories;
use crate::data::cell::DecimalMark;
use crate::data::table::Table;
use crate::data::{Data, Inputs, Layout};
use delimited::{Expected, TableFile};
pub(crate) use image::has_picture_extension;

/// Reads labelled data with default options, as a folder of pictures needs no others.
pub fn read(path: impl AsRef<Path>) -> Result<Data> {
    Reader::default().read(path)
}

/// How to read data. [`crate::Model::reader`] gives one that reads more data for a model.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    target: Option<String>,
    label_separator: Option<String>,
    labels: Option<PathBuf>,
    no_header: bool,
    decimal: Option<DecimalMark>,
    ignore: Vec<String>,
    keep: Vec<String>,
    group: Option<String>,
    weight: Option<String>,
    id: Option<String>,
    /// What a model remembers of its training table, and the columns that it needs.
    remembered: Layout,
    fields: Vec<String>,
    /// Whether a table stays a table even if it has a column of picture paths.
    reads_columns: bool,
    labels_are_optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Folder,
    Picture,
    Array,
    Delimited,
}

impl Reader {
    pub(crate) fn remembering(layout: Layout, fields: Vec<String>) -> Self {
        Self { remembered: layout, reads_columns: !fields.is_empty(), fields, ..Self::default() }
    }

    /// The column that holds the labels; or `a,b,c` for several columns of 0 and 1.
    pub fn target(self, column: impl Into<String>) -> Self {
        Self { target: Some(column.into()), ..self }
    }

    /// A row may have several labels, with this text between them.
    pub fn label_separator(self, separator: impl Into<String>) -> Self {
        Self { label_separator: Some(separator.into()), ..self }
    }

    /// The file that holds an array's labels: `.npy`, IDX, or text with one label per line.
    pub fn labels(self, path: impl Into<PathBuf>) -> Self {
        Self { labels: Some(path.into()), ..self }
    }

    /// The table has no header; its columns are called 1, 2, ...
    pub fn no_header(self) -> Self {
        Self { no_header: true, ..self }
    }

    /// Settles how to read a number such as `1,234`.
    pub fn decimal(self, mark: DecimalMark) -> Self {
        Self { decimal: Some(mark), ..self }
    }

    /// Leaves a column out of the features.
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.ignore.push(column.into());
        self
    }

    /// Uses a column even if it looks like an identifier.
    pub fn keep(mut self, column: impl Into<String>) -> Self {
        self.keep.push(column.into());
        self
    }

    /// Rows that agree in this column stay on one side of every split.
    pub fn group(self, column: impl Into<String>) -> Self {
        Self { group: Some(column.into()), ..self }
    }

    /// The column that says how much each row counts.
    pub fn weight(self, column: impl Into<String>) -> Self {
        Self { weight: Some(column.into()), ..self }
    }

    /// The column that names each row in predictions.
    pub fn id(self, column: impl Into<String>) -> Self {
        Self { id: Some(column.into()), ..self }
    }

    /// A table stays a table, even if one of its columns holds the paths of pictures.
    pub fn columns_only(self) -> Self {
        Self { reads_columns: true, ..self }
    }

    /// A reader for the test rows that go with `training`.
    pub fn for_test_of(&self, training: &Data) -> Self {
        Self {
            no_header: self.no_header,
            decimal: self.decimal,
            reads_columns: matches!(training.inputs, Inputs::Table(_)),
            ..Self::remembering(training.layout.clone(), Vec::new())
        }
    }

    /// Reads all of `path` with its labels, if it has any. `-` is standard input.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let mut data = match self.form(path)? {
            Form::Folder => folder::labelled(path)?,
            Form::Picture => {
                let error = Error::input("this is a single picture").at(path.display());
                return Err(error.help("name the folder that has one subfolder of pictures per class"));
            }
            Form::Array => array::read(path, self.labels.as_deref())?,
            Form::Delimited => self.open_table(path)?.read_all()?,
        };
        self.assign_roles(&mut data)?;
        Ok(data)
    }

    /// Reads `paths` in order and without labels, a bounded number of rows at a time. A folder
    /// gives every picture below it in sorted path order.
    pub fn batches<'a>(&'a self, paths: &'a [impl AsRef<Path>]) -> Result<impl Iterator<Item = Result<Data>> + 'a> {
        type Batches = Box<dyn Iterator<Item = Result<Data>>>;
        let forms: Vec<(Form, &Path)> =
            paths.iter().map(|path| Ok((self.form(path.as_ref())?, path.as_ref()))).collect::<Result<_>>()?;
        // Pictures that are named one by one are still decoded side by side.
        let runs = forms.chunk_by(|a, b| a.0 == Form::Picture && b.0 == Form::Picture);
        let runs: Vec<(Form, Vec<PathBuf>)> =
            runs.map(|run| (run[0].0, run.iter().map(|&(_, path)| path.into()).collect())).collect();
        let open = |(form, paths): (Form, Vec<PathBuf>)| -> Result<Batches> {
            Ok(match form {
                Form::Picture => Box::new([Ok(folder::single_pictures(paths))].into_iter()),
                Form::Folder => Box::new([folder::unlabelled(&paths[0])].into_iter()),
                Form::Array => array::batches(&paths[0])?,
                Form::Delimited => Box::new(self.open_table(&paths[0])?),
            })
        };
        let batches =
            runs.into_iter().flat_map(move |run| open(run).unwrap_or_else(|error| Box::new([Err(error)].into_iter())));
        Ok(batches.map(|data| {
            let mut data = data?;
            self.assign_inputs(&mut data)?;
            Ok(data)
        }))
    }

    /// Reads all of `path`, with its labels if it has them.
    pub fn read_with_optional_labels(&self, path: impl AsRef<Path>) -> Result<Data> {
        let (path, reader) = (path.as_ref(), Self { labels_are_optional: true, ..self.clone() });
        match self.form(path)? {
            Form::Folder if folder::has_loose_pictures(path)? => folder::unlabelled(path),
            Form::Picture => self.unlabelled(path),
            _ => reader.read(path),
        }
    }

    /// Reads the rows that `embed` describes: pictures in sorted path order, or a whole table.
    pub fn unlabelled(&self, path: impl AsRef<Path>) -> Result<Data> {
        match self.form(path.as_ref())? {
            Form::Folder => folder::unlabelled(path.as_ref()),
            Form::Picture => Ok(folder::single_pictures(vec![path.as_ref().into()])),
            _ => self.read(path),
        }
    }

    fn open_table(&self, path: &Path) -> Result<TableFile> {
        let names = [
            self.fields.clone(),
            self.target_names(|_| true),
            self.target_names(|_| false),
            Vec::from_iter(self.remembered.pictures.clone()),
        ]
        .concat();
        let expected =
            Expected { names, no_header: self.no_header, earlier: self.remembered.clone(), ..Expected::default() };
        TableFile::open(path, &expected, self.decimal)
    }

    /// Tells the forms apart by content, since extensions are often wrong or missing.
    fn form(&self, path: &Path) -> Result<Form> {
        if path == Path::new("-") {
            return Ok(Form::Delimited);
        }
        let failed = |cause| Error::io(path, cause);
        let metadata = fs::metadata(path).map_err(failed)?;
        // A pipe can be read only once, so it is not looked into.
        let mut head = Vec::new();
        if metadata.is_file() {
            File::open(path).and_then(|file| file.take(64).read_to_end(&mut head)).map_err(failed)?;
        }
        let form = match () {
            _ if metadata.is_dir() => Form::Folder,
            _ if array::recognises(&head) => Form::Array,
            _ if image::recognises(path, &head) => Form::Picture,
            _ if sortal_core::archive::is_archive(&head) => {
                return Err(Error::input("this is a model, not data")
                    .at(path.display())
                    .help("name the model first, then the data"));
            }
            _ if [&b"PK\x03\x04"[..], b"PAR1\x15", b"\xd0\xcf\x11\xe0"].iter().any(|magic| head.starts_with(magic)) => {
                let error =
                    Error::input("Sortal cannot read workbooks, Parquet files or zip archives").at(path.display());
                return Err(error.help("save the table as CSV, or unpack the archive"));
            }
            _ => Form::Delimited,
        };
        if self.labels.is_some() && !matches!(form, Form::Array) {
            let error = Error::input("a separate file of labels goes only with a .npy or IDX array").at(path.display());
            return Err(error.help("name a table's label column with --target; a folder's labels are its subfolders"));
        }
        Ok(form)
    }
}

/// Reads a small table whose first column names its rows, such as a table of costs.
pub(crate) fn named_rows(path: &Path) -> Result<Table> {
    let mut file = TableFile::open(path, &Expected { keeps_unnamed: true, ..Expected::default() }, None)?;
    file.whole_table()
}

/// Labels are text. Only the Unicode form is unified, because macOS saves names in another.
fn labels(names: impl Iterator<Item = impl AsRef<str>>) -> Categories {
    names.collect::<Categories>().renamed(|name| name.trim().nfc().collect())
}
