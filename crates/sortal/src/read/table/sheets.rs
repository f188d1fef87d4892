//! The cells of `.xlsx`, `.xls` and `.ods` workbooks, through `calamine`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use calamine::{Data as Cell, Dimensions, Ods, OdsError, Reader, Sheet, Xls, XlsError, XlsOptions, Xlsx, XlsxError};
use foldhash::{HashMap, HashSet};
use quick_xml::events::{BytesStart, Event};
use sortal_core::{Error, Result};
use zip::ZipArchive;

use super::grid::UNCALCULATED;
use crate::data::cell;
use crate::data::date::DAY;
use crate::data::quantity::{self, clock};
use crate::read::limits::Allowance;

/// A cell's text, and whether it is a number.
pub type Value = (String, bool);
/// A row and a column, from 0.
type Position = (u32, u32);

pub struct Workbook {
    format: Format,
    pub budget: Budget,
}

enum Format {
    /// With whether its writer asked for the formulas to be calculated on opening.
    Xlsx(Box<Xlsx<BufReader<File>>>, bool),
    Xls(Box<Xls<BufReader<File>>>),
    /// With each sheet's merged cells.
    Ods(Box<Ods<BufReader<File>>>, HashMap<String, Vec<Dimensions>>),
}

/// Counts the bytes that a workbook unfolds to.
pub struct Budget(Allowance, u64);

impl Budget {
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.1 = self.1.saturating_add(bytes as u64);
        self.0.check(self.1)
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::input(format!("the workbook is damaged or cut short ({cause})"))
        .help("open it, and save it again as .xlsx or CSV")
}

fn protected() -> Error {
    Error::input("the workbook has a password").help("save it without one")
}

impl Workbook {
    pub fn open(mut file: File, allowance: Allowance) -> Result<Self> {
        let is_archive = BufReader::new(&file).fill_buf()?.starts_with(b"PK");
        file.rewind()?;
        let format = if is_archive { open_archive(file, allowance)? } else { open_xls(file, allowance)? };
        Ok(Self { format, budget: Budget(allowance, 0) })
    }

    pub fn sheets(&self) -> &[Sheet] {
        match &self.format {
            Format::Xlsx(workbook, _) => workbook.sheets_metadata(),
            Format::Xls(workbook) => workbook.sheets_metadata(),
            Format::Ods(workbook, _) => workbook.sheets_metadata(),
        }
    }

    pub fn merged(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        match &mut self.format {
            Format::Xlsx(workbook, _) => workbook.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Format::Xls(workbook) => workbook.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Format::Ods(_, merged) => Ok(merged.remove(sheet).unwrap_or_default()),
        }
    }

    /// The filled cells of a sheet.
    pub fn cells(&mut self, sheet: &str) -> Result<Vec<(Position, Value)>> {
        let mut cells = Vec::new();
        // The formulas that give 0, and the columns in which some formula gives anything else.
        let mut zeros = Vec::new();
        let mut calculated = HashSet::default();
        let mut add = |position: Position, cell: &Cell, is_formula: bool| {
            let value = if is_formula && *cell == Cell::Empty { (UNCALCULATED.into(), false) } else { value(cell) };
            if is_formula && value.0 == "0" {
                zeros.push(cells.len());
            } else if is_formula {
                calculated.insert(position.1);
            }
            self.budget.charge(value.0.len())?;
            cells.extend((!value.0.is_empty()).then_some((position, value)));
            Ok(())
        };
        match &mut self.format {
            Format::Xlsx(workbook, _) => {
                let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
                    add(cell.pos, &cell.value.into(), cell.formula.is_some())?;
                }
            }
            Format::Xls(workbook) => each_cell(&mut **workbook, sheet, add)?,
            Format::Ods(workbook, _) => each_cell(&mut **workbook, sheet, add)?,
        }
        // XlsxWriter and its like calculate nothing, and store 0 as every result.
        if matches!(self.format, Format::Xlsx(_, true)) {
            for place in zeros {
                let ((_, column), value) = &mut cells[place];
                if !calculated.contains(column) {
                    *value = (UNCALCULATED.into(), false);
                }
            }
        }
        Ok(cells)
    }
}

