use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use clap::Args;
use serde_json::json;
use sortal::options::{Format, Reading};
use sortal::{Context, Data, Destination, Model, Reasons, Result};

use crate::arguments::RowOptions;
use crate::rows::{Columns, CsvRows, JsonRows, Rows};
use crate::screen;
use crate::{Done, Session};

/// Past this many, unreadable inputs are only counted; their rows say which they are.
const MAX_NAMED: usize = 50;

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// Pictures, text files, folders of either, tables or arrays; - is standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write the CSV here, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    rows: RowOptions,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let inputs: Vec<&Path> = arguments.data.iter().chain([&arguments.model]).map(PathBuf::as_path).collect();
    let destination = arguments.output.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let mut file = destination.as_ref().map(Destination::create).transpose()?;
    let columns = Columns { classes: model.classes(), has_sets: model.gives_sets() };
    let (rows, unreadable) = match &mut file {
        Some(file) => predict(&arguments, &model, session, CsvRows::new(file, columns, arguments.rows.raw, false))?,
        None if session.json => {
            predict(&arguments, &model, session, JsonRows::new(BufWriter::new(io::stdout()), columns))?
        }
        None => predict(
            &arguments,
            &model,
            session,
            CsvRows::new(io::stdout(), columns, arguments.rows.raw, io::stdout().is_terminal()),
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
fn predict(arguments: &Arguments, model: &Model, session: &Session, out: impl Rows + Send) -> Result<(usize, usize)> {
    let reading =
        Reading { format: arguments.format.clone(), naming: arguments.rows.naming.clone(), ..Reading::default() };
    let reader = model.reader().options(reading)?;
    let mut batches = reader.batches(&arguments.data)?;
    let context = &session.context;
    // Reading goes on while the batch before is answered.
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::scope(|scope| {
        let answering = scope.spawn(move || answer(arguments, model, context, receiver, out));
        batches.all(|data| data.is_ok() & sender.send(data).is_ok());
        drop(sender);
        answering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn answer(
    arguments: &Arguments,
    model: &Model,
    context: &Context,
    batches: impl IntoIterator<Item = Result<Data>>,
    mut out: impl Rows,
) -> Result<(usize, usize)> {
    let in_output = |cause: io::Error| {
        sortal::Error::io(arguments.output.as_deref().unwrap_or(Path::new("standard output")), cause)
    };
    let mut reasons = Reasons::default();
    let mut rows = 0;
    let mut unreadable = 0;
    for data in batches {
        let data = data?;
        screen::notices(data.notices());
        for batch in model.predict_in_batches(&data, context) {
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
            reasons.add(&batch);
            rows += batch.len();
            out.write(&batch).map_err(in_output)?;
        }
    }
    out.finish().map_err(in_output)?;
    screen::notices(&reasons.notices());
    Ok((rows, unreadable))
}
