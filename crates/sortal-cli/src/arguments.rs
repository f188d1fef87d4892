//! The command line, and the options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use sortal::{Costs, DateOrder, DecimalMark, Decisions, Device, Error, FeatureChoice, Reader, Result};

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
    Playground(serve::Listening),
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
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Threads to work with [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The same data and seed give the same model
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Neither use nor keep the features of pictures that train, embed and evaluate have seen
    #[arg(long, global = true)]
    pub no_cache: bool,
}

/// How a table is spelled.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Spelling {
    /// The table has no header; its columns are called 1, 2, ...
    #[arg(long)]
    no_header: bool,
    /// point or comma: the decimal mark, for a file that leaves it open (1,234)
    #[arg(long, value_name = "MARK", value_parser = by_name::<DecimalMark>)]
    decimal: Option<DecimalMark>,
    /// day-first, month-first or year-first, for a file that leaves it open (01/02/03)
    #[arg(long, value_name = "ORDER", value_parser = by_name::<DateOrder>)]
    dates: Option<DateOrder>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook that holds the table
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl Spelling {
    pub fn apply(&self, reader: Reader) -> Result<Reader> {
        let reader = if self.no_header { reader.no_header() } else { reader };
        let reader = self.dates.into_iter().fold(self.decimal.into_iter().fold(reader, Reader::decimal), Reader::dates);
        self.encoding.as_deref().into_iter().try_fold(self.sheet.iter().fold(reader, Reader::sheet), Reader::encoding)
    }
}

/// How rows of predictions are named and written.
#[derive(Args)]
pub struct RowOptions {
    /// The column that names each row of predictions [default: the row's number]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// Write ids and labels exactly, even those that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
}

impl RowOptions {
    pub fn apply(&self, reader: Reader) -> Reader {
        self.id.iter().fold(reader, Reader::id)
    }
}

/// Where the labels are.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Labels {
    /// The column that holds the labels, or a,b,c for several columns of 0 and 1
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// A row may have several labels, with this between them
    #[arg(long, value_name = "TEXT")]
    label_separator: Option<String>,
    /// The labels of a .npy or IDX array
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// A column that says how much each row counts
    #[arg(long, value_name = "COL")]
    pub weight: Option<String>,
    /// Rows that agree in this column stay on one side of every split
    #[arg(long, value_name = "COL")]
    group: Option<String>,
}

impl Labels {
    pub fn apply(&self, reader: Reader) -> Reader {
        let reader = self.target.iter().fold(reader, Reader::target);
        let reader = self.label_separator.iter().fold(reader, Reader::label_separator);
        let reader = self.labels.iter().fold(reader, Reader::labels);
        self.group.iter().fold(self.weight.iter().fold(reader, Reader::weight), Reader::group)
    }
}

/// What becomes a feature.
#[derive(Args)]
#[command(next_help_heading = "Features")]
pub struct Features {
    /// auto, pixels, hog, edges, color, lbp, sift-words, tfidf, counts, dinov2-small, resnet18, resnet50,
    /// vit-base, hf:OWNER/NAME, or a folder of weights
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    features: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns to use although they look like identifiers
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    keep: Vec<String>,
    /// Columns whose numbers are codes, not amounts
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    categories: Vec<String>,
    /// cpu or gpu: where networks run; gpu needs a build with the cargo feature gpu
    #[arg(long, value_name = "NAME", default_value = "cpu", value_parser = by_name::<Device>)]
    pub device: Device,
}

impl Features {
    pub fn apply(&self, reader: Reader) -> Reader {
        let reader = self.categories.iter().fold(reader, Reader::category);
        self.keep.iter().fold(self.ignore.iter().fold(reader, Reader::ignore), Reader::keep)
    }

