//! Files and folders to [`Data`].

mod array;
mod body;
mod documents;
mod folder;
mod guard;
mod image;
mod limits;
mod listing;
mod memory;
mod pictures;
mod roles;
mod source;
mod table;
mod tags;
mod walk;

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use indexmap::IndexSet;
use sortal_core::flags::TARGET;
use sortal_core::{Error, Result};

use crate::data::categories::Categories;
use crate::data::cell::{self, DecimalMark};
use crate::data::date::DateOrder;
use crate::data::options::{Format, Reading};
use crate::data::table::{Convention, Table, Use};
use crate::data::{Data, Layout};
use crate::words::{quoted, shown};
pub use body::Body;
pub(crate) use documents::is_document;
pub(crate) use image::is_picture_file;
pub use memory::{Annotations, ArrayBytes, Labels, Memory};
pub(crate) use pictures::Files;
pub use pictures::PictureFile;
use source::{Form, Source, is_standard_input};
use table::{Expected, Spelling, TableFile};

type Batches = Box<dyn Iterator<Item = Result<Data>>>;

/// Reads labelled data with default options, as a folder of pictures needs no others.
pub fn read(path: impl AsRef<Path>) -> Result<Data> {
    Reader::default().read(path)
}

/// How to read data. [`crate::Model::reader`] gives one that reads more data for a model.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    options: Reading,
    labels: Option<PathBuf>,
    /// What a model remembers of its training table, and the columns that it needs.
    remembered: Layout,
    fields: Vec<String>,
    /// Those of the fields that hold the paths of pictures.
    picture_fields: Vec<String>,
    /// Whether a table stays a table even if it has a column of picture paths.
    reads_columns: bool,
    labels_are_optional: bool,
}

enum Opened {
    Array(Source),
    Table(Box<TableFile>),
    /// A picture or a text.
    Single(Box<Data>),
}

impl Reader {
    pub(crate) fn remembering(layout: Layout, fields: Vec<String>, picture_fields: Vec<String>) -> Self {
        Self { remembered: layout, reads_columns: !fields.is_empty(), fields, picture_fields, ..Self::default() }
    }

    /// Sets all options at once, in place of any that were set.
    pub fn options(self, options: Reading) -> Result<Self> {
        options.format.encoding.as_deref().map(encoding).transpose()?;
        Ok(Self { options, ..self })
    }

