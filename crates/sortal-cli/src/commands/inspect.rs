use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sortal::{Model, Result};

use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    model: PathBuf,
}

pub fn run(arguments: Arguments, session: &Session) -> Result<Done> {
    let model = Model::load(&arguments.model)?;
    if session.json {
        let mut document =
            model.evaluation().map_or(json!({"classes": model.classes()}), |evaluation| json!(evaluation));
        document["model"] = model.describe(true);
        return screen::json(&document).map(|()| Done::Clean);
    }
    let mut screen = Screen::default();
    screen.model(&model);
    let mut list = |topic: &str, items: &[String]| {
        if !items.is_empty() {
            screen.gap();
            items.iter().enumerate().for_each(|(index, item)| screen.topic(if index == 0 { topic } else { "" }, item));
        }
    };
    list("Columns", &model.columns_text());
    list("Holds", &model.training_data().iter().map(|item| format!("• {item}")).collect::<Vec<_>>());
    if let Some(evaluation) = model.evaluation() {
        list("Watch", &evaluation.notices.iter().map(|notice| format!("• {}", notice.message)).collect::<Vec<_>>());
        screen.gap();
        screen.result(&model, evaluation, true);
    }
    for (name, lines) in model.details_text().iter().filter(|(_, lines)| !lines.is_empty()) {
        screen.gap();
        screen.line("Inside", name);
        lines.iter().for_each(|line| screen.line("", line));
    }
    screen.show().map(|()| Done::Clean)
}
