use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::{Calibrating, Reading};
use sortal::{Audit, Destination, Error, Reader, Result};

use crate::arguments::{DecisionOptions, Labelled, RowOptions};
use crate::rows::{Columns, CsvRows, Rows};
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A table with the true labels, and a column p_<class> or logit_<class> for each class
    scores: PathBuf,
    /// Write the recalibrated predictions as CSV
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    rows: RowOptions,
    #[command(flatten)]
    calibrating: Calibrating,
    #[command(flatten)]
    reading: Labelled,
    #[command(flatten)]
    decisions: DecisionOptions,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let inputs: Vec<&Path> =
        arguments.decisions.costs.iter().chain([&arguments.scores]).map(PathBuf::as_path).collect();
    let [output, report] = [&arguments.output, &arguments.report]
        .map(|path| path.as_ref().map(|path| Destination::named(path, &inputs)).transpose());
    let output = output?;
    let report = report?;
    if output.as_ref().zip(report.as_ref()).is_some_and(|(output, report)| output.is_same(report)) {
        return Err(Error::input("-o and --report name the same file").help("name two files"));
    }
    let reader = arguments
        .reading
        .apply(Reader::default().columns_only(), Reading { naming: arguments.rows.naming, ..Reading::default() })?;
    let audit = sortal::audit(
        reader.read(&arguments.scores)?,
        arguments.calibrating.calibration,
        &arguments.decisions.read()?,
        &session.context,
    )?;
    output.map(|destination| write_predictions(&audit, &destination, arguments.rows.raw)).transpose()?;
    let title = screen::file_name(&arguments.scores);
    report.map(|file| file.replace_with(audit.report(&title)?.as_bytes())).transpose()?;
    if session.json {
        screen::notices(&audit.evaluation.notices);
        return screen::json(&json!(audit)).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    let evaluation = &audit.evaluation;
    screen.topic("Result", &evaluation.verdict().join(" "));
    screen.gap();
    let mut rows = vec![["", "As given", "Likely range", "Recalibrated", "Guessing"].map(String::from)];
    for (given, after) in evaluation.figures().into_iter().zip(evaluation.figures_for(&audit.recalibrated)) {
        rows.push([given.name.into(), given.value, given.range, after.value, given.baseline]);
    }
    screen.table("", &rows);
    let methods: Vec<String> =
        audit.calibration.iter().map(|method| json!(method).as_str().unwrap_or_default().into()).collect();
    screen.list("Method", &[format!("{}; each row was recalibrated without its own label.", methods.join(", "))]);
    screen.list("Rules", &audit.recalibrated_decisions.sentences());
    screen.show_with(&evaluation.notices).map(|()| Done::Clean)
}

fn write_predictions(audit: &Audit, destination: &Destination, raw: bool) -> Result<()> {
    let columns = Columns { classes: &audit.evaluation.classes, has_sets: audit.recalibrated_decisions.sets.is_some() };
    let mut file = destination.create()?;
    let mut rows = CsvRows::new(&mut file, columns, raw, false);
    rows.write(&audit.predictions)
        .and_then(|()| rows.finish())
        .map_err(|cause| Error::io(destination.path(), cause))?;
    file.finish()
}
