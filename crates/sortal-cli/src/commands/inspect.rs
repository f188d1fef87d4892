use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sortal::{Model, Result};

use crate::screen::{self, Screen};
use crate::{Done, Session};

#[derive(Args)]
pub struct Arguments {
    /// A file that sortal train wrote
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
    screen.list("Columns", &model.columns_text());
    screen.list("Holds", &model.training_data().iter().map(|item| format!("• {item}")).collect::<Vec<_>>());
    if let Some(evaluation) = model.evaluation() {
        screen.list(
            "Watch",
            &evaluation.notices.iter().map(|notice| format!("• {}", notice.message)).collect::<Vec<_>>(),
        );
        screen.gap();
        screen.result(evaluation, true);
    } else {
        screen.list("Rules", &model.promises().iter().map(sortal::Promise::text).collect::<Vec<_>>());
        screen.list(
            "Result",
            &["The decision rules were changed after the test. Use sortal evaluate for current figures.".into()],
        );
    }
    for (name, lines) in model.details_text().iter().filter(|(_, lines)| !lines.is_empty()) {
        screen.gap();
        screen.line("Inside", name);
        lines.iter().for_each(|line| screen.line("", line));
    }
    screen.show().map(|()| Done::Clean)
}
