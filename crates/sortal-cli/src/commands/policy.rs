use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::options::Revising;
use sortal::{Destination, Model, Promise, Result};

use crate::arguments::DecisionOptions;
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// The new model file; without it, the effect is only shown
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    revising: Revising,
    #[command(flatten)]
    decisions: DecisionOptions,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let inputs: Vec<&Path> = arguments.decisions.costs.iter().chain([&arguments.model]).map(PathBuf::as_path).collect();
    let destination = arguments.output.as_ref().map(|path| Destination::named(path, &inputs)).transpose()?;
    let earlier = Model::load(&arguments.model)?;
    let decisions = arguments.decisions.read()?;
    let model = if arguments.revising.reset {
        earlier.without_policy().with_policy(&decisions)
    } else {
        earlier.with_policy(&decisions)
    }?;
    let change = model.change_from(&earlier);
    destination.map(|file| file.replace_with(&model.to_bytes()?)).transpose()?;
    if session.json {
        screen::notices(&change.notices);
        let mut document = json!(change);
        document["model"] = model.describe(false);
        return screen::json(&document).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    model.facts().iter().filter(|fact| fact.topic == "Decides").for_each(|fact| screen.topic(fact.topic, &fact.text));
    screen.list("Rules", &model.promises().iter().map(Promise::text).collect::<Vec<_>>());
    screen.list("Effect", &[format!("On {} held-out training rows; no test row is used.", change.rows)]);
    screen.table("", &change.table());
    screen.show_with(&change.notices)?;
    screen.list(
        "Saved",
        &[arguments.output.map_or("Nothing. Name a new model file with -o.".into(), |path| path.display().to_string())],
    );
    screen.show().map(|()| Done::Clean)
}
