//! The table in a workbook. A sheet is read as the CSV that it would be saved as, but numbers and dates
//! come from their values, not from how they are shown.

use std::collections::BTreeMap;
use std::fs::File;

use calamine::{SheetType, SheetVisible};
use sortal_core::flags::{SHEET, TEST, TEST_SHEET};
use sortal_core::{Error, Result};

use super::Expected;
use super::grid::{Grid, Record};
use super::header::{self, Fit, Header, SAMPLE_ROWS};
use super::sheets::{Value, Workbook};
use crate::data::cell;
use crate::notice::{Notice, NoticeKind};
use crate::read::guard::decoding;
use crate::read::limits::{Allowance, CELL_BYTES};
use crate::words::{names, quoted};

/// The filled cells of a row, with their columns.
type Filled = Vec<(u32, Value)>;

struct Sheet {
    name: String,
    records: Vec<Record>,
    fit: Fit,
    header: Header,
}

pub fn open(file: File, expected: &Expected) -> Result<Grid> {
    let allowance = Allowance::for_bytes(file.metadata()?.len());
    let mut sheets = decoding(|| {
        let mut workbook = Workbook::open(file, allowance)?;
        let mut sheets = Vec::new();

        for name in offered(&workbook, expected)? {
            let records = records(&mut workbook, &name)?;
            sheets.extend(find_header(&records, expected).map(|(fit, header)| Sheet { name, records, fit, header }));
        }
        Ok(sheets)
    })?;
    // Notes and summaries lack the expected columns, or are smaller.
    sheets.sort_by_key(|sheet| (sheet.fit.known, sheet.records.len()));
    let empty = || Error::input("the workbook has no filled cells").help("put a header and rows on a sheet");
    let Sheet { name, records, fit, header } = sheets.pop().ok_or_else(empty)?;
    let is_rival = |other: &&Sheet| other.fit.known == fit.known && other.header.width == header.width;
    if let Some(rival) = sheets.iter().rfind(is_rival) {
        let message = format!("the sheets {} could each be the table", names([&name, &rival.name]));
        return Err(Error::input(message).help(format!("name one with {SHEET}, or with {TEST_SHEET} for {TEST}")));
    }
    allowance.check((records.len() * header.width) as u64 * CELL_BYTES)?;
    let mut grid = Grid::new(records.into_iter().map(Ok), header, None, expected)?;
    if !sheets.is_empty() {
        let others = names(sheets.iter().map(|sheet| &sheet.name));
        let message = format!("Read the sheet {}, and not {others}. To read another, pass {SHEET}.", quoted(name));
        grid.notices.push(Notice::new(NoticeKind::OtherSheets, message));
    }
    Ok(grid)
}

fn offered(workbook: &Workbook, expected: &Expected) -> Result<Vec<String>> {
    let sheets = workbook.sheets().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let Some(wanted) = &expected.spelling.sheet else {
        return Ok(sheets
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect());
    };
    let all: Vec<&String> = sheets.map(|sheet| &sheet.name).collect();
    let missing = || {
        Error::input(format!("there is no sheet {}", quoted(wanted))).help(format!("the sheets are {}", names(&all)))
    };
    Ok(vec![all[cell::find_name(all.iter(), wanted).ok_or_else(missing)?].clone()])
}

/// The filled rows of a sheet, from its first filled column on.
fn records(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Record>> {
    let mut rows: BTreeMap<u32, Filled> = BTreeMap::new();
    for ((row, column), value) in workbook.cells(sheet)? {
        rows.entry(row).or_default().push((column, value));
    }
    // A cell that is merged down a column belongs to each of its rows.
    for region in
        workbook.merged(sheet)?.iter().filter(|region| region.start.1 == region.end.1 && region.start.0 < region.end.0)
    {
        let top = rows.get(&region.start.0).and_then(|row| row.iter().find(|cell| cell.0 == region.start.1));
        let Some(top) = top.cloned() else { continue };
        for (_, row) in rows.range_mut(region.start.0 + 1..=region.end.0) {
            workbook.budget.charge(top.1.0.len() + size_of_val(&top))?;
            row.push(top.clone());
        }
    }
    let first = rows.values().flatten().map(|cell| cell.0).min().unwrap_or(0);
    let record = |(row, mut cells): (u32, Filled)| {
        cells.sort_by_key(|cell| cell.0);
        cells.dedup_by_key(|cell| cell.0);
        workbook.budget.charge(cells.last().map_or(0, |cell| (cell.0 - first) as usize * CELL_BYTES as usize))?;
        let mut record = Record { line: u64::from(row) + 1, ..Record::default() };
        for (column, (text, is_number)) in cells {
            (record.cells.len() as u32..column - first).for_each(|_| record.cells.push_field(b""));
            record.cells.push_field(text.as_bytes());
            record.numbers.extend(is_number.then_some(column - first));
        }
        Ok(record)
    };
    rows.into_iter().map(record).collect()
}

fn find_header(records: &[Record], expected: &Expected) -> Option<(Fit, Header)> {
    let mut top: Vec<Record> = records.iter().filter(|record| record.filled() > 0).take(SAMPLE_ROWS).cloned().collect();
    let width = top.iter().map(|record| record.cells.len()).max()?;
    top.iter_mut().for_each(|record| (record.cells.len()..width).for_each(|_| record.cells.push_field(b"")));
    let (fit, mut header) = header::find(&top.iter().collect::<Vec<_>>(), expected)?;
    // A short block past an empty column is a summary beside the table.
    let rows: Vec<&Record> = top.iter().filter(|record| record.line >= header.first_line).collect();
    let last_row_in = |column: usize| rows.iter().rposition(|record| !record.cells[column].is_empty());
    let short =
        (0..header.width).rev().take_while(|&column| last_row_in(column).is_none_or(|last| 5 * last < rows.len()));
    if let Some(gap) = short.filter(|&column| column > 0 && last_row_in(column).is_none()).last()
        && let Some(names) = &mut header.names
        && !expected.names().any(|name| cell::find_name(names[gap..].iter(), name).is_some())
    {
        names.truncate(gap);
        header.width = gap;
    }
    Some((fit, header))
}
