use std::path::Path;

use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};

use crate::data::classes::find_class;
use crate::data::table::RawColumn;
use crate::words::{names, quoted};

/// A name, and where it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct Named {
    name: String,
    /// It may hold a path, so it is never stored.
    #[serde(skip)]
    place: String,
}

/// What each mistake costs. Rows are the true class and columns the decision, matched by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Costs {
    #[serde(skip)]
    source: String,
    truths: Vec<Named>,
    decisions: Vec<Named>,
    values: Vec<Vec<f64>>,
}

impl Costs {
    /// `values[i][j]` is the cost of deciding `classes[j]` when the truth is `classes[i]`.
    pub fn new(classes: &[impl AsRef<str>], values: Vec<Vec<f64>>) -> Result<Self> {
        let is_full = |row: &Vec<f64>| row.len() == classes.len() && row.iter().all(|cost| cost.is_finite());
        if values.len() != classes.len() || !values.iter().all(is_full) {
            return Err(Error::input("the costs need one finite number for each pair of classes"));
        }
        let named: Vec<Named> =
            classes.iter().map(|name| Named { name: name.as_ref().into(), place: "costs".into() }).collect();
        Ok(Self { source: "costs".into(), truths: named.clone(), decisions: named, values })
    }

    /// Reads a CSV whose header names the decisions and whose first column names the true classes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let table = crate::read::named_rows(path.as_ref())?;
        // The true classes stand in the one column that is not all numbers, which is usually the first.
        let holds_words =
            |column: &RawColumn| table.numbers(column).is_ok_and(|(_, strays)| strays.len() == table.rows());
        let mut columns: Vec<&RawColumn> = table.columns.iter().collect();
        let truths = columns.remove(table.columns.iter().position(holds_words).unwrap_or(0));
        let mut values = vec![Vec::new(); table.rows()];
        for column in &columns {
            for (row, cost) in table.numbers(column)?.0.iter().copied().enumerate() {
                if cost.is_nan() {
                    let message =
                        format!("{} in column {} is not a cost", quoted(column.text(row)), quoted(&column.name));
                    return Err(Error::input(message)
                        .at(table.place(row))
                        .help("write a number in every cell, with 0 for a right decision"));
                }
                values[row].push(cost);
            }
        }
        Ok(Self {
            truths: (0..table.rows())
                .map(|row| Named { name: truths.text(row).into(), place: table.place(row) })
                .collect(),
            decisions: columns
                .iter()
                .map(|column| Named { name: column.name.clone(), place: table.header.clone() })
                .collect(),
            source: table.path,
            values,
        })
    }

    /// The costs in the order of `classes`.
    pub(crate) fn for_classes(&self, classes: &[String]) -> Result<Vec<Vec<f64>>> {
        let remedy = || format!("the classes are {}", names(classes));
        let places = |listed: &[Named], what: &str| -> Result<Vec<usize>> {
            let mut places = vec![None; classes.len()];
            for (index, Named { name, place }) in listed.iter().enumerate() {
                let refuse =
                    |problem: &str| Error::input(format!("{} {problem}", quoted(name))).at(place).help(remedy());
                let class = find_class(classes, name).ok_or_else(|| refuse("is not a class of this model"))?;
                places[class].replace(index).map_or(Ok(()), |_| Err(refuse("is listed twice")))?;
            }
            let missing = |class: &String| {
                Error::input(format!("there is no {what} for {}", quoted(class))).at(&self.source).help(remedy())
            };
            places.iter().zip(classes).map(|(place, class)| place.ok_or_else(|| missing(class))).collect()
        };
        let columns = places(&self.decisions, "column")?;
        let rows = places(&self.truths, "row")?;
        Ok(rows.iter().map(|&row| columns.iter().map(|&column| self.values[row][column]).collect()).collect())
    }
}
