//! CSV and TSV. The `csv` crate splits the text; this finds the separator, and sees that a stray
//! quote swallows no rows.

use std::collections::VecDeque;
use std::io::Read;

use csv::ByteRecord;
use sortal_core::{Error, Result};

use super::Expected;
use super::grid::{Grid, Record};
use super::header::{self, SAMPLE_ROWS};
use crate::read::limits::{MAX_ROW_BYTES, too_long};

/// In the order preferred on a tie: the later ones are likelier to be part of a cell.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// How much more text is read at a time.
const WINDOW_BYTES: u64 = 1 << 20;

/// Opens the text with the separator that fits best.
pub fn open(text: Box<dyn Read>, expected: &Expected) -> Result<Grid> {
    let mut window = Window::new(text)?;
    // Excel writes its separator on a line of its own.
    let declared = match window.text[..] {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(delimiter),
        _ => None,
    };
    let mut best = None;
    for delimiter in declared.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]) {
        let records = window.preview(delimiter, SAMPLE_ROWS)?;
        let rows: Vec<&Record> =
            records.iter().skip(declared.iter().count()).filter(|record| record.filled() > 0).collect();
        let as_before = expected.earlier.headerless.is_some_and(|(_, earlier)| earlier == delimiter);
        let Some((fit, header)) = header::find(&rows, expected) else { continue };
        let is_header_quoted = rows.iter().any(|row| row.line == header.first_line && row.is_all_quoted());
        // Any text has spaces, so those need a sign: R's quoted names, or a name that is expected.
        let is_shown = delimiter != b' ' || (fit.is_plausible && (is_header_quoted || fit.known > 0));
        if is_shown && best.as_ref().is_none_or(|(best, _, _)| (fit, as_before) > *best) {
            window.quotes_words = is_header_quoted && 2 * rows.iter().filter(|row| row.quotes > 0).count() > rows.len();
            best = Some(((fit, as_before), header, delimiter));
        }
    }
    let (_, header, delimiter) =
        best.ok_or_else(|| Error::input("the file is empty").help("give a table with a header and rows"))?;
    let mut pending = VecDeque::new();
    let records = std::iter::from_fn(move || {
        if pending.is_empty() {
            match window.take(delimiter) {
                Ok(records) => pending = records,
                Err(error) => return Some(Err(error)),
            }
        }
        pending.pop_front().map(Ok)
    });
    Grid::new(records, header, Some(delimiter), expected)
}

/// Text that has been read and not yet split.
struct Window {
    source: Box<dyn Read>,
    text: Vec<u8>,
    is_last: bool,
    line: u64,
    /// Whether every word is quoted, as in R. A bare NA is then no word.
    quotes_words: bool,
}

impl Window {
    fn new(source: Box<dyn Read>) -> Result<Self> {
        let mut window = Self { source, text: Vec::new(), is_last: false, line: 1, quotes_words: false };
        window.extend()?;
        Ok(window)
    }

    fn extend(&mut self) -> Result<()> {
        let added = self.source.by_ref().take(WINDOW_BYTES).read_to_end(&mut self.text)?;
        self.is_last = (added as u64) < WINDOW_BYTES;
        Ok(())
    }

    /// The first records as `delimiter` would split them, without using them up.
    fn preview(&mut self, delimiter: u8, limit: usize) -> Result<VecDeque<Record>> {
        Ok(self.split_some(delimiter, limit)?.0)
    }

    /// The next records; none at the end of the text.
    fn take(&mut self, delimiter: u8) -> Result<VecDeque<Record>> {
        let (records, used) = self.split_some(delimiter, usize::MAX)?;
        self.line += line_breaks(&self.text, 0..used);
        self.text.drain(..used);
        Ok(records)
    }

    fn split_some(&mut self, delimiter: u8, limit: usize) -> Result<(VecDeque<Record>, usize)> {
        loop {
            let (records, used) = self.split(delimiter, limit);
            if self.is_last || !records.is_empty() {
                return Ok((records, used));
            }
            if self.text.len() > MAX_ROW_BYTES + WINDOW_BYTES as usize {
                return Err(too_long(&format!("line {}", self.line)));
            }
            self.extend()?;
        }
    }

