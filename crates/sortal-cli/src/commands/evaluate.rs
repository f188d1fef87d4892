use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::Scoring;
use sortal::{Destination, Evaluation, Model, Result};

use crate::arguments::Labelled;
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// Labelled data in the form that the model was trained on
    data: PathBuf,
    #[command(flatten)]
    scoring: Scoring,
    /// Also write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: Labelled,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let inputs: Vec<&Path> = [&arguments.model, &arguments.data]
        .into_iter()
        .chain(&arguments.reading.labels)
        .map(PathBuf::as_path)
        .collect();
    let report = arguments.report.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let data = arguments.reading.apply(model.reader(), Default::default())?.read(&arguments.data)?;
    let data = if arguments.scoring.unseen { model.unseen(data, &session.context)? } else { data };
    let evaluation = model.evaluate(data, &session.context)?;
    report
        .map(|file| file.replace_with(model.report_as(&evaluation, &screen::file_name(&arguments.model))?.as_bytes()))
        .transpose()?;
    if session.json {
        screen::notices(&evaluation.notices);
        return screen::json(&json!(evaluation)).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    screen.result(&evaluation, true);
    screen.gap();
    classes(&mut screen, &evaluation);
    screen.show_with(&evaluation.notices).map(|()| Done::Clean)
}

/// Each class's figures; of many classes, the weakest.
fn classes(screen: &mut Screen, evaluation: &Evaluation) {
    const SHOWN: usize = 12;
    let mut classes: Vec<_> = evaluation.per_class.iter().collect();
    let topic = if classes.len() > SHOWN { "Weakest" } else { "Classes" };
    if classes.len() > SHOWN {
        classes.sort_by(|a, b| a.1.f1.value.total_cmp(&b.1.f1.value));
    }
    let mut rows = vec![["", "Rows", "Recall (share found)", "Precision (right when named)"].map(String::from)];
    for (name, class) in classes.into_iter().take(SHOWN) {
        rows.push([name.clone(), class.support.to_string(), class.recall.to_string(), class.precision.to_string()]);
    }
    screen.table(topic, &rows);
}