    /// The files of any folder of weights.
    pub fn files(&self) -> Vec<PathBuf> {
        let folders = self.features.iter().filter_map(|name| std::fs::read_dir(name.trim()).ok());
        folders
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|kind| kind == "json" || kind == "safetensors"))
            .collect()
    }

    pub fn choices(&self) -> Result<Vec<FeatureChoice>> {
        self.features.iter().map(|name| name.trim()).filter(|&name| name != "auto").map(str::parse).collect()
    }
}

/// Reads a value of an enum by its name in JSON.
pub fn by_name<T: serde::de::DeserializeOwned>(name: &str) -> std::result::Result<T, String> {
    serde_json::from_value(name.into()).map_err(|cause| cause.to_string().replace("unknown variant", "unknown name"))
}

pub fn from_one(text: &str) -> std::result::Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "give a whole number from 1 up")
}

/// The size of an attack is often written as `8/255`.
pub fn fraction(text: &str) -> std::result::Result<f64, &'static str> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let [above, below] = [above, below].map(|part| part.trim().parse::<f64>().ok());
    above.zip(below).map(|(above, below)| above / below).ok_or("give a number, such as 0.03 or 8/255")
}

/// How to decide.
#[derive(Args)]
#[command(next_help_heading = "Decisions", allow_negative_numbers = true)]
pub struct DecisionOptions {
    /// A CSV of what each mistake costs: rows are the true class, columns the decision
    #[arg(long, value_name = "FILE")]
    pub costs: Option<PathBuf>,
    /// Mark a row unsure when its decision is expected to cost more than asking a person
    #[arg(long, value_name = "COST")]
    abstain_cost: Option<f64>,
    /// Mark rows unsure so that at most this share of the ok rows is wrong
    #[arg(long, value_name = "RATE")]
    max_error: Option<f64>,
    /// Of two classes, the one to look for
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// Decide the positive class from this probability on
    #[arg(long, value_name = "P")]
    threshold: Option<f64>,
    /// Find at least this share of the positive class
    #[arg(long, value_name = "SHARE")]
    min_recall: Option<f64>,
    /// Be right in at least this share of positive decisions
    #[arg(long, value_name = "SHARE")]
    min_precision: Option<f64>,
    /// Add a set of classes that holds the true one this often
    #[arg(long, value_name = "SHARE")]
    coverage: Option<f64>,
    /// The share of ordinary inputs that may be marked unfamiliar; 0 marks none [default: 0.01]
    #[arg(long, value_name = "RATE")]
    unfamiliar_rate: Option<f64>,
    /// The class shares where the model is used, as a=0.9,b=0.1
    #[arg(long, value_name = "CLASS=SHARE,...", allow_hyphen_values = true)]
    priors: Option<String>,
}

impl DecisionOptions {
    pub fn read(&self) -> Result<Decisions> {
        let Self { abstain_cost, max_error, threshold, min_recall, min_precision, coverage, unfamiliar_rate, .. } =
            *self;
        let (costs, priors) =
            (self.costs.as_ref().map(Costs::read).transpose()?, self.priors.as_deref().map(priors).transpose()?);
        Ok(Decisions {
            costs,
            abstain_cost,
            max_error,
            positive: self.positive.clone(),
            threshold,
            min_recall,
            min_precision,
            coverage,
            unfamiliar_rate,
            priors,
        })
    }
}

/// A class's name may hold commas and equals signs, so an item ends only after a number.
fn priors(text: &str) -> Result<Vec<(String, f64)>> {
    let (mut priors, mut item) = (Vec::new(), String::new());
    for part in text.split_inclusive(',') {
        item += part;
        if let Some((class, Ok(share))) =
            item.trim_end_matches(',').rsplit_once('=').map(|(class, share)| (class, share.trim().parse()))
        {
            priors.push((class.trim().into(), share));
            item.clear();
        }
    }
    match item.is_empty() {
        true => Ok(priors),
        false => {
            Err(Error::input(format!("\"{item}\" has no share")).at("--priors").help("write, for example, a=0.9,b=0.1"))
        }
    }
}
