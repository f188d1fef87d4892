//! Feature vectors as Parquet.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, FloatType};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use sortal_core::matrix::Design;
use sortal_core::{Error, Result};

use crate::features::Embedding;
use crate::file::Output;

pub fn write(output: &mut Output, names: &[String], batches: impl Iterator<Item = Result<Embedding>>) -> Result<()> {
    /// Values gathered for one row group.
    const GROUP_VALUES: usize = 8 << 20;
    let failed = |cause: ParquetError| Error::from(std::io::Error::from(cause));
    let mut writer = parquet_writer(output, names).map_err(failed)?;
    let mut batches = batches.peekable();
    while let Some(first) = batches.next() {
        let mut group = first?;
        while let Some(next) = batches.next_if(|_| group.vectors.values().len() < GROUP_VALUES) {
            let next = next?;
            group.ids.extend(next.ids);
            group.vectors.extend(&next.vectors);
        }
        write_group(&mut writer, &group).map_err(failed)?;
    }
    writer.close().map(drop).map_err(failed)
}

fn parquet_writer<'a>(
    output: &'a mut Output,
    names: &[String],
) -> parquet::errors::Result<SerializedFileWriter<&'a mut Output>> {
    let required = |name, physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::REQUIRED);
    let mut fields =
        vec![Arc::new(required("id", Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8).build()?)];
    // A word and a run of characters can be spelled alike, and columns may not be.
    let mut taken = foldhash::HashSet::from_iter(["id"]);
    let unique: Vec<String> = names
        .iter()
        .zip(0..)
        .map(|(name, place)| if taken.insert(name) { name.clone() } else { format!("{name} #{place}") })
        .collect();
    for name in &unique {
        fields.push(Arc::new(required(name, Physical::FLOAT).build()?));
    }
    let schema = Type::group_type_builder("vectors").with_fields(fields).build()?;
    SerializedFileWriter::new(
        output,
        Arc::new(schema),
        Arc::new(WriterProperties::builder().set_dictionary_enabled(false).build()),
    )
}

fn write_group(writer: &mut SerializedFileWriter<&mut Output>, group: &Embedding) -> parquet::errors::Result<()> {
    let mut rows = writer.next_row_group()?;
    for place in 0..=group.vectors.cols() {
        let Some(mut column) = rows.next_column()? else { break };
        match place.checked_sub(1) {
            None => {
                let ids: Vec<ByteArray> = group.ids.iter().map(|id| id.as_str().into()).collect();
                column.typed::<ByteArrayType>().write_batch(&ids, None, None)?
            }
            Some(feature) => {
                let values: Vec<f32> = group.vectors.iter_rows().map(|row| row[feature]).collect();
                column.typed::<FloatType>().write_batch(&values, None, None)?
            }
        };
        column.close()?;
    }
    rows.close().map(drop)
}
