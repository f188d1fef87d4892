//! fastText's lines: a text, with its labels as words that begin with `__label__`.

use sortal_core::Result;

use super::{Amount, Expected, LIST_SEPARATOR, Rows};
use crate::data::table::{Cells, Convention, Places, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs, Tagging};
use crate::read::source::{Source, not_utf8};
use crate::read::{documents, limits};

const PREFIX: &str = "__label__";
const TARGET: &str = "label";

pub struct FastTextRows {
    lines: Box<dyn Iterator<Item = Result<(u64, Vec<u8>)>>>,
    column: String,
}

/// Lines without labels count too, for a model that was trained on such a file.
pub fn recognises(text: &Source, expected: &Expected) -> bool {
    let head = String::from_utf8_lossy(&text.head);
    let first_line = head.trim_start().lines().next().unwrap_or_default();
    let has_label = first_line.split_whitespace().any(|word| word.starts_with(PREFIX));
    let is_table = expected.spelling.no_header || expected.earlier.headerless.is_some();
    (has_label && !is_table) || (expected.earlier.has_lines && !documents::has_header(text, expected))
}

pub fn open(text: Source, expected: &Expected) -> FastTextRows {
    FastTextRows { lines: Box::new(limits::lines(text.into_reader())), column: documents::column_name(expected).into() }
}

impl Rows for FastTextRows {
    fn fill(&mut self, mut table: Table, amount: Amount) -> Result<Data> {
        table.places = Places::numbered("line");
        let mut texts = Cells::default();
        let mut labels = Cells::default();
        let mut has_lists = false;
        let mut bytes = 0;
        while !amount.is_reached(&table, bytes) {
            let Some((number, line)) = self.lines.next().transpose()? else { break };
            if line.is_empty() {
                continue;
            }
            let line = String::from_utf8(line).unwrap_or_else(|_| {
                table.broken.push((table.rows(), not_utf8("line")));
                String::new()
            });
            let (own, words): (Vec<&str>, Vec<&str>) =
                line.split_whitespace().partition(|word| word.starts_with(PREFIX));
            has_lists |= own.len() > 1;
            labels.push(&Vec::from_iter(own.iter().map(|word| &word[PREFIX.len()..])).join(LIST_SEPARATOR));
            texts.push(&words.join(" "));
            table.push_row(number);
            bytes += line.len();
        }
        let is_labelled = labels.iter().any(|label| !label.is_empty());
        table.columns.push(RawColumn::new(&self.column, Values::Text(texts, Convention::default()), Use::AsText));
        table.columns.extend(
            is_labelled.then(|| RawColumn::new(TARGET, Values::Text(labels, Convention::default()), Use::Never)),
        );
        let mut data = Data::new(table.path.clone(), Inputs::Table(table));
        data.layout.has_lines = true;
        data.layout.targets.extend(is_labelled.then(|| TARGET.into()));
        data.layout.tagging = has_lists.then(|| Tagging::Separator(LIST_SEPARATOR.into()));
        Ok(data)
    }
}
