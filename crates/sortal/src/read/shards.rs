//! A folder that is one table, as Spark, Arrow and Hugging Face write it: files of some rows each, perhaps in
//! folders such as `year=2024`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use sortal_core::{Error, Result};
use walkdir::WalkDir;

use super::folder::passed_over;
use super::parts::Part;
use super::source::Source;
use super::table::{Expected, TableFile, joined};
use super::walk::{self, name_of};
use super::{Batches, documents, image};
use crate::data::table::{Convention, RawColumn, Use, Values};
use crate::data::{Data, Inputs};
use crate::notice::Notice;
use crate::words::shown;

pub struct Shards {
    root: PathBuf,
    files: Vec<PathBuf>,
}

/// The names and values in the folders between `root` and a file.
fn partitions(root: &Path, file: &Path) -> Vec<[String; 2]> {
    let folders = file.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "");
    folders.filter_map(|folder| Some(<[&str; 2]>::from(folder.to_str()?.split_once('=')?).map(decoded))).collect()
}

impl Shards {
    /// `None` for a folder of pictures or texts.
    pub fn find(root: &Path) -> Result<Option<Self>> {
        const GLANCE: usize = 200;
        let is_shard = |file: &Path| {
            let is_text = ["csv", "tsv", "json", "jsonl", "gz"].contains(&&*image::extension(file));
            let is_one_of_many = || name_of(file).starts_with("part-") || !partitions(root, file).is_empty();
            image::extension(file) == "parquet" || (is_text && is_one_of_many())
        };
        let first: Vec<PathBuf> =
            WalkDir::new(root).follow_links(true).into_iter().flatten().take(GLANCE).map(|it| it.into_path()).collect();
        // A data set's page may have a banner and a licence.
        let are_examples = |files: &[PathBuf]| {
            files
                .iter()
                .filter(|file| image::has_picture_extension(file) || documents::is_document(file))
                .nth(3)
                .is_some()
        };
        if are_examples(&first) {
            return Ok(None);
        }
        let mut files = walk::files(root)?;
        if are_examples(&files) {
            return Ok(None);
        }
        if root.join("_delta_log").is_dir() {
            return Err(Error::input("this is a Delta Lake table, whose files may hold rows that were deleted")
                .at(shown(root))
                .help("save its current rows as Parquet"));
        }
        // Spark's own files and folders begin with an underscore.
        let is_own = |file: &Path| {
            file.strip_prefix(root)
                .into_iter()
                .flatten()
                .any(|name| shown(name).starts_with('_') && !shown(name).contains('='))
        };
        files.retain(|file| is_shard(file) && !is_own(file) && file.metadata().is_ok_and(|it| it.len() > 0));
        Ok((!files.is_empty()).then(|| Self { root: root.into(), files }))
    }

    /// Apart, if their names say that some are to train on and others are held out. The training part is the first.
    /// Files of no part are then named in a notice.
    pub fn into_parts(self) -> (Vec<Self>, Option<Notice>) {
        let mut parts: BTreeMap<Option<Part>, Vec<PathBuf>> = BTreeMap::new();
        for file in &self.files {
            let inside = file.strip_prefix(&self.root).unwrap_or(file);
            // A partition is a column, whatever its value.
            let named: PathBuf = inside.iter().filter(|name| !shown(name).contains('=')).collect();
            parts.entry(Part::of(&named)).or_default().push(file.clone());
        }
        let others = parts.remove(&None).unwrap_or_default();
        if parts.len() < 2 || !parts.contains_key(&Some(Part::Training)) {
            return (vec![self], None);
        }
        let notice = passed_over(&self.root, others.iter(), "whose names say neither train, val nor test");
        (parts.into_values().map(|files| Self { root: self.root.clone(), files }).collect(), notice)
    }

    pub fn read(&self, expected: &Expected) -> Result<Data> {
        let read = |file: &PathBuf| Ok(with_partitions(open(file, expected)?.read_part()?, &self.root, file));
        joined::join(&shown(&self.root), self.files.iter().map(read).collect::<Result<_>>()?)
    }

    /// The rows count on from file to file.
    pub fn batches(self, expected: &Expected) -> Batches {
        let Self { root, files } = self;
        let expected = expected.clone();
        let of_file = move |file: PathBuf| -> Batches {
            let root = root.clone();
            match open(&file, &expected) {
                Ok(table) => Box::new(table.map(move |data| Ok(with_partitions(data?, &root, &file)))),
                Err(error) => Box::new([Err(error)].into_iter()),
            }
        };
        let mut rows = 0;
        Box::new(files.into_iter().flat_map(of_file).map(move |data| {
            let mut data = data?;
            if let Inputs::Table(table) = &mut data.inputs {
                table.rows_before = rows;
                rows += table.rows();
            }
            Ok(data)
        }))
    }
}

fn open(file: &Path, expected: &Expected) -> Result<TableFile> {
    TableFile::open(Source::open(file)?, expected)
}

fn with_partitions(mut data: Data, root: &Path, file: &Path) -> Data {
    if let Inputs::Table(table) = &mut data.inputs {
        for [name, value] in partitions(root, file) {
            if !table.names().any(|own| own == name) {
                let convention = Convention { mark: Some(crate::DecimalMark::Point), order: None };
                let cells = std::iter::repeat_n(&value, table.rows()).collect();
                table.columns.push(RawColumn::new(name, Values::Text(cells, convention), Use::IfInformative));
            }
        }
    }
    data
}
