//! Labels that lie apart from their inputs, in a table of ids and labels.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use sortal_core::flags::{LABELS, TARGET};
use sortal_core::{Error, Result};

use super::parts::Part;
use super::source::Source;
use super::table::{Expected, Spelling, TableFile};
use super::{Reader, image, walk};
use crate::data::headers::{is_in, words};
use crate::data::table::{RawColumn, Table};
use crate::data::{Data, Inputs, Layout, cell, meaning};
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, names, quoted, shown};

const TARGETS: [&str; 5] = ["label", "labels", "class", "target", "category"];

/// The table of labels that comes with a folder of pictures, such as `metadata.csv` or `train_labels.csv`.
pub fn within(folder: &Path, part: Option<Part>) -> Vec<PathBuf> {
    let is_meant = |file: &PathBuf| {
        let stem = shown(file.file_stem().unwrap_or_default());
        let has_word = words(&stem).iter().any(|word| is_in(word, &["metadata labels label annotations classes"]));
        let is_table = ["csv", "tsv", "jsonl", "parquet", "xlsx"].contains(&&*image::extension(file));
        is_table && Part::named(&stem).map_or(has_word, |own| own == part.unwrap_or(Part::Training))
    };
    let mut files: Vec<PathBuf> = walk::glance(folder, usize::MAX).filter(is_meant).collect();
    files.sort();
    files
}

pub struct LabelFile {
    table: Table,
    layout: Layout,
    notices: Vec<Notice>,
}

/// For the inputs that have a label: their places in order, and their rows in the file.
pub struct Matched {
    pub inputs: Vec<usize>,
    rows: Vec<usize>,
    column: usize,
}

impl Reader {
    pub(super) fn label_file(&self, path: &Path) -> Result<LabelFile> {
        let own = self.expected();
        let targets = own.targets.into_iter().chain(TARGETS.map(String::from)).collect();
        let spelling = Spelling { sheet: None, no_header: false, ..own.spelling };
        let expected = Expected { spelling, targets, ..Expected::default() };
        let Data { inputs: Inputs::Table(table), mut layout, notices, .. } =
            TableFile::open(Source::open(path)?, &expected)?.read_all()?
        else {
            unreachable!("a table file holds a table")
        };
        let is_column = |name: &str| table.find(name).is_ok();
        let named = self.target_names(is_column);
        let usual = || {
            TARGETS
                .into_iter()
                .find(|name| is_column(name))
                .or(table.names().nth(1).filter(|_| table.columns.len() == 2))
        };
        layout.targets = match usual() {
            _ if self.options.target.target.is_some()
                || (!named.is_empty() && named.iter().all(|name| is_column(name))) =>
            {
                named
            }
            Some(name) => vec![name.into()],
            None => {
                let remedy = format!(
                    "give the columns id and label, or name the labels with {TARGET}; the columns are {}",
                    names(table.names())
                );
                return Err(Error::input("no column is plainly that of the labels").at(&table.path).help(remedy));
            }
        };
        layout.targets = layout
            .targets
            .iter()
            .map(|name| Ok(table.columns[table.find(name)?].name.clone()))
            .collect::<Result<_>>()?;
        Ok(LabelFile { table, layout, notices })
    }
}

impl LabelFile {
    pub fn path(&self) -> &Path {
        Path::new(&self.table.path)
    }

    pub fn has_usual_target(&self) -> bool {
        self.layout.targets.iter().all(|name| cell::find_name(TARGETS.iter(), name).is_some())
    }

    /// An id is a file's path from one of `folders`, or else its name; each with or without its ending.
    pub fn match_files(&mut self, files: &[PathBuf], folders: &[&Path], by_name: bool) -> Result<Matched> {
        let key = |id: &str| cell::composed(id.replace('\\', "/").trim_start_matches("./"));
        // Later kinds of id yield to earlier ones; within a kind, an id of two files names neither.
        let mut places: HashMap<String, Option<usize>> = HashMap::default();
        let paths = folders.iter().map(|&folder| Some(folder)).chain(by_name.then_some(None));
        for (folder, has_ending) in paths.flat_map(|folder| [(folder, true), (folder, false)]) {
            let mut own = HashMap::default();
            for (place, file) in files.iter().enumerate() {
                let id = folder.map_or_else(|| walk::name_of(file), |folder| walk::within(folder, file));
                let id = if has_ending { id } else { shown(Path::new(&id).with_extension("")) };
                own.entry(key(&id)).and_modify(|known| *known = None).or_insert(Some(place));
            }
            own.extend(places);
            places = own;
        }
        let find = |id: &str| *places.get(&key(id))?;
        let found = |column: &RawColumn| {
            (0..self.table.rows().min(1000)).filter_map(|row| find(&column.text(row))).collect::<HashSet<_>>().len()
        };
        let column = self.id_columns().rev().max_by_key(|&column| found(&self.table.columns[column])).unwrap_or(0);
        self.matched(column, find, files.len(), "file", "write each file's path from the folder")
    }

