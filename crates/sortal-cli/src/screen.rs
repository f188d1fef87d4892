//! Text for people. Everything that came from a user's files goes through [`printable`].

use std::io::{IsTerminal, Write};
use std::path::Path;

use serde_json::Value;
use sortal::{Error, Evaluation, Model, Notice, Result};
use textwrap::core::display_width;

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[1;31m";
const YELLOW: &str = "\x1b[1;33m";
const RESET: &str = "\x1b[0m";
/// The width of the column of topics.
const MARGIN: usize = 10;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON with escapes also for the control characters that JSON allows raw.
pub fn printable_json(json: String) -> String {
    let is_raw = |c: char| c > '~' && steers(c);
    if json.contains(is_raw) {
        json.chars().map(|c| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
    } else {
        json
    }
}

/// Control characters as escapes, so that no file can steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// What a page calls a model's file, since it holds no folders of this machine.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub fn error(error: &Error) {
    let help = error.remedy().map(|remedy| format!("\n  {BOLD}help:{RESET} {}", printable(remedy))).unwrap_or_default();
    drop(writeln!(anstream::stderr(), "{RED}error:{RESET} {}{help}", printable(&error.to_string())));
}

pub fn note(text: &str) {
    drop(writeln!(anstream::stderr(), "{YELLOW}note:{RESET} {}", printable(text)));
}

pub fn notices(notices: &[Notice]) {
    notices.iter().for_each(|notice| note(&notice.message));
}

pub fn json(document: &Value) -> Result<()> {
    let mut out = std::io::stdout().lock();
    Ok(writeln!(out, "{}", printable_json(format!("{document:#}"))).and_then(|()| out.flush())?)
}

/// A page of topics down the left, built up and then shown at once.
#[derive(Default)]
pub struct Screen(String);

impl Screen {
    /// Text beside a topic; wrapped only for a terminal, so that logs can be searched.
    pub fn topic(&mut self, topic: &str, text: &str) {
        let width =
            if std::io::stdout().is_terminal() { textwrap::termwidth().clamp(50, 110) - MARGIN } else { usize::MAX };
        for (index, line) in
            textwrap::wrap(&printable(text), textwrap::Options::new(width).break_words(false)).iter().enumerate()
        {
            self.line(if index == 0 { topic } else { "" }, line);
        }
    }

    /// Text that is never wrapped, such as a command.
    pub fn line(&mut self, topic: &str, text: &str) {
        self.0 += &format!("{BOLD}{topic:MARGIN$}{RESET}{}\n", printable(text).trim_end());
    }

    pub fn gap(&mut self) {
        self.0.push('\n');
    }

    pub fn table<const N: usize>(&mut self, topic: &str, rows: &[[String; N]]) {
        let rows: Vec<[String; N]> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or(0));
        for (index, row) in rows.iter().enumerate() {
            let padded =
                row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - display_width(cell)));
            self.line(if index == 0 { topic } else { "" }, &padded.collect::<String>());
        }
    }

    pub fn model(&mut self, model: &Model) {
        model.facts().iter().for_each(|fact| self.topic(fact.topic, &fact.text));
        let leaderboard: Vec<[String; 4]> =
            model.leaderboard_table().into_iter().map(|[a, b, c, d, _]| [a, b, c, d]).collect();
        if !leaderboard.is_empty() {
            self.gap();
            self.table("Search", &leaderboard);
        }
    }

    /// The verdict and the headline figures, or `all` figures.
    pub fn result(&mut self, evaluation: &Evaluation, all: bool) {
        self.topic("Result", &evaluation.verdict().join(" "));
        self.gap();
        let figures = evaluation.figures().into_iter().filter(|figure| all || figure.is_headline);
        let rows = figures.map(|figure| [figure.name.into(), figure.value, figure.range, figure.baseline]);
        self.table(
            "",
            &[["", "Model", "Likely range", "Guessing"].map(String::from)].into_iter().chain(rows).collect::<Vec<_>>(),
        );
        self.list("Rules", &evaluation.decisions.sentences());
    }

    /// A gap and then one item under the other, if there are any.
    pub fn list(&mut self, topic: &str, items: &[String]) {
        if !items.is_empty() {
            self.gap();
            items.iter().enumerate().for_each(|(index, item)| self.topic(if index == 0 { topic } else { "" }, item));
        }
    }

    /// Shows the page so far, then the notices on standard error.
    pub fn show_with(&mut self, notices: &[Notice]) -> Result<()> {
        self.show()?;
        if std::io::stderr().is_terminal() && !notices.is_empty() {
            self.list("Watch", &notices.iter().map(|notice| format!("• {}", notice.message)).collect::<Vec<_>>());
            drop(write!(anstream::stderr(), "{}", std::mem::take(&mut self.0)));
        } else {
            self::notices(notices);
        }
        Ok(())
    }

    pub fn show(&mut self) -> Result<()> {
        Ok(anstream::stdout().write_all(std::mem::take(&mut self.0).as_bytes())?)
    }
}
