//! The command line, and the options that several commands share.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use sortal::{DecimalMark, FeatureChoice, Reader, Result};

use crate::commands::{embed, evaluate, inspect, predict, train};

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
    Train(Box<train::Arguments>),
    /// Label new inputs: one CSV row for each
    Predict(predict::Arguments),
    /// Score a model on labelled data
    Evaluate(evaluate::Arguments),
    /// Show what a model is and what it holds of its training data
    Inspect(inspect::Arguments),
    /// Write feature vectors as .npy or .parquet
    Embed(embed::Arguments),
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
}

#[derive(Clone, Copy, ValueEnum)]
enum Decimal {
    Point,
    Comma,
}

/// How a table is spelled.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Spelling {
    /// The table has no header; its columns are called 1, 2, ...
    #[arg(long)]
    no_header: bool,
    /// The decimal mark, for a file that leaves it open (1,234)
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

impl Spelling {
    pub fn apply(&self, reader: Reader) -> Reader {
        let reader = if self.no_header { reader.no_header() } else { reader };
        let mark =
            |decimal: &Decimal| if let Decimal::Point = decimal { DecimalMark::Point } else { DecimalMark::Comma };
        self.decimal.iter().map(mark).fold(reader, Reader::decimal)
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
    weight: Option<String>,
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
}

impl Features {
    pub fn apply(&self, reader: Reader) -> Reader {
        self.keep.iter().fold(self.ignore.iter().fold(reader, Reader::ignore), Reader::keep)
    }

    pub fn choices(&self) -> Result<Vec<FeatureChoice>> {
        self.features.iter().map(|name| name.trim()).filter(|&name| name != "auto").map(str::parse).collect()
    }
}