    /// The column that holds the labels; or `a,b,c` for several columns of 0 and 1.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.options.target.target = Some(column.into());
        self
    }

    /// A row may have several labels, with this text between them.
    pub fn label_separator(mut self, separator: impl Into<String>) -> Self {
        self.options.roles.label_separator = Some(separator.into());
        self
    }

    /// The file that holds an array's labels: `.npy`, IDX, or text with one label per line.
    pub fn labels(self, path: impl Into<PathBuf>) -> Self {
        Self { labels: Some(path.into()), ..self }
    }

    /// The table has no header; its columns are called 1, 2, ...
    pub fn no_header(mut self) -> Self {
        self.options.format.no_header = true;
        self
    }

    /// Settles how to read a number such as `1,234`.
    pub fn decimal(mut self, mark: DecimalMark) -> Self {
        self.options.format.decimal = Some(mark);
        self
    }

    /// Settles how to read a date such as `01/02/2024`.
    pub fn dates(mut self, order: DateOrder) -> Self {
        self.options.format.dates = Some(order);
        self
    }

    /// The encoding of text that is not UTF-8 and has no byte order mark, by its name on the web.
    pub fn encoding(mut self, name: &str) -> Result<Self> {
        encoding(name)?;
        self.options.format.encoding = Some(name.into());
        Ok(self)
    }

    /// The sheet of a workbook that holds the table.
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.options.format.sheet = Some(name.into());
        self
    }

    /// Leaves a column out of the features.
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.options.columns.ignore.push(column.into());
        self
    }

    /// Uses a column even if it looks like an identifier.
    pub fn keep(mut self, column: impl Into<String>) -> Self {
        self.options.columns.keep.push(column.into());
        self
    }

    /// Takes a column as categories, even if they look like numbers.
    pub fn category(mut self, column: impl Into<String>) -> Self {
        self.options.columns.categories.push(column.into());
        self
    }

    /// Rows that agree in this column stay on one side of every split.
    pub fn group(mut self, column: impl Into<String>) -> Self {
        self.options.roles.group = Some(column.into());
        self
    }

    /// Rows are ordered by this column of dates or numbers, and every split tests on later rows than it fits on.
    pub fn time(mut self, column: impl Into<String>) -> Self {
        self.options.order.time = Some(column.into());
        self
    }

    /// Whether training looks for subjects with several rows, and for an order in time.
    pub fn split(mut self, splitting: crate::data::options::Splitting) -> Self {
        self.options.order.split = splitting;
        self
    }

    /// The column that says how much each row counts.
    pub fn weight(mut self, column: impl Into<String>) -> Self {
        self.options.roles.weight = Some(column.into());
        self
    }

    /// The column that names each row in predictions.
    pub fn id(mut self, column: impl Into<String>) -> Self {
        self.options.naming.id = Some(column.into());
        self
    }

    /// A table stays a table, even if one of its columns holds the paths of pictures.
    pub fn columns_only(self) -> Self {
        Self { reads_columns: true, ..self }
    }

    /// Labels are read if the data has them, and are not missed otherwise.
    pub fn optional_labels(self) -> Self {
        Self { labels_are_optional: true, ..self }
    }

    /// A reader for the test rows that go with `training`.
    pub fn for_test_of(&self, training: &Data) -> Self {
        let named = |is_meant: fn(Use) -> bool| {
            let columns = training.table().into_iter().flat_map(|table| &table.columns);
            columns.filter(|column| is_meant(column.usage)).map(|column| column.name.clone()).collect()
        };
        let fields = named(|usage| usage != Use::Never);
        let pictures = named(|usage| usage == Use::AsPictures);
        let mut reader = Self::remembering(training.layout.clone(), fields, pictures);
        reader.options.format = Format { sheet: None, ..self.options.format.clone() };
        reader.options.order = self.options.order.clone();
        reader
    }

    /// Reads all of `path` with its labels, if it has any. `-` is standard input.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        if self.is_folder(path)? {
            self.with_roles(folder::labelled(path, &self.expected())?)
        } else {
            self.read_file(path, |data| {
                let error = Error::input(format!("this is a single {}", data.inputs.noun())).at(&data.path);
                Err(error.help("name the folder that has one subfolder per class"))
            })
        }
    }

    /// Reads all of `path`, with its labels if it has them.
    pub fn read_with_optional_labels(&self, path: impl AsRef<Path>) -> Result<Data> {
        let path = path.as_ref();
        let reader = self.clone().optional_labels();
        if self.is_folder(path)? && !folder::has_loose_examples(path, &self.expected())? {
            reader.read(path)
        } else {
            reader.unlabelled(path)
        }
    }

    /// Reads the rows that `embed` describes: files in sorted path order, or a whole table.
    pub fn unlabelled(&self, path: impl AsRef<Path>) -> Result<Data> {
        if self.is_folder(path.as_ref())? {
            folder::unlabelled(path.as_ref(), &self.expected())
        } else {
            self.read_file(path.as_ref(), Ok)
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
            match (!self.is_folder(path)? && is_picture_file(path), runs.last_mut()) {
                (true, Some((true, run))) => run.push(path.into()),
                (is_picture, _) => runs.push((is_picture, vec![path.into()])),
            }
        }
        let one = |data: Result<Data>| -> Batches { Box::new([data].into_iter()) };
        let open = move |(are_pictures, paths): (bool, Vec<PathBuf>)| match paths[0].clone() {
            first if are_pictures => Ok(one(Ok(Files::new(Path::new(""), paths).into_data(&first)))),
            path if path.is_dir() => folder::batches(&path, &self.expected()),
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
            Opened::Table(file) => self.with_roles(file.read_all()?),
            Opened::Single(data) => if_single(*data),
        }
    }

    fn open(&self, path: &Path) -> Result<Opened> {
        let source = Source::open(path)?;
        let expected = self.expected();
        let form = source.form()?;
        if form != Form::Array {
            self.refuse_labels(&source.name)?;
        }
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

    fn spelling(&self) -> Spelling {
        let Format { no_header, decimal, dates, encoding: name, sheet } = self.options.format.clone();
        let encoding = name.and_then(|name| encoding(&name).ok()).filter(|&found| found != encoding_rs::UTF_8);
        Spelling { no_header, convention: Convention { mark: decimal, order: dates }, encoding, sheet }
    }

    fn expected(&self) -> Expected {
        Expected {
            spelling: self.spelling(),
            fields: self.fields.clone(),
            targets: self
                .target_names(|_| true)
                .into_iter()
                .chain(self.target_names(|_| false))
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
            earlier: self.remembered.clone(),
            keeps_unnamed: false,
        }
    }

    /// Fails if there is nothing at `path`.
    fn is_folder(&self, path: &Path) -> Result<bool> {
        let is_folder = !is_standard_input(path) && path.metadata().map_err(|cause| Error::io(path, cause))?.is_dir();
        if is_folder { self.refuse_labels(&shown(path)).map(|()| true) } else { Ok(false) }
    }

    fn refuse_labels(&self, name: &str) -> Result<()> {
        let error = Error::input("a separate file of labels goes only with a .npy or IDX array").at(name);
        let error =
            error.help(format!("name a table's label column with {TARGET}; a folder's labels are its subfolders"));
        if self.labels.is_some() { Err(error) } else { Ok(()) }
    }
}

fn encoding(name: &str) -> Result<&'static Encoding> {
    let spellings = [name.into(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    spellings.iter().find_map(|name: &String| Encoding::for_label_no_replacement(name.as_bytes())).ok_or_else(|| {
        Error::input(format!("{} is not an encoding", quoted(name)))
            .help("common ones are windows-1252, windows-1251, macintosh, shift_jis, gbk, euc-kr and utf-16le")
    })
}

/// Reads a small table whose first column names its rows, such as a table of costs.
pub(crate) fn named_rows(path: &Path) -> Result<Table> {
    TableFile::open(Source::open(path)?, &Expected { keeps_unnamed: true, ..Expected::default() })?.whole_table()
}

/// Labels are text; only the Unicode form is unified.
fn labels(names: impl Iterator<Item = impl AsRef<str>>) -> Categories {
    names.collect::<Categories>().renamed(|name| cell::composed(name.trim()))
}
