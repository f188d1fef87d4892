//! Parquet files.

use std::fmt::Display;
use std::fs::File;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use sortal_core::{Error, Result};

use super::Expected;
use super::arrow::ArrowRows;
use crate::read::guard::decoding;
use crate::read::limits::check_columns;

/// Cells decoded at a time.
const BATCH_CELLS: u64 = 1 << 20;

fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the Parquet file is damaged or cut short ({cause})")).help("save or copy it again")
}

/// As views, a long text that many rows share is not copied for each before its size is known.
/// `saved` is the type that the writer noted, where alone a duration has its unit.
fn with_views(field: &FieldRef, saved: Option<&FieldRef>, has_int96: bool) -> FieldRef {
    let kind = match (field.data_type(), saved.map(|saved| saved.data_type())) {
        (DataType::Int64, Some(duration @ DataType::Duration(_))) => duration.clone(),
        // Spark's timestamps reach the year 9999, and nanoseconds only 2262.
        (DataType::Timestamp(TimeUnit::Nanosecond, None), _) if has_int96 => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        (DataType::Utf8, _) => DataType::Utf8View,
        (DataType::Binary, _) => DataType::BinaryView,
        (DataType::List(item), Some(DataType::List(saved))) => DataType::List(with_views(item, Some(saved), has_int96)),
        (DataType::List(item), _) => DataType::List(with_views(item, None, has_int96)),
        (DataType::Struct(fields), Some(DataType::Struct(saved))) => {
            DataType::Struct(all_with_views(fields, saved, has_int96))
        }
        (DataType::Struct(fields), _) => DataType::Struct(all_with_views(fields, &[], has_int96)),
        (other, _) => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

fn all_with_views(fields: &Fields, saved: &[FieldRef], has_int96: bool) -> Fields {
    fields.iter().enumerate().map(|(place, field)| with_views(field, saved.get(place), has_int96)).collect()
}

pub fn open(file: File, expected: &Expected) -> Result<ArrowRows> {
    let (mut reader, saved, cells) = decoding(|| {
        let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::load(&file, options()).map_err(damaged)?;
        check_columns(plain.parquet_schema().num_columns())?;
        let chunks = plain.metadata().row_groups().iter().flat_map(|group| group.columns());
        let cells = chunks.fold(0u64, |cells, chunk| cells.saturating_add(chunk.num_values().unsigned_abs()));
        let width = cells / plain.metadata().file_metadata().num_rows().unsigned_abs().max(1);
        let saved =
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new()).unwrap_or(plain.clone());
        let has_int96 = plain.parquet_schema().columns().iter().any(|column| column.physical_type() == Type::INT96);
        let schema = Schema::new(all_with_views(plain.schema().fields(), saved.schema().fields(), has_int96));
        let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options().with_schema(schema.into()))
            .map_err(damaged)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        Ok((
            builder.with_batch_size((BATCH_CELLS / width.max(1)).clamp(1, 2048) as usize).build().map_err(damaged)?,
            saved.schema().clone(),
            cells,
        ))
    })?;
    let columns = Ok(RecordBatch::new_empty(reader.schema()));
    let batches = std::iter::from_fn(move || decoding(|| reader.next().transpose().map_err(damaged)).transpose());
    Ok(ArrowRows::new([columns].into_iter().filter(move |_| cells == 0).chain(batches), saved, cells, expected))
}
