//! The command line, and how several commands join the library's options to those that name files.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use sortal::options::{Format, General, Naming, Reading, Roles, Target};
use sortal::{Costs, Decisions, Reader, Result};

use crate::commands::{audit, embed, evaluate, explain, inspect, policy, predict, serve, shift, stress, train};

/// Labelled photos, a table or text in; a calibrated, honestly tested classifier out.
#[derive(Parser)]
#[command(name = "sortal", version, max_term_width = 110, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

const EXAMPLES: &str = "Examples:
  sortal train photos/                      one subfolder of pictures per class
  sortal train loans.csv --target repaid    a table, which may have columns of text
  sortal predict model.sortal new.jpg";

#[derive(Subcommand)]
pub enum Command {
    /// Fit, calibrate and test a model; write it and a report
    #[command(after_help = "Examples:
  sortal train photos/
  sortal train loans.csv --target repaid --costs costs.csv
  sortal train photos/ --model finetune --augment flip,crop")]
    Train(Box<train::Arguments>),
    /// Label new inputs: one CSV row for each
    #[command(after_help = "Examples:
  sortal predict model.sortal new.jpg
  sortal predict model.sortal new.csv --id customer -o labels.csv")]
    Predict(predict::Arguments),
    /// Score a model on labelled data
    #[command(after_help = "Example:\n  sortal evaluate model.sortal labelled.csv --report evaluation.html")]
    Evaluate(evaluate::Arguments),
    /// Say why a model gives each input its label
    #[command(after_help = "Example:\n  sortal explain model.sortal new.csv --report why.html")]
    Explain(explain::Arguments),
    /// Show what a model is and what it holds of its training data
    #[command(after_help = "Example:\n  sortal inspect model.sortal")]
    Inspect(inspect::Arguments),
    /// Change how a model decides, without training again
    #[command(after_help = "Example:\n  sortal policy model.sortal --max-error 0.05 -o careful.sortal")]
    Policy(policy::Arguments),
    /// See whether new data has moved from the training data, and how
    #[command(after_help = "Example:\n  sortal shift model.sortal this-month.csv")]
    Shift(shift::Arguments),
    /// See how a model holds up against damaged and tampered inputs
    #[command(after_help = "Examples:
  sortal stress model.sortal labelled/ --report stress.html
  sortal stress model.sortal labelled/ --only pgd --epsilon 0.03")]
    Stress(stress::Arguments),
    /// Evaluate and recalibrate another tool's scores
    #[command(after_help = "Example:\n  sortal audit scores.csv --target truth")]
    Audit(Box<audit::Arguments>),
    /// Write feature vectors as .npy or .parquet
    #[command(after_help = "Example:\n  sortal embed photos/ -o vectors.npy")]
    Embed(embed::Arguments),
    /// Answer predictions over HTTP, with a page to try the model on
    #[command(after_help = "Example:\n  sortal serve model.sortal --port 8080")]
    Serve(serve::Arguments),
    /// Open a page that shows how classifiers and thresholds behave
    #[command(after_help = "Example:\n  sortal playground")]
    Playground(crate::Address),
    /// Print a script that lets a shell complete commands and options
    #[command(after_help = "Examples:
  source <(sortal completions bash)    in ~/.bashrc
  source <(sortal completions zsh)     in ~/.zshrc
  sortal completions fish | source     in config.fish")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(next_help_heading = "General")]
pub struct Common {
    /// Print one JSON document in place of text
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub general: General,
}

/// How rows of predictions are named and written.
#[derive(Args)]
pub struct RowOptions {
    /// Write ids and labels exactly, even those that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    pub naming: Naming,
}

/// How labelled data is read.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Labelled {
    #[command(flatten)]
    target: Target,
    /// A CSV of id,label for a folder or a table; for an array, one label per row
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    #[command(flatten)]
    pub roles: Roles,
    #[command(flatten)]
    format: Format,
}

impl Labelled {
    /// `others` has the options of reading that are not among these.
    pub fn apply(&self, reader: Reader, others: Reading) -> Result<Reader> {
        let reading =
            Reading { target: self.target.clone(), roles: self.roles.clone(), format: self.format.clone(), ..others };
        let reader = reader.options(reading)?;
        Ok(match &self.labels {
            Some(path) => reader.labels(path),
            None => reader,
        })
    }
}

/// How to decide.
#[derive(Args)]
#[command(next_help_heading = "Decisions")]
pub struct DecisionOptions {
    /// A CSV of what each mistake costs: rows are the true class, columns the decision
    #[arg(long, value_name = "FILE")]
    pub costs: Option<PathBuf>,
    #[command(flatten)]
    others: Decisions,
}

impl DecisionOptions {
    pub fn read(&self) -> Result<Decisions> {
        Ok(Decisions { costs: self.costs.as_ref().map(Costs::read).transpose()?, ..self.others.clone() })
    }
}
