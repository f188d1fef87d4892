use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::{Destination, MAX_REPORTED, Model, Result};

use crate::arguments::Spelling;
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
    /// Explain only this many inputs [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    /// The training data, so that the page can show what the nearest examples hold
    #[arg(long, value_name = "DATA", requires = "report")]
    training: Option<PathBuf>,
    /// The labels of a --training array
    #[arg(long, value_name = "FILE", requires = "training")]
    training_labels: Option<PathBuf>,
    /// The column that names each row [default: the row's number]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    #[command(flatten)]
    spelling: Spelling,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let optional = arguments.training.iter().chain(&arguments.training_labels);
    let inputs: Vec<&Path> =
        arguments.data.iter().chain([&arguments.model]).chain(optional).map(PathBuf::as_path).collect();
    let report = arguments.report.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let reader = arguments.spelling.apply(model.reader())?;
    let read =
        |path: &PathBuf| arguments.training_labels.iter().fold(reader.clone(), sortal::Reader::labels).read(path);
    let training = arguments.training.as_ref().map(read).transpose()?;

    let limit = arguments.limit.map_or(if session.json { usize::MAX } else { USUAL_LIMIT }, Into::into);
    let (reader, mut explanations, mut has_more) =
        (arguments.id.iter().fold(reader, sortal::Reader::id), Vec::new(), false);
    for data in reader.batches(&arguments.data)? {
        let (data, left) = (data?, limit - explanations.len());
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
    if has_more && arguments.limit.is_none() {
        screen::note(&format!(
            "Only the first {limit} inputs are explained. Use --limit N for more, or --json for all."
        ));
    }
    Ok(if explanations.iter().all(|it| it.prediction.problem.is_none()) { Done::Clean } else { Done::FoundSomething })
}
