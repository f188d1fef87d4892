//! LIBSVM's sparse text: a label, then `index:value` for each feature that is not zero.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use sortal_core::matrix::{Csr, Design};
use sortal_core::{Error, Result};

use super::{Amount, Expected, Rows};
use crate::data::categories::Categories;
use crate::data::table::{Places, RawColumn, SPARSE_COLUMN, Table, Use, Values};
use crate::data::{Data, Inputs, Layout, Tagging};
use crate::read::limits;
use crate::read::source::{Source, not_utf8};
use crate::words::quoted;

/// One more than the largest index.
pub const INDICES: usize = u32::MAX as usize;

pub struct LibsvmRows {
    lines: Box<dyn Iterator<Item = Result<(u64, Vec<u8>)>>>,
    fields: Vec<String>,
    earlier: Layout,
    /// The first spelling of each label that is a number, since `+1` and `1` are one label here.
    spellings: HashMap<u64, String>,
}

#[derive(Default)]
struct Line<'a> {
    label: &'a str,
    query: &'a str,
    entries: Vec<(usize, f64)>,
}

fn without_comment(line: &[u8]) -> &[u8] {
    line.split(|&byte| byte == b'#').next().unwrap_or_default().trim_ascii()
}

fn parse(line: &[u8]) -> Result<Line<'_>> {
    let refuse =
        |problem: String| Error::input(problem).help("write a label and then index:value pairs, as in 1 3:0.5 7:2");
    let mut words = str::from_utf8(line).map_err(|_| not_utf8("line"))?.split_whitespace().peekable();
    let label = words.next_if(|word| !word.contains(':')).unwrap_or_default();
    let query = words.next_if(|word| word.starts_with("qid:")).unwrap_or_default();
    let entry = |word: &str| {
        let pair =
            word.split_once(':').and_then(|(index, value)| Some((index.parse().ok()?, value.parse::<f64>().ok()?)));
        pair.filter(|(index, value)| *index < INDICES && (value.abs() <= 1e100 || value.is_nan()))
            .ok_or_else(|| refuse(format!("{} is not an index below {INDICES} with a number", quoted(word))))
    };
    let mut entries: Vec<(usize, f64)> = words.map(entry).collect::<Result<_>>()?;
    entries.sort_by_key(|&(index, _)| index);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(refuse(format!("the index {} occurs twice", pair[0].0))),
        None => Ok(Line { label, query, entries }),
    }
}

pub fn recognises(head: &[u8], expected: &Expected) -> bool {
    let lines = head.split(|&byte| byte == b'\n').map(without_comment).filter(|line| !line.is_empty());
    let lines: Vec<Option<Line>> = lines.take(20).map(|line| parse(first_words(line)).ok()).collect();
    let is_numbers = |label: &str| label.split_terminator(',').all(|number| number.parse::<f64>().is_ok());
    let has_entries = lines.iter().flatten().any(|line| !line.entries.is_empty());
    match &lines[..] {
        _ if expected.spelling.no_header || (expected.earlier.headerless.is_some() && !expected.earlier.is_indexed) => {
            false
        }
        [Some(first), ..] if is_numbers(first.label) => {
            has_entries || (expected.earlier.is_indexed && !first.label.contains(','))
        }
        [Some(first), Some(second), ..] => !first.entries.is_empty() && !second.entries.is_empty(),
        _ => false,
    }
}

/// The head of a file may end within a word, and the first words say enough.
fn first_words(line: &[u8]) -> &[u8] {
    let end = line.iter().enumerate().filter(|(_, byte)| byte.is_ascii_whitespace()).nth(2);
    &line[..end.map_or(line.len(), |(end, _)| end)]
}

pub fn open(text: Source, expected: &Expected) -> LibsvmRows {
    let lines = Box::new(limits::lines(text.into_reader()));
    LibsvmRows {
        lines,
        fields: expected.fields.clone(),
        earlier: expected.earlier.clone(),
        spellings: HashMap::default(),
    }
}

