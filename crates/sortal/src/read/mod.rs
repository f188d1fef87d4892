//! Files and folders to [`Data`].

mod array;
mod body;
mod class_folders;
mod documents;
mod folder;
mod guard;
mod image;
mod label_file;
mod labelled_folder;
mod labelling;
mod limits;
mod listing;
mod memory;
mod parts;
mod paths;
mod pictures;
mod roles;
mod shards;
mod source;
mod table;
mod tags;
mod walk;

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use indexmap::IndexSet;
use sortal_core::{Error, Result};

use crate::data::categories::Categories;
use crate::data::cell::DecimalMark;
use crate::data::classes::TAG_SEPARATOR;
use crate::data::date::DateOrder;
use crate::data::options::{Format, Reading};
use crate::data::table::{Convention, Table, Use};
use crate::data::{Data, LabelType, Layout, meaning};
use crate::words::quoted;
pub use body::Body;
pub(crate) use documents::is_document;
pub(crate) use image::is_picture_file;
pub use memory::{Annotations, ArrayBytes, Labels, Memory};
pub(crate) use pictures::Files;
pub use pictures::PictureFile;
use source::Source;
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
    /// Of the model, or of the training rows that these go with.
    classes: Vec<String>,
    label_type: Option<LabelType>,
    /// Those of the fields that hold the paths of pictures.
    picture_fields: Vec<String>,
    /// Whether a table stays a table even if it has a column of picture paths.
    reads_columns: bool,
    labels_are_optional: bool,
}

impl Reader {
    pub(crate) fn remembering(
        layout: Layout,
        fields: Vec<String>,
        picture_fields: Vec<String>,
        classes: Vec<String>,
    ) -> Self {
        Self {
            remembered: layout,
            reads_columns: !fields.is_empty(),
            fields,
            picture_fields,
            classes,
            ..Self::default()
        }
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

    /// Only these are classes; other folders and rows are left out.
    pub fn classes(mut self, classes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.roles.classes = classes.into_iter().map(Into::into).collect();
        self
    }

    /// The type that the labels had before they became text, which the model then remembers.
    pub fn label_type(self, label_type: Option<LabelType>) -> Self {
        Self { label_type, ..self }
    }

    /// The file that holds the labels. For a folder or a table it is a table of ids and labels; for an array it is
    /// `.npy`, IDX, or text with one label per line.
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
        let mut reader = Self::remembering(training.layout.clone(), fields, pictures, self.knowing(training).classes);
        reader.options.roles.classes = self.options.roles.classes.clone();
        reader.options.format = Format { sheet: None, ..self.options.format.clone() };
        reader.options.order = self.options.order.clone();
        reader
    }

    /// The same reader, for another part of the data that `training` is from.
    fn knowing(&self, training: &Data) -> Self {
        let labels = training.labels.iter().flat_map(Categories::names).flat_map(|tags| tags.split(TAG_SEPARATOR));
        let classes = if self.classes.is_empty() { labels.map(String::from).collect() } else { self.classes.clone() };
        let tagging = self.remembered.tagging.clone().or(training.layout.tagging.clone());
        Self { classes, remembered: Layout { tagging, ..self.remembered.clone() }, ..self.clone() }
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

/// The names of folders or of groups.
fn labels(names: impl Iterator<Item = impl AsRef<str>>) -> Categories {
    meaning::unified_labels(&names.collect())
}

/// The same for cells, which may also hold a mark for a missing label.
fn labels_in_cells(cells: impl Iterator<Item = impl AsRef<str>>) -> Categories {
    meaning::unified_labels(&meaning::without_missing_marks(&cells.collect()))
}
