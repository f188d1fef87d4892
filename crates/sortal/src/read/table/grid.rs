//! Rows of cells under a header, as in a CSV file or on a sheet.

use csv::ByteRecord;
use foldhash::HashSet;
use sortal_core::flags::NO_HEADER;
use sortal_core::{Error, Result};

use super::gathered::{self, Gathered};
use super::header::Header;
use super::{Amount, Expected, Rows, totals};
use crate::data::cell::{self, DecimalMark};
use crate::data::table::{Places, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs};
use crate::notice::{Notice, NoticeKind};
use crate::read::limits::check_columns;
use crate::read::source::not_utf8;
use crate::words::{count, quoted};

/// Stands for a formula that has no result. XML cannot hold this character, so no cell is like it.
pub const UNCALCULATED: &str = "\0";

#[derive(Clone, Default)]
pub struct Record {
    /// The line on which it starts, from 1.
    pub line: u64,
    pub cells: ByteRecord,
    /// Which cells a sheet holds as numbers, in order.
    pub numbers: Vec<u32>,
    /// How many bytes of its text were quotes and escapes.
    pub quotes: usize,
}

impl Record {
    pub fn is_all_quoted(&self) -> bool {
        self.quotes >= 2 * self.cells.len()
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }
}

/// A cell without the spaces around it, or the quotes that such spaces hid from the CSV reader.
#[inline]
pub fn tidy(cell: &str) -> &str {
    if matches!(cell.as_bytes(), [b'#'..=b'~', .., b'#'..=b'~']) {
        return cell;
    }
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|inner| cell.starts_with(' ') && !inner.contains('"')).unwrap_or(trimmed)
}

pub struct Grid {
    records: Box<dyn Iterator<Item = Result<Record>>>,
    header: Header,
    /// `None` on a sheet.
    delimiter: Option<u8>,
    columns: Vec<(String, Use)>,
    folded_names: HashSet<String>,
    mark: Option<DecimalMark>,
    pub notices: Vec<Notice>,
}

impl Grid {
    pub fn new(
        records: impl Iterator<Item = Result<Record>> + 'static,
        header: Header,
        delimiter: Option<u8>,
        expected: &Expected,
    ) -> Result<Self> {
        check_columns(header.width)?;
        let columns = name_columns(&header, expected);
        let mark = expected.spelling.convention.mark;
        let folded_names = header.names.iter().flatten().map(|name| cell::folded(name)).collect();
        let units = |line: &u64| {
            Notice::new(
                NoticeKind::UnitsRow,
                format!("Line {line} describes the columns, as units or types do, and was passed over."),
            )
        };
        let notices = header.legend_lines.iter().map(units).collect();
        Ok(Self { records: Box::new(records), header, delimiter, columns, folded_names, mark, notices })
    }

    fn is_row(&self, record: &Record) -> bool {
        let Header { names, first_line, legend_lines, width } = &self.header;
        let is_above_rows = record.line < first_line + u64::from(names.is_some());
        // In a table of one column, `""` is how a missing value is written.
        let is_missing = *width == 1 && record.cells.len() == 1 && record.cells.as_slice().is_empty();
        !is_above_rows
            && !legend_lines.contains(&record.line)
            && (!record.cells.as_slice().trim_ascii().is_empty() || is_missing)
    }

    /// Files that were joined end to end repeat their header. Fails if its columns are in another order.
    fn repeats_header(&self, cells: &[&str]) -> Result<bool> {
        let Some(names) = self.header.names.as_ref().filter(|names| names.len() > 1) else { return Ok(false) };
        // Most rows begin with a number, which is quicker to tell.
        if cell::short_decimal(cells[0]).is_some() && !self.folded_names.contains(cells[0]) {
            return Ok(false);
        }
        let folded = |cell: &&str| cell::folded(cell.trim_start_matches('\u{feff}').trim_matches('"'));
        if !cells.iter().all(|cell| self.folded_names.contains(&folded(cell)))
            || cells.iter().map(folded).collect::<HashSet<_>>() != self.folded_names
        {
            return Ok(false);
        }
        if cells.iter().map(folded).eq(names.iter().map(|name| cell::folded(name))) {
            Ok(true)
        } else {
            Err(Error::input("the header comes again here, with its columns in another order")
                .help("give all rows the same order of columns"))
        }
    }

