use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::{Destination, Model, Result};

use crate::arguments::Labelled;
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// New data, with or without labels
    data: PathBuf,
    /// Also write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: Labelled,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    if arguments.reading.roles.weight.is_some() {
        return Err(sortal::Error::input("shift counts rows, and does not weigh them").help("leave out --weight"));
    }
    let inputs: Vec<&Path> = [&arguments.model, &arguments.data]
        .into_iter()
        .chain(&arguments.reading.labels)
        .map(PathBuf::as_path)
        .collect();
    let report = arguments.report.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&arguments.model)?;
    let data =
        arguments.reading.apply(model.reader(), Default::default())?.read_with_optional_labels(&arguments.data)?;
    let shift = model.shift(data, &session.context)?;
    report
        .map(|file| file.replace_with(model.shift_report(&shift, &screen::file_name(&arguments.model))?.as_bytes()))
        .transpose()?;
    let correction = model.correction(&shift, &arguments.model.to_string_lossy());
    let done = if shift.shifted { Done::FoundSomething } else { Done::Clean };
    if session.json {
        screen::notices(&shift.notices);
        let mut document = json!(shift);
        document["label"]["command"] = json!(correction);
        return screen::json(&document).map(|()| done);
    }
    let mut screen = Screen::default();
    shift.facts().iter().for_each(|fact| screen.topic(fact.topic, &fact.text));
    screen.show_with(&shift.notices)?;
    // New priors would count a change of the inputs twice.
    if let Some(command) = correction.filter(|_| !shift.covariate.detected) {
        screen.gap();
        screen.line("Next", &command);
    }
    screen.show().map(|()| done)
}
