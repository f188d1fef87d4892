use indexmap::IndexSet;

use super::concealed::Subjects;

/// A column of names, each stored once.
#[derive(Clone, Debug, Default)]
pub struct Categories {
    names: IndexSet<String, foldhash::fast::RandomState>,
    codes: Vec<u32>,
}

impl Categories {
    pub fn push(&mut self, name: &str) {
        let code = self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.to_owned()).0);
        self.codes.push(code as u32);
    }

    /// The same rows with each name replaced; names that become equal merge.
    pub fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let mut names = IndexSet::default();
        let codes: Vec<u32> = self.names.iter().map(|name| names.insert_full(rename(name)).0 as u32).collect();
        Self { names, codes: self.codes.iter().map(|&code| codes[code as usize]).collect() }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        rows.iter().map(|&row| self.name(row)).collect()
    }

    /// The distinct names, in the order of their codes.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.names.iter().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn code(&self, row: usize) -> usize {
        self.codes[row] as usize
    }

    pub fn name(&self, row: usize) -> &str {
        &self.names[self.code(row)]
    }

    /// How many of the `groups` of `rows` have each name.
    pub fn subjects(&self, rows: &[usize], groups: &[usize]) -> Subjects {
        let mut subjects = Subjects::new(self.names.len());
        rows.iter().zip(groups).for_each(|(&row, &group)| subjects.add(self.code(row), group));
        subjects
    }

    /// How many of `rows` have each name.
    pub fn counts(&self, rows: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        rows.into_iter().for_each(|row| counts[self.code(row)] += 1);
        counts
    }
}

impl<S: AsRef<str>> FromIterator<S> for Categories {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut categories = Self::default();
        names.into_iter().for_each(|name| categories.push(name.as_ref()));
        categories
    }
}
