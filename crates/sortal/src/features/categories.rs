use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sortal_core::archive::packed;

use crate::data::categories::Categories;
use crate::data::concealed;

/// A category with fewer rows is rare.
const MIN_ROWS: usize = 3;
/// With this few categories, none is rare.
const FEW: usize = 10;

/// Numbers the categories of a column. Rare ones share the last number; unseen ones have none.
#[derive(Clone, Serialize, Deserialize)]
pub struct Levels {
    #[serde(with = "packed")]
    common: Vec<String>,
    #[serde(with = "packed")]
    rare: Vec<String>,
}

/// The numbers that some levels give to the rows of one column.
pub struct Codes<'a> {
    categories: &'a Categories,
    numbers: Vec<Option<usize>>,
}

impl Codes<'_> {
    pub fn of(&self, row: usize) -> Option<usize> {
        self.numbers[self.categories.code(row)]
    }
}

impl Levels {
    /// Gives out at most `limit` numbers.
    pub fn fit(categories: &Categories, rows: &[usize], groups: &[usize], limit: usize) -> Self {
        let subjects = categories.subjects(rows, groups);
        let counts = categories.counts(rows.iter().copied()).into_iter().zip(categories.names()).enumerate();
        Self::from_counts(counts.map(|(code, (rows, name))| (rows, name, subjects.of(code))), limit)
    }

    /// From the rows, the name and the subjects of each category.
    pub fn from_counts<'a>(counts: impl Iterator<Item = (usize, &'a str, usize)>, limit: usize) -> Self {
        let mut seen: Vec<(usize, &str, usize)> = counts.filter(|&(rows, ..)| rows > 0).collect();
        seen.sort_by_key(|&(rows, name, _)| (Reverse(rows), name));
        let common =
            seen.iter().take(limit - 1).take_while(|&&(rows, ..)| rows >= MIN_ROWS || seen.len() <= FEW).count();
        let sorted = |part: &[(usize, &str, usize)]| {
            let mut names: Vec<(&str, usize)> = part.iter().map(|&(_, name, subjects)| (name, subjects)).collect();
            names.sort_unstable();
            names.into_iter().map(|(name, subjects)| concealed::stored(name, subjects)).collect()
        };
        Self { common: sorted(&seen[..common]), rare: sorted(&seen[common..]) }
    }

    pub fn width(&self) -> usize {
        self.common.len() + usize::from(self.has_rare())
    }

    pub fn has_rare(&self) -> bool {
        !self.rare.is_empty()
    }

    /// The common ones that can be read.
    pub fn common(&self) -> Vec<&str> {
        self.common.iter().map(String::as_str).filter(|name| concealed::is_readable(name)).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let common = self.common.iter().map(|name| if name.is_empty() { "(missing)" } else { concealed::shown(name) });
        common.chain(self.has_rare().then_some("(rare)"))
    }

    /// The number of the category that stands for a missing value.
    pub fn missing_code(&self) -> Option<usize> {
        self.common.iter().position(String::is_empty)
    }

    pub fn codes<'a>(&self, categories: &'a Categories) -> Codes<'a> {
        let rare = self.rare.iter().map(|name| (concealed::key(name), self.common.len()));
        let known: HashMap<u64, usize> =
            self.common.iter().map(|name| concealed::key(name)).zip(0..).chain(rare).collect();
        Codes {
            categories,
            numbers: categories.names().map(|name| known.get(&concealed::hash(name)).copied()).collect(),
        }
    }
}
