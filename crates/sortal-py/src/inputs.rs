//! Data as `sortal/_inputs.py` describes it: a pair of a kind and its contents.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{
    ArrayRef, DictionaryArray, DurationMicrosecondArray, Float64Array, Int64Array, LargeBinaryArray, LargeStringArray,
    RecordBatch, RecordBatchReader, StructArray,
};
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyCapsule;
use sortal::{Annotations, ArrayBytes, Data, LabelType, Labels, Memory, PictureFile, Reader, Result};

use crate::job::from_value;
use crate::matrix::{SparseParts, csr};

pub enum Rows {
    /// With the file of an array's labels, if there is one.
    Paths(Vec<PathBuf>, Option<PathBuf>),
    Memory(&'static str, Memory, Annotations, Box<Extras>),
}

/// What is known of rows in memory, besides their annotations.
pub struct Extras {
    label_type: Option<LabelType>,
    times: Option<Vec<f64>>,
}

#[derive(FromPyObject)]
pub struct Source<'py> {
    kind: String,
    contents: Bound<'py, PyAny>,
    /// A kind and its contents too.
    labels: Option<(String, Bound<'py, PyAny>)>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<Vec<String>>,
    times: Option<PyReadonlyArray1<'py, f64>>,
    label_type: Option<String>,
}

#[derive(FromPyObject)]
enum Column<'py> {
    Floats(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    /// In seconds.
    Durations((PyReadonlyArray1<'py, f64>,)),
    /// Each row's place among the names, or -1.
    Categories(PyReadonlyArray1<'py, i64>, Vec<PyBackedStr>),
    Texts(Vec<PyBackedStr>),
    /// Each row's file and its path, of which either may be missing.
    Pictures(Vec<(Option<PyBackedBytes>, Option<PyBackedStr>)>),
}

/// An array's bytes, which stay where they are for as long as the buffer is held.
struct Lent(PyBuffer<u8>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `array` saw that the buffer is contiguous and not empty, and it is held until this is dropped.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

fn failed(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

fn array(contents: &Bound<PyAny>) -> PyResult<ArrayBytes> {
    let (buffer, dtype, shape): (PyBuffer<u8>, String, Vec<usize>) = contents.extract()?;
    if buffer.is_c_contiguous() && buffer.len_bytes() > 0 {
        Ok(ArrayBytes { bytes: Box::new(Lent(buffer)), dtype, shape })
    } else {
        Err(failed("the array is empty; give one row per example"))
    }
}

fn arrow_batches(table: &Bound<PyAny>) -> PyResult<Vec<RecordBatch>> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: by Arrow's PyCapsule interface a capsule of this name holds a stream, which its consumer may move out.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) }.map_err(failed)?;
    let columns = RecordBatch::new_empty(reader.schema());
    let batches: Vec<RecordBatch> = reader.collect::<std::result::Result<_, _>>().map_err(failed)?;
    Ok(if batches.is_empty() { vec![columns] } else { batches })
}

fn columns(contents: &Bound<PyAny>) -> PyResult<RecordBatch> {
    let strings = |texts: &[PyBackedStr]| -> ArrayRef {
        Arc::new(LargeStringArray::from_iter_values(texts.iter().map(|text| &**text)))
    };
    let column = |(name, column): (String, Column)| -> PyResult<(String, ArrayRef)> {
        Ok((
            name,
            match column {
                Column::Floats(values) => Arc::new(Float64Array::from(values.to_vec()?)),
                Column::Integers(values) => Arc::new(Int64Array::from(values.to_vec()?)),
                Column::Categories(codes, names) => {
                    let keys =
                        Int64Array::from_iter(codes.to_vec()?.into_iter().map(|code| (code >= 0).then_some(code)));
                    Arc::new(DictionaryArray::try_new(keys, strings(&names)).map_err(failed)?)
                }
                Column::Durations((seconds,)) => {
                    let micros = |seconds: f64| (!seconds.is_nan()).then(|| (seconds * 1e6).round() as i64);
                    Arc::new(DurationMicrosecondArray::from_iter(seconds.to_vec()?.into_iter().map(micros)))
                }
                Column::Texts(texts) => strings(&texts),
                Column::Pictures(files) => {
                    let bytes = LargeBinaryArray::from_iter(files.iter().map(|(bytes, _)| bytes.as_deref()));
                    let paths = LargeStringArray::from_iter(files.iter().map(|(_, path)| path.as_deref()));
                    let parts: Vec<(&str, ArrayRef)> = vec![("bytes", Arc::new(bytes)), ("path", Arc::new(paths))];
                    Arc::new(StructArray::try_from(parts).map_err(failed)?)
                }
            },
        ))
    };
    let (columns, index): (Vec<(String, Column)>, Vec<String>) = contents.extract()?;
    let mut batch =
        RecordBatch::try_from_iter(columns.into_iter().map(column).collect::<PyResult<Vec<_>>>()?).map_err(failed)?;
    // As pandas notes its index in a Parquet file.
    batch.schema_metadata_mut().insert("pandas".to_owned(), serde_json::json!({"index_columns": index}).to_string());
    Ok(batch)
}

fn picture(item: Bound<PyAny>) -> PyResult<PictureFile> {
    item.extract::<PyBackedBytes>()
        .map(|bytes| PictureFile::Bytes(bytes.to_vec()))
        .or_else(|_| item.extract().map(PictureFile::Path))
}

impl Source<'_> {
    pub fn rows(&self) -> PyResult<Rows> {
        let contents = &self.contents;
        let (name, memory) = match &*self.kind {
            "paths" => {
                return Ok(Rows::Paths(
                    contents.extract()?,
                    self.labels.as_ref().map(|(_, path)| path.extract()).transpose()?,
                ));
            }
            "arrow" => ("table", Memory::Table(arrow_batches(contents)?)),
            "columns" => ("table", Memory::Table(vec![columns(contents)?])),
            "array" => ("array", Memory::Array(array(contents)?)),
            "sparse" => ("matrix", Memory::Sparse(csr(&contents.extract::<SparseParts<f64>>()?)?)),
            "texts" => ("texts", Memory::Texts(contents.extract()?)),
            _ => (
                "pictures",
                Memory::Pictures(contents.try_iter()?.map(|item| picture(item?)).collect::<PyResult<_>>()?),
            ),
        };
        let labels = |(kind, contents): &(String, Bound<PyAny>)| match &**kind {
            "one" => contents.extract().map(Labels::One),
            "several" => contents.extract().map(Labels::Several),
            _ => array(contents).map(Labels::Matrix),
        };
        let annotations = Annotations {
            labels: self.labels.as_ref().map(labels).transpose()?,
            weights: self.weights.as_ref().map(|weights| weights.to_vec()).transpose()?,
            groups: self.groups.clone(),
        };
        let extras = Extras {
            label_type: from_value(&self.label_type.clone().into())?,
            times: self.times.as_ref().map(|times| times.to_vec()).transpose()?,
        };
        Ok(Rows::Memory(name, memory, annotations, extras.into()))
    }
}

impl Rows {
    /// Rows that are only to be predicted, a bounded number at a time.
    pub fn batches<'a>(
        self,
        reader: &'a Reader,
    ) -> sortal::Result<Box<dyn Iterator<Item = sortal::Result<Data>> + 'a>> {
        Ok(match self {
            Self::Paths(paths, _) => Box::new(reader.batches(&paths)?),
            Self::Memory(name, memory, ..) => Box::new([reader.read_memory_inputs(name, memory)].into_iter()),
        })
    }

    /// `from_path` is the reader's way to read a file or folder.
    pub fn read_with(self, reader: &Reader, from_path: impl Fn(&Reader, &PathBuf) -> Result<Data>) -> Result<Data> {
        match self {
            Self::Memory(name, memory, annotations, extras) => {
                let Extras { label_type, times } = *extras;
                let data = reader.clone().label_type(label_type).read_memory(name, memory, annotations)?;
                if let Some(times) = times { data.with_times(&times) } else { Ok(data) }
            }
            Self::Paths(paths, labels) => {
                let reader = labels.into_iter().fold(reader.clone(), Reader::labels);
                if let [path] = &paths[..] { from_path(&reader, path) } else { reader.read_all(&paths) }
            }
        }
    }

    pub fn read(self, reader: &Reader) -> Result<Data> {
        self.read_with(reader, |reader, path| reader.read(path))
    }
}
