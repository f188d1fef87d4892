//! Predictions as CSV or JSON.

use std::fmt::Write as _;
use std::io::{self, Write};

use sortal::Prediction;

use crate::screen::{self, printable};

/// What a table of predictions has columns for.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub classes: &'a [String],
    pub has_sets: bool,
}

/// Where predictions go. Nothing is written before the first batch, so an early error leaves no output.
pub trait Rows {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

pub struct JsonRows<'a, W> {
    out: W,
    columns: Columns<'a>,
    rows: usize,
}

impl<'a, W> JsonRows<'a, W> {
    pub fn new(out: W, columns: Columns<'a>) -> Self {
        Self { out, columns, rows: 0 }
    }
}

impl<W: Write> Rows for JsonRows<'_, W> {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()> {
        for prediction in batch {
            let row = prediction.to_json(self.columns.classes, self.columns.has_sets);
            write!(
                self.out,
                "{}\n  {}",
                if self.rows == 0 { '[' } else { ',' },
                screen::printable_json(row.to_string())
            )?;
            self.rows += 1;
        }
        self.out.flush()
    }

    fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "{}]", if self.rows == 0 { '[' } else { '\n' }).and_then(|()| self.out.flush())
    }
}

pub struct CsvRows<W: Write> {
    out: csv::Writer<W>,
    /// Until it is written.
    header: Option<Vec<String>>,
    classes: usize,
    has_sets: bool,
    raw: bool,
    is_terminal: bool,
    guarded: usize,
    /// The row and the cell that are being made.
    cells: csv::ByteRecord,
    cell: String,
}

impl<W: Write> CsvRows<W> {
    pub fn new(out: W, Columns { classes, has_sets }: Columns, raw: bool, is_terminal: bool) -> Self {
        let fixed = ["id", "label", "confidence", "status", "novelty"].map(String::from);
        let header = fixed
            .into_iter()
            .chain(classes.iter().map(|class| format!("p_{class}")))
            .chain(has_sets.then(|| "set".into()))
            .collect();
        Self {
            out: csv::Writer::from_writer(out),
            header: Some(header),
            classes: classes.len(),
            has_sets,
            raw,
            is_terminal,
            guarded: 0,
            cells: csv::ByteRecord::new(),
            cell: String::new(),
        }
    }

    /// A user's text, made harmless for a spreadsheet and a terminal.
    fn text(&mut self, text: &str) {
        let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
            && text.trim().len() > 1
            && !text.parse().is_ok_and(f64::is_finite);
        let guard = if is_formula && !self.raw { "'" } else { "" };
        self.guarded += guard.len();
        self.cell.clear();
        self.cell.push_str(guard);
        if self.is_terminal {
            self.cell.push_str(&printable(text))
        } else {
            self.cell.push_str(text)
        }
        self.cells.push_field(self.cell.as_bytes());
    }

    fn number(&mut self, value: Option<f64>) {
        self.cell.clear();
        value.into_iter().for_each(|value| write_digits(value, &mut self.cell));
        self.cells.push_field(self.cell.as_bytes());
    }

    fn end_row(&mut self) -> io::Result<()> {
        let written = self.out.write_byte_record(&self.cells);
        self.cells.clear();
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}

/// Eight significant digits. They go through a whole number, which is several times quicker to print than a float.
fn write_digits(value: f64, out: &mut String) {
    let exponent = value.log10().floor() as i32;
    let digits = || (value * 10f64.powi(7 - exponent)).round() as u64;
    let written = match value {
        0.0 => write!(out, "0"),
        1e-4..1e7 => {
            let decimals = (7 - exponent) as usize;
            let unit = 10u64.pow(decimals as u32);
            write!(out, "{}.{:0decimals$}", digits() / unit, digits() % unit)
        }
        1e-290..1e-4 => write!(out, "{}.{:07}e{exponent}", digits() / 10_000_000, digits() % 10_000_000),
        1e7.. => write!(out, "{value:.0}"),
        _ => write!(out, "{value:.7e}"),
    };
    written.expect("a string takes any text");
}

impl<W: Write> Rows for CsvRows<W> {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            header.iter().for_each(|name| self.text(name));
            self.end_row()?;
        }
        for prediction in batch {
            self.text(&prediction.id);
            self.text(prediction.label.as_deref().unwrap_or_default());
            self.number(prediction.confidence);
            self.text(prediction.status.name());
            self.number(prediction.novelty);
            (0..self.classes).for_each(|class| self.number(prediction.probabilities.get(class).copied()));
            if self.has_sets {
                self.text(&prediction.set.join("|"));
            }
            self.end_row()?;
        }
        self.out.flush()
    }

    fn finish(self) -> io::Result<()> {
        if self.guarded > 0 {
            screen::note(
                "Text that a spreadsheet would run as a formula got a leading '. Pass --raw to write it exactly.",
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_eight_digits_at_any_size() {
        for value in
            (0..4000).map(|step| 3e9 * 0.837f64.powi(step)).chain([1.0, 0.999_999_999_9, 1e-4, 9.999_999_999e-5])
        {
            let mut text = String::new();
            write_digits(value, &mut text);
            assert!((text.parse::<f64>().unwrap() - value).abs() <= 5.01e-8 * value, "{value} {text}");
        }
    }
}
