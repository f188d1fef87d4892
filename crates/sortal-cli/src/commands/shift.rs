use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sortal::{Model, Result, Shift};

use crate::arguments::{Labels, Spelling};
use crate::screen::{self, Screen, shell_word};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    model: PathBuf,
    /// New data, with or without labels
    data: PathBuf,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    spelling: Spelling,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    if arguments.labels.weight.is_some() {
        return Err(sortal::Error::input("shift counts rows, and does not weigh them").help("leave out --weight"));
    }
    let model = Model::load(&arguments.model)?;
    let data =
        arguments.labels.apply(arguments.spelling.apply(model.reader())?).read_with_optional_labels(&arguments.data)?;
    let shift = model.shift(data, &session.context)?;
    let correction = (shift.label.detected && !model.is_multi_label() && shift.label.new_class_share == 0.0)
        .then(|| correction(&arguments, &shift));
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

/// The command that moves the model to the batch's class shares.
fn correction(arguments: &Arguments, shift: &Shift) -> String {
    // A class that one batch lacks is rare, not impossible.
    let least = 0.005 / shift.label.priors.len() as f64;
    let digits = (2.0 - least.log10()).ceil() as usize - 1;
    let priors: Vec<String> =
        shift.label.priors.iter().map(|(class, share)| format!("{class}={:.digits$}", least + share * 0.995)).collect();
    let priors = priors.join(",");
    let priors = shlex::try_quote(&priors).unwrap_or_default();
    format!("sortal policy {} --priors {priors} -o adjusted.sortal", shell_word(&arguments.model))
}
