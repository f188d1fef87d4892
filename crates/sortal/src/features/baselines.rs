use serde::{Deserialize, Serialize};

use crate::data::concealed::MIN_SUBJECTS;
use crate::data::frame::Column;
use crate::data::view::ColumnView;
use crate::split::{Rows, Training};

/// What stands in for a cell when an explanation asks what the model would say without it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BaselineValue {
    Median(f64),
    Commonest(String),
    Nothing,
}

impl BaselineValue {
    /// One for each column of the frame.
    pub fn of(training: &Rows<Training>) -> Vec<Self> {
        let of_column = |ColumnView { column, rows }: ColumnView| match column {
            Column::Numbers(values) | Column::Dates(values) => {
                let mut known: Vec<f64> = rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan()).collect();
                let middle = known.len().checked_sub(1)? / 2;
                Some(Self::Median(*known.select_nth_unstable_by(middle, f64::total_cmp).1))
            }
            Column::Categories(categories) => {
                let counts = categories.counts(rows.iter().copied());
                let (_, name, code) = counts
                    .into_iter()
                    .zip(categories.names())
                    .enumerate()
                    .map(|(code, (rows, name))| (rows, name, code))
                    .max()?;
                // In place of a name that few share stands one that no row has.
                let is_shared = categories.subjects(rows, &training.targets().groups).of(code) >= MIN_SUBJECTS;
                Some(Self::Commonest(if is_shared { name } else { "(other)" }.into()))
            }
            _ => None,
        };
        training.view().columns().map(|column| of_column(column).unwrap_or(Self::Nothing)).collect()
    }
}
