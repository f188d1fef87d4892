use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::{Explaining, Format, Naming, Reading};
use sortal::{Destination, MAX_REPORTED, Model, Result};

use crate::screen::{self, Screen};
use crate::{Done, Session};

/// More would not be read.
const USUAL_LIMIT: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// Pictures, text files, folders of either, tables or arrays; - is standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Also write an HTML page, with heat maps and highlighted words
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The training data, so that the page can show what the nearest examples hold
    #[arg(long, value_name = "DATA", requires = "report")]
    training: Option<PathBuf>,
    /// The labels of a --training array
    #[arg(long, value_name = "FILE", requires = "training")]
    training_labels: Option<PathBuf>,
    #[command(flatten)]
    explaining: Explaining,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let optional = arguments.training.iter().chain(&arguments.training_labels);
    let inputs: Vec<&Path> =
        arguments.data.iter().chain([&arguments.model]).chain(optional).map(PathBuf::as_path).collect();
    let report = arguments.report.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let reading = Reading { format: arguments.format.clone(), ..Reading::default() };
    let mut reader = model.reader().options(reading.clone())?;
    if let Some(path) = &arguments.training_labels {
        reader = reader.labels(path);
    }
    let training = arguments.training.as_ref().map(|path| reader.read(path)).transpose()?;

    let limit = arguments.explaining.limit.map_or(if session.json { usize::MAX } else { USUAL_LIMIT }, Into::into);
    let reader = model.reader().options(Reading { naming: arguments.naming.clone(), ..reading })?;
    let mut explanations = Vec::new();
    let mut has_more = false;
    for data in reader.batches(&arguments.data)? {
        let data = data?;
        let left = limit - explanations.len();
        screen::notices(data.notices());
        has_more = data.rows() > left;
        explanations.extend(model.explain(&data, left, &session.context)?);
        if has_more {
            break;
        }
    }
    let shown = explanations.len().min(MAX_REPORTED);
    training.map(|training| model.show_nearest(&mut explanations[..shown], &training)).transpose()?;
    report.map(|file| file.replace_with(model.explanation_report(&explanations)?.as_bytes())).transpose()?;

    if session.json {
        screen::json(&json!(explanations))?;
    } else {
        let mut screen = Screen::default();
        for explanation in &explanations {
            explanation.facts().iter().for_each(|fact| screen.topic(fact.topic, &fact.text));
            screen.gap();
        }
        match &arguments.report {
            Some(path) => screen.topic("Saved", &path.display().to_string()),
            None if model.reads_pictures() => screen.topic("Next", "Add --report why.html to see the heat maps."),
            None => {}
        }
        screen.show()?;
    }
    if has_more && arguments.explaining.limit.is_none() {
        screen::note(&format!(
            "Only the first {limit} inputs are explained. Use --limit N for more, or --json for all."
        ));
    }
    Ok(if explanations.iter().all(|it| it.prediction.problem.is_none()) { Done::Clean } else { Done::FoundSomething })
}
