//! Predictions as CSV or JSON.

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
        }
    }

    /// A user's text, made harmless for a spreadsheet and a terminal.
    fn text(&mut self, text: &str) -> String {
        let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
            && text.trim().len() > 1
            && !text.parse().is_ok_and(f64::is_finite);
        let guard = if is_formula && !self.raw { "'" } else { "" };
        self.guarded += guard.len();
        format!("{guard}{}", if self.is_terminal { printable(text) } else { text.into() })
    }

    fn record(&mut self, cells: Vec<String>) -> io::Result<()> {
        self.out.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}

/// Eight significant digits.
fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-4 => format!("{value:.7e}"),
        size => format!("{value:.*}", (7.0 - size.log10().floor()).max(0.0) as usize),
    }
}

impl<W: Write> Rows for CsvRows<W> {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            let header = header.iter().map(|name| self.text(name)).collect();
            self.record(header)?;
        }
        for prediction in batch {
            let number = |value: Option<f64>| value.map(digits).unwrap_or_default();
            let mut cells = vec![self.text(&prediction.id), self.text(prediction.label.as_deref().unwrap_or_default())];
            cells.extend([number(prediction.confidence), prediction.status.name().into(), number(prediction.novelty)]);
            cells.extend((0..self.classes).map(|class| number(prediction.probabilities.get(class).copied())));
            cells.extend(self.has_sets.then(|| self.text(&prediction.set.join("|"))));
            self.record(cells)?;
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