fn each_cell<R: Reader<BufReader<File>, Error: Display>>(
    workbook: &mut R,
    sheet: &str,
    mut add: impl FnMut(Position, &Cell, bool) -> Result<()>,
) -> Result<()> {
    let values = workbook.worksheet_range(sheet).map_err(damaged)?;
    let formulas = workbook.worksheet_formula(sheet).map_err(damaged)?;
    let position = |start: Option<Position>, row: usize, column: usize| {
        let (top, left) = start.unwrap_or_default();
        (top + row as u32, left + column as u32)
    };
    for (row, column, cell) in values.used_cells() {
        add(position(values.start(), row, column), cell, false)?;
    }
    let formulas =
        Vec::from_iter(formulas.used_cells().map(|(row, column, _)| position(formulas.start(), row, column)));
    // xlwt stores an empty text as every result.
    let has_result = |&&position: &&Position| values.get_value(position).is_some_and(|cell| !value(cell).0.is_empty());
    let calculated: HashSet<u32> = formulas.iter().filter(has_result).map(|&(_, column)| column).collect();
    formulas.into_iter().try_for_each(|position| match values.get_value(position) {
        None | Some(Cell::Empty) => add(position, &Cell::Empty, true),
        _ if !calculated.contains(&position.1) => add(position, &Cell::Empty, true),
        _ => Ok(()),
    })
}

fn value(cell: &Cell) -> Value {
    match cell {
        Cell::Int(number) => (number.to_string(), true),
        Cell::Float(number) => (cell::spelled(*number), true),
        Cell::String(text) | Cell::DateTimeIso(text) => (text.clone(), false),
        // OpenDocument writes a time of day as a duration too.
        Cell::DurationIso(text) => (quantity::duration(text).map_or_else(|| text.clone(), clock), false),
        Cell::Bool(truth) => (truth.to_string().to_uppercase(), false),
        Cell::DateTime(moment) if moment.is_duration() => (quantity::spelled_duration(moment.as_f64() * DAY), false),
        Cell::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let date = format!("{year}-{month:02}-{day:02}");
            let time = clock(
                f64::from((u32::from(hour) * 60 + u32::from(minute)) * 60 + u32::from(second))
                    + f64::from(milli) / 1000.0,
            );
            match moment.as_f64() {
                ..1.0 => (time, false),
                days if days.fract() == 0.0 => (date, false),
                _ => (format!("{date} {time}"), false),
            }
        }
        Cell::Error(_) | Cell::Empty => (String::new(), false),
    }
}

/// An `.xlsx` with a password has the same container as an `.xls`.
fn open_xls(mut file: File, allowance: Allowance) -> Result<Format> {
    if matches!(Xlsx::new(BufReader::new(file.try_clone()?)), Err(XlsxError::Password)) {
        return Err(protected());
    }
    file.rewind()?;
    let mut options = XlsOptions::default();
    options.max_cells = allowance.bytes() as usize / size_of::<Cell>();
    match Xls::new_with_options(BufReader::new(file), options) {
        Ok(workbook) => Ok(Format::Xls(workbook.into())),
        Err(XlsError::Password) => Err(protected()),
        Err(XlsError::CellLimitExceeded { .. }) => Err(Allowance::exceeded()),
        Err(cause) => Err(damaged(cause)),
    }
}

