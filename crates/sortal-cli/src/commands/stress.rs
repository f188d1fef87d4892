use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use sortal::{Destination, Model, Norm, Ordeal, Result};

use crate::arguments::{Labels, Spelling, by_name, fraction};
use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A file that sortal train wrote
    model: PathBuf,
    /// Labelled data that the model was not trained on
    data: PathBuf,
    /// Leave out the rows that the model was trained on
    #[arg(long)]
    unseen: bool,
    /// Run only these: noise, blur, brightness, contrast, jpeg, rotation, occlusion, number-noise, missing,
    /// typos, fgsm, pgd, worst-case
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,
    /// The size of an attack: for pixels of 0 to 1, and for a table in standard deviations [default: several]
    #[arg(long, value_name = "E,...", value_delimiter = ',', value_parser = fraction)]
    epsilon: Vec<f64>,
    /// linf (the largest change of one value) or l2 (the length of the whole change)
    #[arg(long, value_name = "NAME", default_value = "linf", value_parser = by_name::<Norm>)]
    norm: Norm,
    /// Test on at most this many inputs [default: 50 to 10,000, by the model's cost]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Also write an HTML report, with example pictures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    spelling: Spelling,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let Arguments { model, data, unseen, only, epsilon, norm, limit, report, labels, spelling } = arguments;
    let inputs: Vec<&Path> = [&model, &data].into_iter().chain(&labels.labels).map(PathBuf::as_path).collect();
    let report = report.map(|path| Destination::named(path, &inputs)).transpose()?;
    let model = Model::load(&model)?;
    let data = labels.apply(spelling.apply(model.reader())?).read(&data)?;
    let data = if unseen { model.unseen(data, &session.context)? } else { data };
    let stress = model.stress(data, &Ordeal { only, epsilons: epsilon, norm, limit }, &session.context)?;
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
