//! Data in memory: as read ([`Data`]), and as typed columns ([`frame::Frame`]).

pub mod augmentation;
pub mod categories;
pub mod cell;
mod cells;
pub mod classes;
pub mod concealed;
pub mod date;
pub mod frame;
pub mod headers;
mod inference;
pub mod meaning;
pub mod miniature;
pub mod options;
pub mod personal;
pub mod picture;
pub mod quantity;
pub mod raster;
pub mod schema;
mod subset;
pub mod table;
pub mod values;
pub mod vectors;
pub mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};

use crate::notice::{Notice, NoticeKind};
use categories::Categories;
use picture::PictureSource;
use table::{Convention, Table};

/// Pictures or a table, with their labels if they have any. Made by [`crate::Reader`].
pub struct Data {
    /// The path as given, for error messages.
    pub(crate) path: String,
    pub(crate) inputs: Inputs,
    /// The table that listed the pictures, if they are its only feature.
    pub(crate) listing: Option<Table>,
    pub(crate) labels: Option<Categories>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) groups: Option<Categories>,
    /// What the rows are ordered by.
    pub(crate) times: Option<Vec<f64>>,
    /// Where each row was among those that were given; empty if none was left out.
    pub(crate) positions: Vec<usize>,
    /// Those that it was read with.
    pub(crate) options: options::Reading,
    pub(crate) layout: Layout,
    pub(crate) validation: Option<Box<Data>>,
    pub(crate) test: Option<Box<Data>>,
    pub(crate) notices: Vec<Notice>,
}

pub(crate) enum Inputs {
    Table(Table),
    Pictures(Box<dyn PictureSource>),
}

/// How a table was laid out, which a model remembers in order to read the next one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub targets: Vec<String>,
    /// How the labels were given, if a row may have several.
    pub tagging: Option<Tagging>,
    /// The column of picture paths.
    pub pictures: Option<String>,
    pub weight: Option<String>,
    pub group: Option<String>,
    #[serde(default)]
    pub time: Option<String>,
    /// The number of columns and their separator, if they had no names.
    pub headerless: Option<(usize, u8)>,
    /// Whether it was LIBSVM, where an index that a row leaves out is 0.
    pub is_indexed: bool,
    /// Whether each row was a text file.
    pub has_documents: bool,
    /// By column.
    pub column_formats: BTreeMap<String, ColumnFormat>,
    /// Whether each row was a line of text, as in fastText.
    #[serde(default)]
    pub has_lines: bool,
    /// The lowest index of LIBSVM rows.
    #[serde(default)]
    pub first_index: Option<usize>,
    /// What the labels 0, 1, ... stand for, if the file said so.
    #[serde(default)]
    pub class_names: Vec<String>,
    #[serde(default)]
    pub label_type: Option<LabelType>,
}

/// The type that labels had in a program or a typed file, unless they were text. Sortal itself treats them as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LabelType {
    Boolean,
    Integer,
    Float32,
    Float64,
}

/// How a column spelled its numbers or dates, which settles later cells that could be read two ways.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnFormat {
    #[serde(flatten)]
    pub convention: Convention,
    /// The signs that its cells had. A file with others was saved another way.
    pub signs: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tagging {
    /// One column of 0 and 1 for each target.
    Columns,
    /// An array of this many columns of 0 and 1.
    Array(usize),
    Separator(String),
}

impl Data {
    pub(crate) fn new(path: impl ToString, inputs: Inputs) -> Self {
        Self {
            path: path.to_string(),
            inputs,
            listing: None,
            labels: None,
            weights: None,
            groups: None,
            times: None,
            positions: Vec::new(),
            options: options::Reading::default(),
            layout: Layout::default(),
            validation: None,
            test: None,
            notices: Vec::new(),
        }
    }

    /// The number of rows, not counting a separate validation or test part.
    pub fn rows(&self) -> usize {
        match &self.inputs {
            Inputs::Table(table) => table.rows(),
            Inputs::Pictures(pictures) => pictures.count(),
        }
    }

    /// Whether the rows are pictures, not those of a table.
    pub fn has_pictures(&self) -> bool {
        self.table().is_none()
    }

    /// Itself, and then its validation and test parts if it has them.
    pub(crate) fn parts(&self) -> Vec<&Data> {
        [self].into_iter().chain(self.validation.as_deref()).chain(self.test.as_deref()).collect()
    }

    pub(crate) fn has_weight(&self, row: usize) -> bool {
        self.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)
    }

    pub(crate) fn table(&self) -> Option<&Table> {
        if let Inputs::Table(table) = &self.inputs { Some(table) } else { None }
    }

    /// All columns that came with the rows, whether or not they are features.
    pub(crate) fn columns(&self) -> Option<&Table> {
        self.table().or(self.listing.as_ref())
    }

    /// Whether the user asked for this column to be a feature in any case.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        self.table().is_some_and(|table| {
            self.options.columns.keep.iter().any(|kept| table.find(kept).ok() == table.find(name).ok())
        })
    }

    /// What the reader noticed.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// Uses `test` as the test rows, in place of a share of these.
    pub fn with_test(self, test: Data) -> Self {
        Self { test: Some(Box::new(test.into_test_part())), ..self }
    }

    /// Uses `validation` in place of cross-validation, to choose and calibrate on.
    pub fn with_validation(self, validation: Data) -> Self {
        Self { validation: Some(Box::new(validation)), ..self }
    }

    /// The last of these is its test part, and one before that its validation part.
    pub(crate) fn with_held_out(self, mut parts: Vec<Data>) -> Self {
        Self { test: parts.pop().map(Box::new), validation: parts.pop().map(Box::new), ..self }
    }

    /// Orders the rows by these times, one for each, as a column of times would.
    pub fn with_times(self, times: &[f64]) -> Result<Self> {
        let given = self.positions.last().map_or(self.rows(), |last| times.len().max(last + 1));
        if times.len() != given || !times.iter().all(|time| time.is_finite()) {
            return Err(Error::input("not every row has a time")
                .at(&self.path)
                .help("give a date or a number for each row"));
        }
        Ok(Self { times: Some((0..self.rows()).map(|row| times[self.position(row)]).collect()), ..self })
    }

    /// The test part if there is one, and otherwise all of it.
    pub(crate) fn into_test_part(self) -> Self {
        let Some(mut test) = self.test else { return self };
        test.notices
            .push(Notice::new(NoticeKind::TestPart, "The folder is split into parts; only its test part was scored."));
        *test
    }
}

impl Inputs {
    /// The name of a row in the output of `predict`.
    pub fn id(&self, row: usize) -> String {
        match self {
            Self::Table(table) => table.id(row),
            Self::Pictures(pictures) => pictures.id(row),
        }
    }

    /// Where to find a row, without the folders above the data, so that it may be stored.
    pub fn locate(&self, row: usize) -> String {
        match self {
            Self::Table(table) => table.locate(row),
            Self::Pictures(pictures) => pictures.locate(row),
        }
    }

    /// Where to find a row, for an error message.
    pub fn place(&self, row: usize) -> String {
        match self {
            Self::Table(table) => table.place(row),
            Self::Pictures(pictures) => pictures.place(row),
        }
    }

    /// What one row is called.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Table(Table { places: table::Places::Files(_), .. }) => "file",
            Self::Table(_) => "row",
            Self::Pictures(_) => "picture",
        }
    }
}
