use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use sortal::{Destination, Model, Prediction, Result};

use crate::arguments::Spelling;
use crate::screen::{self, printable};
use crate::{Done, Session};

/// Past this many, unreadable inputs are only counted; their rows say which they are.
const MAX_NAMED: usize = 50;

#[derive(Args)]
pub struct Arguments {
    model: PathBuf,
    /// Pictures, folders of pictures, tables or arrays; - is a table on standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write the CSV here, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The column that names each row [default: the row's number]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// Write ids and labels exactly, even those that a spreadsheet would run as a formula
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    spelling: Spelling,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let inputs: Vec<&Path> = arguments.data.iter().chain([&arguments.model]).map(PathBuf::as_path).collect();
    let destination = arguments.output.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let mut file = destination.as_ref().map(Destination::create).transpose()?;
    let (rows, unreadable) = match &mut file {
        Some(file) => predict(&arguments, &model, session, CsvRows::new(file, &model, arguments.raw, false))?,
        None if session.json => predict(
            &arguments,
            &model,
            session,
            JsonRows { out: BufWriter::new(io::stdout()), model: &model, rows: 0 },
        )?,
        None => predict(
            &arguments,
            &model,
            session,
            CsvRows::new(io::stdout(), &model, arguments.raw, io::stdout().is_terminal()),
        )?,
    };
    file.map(sortal::Output::finish).transpose()?;
    if unreadable > MAX_NAMED {
        screen::note(&format!("{} more inputs could not be read", unreadable - MAX_NAMED));
    }
    if let Some(path) = arguments.output.filter(|_| session.json) {
        screen::json(&json!({"file": path.to_string_lossy(), "rows": rows, "unreadable": unreadable}))?;
    }
    Ok(if unreadable == 0 { Done::Clean } else { Done::FoundSomething })
}

/// Returns the number of rows, and of unreadable ones.
fn predict(arguments: &Arguments, model: &Model, session: &Session, mut out: impl Rows) -> Result<(usize, usize)> {
    let reader = arguments.id.iter().fold(arguments.spelling.apply(model.reader()), sortal::Reader::id);
    let in_output = |cause: io::Error| {
        sortal::Error::io(arguments.output.as_deref().unwrap_or(Path::new("standard output")), cause)
    };
    let (mut rows, mut unreadable) = (0, 0);
    for data in reader.batches(&arguments.data)? {
        let data = data?;
        screen::notices(data.notices());
        for batch in model.predict_in_batches(&data, &session.context) {
            let batch = batch?;
            for problem in batch.iter().filter_map(|prediction| prediction.problem.as_ref()) {
                unreadable += 1;
                if unreadable <= MAX_NAMED {
                    screen::note(&format!(
                        "{problem}{}",
                        problem.remedy().map(|remedy| format!("; {remedy}")).unwrap_or_default()
                    ));
                }
            }
            rows += batch.len();
            out.write(&batch).map_err(in_output)?;
        }
    }
    out.finish().map_err(in_output)?;
    Ok((rows, unreadable))
}

/// Where predictions go. Nothing is written before the first batch, so an early error leaves no output.
trait Rows {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

struct JsonRows<'a, W> {
    out: W,
    model: &'a Model,
    rows: usize,
}

impl<W: Write> Rows for JsonRows<'_, W> {
    fn write(&mut self, batch: &[Prediction]) -> io::Result<()> {
        for prediction in batch {
            let probabilities: Value =
                self.model.classes().iter().zip(prediction.probabilities.iter().copied()).collect();
            let Prediction { id, label, confidence, status, .. } = prediction;
            let row = json!({"id": id, "label": label, "confidence": confidence, "status": status, "novelty": null, "probabilities": probabilities});
            write!(self.out, "{}\n  {row}", if self.rows == 0 { '[' } else { ',' })?;
            self.rows += 1;
        }
        self.out.flush()
    }

    fn finish(mut self) -> io::Result<()> {
        writeln!(self.out, "{}]", if self.rows == 0 { '[' } else { '\n' }).and_then(|()| self.out.flush())
    }
}

struct CsvRows<W: Write> {
    out: csv::Writer<W>,
    /// Until it is written.
    header: Option<Vec<String>>,
    classes: usize,
    raw: bool,
    is_terminal: bool,
    guarded: usize,
}

impl<W: Write> CsvRows<W> {
    fn new(out: W, model: &Model, raw: bool, is_terminal: bool) -> Self {
        let fixed = ["id", "label", "confidence", "status", "novelty"].map(String::from);
        let header = fixed.into_iter().chain(model.classes().iter().map(|class| format!("p_{class}"))).collect();
        Self {
            out: csv::Writer::from_writer(out),
            header: Some(header),
            classes: model.classes().len(),
            raw,
            is_terminal,
            guarded: 0,
        }
    }

    /// A user's text, made harmless for a spreadsheet and a terminal.
    fn text(&mut self, text: &str) -> String {
        let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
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
            cells.extend([number(prediction.confidence), prediction.status.name().into(), String::new()]);
            cells.extend((0..self.classes).map(|class| number(prediction.probabilities.get(class).copied())));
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
