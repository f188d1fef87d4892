//! Several tables with the same columns as one. Each may have its own format, decimal mark and order of dates.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use sortal_core::{Error, Result};

use super::no_rows;
use crate::data::cell::{self, DecimalMark};
use crate::data::table::{Cells, Convention, PictureStore, Places, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs, date, quantity};
use crate::words::quoted;

/// `name` stands for the whole.
pub fn join(name: &str, mut parts: Vec<Data>) -> Result<Data> {
    parts.retain(|part| part.rows() > 0);
    let mut whole = Data::new(name, Inputs::Table(Table::new(name)));
    whole.layout = parts.first().ok_or_else(|| no_rows(name))?.layout.clone();
    let mut tables = Vec::new();
    for part in parts {
        let (Inputs::Table(table), false) = (part.inputs, part.layout.is_indexed) else {
            return Err(Error::input("this cannot be joined with other files")
                .at(part.path)
                .help("put all rows in one file"));
        };
        whole.layout.tagging = whole.layout.tagging.or(part.layout.tagging);
        whole.layout.column_formats.extend(part.layout.column_formats);
        whole.notices.extend(part.notices);
        tables.push(table);
    }
    let all: IndexSet<String> = tables.iter().flat_map(Table::names).map(String::from).collect();
    for table in tables.iter_mut().filter(|table| table.omits_empty_columns) {
        let own: HashSet<String> = table.names().map(cell::folded).collect();
        let empty = |name: &String| {
            RawColumn::new(name, Values::Numbers(vec![f64::NAN; table.row_count].into()), Use::IfInformative)
        };
        let absent = Vec::from_iter(all.iter().filter(|name| !own.contains(&cell::folded(name))).map(empty));
        table.columns.extend(absent);
    }
    let mut table = Table::new(name);
    let lines =
        tables.iter().flat_map(|part| if let Places::Numbered(_, lines) = &part.places { &lines[..] } else { &[] });
    table.places = Places::Numbered(tables[0].places.noun(), lines.copied().collect());
    table.files = Some(Box::new(tables.iter().flat_map(|part| std::iter::repeat_n(&part.path, part.rows())).collect()));
    table.row_count = tables.iter().map(Table::rows).sum();
    table.columns = matched(tables)?.into_iter().map(joined_column).collect();
    Ok(Data { inputs: Inputs::Table(table), ..whole })
}

/// For each column, its part in each table, with the number of rows.
fn matched(tables: Vec<Table>) -> Result<Vec<Vec<(RawColumn, usize)>>> {
    let first_path = tables[0].path.clone();
    let names: Vec<String> = tables[0].names().map(String::from).collect();
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let mut columns = Vec::from_iter(names.iter().map(|_| Vec::new()));
    for (count, table) in (1..).zip(tables) {
        let differs = |what: String| Error::input(what).at(&table.path).help("give files with the same columns");
        for column in table.columns {
            let place =
                places.get(column.name.as_str()).copied().or_else(|| cell::find_name(names.iter(), &column.name));
            let extra = || differs(format!("this has a column {}, and {first_path} has not", quoted(&column.name)));
            columns[place.ok_or_else(extra)?].push((column, table.row_count));
        }
        if let Some(place) = columns.iter().position(|parts| parts.len() != count) {
            return Err(differs(format!("this lacks the column {} of {first_path}", quoted(&names[place]))));
        }
    }
    Ok(columns)
}

fn joined_column(mut parts: Vec<(RawColumn, usize)>) -> RawColumn {
    let columns: Vec<&RawColumn> = parts.iter().map(|(column, _)| column).collect();
    let mut whole = RawColumn::new(&columns[0].name, joined_values(&columns), columns[0].usage);
    whole.is_categorical = columns.iter().any(|column| column.is_categorical);
    whole.is_duration = columns.iter().any(|column| column.is_duration);
    if columns.iter().any(|column| column.pictures.is_some()) {
        let files = parts.iter_mut().flat_map(|(column, rows)| match column.pictures.take() {
            Some(PictureStore::Embedded(files)) => files,
            _ => vec![Vec::new(); *rows],
        });
        whole.pictures = Some(PictureStore::Embedded(files.collect()));
    }
    whole
}

/// The convention that all who have one agree on, or `None` if they differ.
fn agreed<T: Copy + PartialEq>(all: impl Iterator<Item = Option<T>>) -> Option<Option<T>> {
    all.flatten().try_fold(None, |known, own| known.is_none_or(|known| known == own).then_some(Some(own)))
}

fn joined_values(columns: &[&RawColumn]) -> Values {
    let numbers = columns
        .iter()
        .map(|column| if let Values::Numbers(numbers) = &column.values { Some(&numbers[..]) } else { None });
    if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
        return Values::Numbers(numbers.concat().into());
    }
    let convention = |column: &RawColumn| match &column.values {
        Values::Text(_, convention) => *convention,
        Values::Numbers(numbers) if numbers.iter().all(|number| number.is_nan()) => Convention::default(),
        _ => Convention { mark: Some(DecimalMark::Point), order: None },
    };
    let mark = agreed(columns.iter().map(|column| convention(column).mark));
    let order = agreed(columns.iter().map(|column| convention(column).order));
    let mut cells = Cells::default();
    for column in columns {
        // Where the files differ, cells are respelled with a point, or with the year first.
        let own_mark = convention(column).mark.filter(|&own| mark.is_none() && own == DecimalMark::Comma);
        let own_order = convention(column).order.filter(|_| order.is_none());
        let respelled = |text: &str| {
            let as_number = own_mark.filter(|_| text.contains(['.', ','])).and_then(|mark| {
                let with_unit = || {
                    quantity::with_unit(text, mark).map(|(number, unit)| format!("{} {unit}", cell::spelled(number)))
                };
                cell::number(text, mark).map(cell::spelled).or_else(with_unit)
            });
            let as_date = || Some(date::moment(date::seconds(text, own_order?)?).to_string());
            as_number.or_else(|| (!text.bytes().all(|byte| byte.is_ascii_digit())).then(as_date)?)
        };
        match &column.values {
            Values::Text(own, _) => own.iter().for_each(|text| cells.push(respelled(text).as_deref().unwrap_or(text))),
            Values::Numbers(numbers) => (0..numbers.len()).for_each(|row| cells.push(&column.text(row))),
            Values::Sparse(_) => unreachable!("indexed rows are refused"),
        }
    }
    Values::Text(cells, Convention { mark: mark.unwrap_or(Some(DecimalMark::Point)), order: order.flatten() })
}