    fn cells<'a>(&self, record: &'a Record) -> Result<Vec<&'a str>> {
        let text = str::from_utf8(record.cells.as_slice()).map_err(|_| not_utf8("line"))?;
        let mut cells = Vec::with_capacity(record.cells.len());
        for span in (0..record.cells.len()).filter_map(|place| record.cells.range(place)) {
            cells.push(tidy(text.get(span).ok_or_else(|| not_utf8("line"))?));
        }
        let width = self.header.width;
        // On a sheet no cell can slip into another column, and those beside the table are remarks.
        if self.delimiter.is_none() || cells.get(width..).is_some_and(|extra| extra.iter().all(|cell| cell.is_empty()))
        {
            cells.resize(width, "");
            return Ok(cells);
        }
        let message =
            format!("this row has {}, and the table has {}", count(cells.len(), "cell"), count(width, "column"));
        Err(Error::input(message)
            .help("put quotes around a cell that holds the separator, and remove lines that are not rows"))
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::default();
        for (name, _) in &self.columns {
            if name.contains(char::REPLACEMENT_CHARACTER) {
                return Err(not_utf8("line"));
            }
            if !seen.insert(name) {
                return Err(Error::input(format!("two columns are called {}", quoted(name)))
                    .help(format!("rename one; if the file has no header, pass {NO_HEADER}")));
            }
        }
        Ok(())
    }
}

impl Rows for Grid {
    fn fill(&mut self, mut table: Table, amount: Amount) -> Result<Data> {
        table.places = Places::numbered(if self.delimiter.is_some() { "line" } else { "row" });
        table.header = format!("{}, {} {}", table.path, table.places.noun(), self.header.first_line);
        self.check_names().map_err(|error| error.at(&table.header))?;
        let mut columns: Vec<Gathered> = self.columns.iter().map(|_| Gathered::default()).collect();
        let mut bytes = 0;
        while !amount.is_reached(&table, bytes) {
            let Some(record) = self.records.next().transpose()? else { break };
            if !self.is_row(&record) {
                continue;
            }
            let cells = self.cells(&record).unwrap_or_else(|error| {
                table.broken.push((table.rows(), error));
                vec![""; columns.len()]
            });
            let place = |error: Error| error.at(format!("{}, {} {}", table.path, table.places.noun(), record.line));
            if self.repeats_header(&cells).map_err(place)? {
                continue;
            }
            let mut numbers = record.numbers.iter().peekable();
            for ((column, cell), place) in columns.iter_mut().zip(cells).zip(0..) {
                match numbers.next_if_eq(&&place).and_then(|_| cell.parse().ok()) {
                    Some(number) => column.push_number(number),
                    None => column.push_text(cell),
                }
            }
            table.push_row(record.line);
            bytes += record.cells.as_slice().len() + columns.len();
        }
        let column = |(gathered, (name, usage)): (Gathered, &(String, Use))| {
            RawColumn::new(name.clone(), gathered.into_values(self.mark), *usage)
        };
        table.columns = columns.into_iter().zip(&self.columns).map(column).collect();
        let mut data = Data::new(table.path.clone(), Inputs::Table(table));
        data.layout.headerless =
            self.header.names.is_none().then_some((self.header.width, self.delimiter.unwrap_or(b',')));
        data.notices = std::mem::take(&mut self.notices);
        Ok(data)
    }

    fn finish(&self, data: Data) -> Result<Data> {
        let data = totals::left_out(data);
        let Some(table) = data.table().filter(|_| self.delimiter.is_none()) else { return Ok(data) };
        let first_uncalculated = |column: &RawColumn| match &column.values {
            Values::Text(cells, _) => cells.iter().position(|cell| cell == UNCALCULATED),
            _ => None,
        };
        match table.columns.iter().filter_map(first_uncalculated).min() {
            Some(row) => Err(Error::input("a formula here was saved without its result")
                .at(table.place(row))
                .help("open the workbook in a spreadsheet program, recalculate it, and save it again")),
            None => Ok(data),
        }
    }

    /// Semicolons are what a spreadsheet writes where 1.234 means over a thousand.
    fn favours_points(&self) -> bool {
        self.delimiter != Some(b';')
    }
}

fn name_columns(header: &Header, expected: &Expected) -> Vec<(String, Use)> {
    let Some(names) = &header.names else {
        // New rows for a model usually lack the target, which moves the columns after it.
        let targets = &expected.earlier.targets;
        let lacks_targets = expected.earlier.headerless.is_some_and(|(width, _)| width == header.width + targets.len());
        let numbers =
            (1usize..).map(|number| number.to_string()).filter(|name| !lacks_targets || !targets.contains(name));
        return numbers.take(header.width).map(|name| (name, Use::IfInformative)).collect();
    };
    let column = |(index, name): (usize, &String)| match name.as_str() {
        "" if index == 0 && !expected.keeps_unnamed => ("(index)".into(), Use::Never),
        "" => (format!("(column {})", index + 1), Use::IfInformative),
        _ => (name.clone(), gathered::usage(name)),
    };
    names.iter().enumerate().map(column).collect()
}
