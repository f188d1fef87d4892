//! What an Arrow schema says of its columns besides their values: its types, and the notes of pandas and Hugging Face.

use arrow_schema::{DataType, Field, Schema};
use serde_json::Value;

use super::Expected;
use crate::data::table::Use;
use crate::data::{Data, Inputs, LabelType};

/// Ordered numbers stay numbers, as dates and booleans stay what they are.
fn is_categorical(field: &Field) -> bool {
    let DataType::Dictionary(_, values) = field.data_type() else { return false };
    values.is_string() || (values.is_numeric() && field.dict_is_ordered() != Some(true))
}

fn label_type(kind: &DataType) -> Option<LabelType> {
    match kind {
        DataType::Dictionary(_, values) => label_type(values),
        DataType::Boolean => Some(LabelType::Boolean),
        DataType::Float32 => Some(LabelType::Float32),
        DataType::Float64 => Some(LabelType::Float64),
        _ => kind.is_integer().then_some(LabelType::Integer),
    }
}

pub fn apply(schema: &Schema, expected: &Expected, data: &mut Data) {
    let Inputs::Table(table) = &mut data.inputs else { return };
    let notes = |key: &str| {
        schema.metadata().get(key).and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or_default()
    };
    let (pandas, hugging_face) = (notes("pandas"), notes("huggingface"));
    let fields: foldhash::HashMap<&str, &Field> =
        schema.fields().iter().map(|field| (field.name().trim(), &**field)).collect();
    for column in &mut table.columns {
        let Some(field) = fields.get(column.name.as_str()) else { continue };
        let feature = &hugging_face["info"]["features"][field.name()];
        let names = [&feature["names"], &feature["feature"]["names"], &feature[0]["names"]];
        let names: Option<Vec<String>> = names.into_iter().find_map(|names| serde_json::from_value(names.clone()).ok());
        column.is_categorical = is_categorical(field) || names.is_some();
        column.is_duration = matches!(field.data_type(), DataType::Duration(_));
        if pandas["index_columns"].as_array().is_some_and(|index| index.iter().any(|name| name == field.name())) {
            column.usage = Use::Never;
        }
        // Hugging Face's own labels are the target, unless another is named.
        let is_usual =
            names.is_some() && expected.targets.is_empty() && ["label", "labels"].contains(&column.name.as_str());
        data.layout.targets.extend(is_usual.then(|| column.name.clone()));
        if is_usual || expected.is_target(&column.name) {
            data.layout.label_type = label_type(field.data_type());
            data.layout.class_names = names.unwrap_or_default();
        }
    }
}
