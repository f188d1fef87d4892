//! Data that a program holds in memory, read by the rules for the like file.

use std::path::Path;

use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, Result};

use super::pictures::{Files, PictureFile};
use super::table::{LIST_SEPARATOR, libsvm};
use super::{Reader, array, documents};
use crate::data::table::{Places, Table};
use crate::data::{Data, Inputs, Tagging};
use crate::words::count;

/// The values of an array in row-major order.
pub struct ArrayBytes {
    pub bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    /// As NumPy writes it, such as `<f8`.
    pub dtype: String,
    pub shape: Vec<usize>,
}

#[non_exhaustive]
pub enum Memory {
    #[cfg(feature = "arrow")]
    Table(Vec<arrow_array::RecordBatch>),
    /// A matrix, whose columns are called 1, 2, ..., or pictures.
    Array(ArrayBytes),
    /// Its columns are the indices 1, 2, ... of LIBSVM, or 0, 1, ... for a model that knows an index 0.
    Sparse(Csr<f64>),
    Texts(Vec<String>),
    Pictures(Vec<PictureFile>),
}

#[non_exhaustive]
pub enum Labels {
    /// One for each row; an empty one is missing.
    One(Vec<String>),
    Several(Vec<Vec<String>>),
    /// One column of 0 and 1 for each label.
    Matrix(ArrayBytes),
}

/// What is known of the rows besides their columns.
#[derive(Default)]
pub struct Annotations {
    pub labels: Option<Labels>,
    pub weights: Option<Vec<f64>>,
    pub groups: Option<Vec<String>>,
}

impl Reader {
    /// Reads rows with their labels, if they have any. `name` stands for them in messages.
    pub fn read_memory(&self, name: &str, rows: Memory, annotations: Annotations) -> Result<Data> {
        let mut data = self.open_memory(name, rows).map_err(|error| error.at(name))?;
        if data.rows() == 0 {
            return Err(Error::input("there are no rows").at(name).help("give one row per example"));
        }
        annotations.add_to(&mut data).map_err(|error| error.at(name))?;
        self.with_roles(data)
    }

    /// Reads rows that are only to be predicted.
    pub fn read_memory_inputs(&self, name: &str, rows: Memory) -> Result<Data> {
        let mut data = self.open_memory(name, rows).map_err(|error| error.at(name))?;
        self.assign_inputs(&mut data).map(|()| data)
    }

    pub(super) fn open_memory(&self, name: &str, rows: Memory) -> Result<Data> {
        match rows {
            #[cfg(feature = "arrow")]
            Memory::Table(batches) => super::table::TableFile::read_batches(name, batches, &self.expected()),
            Memory::Array(values) => array::from_memory(name, values),
            Memory::Texts(texts) => {
                Ok(documents::table(name, Places::Array, texts.into_iter().map(Ok), &self.expected()))
            }
            Memory::Pictures(files) => Ok(Files::of(Path::new(""), files).into_data(Path::new(name))),
            Memory::Sparse(matrix) => {
                let row_count = matrix.rows();
                let cols = matrix.cols();
                let first =
                    usize::from(self.remembered.first_index != Some(0) && !self.fields.iter().any(|name| name == "0"));
                let mut indexed = Csr::new(libsvm::INDICES);
                if cols >= libsvm::INDICES
                    || (0..row_count).any(|row| matrix.entries(row).any(|(_, value)| value.abs() > 1e100))
                {
                    return Err(Error::input("the matrix is too wide, or holds numbers beyond ±1e100"));
                }
                (0..row_count)
                    .for_each(|row| indexed.push_row(matrix.entries(row).map(|(col, value)| (col + first, value))));
                let table = Table { columns: libsvm::columns(indexed, &self.fields), row_count, ..Table::new(name) };
                let mut data = Data::new(name, Inputs::Table(table));
                (data.layout.is_indexed, data.layout.headerless) = (true, Some((cols, b' ')));
                Ok(data)
            }
        }
    }
}

impl Annotations {
    fn add_to(self, data: &mut Data) -> Result<()> {
        let rows = data.rows();
        let check = |len: usize, noun: &str| {
            if len == rows {
                Ok(())
            } else {
                Err(Error::input(format!("there are {} for {}", count(len, noun), count(rows, "row")))
                    .help("give one for each row"))
            }
        };
        match self.labels {
            None => {}
            Some(Labels::One(labels)) => {
                data.labels = check(labels.len(), "label").map(|()| Some(super::labels_in_cells(labels.iter())))?
            }
            Some(Labels::Several(lists)) => {
                check(lists.len(), "label")?;
                data.labels = Some(super::labels(lists.iter().map(|labels| labels.join(LIST_SEPARATOR))));
                data.layout.tagging = Some(Tagging::Separator(LIST_SEPARATOR.into()));
            }
            Some(Labels::Matrix(values)) => {
                let (labels, tagging) = array::labels_from_memory(values, rows)?;
                (data.labels, data.layout.tagging) = (Some(labels), tagging);
            }
        }
        if let Some(weights) = self.weights {
            check(weights.len(), "weight")?;
            if let Some(row) = weights.iter().position(|weight| !(0.0..=1e30).contains(weight)) {
                let error = Error::input(format!("{} is not a weight", weights[row])).at(data.inputs.place(row));
                return Err(error.help("give every row a number from 0 to 1e30"));
            }
            data.weights = Some(weights);
        }
        if let Some(groups) = self.groups {
            check(groups.len(), "group")?;
            data.groups = Some(super::labels(groups.iter()));
        }
        Ok(())
    }
}