    /// An id is a row's number from 1, unless it is plainly a value of a column that both tables have.
    pub fn match_rows(&mut self, rows: &Table) -> Result<Matched> {
        let shared =
            self.id_columns().find_map(|column| Some((column, rows.find(&self.table.columns[column].name).ok()?)));
        let column = shared.map(|(column, _)| column).or(self.id_columns().next()).unwrap_or(0);
        let by_number = |id: &str| {
            meaning::whole_number(id)?.parse::<usize>().ok()?.checked_sub(1).filter(|&row| row < rows.rows())
        };
        let remedy = "write each row's number from 1, or give both tables a column of the same name";
        let Some((_, other)) = shared else { return self.matched(column, by_number, rows.rows(), "row", remedy) };
        let mut places: HashMap<String, Option<usize>> = HashMap::default();
        for row in 0..rows.rows() {
            places.entry(rows.columns[other].text(row).into()).and_modify(|known| *known = None).or_insert(Some(row));
        }
        let by_value = |id: &str| *places.get(id)?;
        let ids = &self.table.columns[column];
        let all = |holds: &dyn Fn(&str) -> bool| (0..self.table.rows()).all(|row| holds(&ids.text(row)));
        if !(ids.name.eq_ignore_ascii_case("id") && all(&|id| by_number(id).is_some())) {
            return self.matched(column, by_value, rows.rows(), "row", remedy);
        }
        if all(&|id| by_value(id).is_some()) && !all(&|id| by_value(id) == by_number(id)) {
            let message = "The labels' ids were taken for row numbers. If they are values of the table's own column \"id\", \
                give that column another name in both files.";
            self.notices.push(Notice::new(NoticeKind::Identifier, message));
        }
        self.matched(column, by_number, rows.rows(), "row", remedy)
    }

    fn id_columns(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.table.columns.len()).filter(|&column| !self.layout.targets.contains(&self.table.columns[column].name))
    }

    fn matched(
        &mut self,
        column: usize,
        find: impl Fn(&str) -> Option<usize>,
        inputs: usize,
        noun: &str,
        remedy: &str,
    ) -> Result<Matched> {
        let Self { table, layout, notices } = self;
        let ids = &table.columns[column];
        if find(&ids.name).is_some() {
            return Err(Error::input("the labels have no header")
                .at(&table.path)
                .help("add a first line that says id,label"));
        }
        let targets: Vec<&RawColumn> =
            table.columns.iter().filter(|column| layout.targets.contains(&column.name)).collect();
        let mut rows = std::collections::BTreeMap::new();
        let mut unknown = Vec::new();
        for row in 0..table.rows() {
            let Some(input) = find(&ids.text(row)) else {
                unknown.push(quoted(ids.text(row)));
                continue;
            };
            let first = *rows.entry(input).or_insert(row);
            if targets.iter().any(|column| column.text(first) != column.text(row)) {
                let message = format!("{} has another label on {}", quoted(ids.text(row)), table.line(first));
                return Err(Error::input(message).at(table.place(row)).help(format!("give each {noun} one row")));
            }
        }
        if rows.is_empty() {
            let message = format!("no id names exactly one {noun}, as {} should", unknown[0]);
            return Err(Error::input(message).at(&table.path).help(format!("{remedy}; or give other {LABELS}")));
        }
        if rows.len() < inputs {
            let message = format!(
                "Left out {} that {} does not label.",
                count(inputs - rows.len(), noun),
                walk::name_of(Path::new(&table.path))
            );
            notices.push(Notice::new(NoticeKind::MissingLabels, message));
        }
        if !unknown.is_empty() {
            let message = format!(
                "Passed over {} whose id names no single {noun} here: {}.",
                count(unknown.len(), "label"),
                list(unknown, 3)
            );
            notices.push(Notice::new(NoticeKind::OtherFiles, message));
        }
        Ok(Matched { inputs: rows.keys().copied().collect(), rows: rows.into_values().collect(), column })
    }

    /// `files` holds the matched inputs. The file's other columns may be groups, times or weights, but no features.
    pub fn beside(self, matched: &Matched, mut files: Data) -> Data {
        let table = self.table.select(&matched.rows);
        let pictures = files.has_pictures().then(|| table.columns[matched.column].name.clone());
        files.layout = Layout { pictures, has_documents: files.layout.has_documents, ..self.layout };
        files.notices.extend(self.notices);
        Data { listing: Some(table), ..files }
    }

    /// The matched rows of a table, with the columns of labels in place of any of the same names.
    pub fn into_table(self, matched: &Matched, data: Data) -> Data {
        let mut data = data.select(&matched.inputs);
        let Layout { targets, tagging, label_type, class_names, .. } = self.layout;
        if let Inputs::Table(table) = &mut data.inputs {
            table.columns.retain(|column| cell::find_name(targets.iter(), &column.name).is_none());
            let labels = self.table.columns.iter().filter(|column| targets.contains(&column.name));
            table.columns.extend(labels.map(|column| column.select(&matched.rows)));
        }
        data.layout = Layout { targets, tagging, label_type, class_names, ..data.layout };
        data.notices.extend(self.notices);
        Data { labels: None, ..data }
    }
}
