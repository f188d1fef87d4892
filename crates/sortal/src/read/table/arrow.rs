//! Arrow's record batches as a table. Nested columns unfold as those of JSON do.
//!
//! `arrow-cast` is built without optimisation, so numbers and strings are read without it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, Float64Array, LargeListArray, RecordBatch, downcast_integer_array};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef, TimeUnit};
use sortal_core::{Error, Result};

use super::gathered::{Gathered, NamedColumns};
use super::{Amount, Expected, LIST_SEPARATOR, Rows, TableFile, declarations};
use crate::data::cell::LARGEST_EXACT;
use crate::data::table::{PictureStore, Places, Table, Use};
use crate::data::{Data, Inputs, Tagging};
use crate::notice::{Notice, NoticeKind};
use crate::read::image;
use crate::read::limits::{CELL_BYTES, MAX_UNPACKED_BYTES, check_columns};
use crate::words::{names, quoted};

pub struct ArrowRows {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    /// As the writer gave it, which the batches need not have.
    schema: SchemaRef,
    /// The picture files that columns hold in this batch.
    embedded: BTreeMap<String, Vec<Vec<u8>>>,
    /// How many cells the source says that it has.
    cells: u64,
    columns: NamedColumns,
    expected: Expected,
    has_label_lists: bool,
    left_out: BTreeSet<String>,
    /// What this batch takes in memory.
    bytes: u64,
}

fn failed(cause: ArrowError) -> Error {
    Error::input(format!("a column cannot be read ({cause})")).help("save it as numbers, text or dates")
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_UNPACKED_BYTES {
        return Ok(());
    }
    Err(Error::input(format!("the table would unpack to more than the limit of {} GiB", MAX_UNPACKED_BYTES >> 30))
        .help("use fewer rows or columns"))
}

fn numbers(array: &dyn Array) -> Result<Float64Array> {
    Ok(downcast_integer_array!(
        array => array.unary(|number| number as f64),
        DataType::Float32 => array.as_primitive::<Float32Type>().unary(f64::from),
        _ => cast(array, &DataType::Float64).map_err(failed)?.as_primitive().clone(),
    ))
}

/// The cells at `indices` of an array of strings. A missing one is empty.
fn strings_at<'a>(array: &'a dyn Array, indices: impl Iterator<Item = Option<usize>>) -> Option<Vec<&'a str>> {
    let text: &dyn Fn(usize) -> &'a str = if let Some(texts) = array.as_string_opt::<i32>() {
        &move |index| texts.value(index)
    } else if let Some(texts) = array.as_string_opt::<i64>() {
        &move |index| texts.value(index)
    } else {
        let texts = array.as_string_view_opt()?;
        &move |index| texts.value(index)
    };
    Some(indices.map(|index| index.filter(|&index| array.is_valid(index)).map_or("", text)).collect())
}

/// The cells of an array of strings, or of a dictionary of them.
fn strings(array: &dyn Array) -> Option<Vec<&str>> {
    let Some(dictionary) = array.as_any_dictionary_opt().filter(|dictionary| !dictionary.values().is_empty()) else {
        return strings_at(array, (0..array.len()).map(Some));
    };
    let keys = dictionary.normalized_keys().into_iter().enumerate();
    strings_at(dictionary.values(), keys.map(|(index, key)| array.is_valid(index).then_some(key)))
}

impl TableFile {
    /// Every row of a table in memory, which may have none.
    pub fn read_batches(name: &str, batches: Vec<RecordBatch>, expected: &Expected) -> Result<Data> {
        let schema = batches.first().map_or_else(|| arrow_schema::Schema::empty().into(), RecordBatch::schema);
        Self::new(Box::new(ArrowRows::new(batches.into_iter().map(Ok), schema, 0, expected)), name.into(), expected)
            .take_rows(Amount::All)
    }
}

impl ArrowRows {
    pub fn new(
        batches: impl Iterator<Item = Result<RecordBatch>> + 'static,
        schema: SchemaRef,
        cells: u64,
        expected: &Expected,
    ) -> Self {
        Self {
            batches: Box::new(batches),
            schema,
            embedded: BTreeMap::new(),
            cells,
            columns: NamedColumns::default(),
            expected: expected.clone(),
            has_label_lists: false,
            left_out: BTreeSet::new(),
            bytes: 0,
        }
    }