impl Rows for LibsvmRows {
    fn fill(&mut self, mut table: Table, amount: Amount) -> Result<Data> {
        table.places = Places::numbered("line");
        let mut matrix = Csr::new(INDICES);
        let mut bytes = 0;
        let mut labels = Categories::default();
        let mut queries = Categories::default();
        while !amount.is_reached(&table, bytes) {
            let Some((number, line)) = self.lines.next().transpose()? else { break };
            let line = without_comment(&line);
            if line.is_empty() {
                continue;
            }
            let Line { label, query, entries } = parse(line).unwrap_or_else(|error| {
                table.broken.push((table.rows(), error));
                Line::default()
            });
            labels.push(match label.parse::<f64>() {
                Ok(value) => self.spellings.entry((value + 0.0).to_bits()).or_insert_with(|| label.into()),
                Err(_) => label,
            });
            queries.push(query);
            matrix.push_row(entries);
            table.push_row(number);
            bytes += line.len();
        }
        let first_indices = || (0..matrix.rows()).map(|row| matrix.entries(row).next().map(|(index, _)| index));
        let from_zero: Vec<usize> =
            first_indices().enumerate().filter(|(_, index)| *index == Some(0)).map(|(row, _)| row).collect();
        // A matrix has no column 0. In a file, a rare one may just have been absent in training.
        let is_common = from_zero.len() > 1 && 20 * from_zero.len() > table.rows();
        let counted_from_one = self.earlier.headerless.is_some() || (self.earlier.first_index > Some(0) && is_common);
        if let Some(&row) = from_zero.first().filter(|_| counted_from_one) {
            return Err(Error::input("these indices count from 0, and those of the training data counted from 1")
                .at(table.place(row))
                .help("write them from 1, as dump_svmlight_file does with zero_based=False"));
        }
        let first_index = first_indices().flatten().min();
        table.columns = columns(matrix, &self.fields);
        let mut data = Data::new(table.path.clone(), Inputs::Table(table));
        data.layout.is_indexed = true;
        data.layout.first_index = first_index;
        data.layout.tagging = labels.names().any(|label| label.contains(',')).then(|| Tagging::Separator(",".into()));
        data.groups = Some(queries).filter(|queries| queries.names().any(|query| !query.is_empty()));
        data.labels = Some(labels).filter(|labels| labels.names().any(|label| !label.is_empty()));
        Ok(data)
    }
}

/// The columns that a model reads, if it has `fields`. Otherwise one for each index if they are few
/// or well filled, so that every model and check applies to them; or else one sparse column.
pub fn columns(matrix: Csr<f64>, fields: &[String]) -> Vec<RawColumn> {
    const FEW: usize = 256;
    const WELL_FILLED: usize = 10_000;
    let entries = || (0..matrix.rows()).flat_map(|row| matrix.entries(row).map(move |entry| (row, entry)));
    let mut indices: foldhash::HashSet<usize> = fields.iter().filter_map(|name| name.parse().ok()).collect();
    if fields.is_empty() {
        indices.extend(entries().map(|(_, (index, _))| index));
        let is_filled = indices.len() <= WELL_FILLED && indices.len() * matrix.rows() <= 8 * entries().count();
        if indices.len() > FEW && !is_filled {
            indices.clear();
        }
    }
    if indices.is_empty() {
        let values = Values::Sparse(Arc::new(matrix));
        return vec![RawColumn::new(SPARSE_COLUMN, values, Use::IfInformative)];
    }
    let mut columns: BTreeMap<usize, Vec<f64>> =
        indices.into_iter().map(|index| (index, vec![0.0; matrix.rows()])).collect();
    for (row, (index, value)) in entries() {
        if let Some(column) = columns.get_mut(&index) {
            column[row] = value;
        }
    }
    let column = |(index, numbers): (usize, Vec<f64>)| {
        RawColumn::new(index.to_string(), Values::Numbers(numbers.into()), Use::IfInformative)
    };
    columns.into_iter().map(column).collect()
}