/// `calamine` trusts the archive, so what it unpacks to is measured first.
fn open_archive(file: File, allowance: Allowance) -> Result<Format> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let mut budget = Budget(allowance, 0);
    let mut settings = None;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let stated = entry.size();
        budget.charge(stated as usize)?;
        let is_settings = entry.name_raw().to_ascii_lowercase().ends_with(b"workbook.xml");
        let out: &mut dyn io::Write = if is_settings { settings.insert(Vec::new()) } else { &mut io::sink() };
        if io::copy(&mut entry.by_ref().take(stated + 1), out).map_err(damaged)? != stated {
            return Err(damaged("a part is not of its stated size"));
        }
    }
    if let Some(settings) = settings {
        let settings = String::from_utf8_lossy(&settings);
        let is_uncalculated =
            ["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""].iter().any(|it| settings.contains(it));
        return Ok(Format::Xlsx(Xlsx::new(archive.into_inner()).map_err(damaged)?.into(), is_uncalculated));
    }
    let Ok(content) = archive.by_name("content.xml") else {
        return Err(Error::input("this is a zip archive, or a workbook of another kind than .xlsx, .xls or .ods")
            .help("unpack the archive, or save the table as .xlsx or CSV"));
    };
    let merged = survey(BufReader::new(content), Budget(allowance, 0))?;
    match Ods::new(archive.into_inner()) {
        Ok(workbook) => Ok(Format::Ods(workbook.into(), merged)),
        Err(OdsError::Password) => Err(protected()),
        Err(cause) => Err(damaged(cause)),
    }
}

/// The merged cells of each OpenDocument sheet, which `calamine` does not give. Charges for the repeats that it will unfold.
fn survey(content: impl BufRead, mut budget: Budget) -> Result<HashMap<String, Vec<Dimensions>>> {
    let attribute = |tag: &BytesStart, name: &str| {
        Some(tag.try_get_attribute(name).ok()??.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned())
    };
    let count =
        |tag: &BytesStart, name: &str| attribute(tag, name).and_then(|value| value.parse::<u32>().ok()).unwrap_or(1);
    let mut reader = quick_xml::Reader::from_reader(content);
    let mut merged: HashMap<String, Vec<Dimensions>> = HashMap::default();
    let mut sheet = String::new();
    let (mut rows, mut columns) = (0..0u32, 0..0u32);
    // Of the sheet's filled cells: the furthest column, and the area up to the furthest row and column.
    let (mut width, mut area) = (0, 0);
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) => match tag.name().as_ref() {
                "table:table" => {
                    (sheet, rows, width, area) = (attribute(&tag, "table:name").unwrap_or_default(), 0..0, 0, 0)
                }
                "table:table-row" => {
                    rows = rows.end..rows.end.saturating_add(count(&tag, "table:number-rows-repeated"));
                    columns = 0..0;
                }
                "table:table-cell" | "table:covered-table-cell" => {
                    columns = columns.end..columns.end.saturating_add(count(&tag, "table:number-columns-repeated"));
                    if ["office:value-type", "office:value", "table:formula"]
                        .iter()
                        .all(|name| attribute(&tag, name).is_none())
                    {
                        continue;
                    }
                    width = width.max(columns.end as usize);
                    let before = std::mem::replace(&mut area, width * rows.end as usize);
                    budget.charge((area - before).saturating_mul(size_of::<Cell>()))?;
                    budget.charge(tag.len().saturating_mul((rows.len() * columns.len()).saturating_sub(1)))?;
                    let [down, across] =
                        ["rows", "columns"].map(|side| count(&tag, &format!("table:number-{side}-spanned")));
                    if down > 1 && across == 1 {
                        let region = Dimensions::new(
                            (rows.start, columns.start),
                            (rows.start.saturating_add(down - 1), columns.start),
                        );
                        merged.entry(sheet.clone()).or_default().push(region);
                    }
                }
                _ => {}
            },
            Ok(Event::Text(text)) => budget.charge(text.len().saturating_mul(rows.len() * columns.len()))?,
            // `calamine` says what is wrong with it, such as a password.
            Ok(Event::Eof) | Err(_) => return Ok(merged),
            Ok(_) => {}
        }
    }
}