    /// The column to which `bytes` more are about to be added.
    fn column(&mut self, name: &str, row: usize, bytes: usize) -> Result<&mut Gathered> {
        self.bytes += bytes as u64;
        check_size(self.bytes)?;
        let twice = || Error::input(format!("two columns are called {}", quoted(name))).help("rename one");
        self.columns.at(name, row)?.ok_or_else(twice)
    }

    fn put(&mut self, name: &str, array: &dyn Array, row: usize) -> Result<()> {
        let converted = |to: &DataType| cast(array, to).map_err(failed);
        match array.data_type() {
            DataType::Dictionary(_, values) if values.is_string() => self.put_texts(name, array, row),
            DataType::Dictionary(_, values) => self.put(name, &converted(values)?, row),
            // The values are UTC, whatever zone they are shown in.
            DataType::Timestamp(unit, Some(_)) => self.put(name, &converted(&DataType::Timestamp(*unit, None))?, row),
            DataType::Duration(unit) => {
                let per_second = match unit {
                    TimeUnit::Second => 1.0,
                    TimeUnit::Millisecond => 1e3,
                    TimeUnit::Microsecond => 1e6,
                    TimeUnit::Nanosecond => 1e9,
                };
                let ticks = converted(&DataType::Int64)?;
                self.put(
                    name,
                    &ticks.as_primitive::<Int64Type>().unary::<_, Float64Type>(|ticks| ticks as f64 / per_second),
                    row,
                )
            }
            DataType::Struct(_) => {
                let (fields, children) = array.as_struct().flatten();
                // Hugging Face keeps a picture as its file's bytes and path, of which either may be null.
                if let (Some((bytes, _)), Some((path, _)), 2) =
                    (fields.find("bytes"), fields.find("path"), fields.len())
                {
                    self.put_pictures(name, &children[bytes], row)?;
                    return self.put_texts(name, &children[path], row);
                }
                let mut children = fields.iter().zip(children);
                children
                    .try_for_each(|(field, child)| self.put(&format!("{name}.{}", field.name().trim()), &child, row))
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                let is_vector = item.data_type().is_numeric() && !self.expected.is_target(name);
                let item =
                    Field::new_list_field(if is_vector { item.data_type().clone() } else { DataType::Utf8View }, true);
                match converted(&DataType::LargeList(item.into())) {
                    Ok(lists) if is_vector => self.put_vectors(name, lists.as_list(), row),
                    Ok(lists) => self.put_lists(name, lists.as_list(), row),
                    Err(_) => self.leave_out(name),
                }
            }
            kind if kind.is_numeric() => {
                let numbers = numbers(array)?;
                if !kind.is_floating() && numbers.iter().flatten().any(|number| number.abs() >= LARGEST_EXACT) {
                    return self.put_texts(name, array, row);
                }
                let column = self.column(name, row, numbers.len() * CELL_BYTES as usize)?;
                numbers.iter().for_each(|number| column.push_number(number.unwrap_or(f64::NAN)));
                Ok(())
            }
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
                if self.put_pictures(name, array, row)? {
                    return self.column(name, row, 0).map(drop);
                }
                match converted(&DataType::Utf8View) {
                    Ok(texts) if texts.null_count() == array.null_count() => self.put_texts(name, &texts, row),
                    _ => self.leave_out(name),
                }
            }
            kind if kind.is_nested() => self.leave_out(name),
            _ => self.put_texts(name, array, row),
        }
    }

    /// Returns whether the column holds the bytes of picture files.
    fn put_pictures(&mut self, name: &str, array: &dyn Array, row: usize) -> Result<bool> {
        let Ok(files) = cast(array, &DataType::BinaryView) else { return Ok(false) };
        let files = files.as_binary_view();
        let is_picture = |bytes: &[u8]| image::recognises(Path::new(""), &bytes[..bytes.len().min(64)]);
        if !self.embedded.contains_key(name) && !files.iter().flatten().any(is_picture) {
            return Ok(false);
        }
        self.bytes += files.total_bytes_len() as u64;
        check_size(self.bytes)?;
        let all = self.embedded.entry(name.into()).or_default();
        all.resize(row, Vec::new());
        all.extend(files.iter().map(|bytes| bytes.unwrap_or_default().to_vec()));
        Ok(true)
    }

    fn leave_out(&mut self, name: &str) -> Result<()> {
        self.left_out.insert(name.into());
        Ok(())
    }

    fn put_texts(&mut self, name: &str, array: &dyn Array, row: usize) -> Result<()> {
        let cell_bytes = array.len() * CELL_BYTES as usize;
        if let Some(texts) = strings(array) {
            // Views and dictionaries can repeat one long text for next to nothing.
            let is_shared = !matches!(array.data_type(), DataType::Utf8 | DataType::LargeUtf8);
            let bytes = if is_shared { texts.iter().map(|text| text.len()).sum() } else { 0 };
            let column = self.column(name, row, bytes + cell_bytes)?;
            texts.iter().for_each(|text| column.push_text(text.trim()));
            return Ok(());
        }
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(failed)?;
        let mut text = String::new();
        let column = self.column(name, row, cell_bytes)?;
        for index in 0..array.len() {
            text.clear();
            formatter.value(index).write(&mut text).map_err(failed)?;
            column.push_text(text.trim());
        }
        Ok(())
    }

    fn put_vectors(&mut self, name: &str, lists: &LargeListArray, row: usize) -> Result<()> {
        let starts = lists.value_offsets();
        let values = numbers(lists.values())?;
        let len = |index: usize| if lists.is_null(index) { 0 } else { lists.value_length(index) as usize };
        let width = (0..lists.len()).map(len).max().unwrap_or(0);
        check_columns(width)?;
        if width == 0 {
            self.column(name, row, 0)?;
        }
        check_size(((row + lists.len()) * width) as u64 * CELL_BYTES)?;
        for place in 0..width {
            let column = self.column(&format!("{name}.{}", place + 1), row, lists.len() * CELL_BYTES as usize)?;
            for (index, &start) in starts[..lists.len()].iter().enumerate() {
                let at = Some(start as usize + place).filter(|&at| place < len(index) && values.is_valid(at));
                column.push_number(at.map_or(f64::NAN, |at| values.value(at)));
            }
        }
        Ok(())
    }

    fn put_lists(&mut self, name: &str, lists: &LargeListArray, row: usize) -> Result<()> {
        let is_target = self.expected.is_target(name);
        self.has_label_lists |= is_target;
        let column = self.column(name, row, lists.values().as_string_view().total_bytes_len())?;
        for list in lists.iter() {
            let items: Vec<&str> = list.iter().flat_map(|items| items.as_string_view().iter().flatten()).collect();
            column.push_text(&items.join(if is_target { LIST_SEPARATOR } else { " " }));
        }
        Ok(())
    }
}

