//! JSON Lines, or one JSON array of objects. Nested keys are joined by points.

use std::io::Read;

use serde_json::Value;
use sortal_core::{Error, Result};

use super::gathered::NamedColumns;
use super::{Amount, Expected, LIST_SEPARATOR, Rows};
use crate::data::cell::LARGEST_EXACT;
use crate::data::table::{Places, Table};
use crate::data::{Data, Inputs, Tagging, cell, meaning};
use crate::read::limits::{self, Allowance, CELL_BYTES};
use crate::read::source::{Source, not_utf8};

/// From this many digits on, a whole number may not fit 64 bits.
const LONG_DIGITS: usize = 20;

/// A row's number, its length in bytes, and what it holds.
type Item = (u64, usize, Result<Value>);

pub struct JsonRows {
    items: Box<dyn Iterator<Item = Result<Item>>>,
    noun: &'static str,
    columns: NamedColumns,
    expected: Expected,
    has_label_lists: bool,
    /// The bytes of this batch's names, which nesting repeats.
    name_bytes: u64,
}

pub fn recognises(head: &[u8]) -> bool {
    let signs: Vec<u8> = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    matches!(signs[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"' | b'}'] | [b'[', b']'])
}

pub fn open(text: Source, expected: &Expected) -> Result<JsonRows> {
    // JSON Lines have a whole object on their first line; in other JSON that line is `{`, or opens an array.
    let first_line = text.head.trim_ascii().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let is_whole = first_line.starts_with(b"[") || first_line.ends_with(b"{") || first_line.ends_with(b"[");
    let items: Box<dyn Iterator<Item = Result<Item>>> = if is_whole {
        let mut bytes = Vec::new();
        text.into_reader().read_to_end(&mut bytes)?;
        let rows: Vec<Value> = parse(&bytes, "file")?.into_iter().flat_map(rows_in).collect();
        let len = bytes.len() / rows.len().max(1);
        Box::new((1..).zip(rows).map(move |(number, row)| Ok((number, len, Ok(row)))))
    } else {
        let lines = limits::lines(text.into_reader()).filter(|line| !line.as_ref().is_ok_and(|line| line.1.is_empty()));
        Box::new(lines.flat_map(|line| match line.map(|(number, line)| (number, line.len(), parse(&line, "line"))) {
            Ok((number, len, Ok(values))) => {
                let rows: Vec<Value> = values
                    .into_iter()
                    .flat_map(|value| if value.is_object() { rows_in(value) } else { vec![value] })
                    .collect();
                let len = len / rows.len().max(1);
                rows.into_iter().map(|row| Ok((number, len, Ok(row)))).collect()
            }
            Ok((number, len, Err(error))) => vec![Ok((number, len, Err(error)))],
            Err(error) => vec![Err(error)],
        }))
    };
    Ok(JsonRows {
        items,
        noun: if is_whole { "row" } else { "line" },
        columns: NamedColumns::default(),
        expected: expected.clone(),
        has_label_lists: false,
        name_bytes: 0,
    })
}

/// An array's items, also from within `{"data": [...]}`; or else the value itself.
fn rows_in(value: Value) -> Vec<Value> {
    let holds_rows = |inner: &Value| inner.as_array().is_some_and(|rows| rows.first().is_some_and(Value::is_object));
    match value {
        Value::Array(rows) => rows,
        Value::Object(fields) if fields.len() == 1 && fields.values().all(holds_rows) => {
            fields.into_values().flat_map(rows_in).collect()
        }
        row => vec![row],
    }
}

/// The values that stand one after the other.
fn parse(bytes: &[u8], what: &str) -> Result<Vec<Value>> {
    let text = str::from_utf8(bytes).map_err(|_| not_utf8(what))?;
    let values = |text: &str| serde_json::Deserializer::from_str(text).into_iter().collect::<serde_json::Result<_>>();
    let has_long_digits = bytes.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= LONG_DIGITS);
    let plain = (!has_long_digits).then(|| values(text).ok()).flatten();
    plain.map_or_else(|| values(&mended(text)), Ok).map_err(|cause| {
        let cause = cause.to_string().replace("recursion limit exceeded", "it is nested deeper than the limit of 127");
        let cause = if what == "line" { cause.replace("line 1 ", "") } else { cause };
        Error::input(format!("this is not valid JSON: {cause}"))
            .help("write one whole object per line, or one array of objects")
    })
}

/// Quotes the whole numbers in a piece of JSON that would otherwise become floats.
fn with_long_numbers_quoted(piece: &str) -> String {
    let is_sign = |sign: char| sign.is_whitespace() || ":,[]}".contains(sign);
    let quoted = |word: &str| match word.trim_end_matches(is_sign) {
        digits if digits.len() >= LONG_DIGITS && meaning::is_digits(digits) => {
            word.replace(digits, &format!("\"{digits}\""))
        }
        _ => word.into(),
    };
    piece.split_inclusive(is_sign).map(quoted).collect()
}

/// Python writes a missing value as `NaN`, which is not JSON.
fn mended(text: &str) -> String {
    let mut is_in_string = false;
    let mend = |piece: &str| {
        let own = if is_in_string {
            piece.into()
        } else {
            ["NaN", "-Infinity", "Infinity"]
                .iter()
                .fold(with_long_numbers_quoted(piece), |all, word| all.replace(word, "null"))
        };
        let backslashes = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
        is_in_string ^= backslashes % 2 == 0;
        own
    };
    text.split_inclusive('"').map(mend).collect()
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        Value::Number(number) if number.is_f64() => cell::spelled(number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    }
}

impl JsonRows {
    fn put(&mut self, name: &str, value: &Value, row: usize, allowance: Allowance) -> Result<()> {
        self.name_bytes += name.len() as u64;
        allowance.check(self.name_bytes + (row * self.columns.count()) as u64 * CELL_BYTES)?;
        let inner = |key: &str| if name.is_empty() { key.trim().into() } else { format!("{name}.{}", key.trim()) };
        let joined = |items: &[Value], between: &str| items.iter().map(as_text).collect::<Vec<_>>().join(between);
        let text = match value {
            Value::Object(fields) => {
                return fields.iter().try_for_each(|(key, value)| self.put(&inner(key), value, row, allowance));
            }
            Value::Array(items) if self.expected.is_target(name) => {
                self.has_label_lists = true;
                joined(items, LIST_SEPARATOR)
            }
            Value::Array(items) if items.iter().any(Value::is_number) => {
                let mut items = (1usize..).zip(items);
                return items.try_for_each(|(place, item)| self.put(&inner(&place.to_string()), item, row, allowance));
            }
            Value::Array(items) => joined(items, " "),
            Value::Number(_) => String::new(),
            other => as_text(other),
        };
        let Some(column) = self.columns.at(name, row)? else { return Ok(()) };
        match value.as_f64() {
            Some(number) if value.is_f64() || number.abs() < LARGEST_EXACT => column.push_number(number),
            Some(_) => column.push_text(&as_text(value)),
            None => column.push_text(&text),
        }
        Ok(())
    }
}

impl Rows for JsonRows {
    fn fill(&mut self, mut table: Table, amount: Amount) -> Result<Data> {
        (table.places, self.name_bytes) = (Places::numbered(self.noun), 0);
        table.omits_empty_columns = true;
        let mut bytes = 0;
        while !amount.is_reached(&table, bytes + table.rows() * self.columns.count()) {
            let Some((number, len, value)) = self.items.next().transpose()? else { break };
            bytes += len;
            match value {
                Ok(row @ Value::Object(_)) => self.put("", &row, table.rows(), Allowance::for_bytes(bytes as u64))?,
                Ok(_) => table.broken.push((
                    table.rows(),
                    Error::input("this is not a JSON object").help("write each row as {\"column\": value, ...}"),
                )),
                Err(error) => table.broken.push((table.rows(), error)),
            }
            table.push_row(number);
        }
        Allowance::for_bytes(bytes as u64).check((table.rows() * self.columns.count()) as u64 * CELL_BYTES)?;
        table.columns = self.columns.take(table.rows(), &self.expected);
        let mut data = Data::new(table.path.clone(), Inputs::Table(table));
        data.layout.tagging = self.has_label_lists.then(|| Tagging::Separator(LIST_SEPARATOR.into()));
        Ok(data)
    }
}
