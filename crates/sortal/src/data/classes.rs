//! The classes of a model, and how labels match them.

use std::collections::BTreeSet;

use sortal_core::flags::{LABELS, TARGET, TEST, TEST_LABELS};
use sortal_core::{Error, Result};

use super::categories::Categories;
use super::cell::{self, DecimalMark};
use super::{Data, Tagging, meaning};
use crate::words::{count, names, quoted, shell_word};

pub const MAX_CLASSES: usize = 2000;
/// Joins the labels of a row that has several.
pub const TAG_SEPARATOR: &str = "\u{1f}";

impl Data {
    pub(crate) fn labels(&self) -> Result<&Categories> {
        self.labels.as_ref().ok_or_else(|| {
            let remedy = match &self.inputs {
                super::Inputs::Table(table) if matches!(table.places, super::table::Places::Numbered(..)) => {
                    format!("name the column to predict with {TARGET}; the columns are {}", names(table.names()))
                }
                _ => format!("put pictures or texts in one subfolder per class, or give the labels with {LABELS} ({TEST_LABELS} for {TEST})"),
            };
            Error::input("this data has no labels").at(&self.path).help(remedy)
        })
    }

    /// The sorted labels that occur among `rows`, if they can be classes.
    pub(crate) fn classes(&self, rows: impl IntoIterator<Item = usize>) -> Result<Vec<String>> {
        let labels = self.labels()?;
        if let Some(tagging) = &self.layout.tagging {
            return self.tags(tagging, labels);
        }
        let present = labels.names().zip(labels.counts(rows)).filter(|&(name, rows)| rows > 0 && !name.is_empty());
        let (mut classes, sizes): (Vec<String>, Vec<usize>) =
            present.map(|(name, rows)| (name.to_owned(), rows)).unzip();
        let number = |name: &str| cell::number(name, DecimalMark::Point);
        classes.sort();
        let is_numeric = classes.iter().all(|name| number(name).is_some());
        if is_numeric {
            classes.sort_by(|a, b| number(a).unwrap_or_default().total_cmp(&number(b).unwrap_or_default()));
        }
        let is_measured = is_measurement(&classes, &sizes);
        let mostly_single = 2 * sizes.iter().filter(|&&rows| rows == 1).count() > sizes.iter().sum();
        let refuse = |message: String, remedy: &str| Err(Error::input(message).at(&self.path).help(remedy));
        match classes.len() {
            0 => {
                refuse("there is no usable row with a label".into(), "check the labels, and that the files can be read")
            }
            1 => refuse(
                format!("every label is {} in the rows that can be used", quoted(&classes[0])),
                "a classifier needs examples of at least two classes",
            ),
            many @ 21.. if is_measured || mostly_single => refuse(
                format!("the labels take {}, like a measurement or an identifier", count(many, "different value")),
                "choose a target with a few repeated values, or sort the numbers into ranges first",
            ),
            many if many > MAX_CLASSES => refuse(
                format!("there are {many} classes, and the limit is {MAX_CLASSES}"),
                "merge or drop the rare ones",
            ),
            _ => Ok(classes),
        }
    }

    /// The labels that a row may have any number of.
    fn tags(&self, tagging: &Tagging, labels: &Categories) -> Result<Vec<String>> {
        let seen: BTreeSet<&str> = labels.names().flat_map(|tags| tags.split_terminator(TAG_SEPARATOR)).collect();
        let tags: Vec<String> = match tagging {
            Tagging::Columns => self.layout.targets.clone(),
            Tagging::Array(columns) => (0..*columns).map(|column| column.to_string()).collect(),
            Tagging::Separator(_) => seen.iter().map(|&tag| tag.into()).collect(),
        };
        if seen.is_empty() || tags.len() > MAX_CLASSES {
            let message =
                format!("{} occur, and there must be 1 to {MAX_CLASSES}", count(seen.len(), "different label"));
            return Err(Error::input(message).at(&self.path).help("check the target and the label separator"));
        }
        Ok(tags)
    }
}

/// Whether labels are numbers with fractions, or very many whole numbers that are mostly rare.
fn is_measurement(labels: &[String], sizes: &[usize]) -> bool {
    let filled = labels.iter().filter(|label| !cell::is_missing_among_numbers(label));
    let number = |label: &String| cell::number(label, DecimalMark::Point).or(cell::number(label, DecimalMark::Comma));
    let Some(numbers) = filled.map(number).collect::<Option<Vec<f64>>>() else { return false };
    let span = numbers.iter().copied().fold(f64::MIN, f64::max) - numbers.iter().copied().fold(f64::MAX, f64::min);
    // Classes that are numbered leave few numbers out.
    let is_spread = numbers.len() > 50 && span > 2.0 * numbers.len() as f64;
    numbers.iter().any(|number| number.fract() != 0.0)
        || (is_spread && 2 * sizes.iter().filter(|&&rows| rows < 5).count() > sizes.len())
}

/// The class that a label names: by its spelling, or else the only one that means the same.
pub fn find_class(classes: &[String], label: &str) -> Option<usize> {
    fn only<T: PartialEq>(classes: &[String], label: &str, meaning: impl Fn(&str) -> Option<T>) -> Option<usize> {
        let wanted = Some(meaning(label)?);
        let mut equal = (0..classes.len()).filter(|&class| meaning(&classes[class]) == wanted);
        equal.next().filter(|_| equal.next().is_none())
    }
    let digits = |name: &str| meaning::whole_number(name).map(String::from);
    let number =
        |name: &str| cell::number(name, DecimalMark::Point).filter(|number| number.abs() < cell::LARGEST_EXACT);
    let are_flags = || classes.iter().all(|class| meaning::flag_or_initial(class).is_some());
    cell::find_name(classes.iter(), label)
        .or_else(|| only(classes, label, digits))
        .or_else(|| only(classes, label, number))
        .or_else(|| are_flags().then(|| only(classes, label, meaning::flag_or_initial))?)
}

/// Some classes as the value of the option that chooses them, or the beginning of it.
pub fn as_option(classes: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let classes: Vec<String> = classes.into_iter().take(SHOWN + 1).map(|class| class.as_ref().into()).collect();
    Vec::from_iter(classes.iter().take(SHOWN).map(|class| shell_word(class))).join(",")
        + if classes.len() > SHOWN { ",..." } else { "" }
}
