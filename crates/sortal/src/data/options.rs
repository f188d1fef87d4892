//! The options of reading. [`crate::options`] says how they are declared.

use clap::Args;
use serde::{Deserialize, Serialize};

use super::cell::DecimalMark;
use super::date::DateOrder;
use crate::parsers::one_of;

/// How a table is spelled.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Reading")]
pub struct Format {
    /// The table has no header; its columns are called 1, 2, ...
    #[arg(long)]
    pub no_header: bool,
    /// The decimal mark, for a file that leaves it open (1,234)
    #[arg(long, value_name = "MARK", value_parser = one_of::<DecimalMark>())]
    pub decimal: Option<DecimalMark>,
    /// The order within dates, for a file that leaves it open (01/02/03)
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>())]
    pub dates: Option<DateOrder>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet of a workbook that holds the table
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
}

/// The column of labels.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Reading")]
pub struct Target {
    /// The column that holds the labels and is no feature, or a,b,c for several columns of 0 and 1
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
}

/// What else is known of labelled rows.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Reading")]
pub struct Roles {
    /// Only these are classes; other folders and rows are left out
    #[arg(long, value_name = "CLASS,...", value_delimiter = ',', allow_hyphen_values = true)]
    pub classes: Vec<String>,
    /// A row may have several labels, with this between them; none says that it has one
    #[arg(long, value_name = "TEXT")]
    pub label_separator: Option<String>,
    /// A column that says how much each row counts
    #[arg(long, value_name = "COL")]
    pub weight: Option<String>,
    /// Rows that agree in this column stay on one side of every split
    #[arg(long, value_name = "COL")]
    pub group: Option<String>,
}

/// What training rows are ordered by, and how they are split.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Reading")]
pub struct Order {
    /// Rows are ordered by this date or number, and every split tests on later rows than it fits on
    #[arg(long, value_name = "COL")]
    pub time: Option<String>,
    /// Whether to look for subjects with several rows, and for an order in time; random keeps only copies and named groups together
    #[arg(long, value_name = "HOW", default_value = "auto", value_parser = one_of::<Splitting>())]
    pub split: Splitting,
}

/// Whether Sortal looks for dependence among the rows before it splits them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Splitting {
    #[default]
    Auto,
    Random,
}

/// Which columns become features.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Features")]
pub struct Columns {
    /// Columns to leave out
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Columns to use although they look like identifiers
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub keep: Vec<String>,
    /// Columns whose numbers are codes, not amounts
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub categories: Vec<String>,
}

/// What rows are called in predictions.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(next_help_heading = "Reading")]
pub struct Naming {
    /// The column that names each row [default: the row's number]
    #[arg(long, value_name = "COL")]
    pub id: Option<String>,
}

/// All options of a [`crate::Reader`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    #[serde(flatten)]
    pub format: Format,
    #[serde(flatten)]
    pub target: Target,
    #[serde(flatten)]
    pub roles: Roles,
    #[serde(flatten)]
    pub order: Order,
    #[serde(flatten)]
    pub columns: Columns,
    #[serde(flatten)]
    pub naming: Naming,
}
