//! Weka's ARFF, dense or sparse: attributes with types, and then rows much as in CSV.

use sortal_core::{Error, Result};

use super::grid::{Grid, Record};
use super::header::Header;
use super::{Amount, Expected, Rows};
use crate::data::date::DateOrder::{self, DayFirst, MonthFirst};
use crate::data::table::{Table, Values};
use crate::data::{Data, Inputs, cell};
use crate::read::limits::{self, Allowance, CELL_BYTES};
use crate::read::source::{Source, not_utf8};

pub struct ArffRows {
    grid: Grid,
    /// For each attribute: whether it is nominal, and the order of its dates.
    declared: Vec<(bool, Option<DateOrder>)>,
}

pub fn recognises(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"%")).unwrap_or_default();
    first.get(..9).is_some_and(|word| word.eq_ignore_ascii_case(b"@relation"))
}

/// A brace, or a word without its quotes. A bare `?` is empty.
#[derive(PartialEq)]
enum Token {
    Brace,
    Word(String),
}

fn tokens(line: &[u8]) -> Result<Vec<Token>> {
    let is_gap = |sign: &char| sign.is_whitespace() || *sign == ',';
    let mut signs = str::from_utf8(line).map_err(|_| not_utf8("line"))?.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(first) = signs.find(|sign| !is_gap(sign)).filter(|&sign| sign != '%') {
        let mut word = String::new();
        match first {
            '{' | '}' => {
                tokens.push(Token::Brace);
                continue;
            }
            '\'' | '"' => loop {
                match signs
                    .next()
                    .ok_or_else(|| Error::input("a quote is not closed").help("close it on the same line"))?
                {
                    '\\' => word.extend(signs.next().map(|sign| if "nrt".contains(sign) { ' ' } else { sign })),
                    sign if sign == first => break,
                    sign => word.push(sign),
                }
            },
            '?' if signs.peek().is_none_or(|sign| is_gap(sign) || *sign == '}') => {}
            _ => {
                word.push(first);
                word.extend(std::iter::from_fn(|| signs.next_if(|sign| !is_gap(sign) && !"{}".contains(*sign))));
            }
        }
        tokens.push(Token::Word(word));
    }
    Ok(tokens)
}

/// `defaults` are what a sparse row leaves out: 0, or an attribute's first category.
fn cells<'a>(tokens: &'a [Token], defaults: &'a [String]) -> Result<Vec<&'a str>> {
    let unusable = || {
        Error::input("this row has a weight in braces, or is neither dense nor sparse").help("save the table as CSV")
    };
    let words = |tokens: &'a [Token]| -> Result<Vec<&'a str>> {
        tokens
            .iter()
            .map(|token| if let Token::Word(word) = token { Ok(word.as_str()) } else { Err(unusable()) })
            .collect()
    };
    let [Token::Brace, pairs @ .., Token::Brace] = tokens else { return words(tokens) };
    let mut cells: Vec<&str> = defaults.iter().map(String::as_str).collect();
    for pair in words(pairs)?.chunks(2) {
        let cell = pair[0].parse().ok().and_then(|index: usize| cells.get_mut(index));
        *cell.ok_or_else(unusable)? = pair.get(1).ok_or_else(unusable)?;
    }
    Ok(cells)
}

pub fn open(text: Source, expected: &Expected) -> Result<ArffRows> {
    let name = text.name.clone();
    let at = move |line: u64, error: Error| error.at(format!("{name}, line {line}"));
    let mut lines =
        limits::lines(text.into_reader()).filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.starts_with(b"%")));
    let (mut names, mut defaults, mut declared) = (Vec::new(), Vec::new(), Vec::new());
    let first_line = loop {
        let (number, line) =
            lines.next().ok_or_else(|| Error::input("there is no @data line").help("copy the file again"))??;
        let tokens = tokens(&line).map_err(|error| at(number, error))?;
        match &tokens[..] {
            [Token::Word(word), ..] if word.eq_ignore_ascii_case("@data") => break number,
            [Token::Word(word), Token::Word(name), kind @ ..] if word.eq_ignore_ascii_case("@attribute") => {
                let first_category = match kind {
                    [Token::Brace, Token::Word(first), ..] => Some(first.clone()),
                    [Token::Word(kind)] if kind.eq_ignore_ascii_case("relational") => {
                        return Err(at(
                            number,
                            Error::input("Sortal cannot read relational attributes").help("give one example per row"),
                        ));
                    }
                    _ => None,
                };
                names.push(name.clone());
                let order = match kind {
                    [_, Token::Word(format)] => {
                        [('d', DayFirst), ('M', MonthFirst)].into_iter().find(|&(sign, _)| format.starts_with(sign))
                    }
                    _ => None,
                };
                declared.push((first_category.is_some(), order.map(|(_, order)| order)));
                defaults.push(first_category.unwrap_or_else(|| "0".into()));
            }
            _ => {}
        }
    };
    let header = Header { first_line, width: names.len(), names: Some(names), legend_lines: Vec::new() };
    let (mut bytes, mut size) = (0, 0);
    let records = lines.map(move |line| {
        let (number, line) = line?;
        let cells = tokens(&line)
            .and_then(|tokens| Ok(cells(&tokens, &defaults)?.into()))
            .map_err(|error| at(number, error))?;
        let record = Record { line: number, cells, ..Record::default() };
        bytes += line.len() as u64;
        size += record.cells.len() as u64 * CELL_BYTES;
        Allowance::for_bytes(bytes).check(size).map(|()| record)
    });
    Ok(ArffRows { grid: Grid::new(records, header, Some(b','), expected)?, declared })
}

impl Rows for ArffRows {
    fn fill(&mut self, table: Table, amount: Amount) -> Result<Data> {
        let mut data = self.grid.fill(table, amount)?;
        if let Inputs::Table(table) = &mut data.inputs {
            for (column, &(is_nominal, order)) in table.columns.iter_mut().zip(&self.declared) {
                column.is_categorical = is_nominal;
                if let Values::Text(_, convention) = &mut column.values {
                    convention.order = order;
                }
            }
            data.layout
                .targets
                .extend(cell::find_name(table.names(), "class").map(|place| table.columns[place].name.clone()));
        }
        Ok(data)
    }
}