impl Rows for ArrowRows {
    fn fill(&mut self, mut table: Table, amount: Amount) -> Result<Data> {
        (table.places, self.bytes) = (Places::numbered("row"), 0);
        if amount == Amount::All {
            check_size(self.cells.saturating_mul(CELL_BYTES))?;
            sortal_core::memory::check(self.cells * CELL_BYTES)?;
        }
        while !amount.is_reached(&table, self.bytes as usize) {
            let Some(batch) = self.batches.next().transpose()? else { break };
            for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                self.put(field.name().trim(), array, table.rows())?;
            }
            (0..batch.num_rows()).for_each(|_| table.push_row((table.rows_before + table.rows() + 1) as u64));
        }
        table.columns = self.columns.take(table.rows(), &self.expected);
        table.columns.retain(|column| !self.left_out.contains(&column.name));
        for column in &mut table.columns {
            if let Some(mut files) = self.embedded.get_mut(&column.name).map(std::mem::take) {
                files.resize(table.row_count, Vec::new());
                (column.pictures, column.usage) = (Some(PictureStore::Embedded(files)), Use::AsPictures);
            }
        }
        let mut data = Data::new(table.path.clone(), Inputs::Table(table));
        declarations::apply(&self.schema, &self.expected, &mut data);
        data.layout.tagging = self.has_label_lists.then(|| Tagging::Separator(LIST_SEPARATOR.into()));
        if !self.left_out.is_empty() && self.expected.fields.is_empty() {
            let message =
                format!("Left out {}, which hold neither numbers, text, dates nor pictures.", names(&self.left_out));
            data.notices.push(Notice::new(NoticeKind::UnusedColumns, message));
        }
        Ok(data)
    }
}