    /// The whole records at the front of the text, and how many bytes they take.
    fn split(&self, delimiter: u8, limit: usize) -> (VecDeque<Record>, usize) {
        let text = &self.text[..];
        let reader = |from: usize, quoting: bool, escape: Option<u8>| {
            let mut builder = csv::ReaderBuilder::new();
            (
                builder
                    .delimiter(delimiter)
                    .has_headers(false)
                    .flexible(true)
                    .quoting(quoting)
                    .escape(escape)
                    .from_reader(&text[from..]),
                from,
            )
        };
        // Reading flexible records from memory cannot fail.
        let next = |(reader, from): &mut (csv::Reader<&[u8]>, usize), cells: &mut ByteRecord| {
            reader.read_byte_record(cells).unwrap_or(false).then(|| *from + reader.position().byte() as usize)
        };
        let mut records = VecDeque::new();
        let mut used = 0;
        let mut line = self.line;
        let has_backslash = text.contains(&b'\\');
        let mut escape = None;
        let mut quoted = reader(0, true, escape);
        let mut cells = ByteRecord::new();
        while records.len() < limit {
            let Some(mut end) = next(&mut quoted, &mut cells) else { break };
            let start = used + text[used..].iter().take_while(|byte| is_line_break(byte)).count();
            let may_go_on = |end: usize| end == text.len() && !self.is_last;
            if has_backslash && escape.is_none() && escapes_quotes(&cells, &text[start..end]) {
                escape = Some(b'\\');
                quoted = reader(start, true, escape);
                end = next(&mut quoted, &mut cells).unwrap_or(end);
            }
            if may_go_on(end) && end - start <= MAX_ROW_BYTES {
                break;
            }
            if has_stray_quote(&cells, &text[start..end], delimiter, escape.is_some()) {
                end = next(&mut reader(start, false, None), &mut cells).unwrap_or(end);
                quoted = reader(end, true, escape);
            }
            if may_go_on(end) {
                break;
            }
            line += line_breaks(text, used..start);
            let raw = &text[start..end];
            let ending = raw.iter().rev().take_while(|byte| is_line_break(byte)).count();
            let quotes = (raw.len() - ending + 1).saturating_sub(cells.as_slice().len() + cells.len());
            let has_na = self.quotes_words && cells.iter().any(|cell| cell == b"NA");
            let cells = if has_na { without_bare_na(&cells, raw) } else { cells.clone() };
            records.push_back(Record { line, cells, numbers: Vec::new(), quotes });
            line += line_breaks(text, start..end);
            used = end;
        }
        (records, used)
    }
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Counts LF, CR and CRLF, the last at its LF.
fn line_breaks(text: &[u8], span: std::ops::Range<usize>) -> u64 {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', &text[span.clone()]).map(|at| span.start + at);
    breaks.filter(|&at| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n')).count() as u64
}

fn holds_quoted(raw: &[u8], cell: &[u8], quote: &str) -> bool {
    String::from_utf8_lossy(raw).contains(&format!("\"{}\"", String::from_utf8_lossy(cell).replace('"', quote)))
}

/// Spark and R write a quote in a cell as `\"`, which RFC 4180 cannot account for.
fn escapes_quotes(cells: &ByteRecord, raw: &[u8]) -> bool {
    let is_improper = |cell: &[u8]| cell.contains(&b'"') && !holds_quoted(raw, cell, "\"\"");
    raw.windows(2).any(|pair| pair == b"\\\"") && cells.iter().any(is_improper)
}

fn without_bare_na(cells: &ByteRecord, raw: &[u8]) -> ByteRecord {
    let mut start = 0;
    let emptied = |cell| -> &[u8] {
        let cell: &[u8] = cell;
        let is_quoted = raw.get(start) == Some(&b'"');
        start += cell.len() + 1 + if is_quoted { 2 + cell.iter().filter(|&&byte| byte == b'"').count() } else { 0 };
        if cell == b"NA" && !is_quoted { b"" } else { cell }
    };
    cells.iter().map(emptied).collect()
}

/// A cell may span lines only if it is quoted as RFC 4180 says. Between tabs, where few programs
/// quote at all, a cell that spans lines and holds a tab is rows that were run together.
fn has_stray_quote(cells: &ByteRecord, raw: &[u8], delimiter: u8, is_escaped: bool) -> bool {
    let breaks = |cell: &[u8]| cell.iter().any(is_line_break);
    let is_stray = |cell: &[u8]| {
        (delimiter == b'\t' && cell.contains(&b'\t'))
            || !holds_quoted(raw, cell, if is_escaped { "\\\"" } else { "\"\"" })
    };
    breaks(cells.as_slice()) && cells.iter().filter(|cell| breaks(cell)).any(is_stray)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sortal_core::Context;

    use super::*;

    fn split(text: Vec<u8>, delimiter: u8) -> Vec<(u64, Vec<String>)> {
        let mut window = Window::new(Box::new(std::io::Cursor::new(text))).unwrap();
        let batches =
            std::iter::from_fn(|| Some(window.take(delimiter).unwrap()).filter(|records| !records.is_empty()));
        let cells = |record: &Record| record.cells.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect();
        batches.flatten().map(|record| (record.line, cells(&record))).collect()
    }

    #[test]
    fn stray_quotes_swallow_no_rows() {
        let rows = split(b"a\t\"one\r\nb\ttwo\"\r\n\r\nc\t\"real\nbreak\"\r\nd\t\"open\r\ne\tlast".to_vec(), b'\t');
        let expected = [(1, "\"one"), (2, "two\""), (4, "real\nbreak"), (6, "\"open"), (7, "last")];
        assert_eq!(rows.iter().map(|(line, cells)| (*line, &*cells[1])).collect::<Vec<_>>(), expected);
        assert_eq!(split(b"a,\"one\nb,say \"two\" now\nc,three\n".to_vec(), b',').len(), 3);
    }

    #[test]
    fn whatever_a_csv_writer_writes_comes_back_across_windows() {
        let rng = &mut Context::default().rng("cells");
        let mut cell =
            || (0..rng.random_range(1..30)).map(|_| ['a', 'é', ',', '"', '\n', ' '][rng.random_range(0..6)]).collect();
        let rows: Vec<Vec<String>> = (0..60_000).map(|_| vec![cell(), cell()]).collect();
        let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let text = writer.into_inner().unwrap();
        assert!(text.len() > 2 * WINDOW_BYTES as usize);
        let mut expected_line = 1;
        let read = split(text, b',');
        assert_eq!(read.len(), rows.len());
        for ((line, cells), row) in read.iter().zip(&rows) {
            assert_eq!((*line, cells), (expected_line, row));
            expected_line += 1 + row.concat().matches('\n').count() as u64;
        }
    }
}
