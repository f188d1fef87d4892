use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::Scoring;
use sortal::{Destination, Model, Ordeal, Result};

use crate::arguments::Labelled;
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// Labelled data that the model was not trained on
    data: PathBuf,
    #[command(flatten)]
    scoring: Scoring,
    /// Also write an HTML report, with example pictures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    ordeal: Ordeal,
    #[command(flatten)]
    reading: Labelled,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let Arguments { model, data, scoring, ordeal, report, reading } = arguments;
    let inputs: Vec<&Path> = [&model, &data].into_iter().chain(&reading.labels).map(PathBuf::as_path).collect();
    let report = report.map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&model)?;
    let data = reading.apply(model.reader(), Default::default())?.read(&data)?;
    let data = if scoring.unseen { model.unseen(data, &session.context)? } else { data };
    let stress = model.stress(data, &ordeal, &session.context)?;
    report.map(|file| file.replace_with(model.stress_report(&stress)?.as_bytes())).transpose()?;
    if session.json {
        screen::notices(&stress.notices);
        return screen::json(&json!(stress)).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    stress.facts().iter().for_each(|fact| screen.topic(fact.topic, &fact.text));
    screen.gap();
    screen.table("", &stress.table());
    screen.show_with(&stress.notices).map(|()| Done::Clean)
}
