//! `.xlsx` workbooks. A sheet is read as the CSV that it would be saved as, but numbers and dates
//! come from their values, not from how they are shown.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use sortal_core::flags::{SHEET, TEST, TEST_SHEET};
use sortal_core::{Error, Result};
use zip::ZipArchive;

use super::Expected;
use super::grid::{Grid, Record, UNCALCULATED};
use super::header::{self, Fit, Header, SAMPLE_ROWS};
use crate::data::cell;
use crate::data::date::DAY;
use crate::notice::{Notice, NoticeKind};
use crate::read::guard::decoding;
use crate::read::limits::{Allowance, CELL_BYTES};
use crate::words::{names, quoted};

/// The filled cells of a row: each one's column, its text, and whether it is a number.
type Filled = Vec<(u32, (String, bool))>;

type Workbook<'a> = Xlsx<BufReader<&'a File>>;

struct Sheet {
    name: String,
    records: Vec<Record>,
    fit: Fit,
    header: Header,
}

fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the workbook is damaged or cut short ({cause})"))
        .help("open it, and save it again as .xlsx or CSV")
}

pub fn open(file: File, expected: &Expected) -> Result<Grid> {
    let allowance = Allowance::for_bytes(file.metadata()?.len());
    let mut sheets = decoding(|| {
        check_archive(&file, allowance)?;
        let mut workbook = Xlsx::new(BufReader::new(&file)).map_err(damaged)?;
        let mut sheets = Vec::new();
        let mut size = 0;
        for name in offered(&workbook, expected)? {
            let records = records(&mut workbook, &name, allowance, &mut size)?;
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

/// The workbook's reader trusts the archive, so what it unpacks to is measured first.
fn check_archive(file: &File, allowance: Allowance) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let mut size = 0u64;
    let mut is_workbook = false;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let stated = entry.size();
        is_workbook |= entry.name_raw().to_ascii_lowercase().ends_with(b"workbook.xml");
        size = size.saturating_add(stated);
        allowance.check(size)?;
        if io::copy(&mut entry.by_ref().take(stated + 1), &mut io::sink()).map_err(damaged)? != stated {
            return Err(damaged("a part is not of its stated size"));
        }
    }
    if is_workbook {
        Ok(())
    } else {
        Err(Error::input("this is a zip archive, or a workbook of another kind than .xlsx")
            .help("unpack the archive, or save the table as .xlsx or CSV"))
    }
}

fn offered(workbook: &Workbook, expected: &Expected) -> Result<Vec<String>> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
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

/// A cell's text, and whether it is a number.
fn text(value: &DataRef) -> (String, bool) {
    match value {
        DataRef::Int(number) => (number.to_string(), true),
        DataRef::Float(number) => (cell::spelled(*number), true),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => (text.clone(), false),
        DataRef::SharedString(text) => (text.to_string(), false),
        DataRef::Bool(truth) => (truth.to_string().to_uppercase(), false),
        DataRef::DateTime(moment) if moment.is_duration() => (cell::spelled((moment.as_f64() * DAY).round()), true),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let date = format!("{year}-{month:02}-{day:02}");
            let time = format!("{hour:02}:{minute:02}:{second:02}");
            match moment.as_f64() {
                ..1.0 => (time, false),
                days if days.fract() == 0.0 => (date, false),
                _ => (format!("{date} {time}"), false),
            }
        }
        DataRef::Error(_) | DataRef::Empty => (String::new(), false),
    }
}

/// The filled rows of a sheet, from its first filled column on. `size` counts their bytes.
fn records(workbook: &mut Workbook, sheet: &str, allowance: Allowance, size: &mut u64) -> Result<Vec<Record>> {
    let mut charge = |bytes: usize| {
        *size += bytes as u64;
        allowance.check(*size)
    };
    let mut rows: BTreeMap<u32, Filled> = BTreeMap::new();
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let is_uncalculated = cell.formula.is_some() && cell.value == DataRef::Empty;
        let (row, column) = cell.pos;
        let value = if is_uncalculated { (UNCALCULATED.into(), false) } else { text(&cell.value) };
        if !value.0.is_empty() {
            charge(value.0.len())?;
            rows.entry(row).or_default().push((column, value));
        }
    }
    drop(cells);
    // A cell that is merged down a column belongs to each of its rows.
    let merged = workbook.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
    for region in merged.iter().filter(|region| region.start.1 == region.end.1 && region.start.0 < region.end.0) {
        let top = rows.get(&region.start.0).and_then(|row| row.iter().find(|cell| cell.0 == region.start.1));
        let Some(top) = top.cloned() else { continue };
        for (_, row) in rows.range_mut(region.start.0 + 1..=region.end.0) {
            charge(top.1.0.len() + size_of_val(&top))?;
            row.push(top.clone());
        }
    }
    let first = rows.values().flatten().map(|cell| cell.0).min().unwrap_or(0);
    let record = |(row, mut cells): (u32, Filled)| {
        cells.sort_by_key(|cell| cell.0);
        cells.dedup_by_key(|cell| cell.0);
        charge(cells.last().map_or(0, |cell| (cell.0 - first) as usize * CELL_BYTES as usize))?;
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
