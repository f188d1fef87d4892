//! Pictures that a table lists: by path, by an id that names a file in a folder nearby, or whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use sortal_core::flags::{IGNORE, LABELS};
use sortal_core::{Error, Result};

use super::parts::Part;
use super::pictures::{Files, PictureFile};
use super::{Reader, image, walk};
use crate::data::headers::{self, Naming};
use crate::data::table::{PictureStore, RawColumn, Table, Use, Values};
use crate::data::{Data, Inputs, meaning, schema};
use crate::notice::{Notice, NoticeKind};
use crate::words::{names, quoted, shown};

fn folder_of(file: &str) -> &Path {
    Path::new(file).parent().unwrap_or(Path::new(""))
}

fn path_from(folder: &Path, cell: &str) -> PathBuf {
    match cell {
        "" => PathBuf::new(),
        // A table that was made on Windows.
        _ if cell.contains('\\') && !folder.join(cell).exists() => folder.join(cell.replace('\\', "/")),
        _ => folder.join(cell),
    }
}

/// A folder, and the endings that the names of its files may lack.
type Folder = (PathBuf, Vec<String>);

/// The file that a cell names, or else what it would be called in the first folder.
fn path_in(folders: &[Folder], cell: &str) -> PathBuf {
    let in_folder = |(folder, endings): &Folder| {
        Vec::from_iter(endings.iter().map(|ending| path_from(folder, &format!("{cell}{ending}"))))
    };
    let mut paths = folders.iter().filter(|_| !cell.is_empty()).flat_map(in_folder);
    paths.clone().find(|path| path.is_file()).or_else(|| paths.next()).unwrap_or_default()
}

impl Files {
    pub fn listed(table: &Table, column: usize) -> Self {
        let column = &table.columns[column];
        let file = |row: usize| match (&column.pictures, column.text(row)) {
            (Some(PictureStore::Embedded(files)), cell) if cell.is_empty() || !files[row].is_empty() => {
                PictureFile::Bytes(files[row].clone())
            }
            // What comes before a comma is the head of a data URL.
            (_, cell) if table.holds_pictures => {
                let text = cell.rsplit(',').next().unwrap_or_default().replace(['\r', '\n'], "");
                PictureFile::Bytes(BASE64_STANDARD.decode(text).unwrap_or_default())
            }
            (Some(PictureStore::Folders(folders)), cell) => PictureFile::Path(path_in(folders, &cell)),
            (_, cell) => PictureFile::Path(path_from(folder_of(table.file(row)), &cell)),
        };
        let ids = (0..table.rows()).map(|row| table.id(row)).collect();
        Self::of(folder_of(&table.path), (0..table.rows()).map(file).collect()).named(ids)
    }
}

impl Reader {
    /// Marks the columns of pictures. A table with one, and no other features, stands for those pictures.
    pub(super) fn find_listed_pictures(&self, data: &mut Data) -> Result<()> {
        let Inputs::Table(table) = &mut data.inputs else { return Ok(()) };
        let remembered = self.remembered.pictures.as_ref().and_then(|name| table.find(name).ok());
        let needed = self.picture_fields.iter().map(|name| table.find(name)).collect::<Result<Vec<_>>>()?;
        let nearby = Nearby::new(table, data.labels.is_some() && self.classes.is_empty());
        for column in needed.into_iter().chain(remembered) {
            table.columns[column].usage = Use::AsPictures;
            if !table.holds_pictures && table.columns[column].pictures.is_none() && !are_paths(table, column) {
                data.notices.extend(nearby.search(table, column, true)?.filter(|_| table.rows_before == 0));
            }
        }
        if self.reads_columns || data.layout.has_documents {
            return Ok(());
        }
        if remembered.is_none() && !table.holds_pictures {
            data.notices.extend(find_columns(table, &nearby)?);
        }
        let is_pictures = |&column: &usize| table.columns[column].usage == Use::AsPictures;
        let Some(column) = remembered.or((0..table.columns.len()).find(is_pictures)) else {
            return self.remembered.pictures.iter().try_for_each(|name| table.find(name).map(drop));
        };
        let mut features = table.columns.iter().filter(|column| schema::is_feature(table, column));
        // A model without columns takes pictures, whatever comes with them.
        if !self.classes.is_empty() || self.remembered.pictures.is_some() || features.nth(1).is_none() {
            data.layout.pictures = Some(table.columns[column].name.clone());
            let pictures = Inputs::Pictures(Box::new(Files::listed(table, column)));
            table.columns[column].pictures = None;
            if let Inputs::Table(table) = std::mem::replace(&mut data.inputs, pictures) {
                data.listing = Some(table);
            }
        }
        Ok(())
    }
}

/// Some rows whose cells are filled, from all over the table.
fn sample(table: &Table, column: &RawColumn) -> Vec<usize> {
    const ROWS: usize = 50;
    let step = table.rows().div_ceil(ROWS).max(1);
    let filled = |start: usize| (start..table.rows().min(start + step)).find(|&row| !column.text(row).is_empty());
    (0..table.rows()).step_by(step).filter_map(filled).collect()
}

fn are_paths(table: &Table, column: usize) -> bool {
    let column = &table.columns[column];
    sample(table, column).into_iter().any(|row| path_from(folder_of(table.file(row)), &column.text(row)).is_file())
}

/// A column of pictures' names that are not there is left out, or is an error if it is all there is.
fn find_columns(table: &mut Table, nearby: &Nearby) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    for place in 0..table.columns.len() {
        let column = &table.columns[place];
        let is_text = matches!(column.values, Values::Text(..));
        let may_be_ids = Path::new(&table.path).exists()
            && (place == 0 || headers::naming(&column.name) == Naming::Id || has_picture_word(&column.name));
        if column.usage != Use::IfInformative || !(is_text || may_be_ids) {
            continue;
        }
        let rows = sample(table, column);
        let with_ending = rows.iter().filter(|&&row| image::has_picture_extension(Path::new(&*column.text(row))));
        let are_files = 2 * with_ending.count() > rows.len();
        let are_distinct = || rows.iter().map(|&row| column.text(row)).collect::<BTreeSet<_>>().len() == rows.len();
        if !(are_files || (may_be_ids && are_distinct())) {
            continue;
        }
        let are_there = are_files && are_paths(table, place);
        // Any table's row numbers may be the names of some pictures.
        let are_numbers = rows.iter().all(|&row| meaning::is_digits(&column.text(row)));
        let is_sure = !are_numbers || has_picture_word(&column.name) || table.columns.len() <= 2;
        let found = if are_there { None } else { nearby.search(table, place, is_sure)? };
        if are_there || found.is_some() {
            table.columns[place].usage = Use::AsPictures;
            notices.extend(found);
        } else if are_files {
            table.columns[place].usage = Use::Never;
            notices.push(missing(table, place, rows[0])?);
        }
    }
    Ok(notices)
}

fn has_picture_word(name: &str) -> bool {
    const WORDS: &str = "image images imageid img imgs picture pictures photo photos file filename";
    headers::words(name).iter().any(|word| headers::is_in(word, &[WORDS]))
}

fn missing(table: &Table, column: usize, row: usize) -> Result<Notice> {
    let column = &table.columns[column];
    let name = quoted(&column.name);
    if !table.columns.iter().any(|column| schema::is_feature(table, column)) {
        let example = shown(path_from(folder_of(table.file(row)), &column.text(row)));
        return Err(Error::input(format!("the pictures in column {name} are not there, such as {example}"))
            .at(table.place(row))
            .help(format!(
                "write their paths relative to the table's folder, or name their folder and pass the table to {LABELS}"
            )));
    }
    let message = format!(
        "Left out column {name}: it names pictures, and they are not where its paths lead from the table's folder."
    );
    Ok(Notice::new(NoticeKind::UnusedColumns, message))
}

/// The folders of pictures within two levels of a table's own, each with the endings of its files. They are listed when first needed.
struct Nearby {
    table: PathBuf,
    /// The part that the table is for, if that is known.
    part: Option<Part>,
    folders: std::cell::OnceCell<Vec<Folder>>,
}

impl Nearby {
    fn new(table: &Table, is_for_training: bool) -> Self {
        let path = PathBuf::from(&table.path);
        let name = walk::name_of(&path);
        let part = Part::named(&name)
            .or(name.to_lowercase().contains("submission").then_some(Part::Test))
            .or(is_for_training.then_some(Part::Training));
        Self { table: path, part, folders: Default::default() }
    }

    fn list(&self) -> Vec<Folder> {
        const MAX_FOLDERS: usize = 300;
        let base = self.table.parent().unwrap_or(Path::new(""));

        let mut queue = std::collections::VecDeque::from([(base.to_owned(), 0)]);
        let mut found = Vec::new();
        for _ in 0..MAX_FOLDERS {
            let Some((folder, depth)) = queue.pop_front() else { break };
            let mut endings = BTreeSet::new();
            for entry in walk::glance(&folder, if depth == 0 { 20_000 } else { 100 }) {
                if image::has_picture_extension(&entry) {
                    endings.insert(format!(".{}", shown(entry.extension().unwrap_or_default())));
                } else if depth < 2 && entry.is_dir() {
                    queue.push_back((entry, depth + 1));
                }
            }
            // The ids of `test.csv` may well name files in `train/` too. Rows to validate on often lie there.

            let is_other_part = self
                .part_of(&folder)
                .zip(self.part)
                .is_some_and(|(part, own)| (part == Part::Test) != (own == Part::Test));
            if !endings.is_empty() && !is_other_part {
                found.push((folder, endings.into_iter().collect()));
            }
        }
        found.sort();
        found
    }

    /// Notes in the column the folders that have most of its pictures between them. Unless it `is_sure` to name
    /// pictures, only folders whose names suggest so count.
    fn search(&self, table: &mut Table, column: usize, is_sure: bool) -> Result<Option<Notice>> {
        let rows = sample(table, &table.columns[column]);
        let cells: BTreeSet<String> = rows.iter().map(|&row| table.columns[column].text(row).into()).collect();
        let inside = |folder: &Path| walk::within(self.table.parent().unwrap_or(Path::new("")), folder);
        let has_ending = cells.iter().any(|cell| image::has_picture_extension(Path::new(cell)));
        let with_cells = |(folder, seen): &Folder| {
            let usual = [".jpg", ".jpeg", ".png"].map(String::from).into_iter().filter(|ending| !seen.contains(ending));
            let own = [(
                folder.clone(),
                if has_ending { vec![String::new()] } else { seen.iter().cloned().chain(usual).collect() },
            )];
            let held = Vec::from_iter(cells.iter().filter(|cell| path_in(&own, cell).is_file()));
            let [own] = own;
            (!held.is_empty()).then_some((own, held))
        };
        let is_suggested =
            |(folder, _): &&Folder| is_sure || self.part_of(folder).is_some() || has_picture_word(&inside(folder));
        let mut found: Vec<_> =
            self.folders.get_or_init(|| self.list()).iter().filter(is_suggested).filter_map(with_cells).collect();
        let is_own_part = |((folder, _), _): &(Folder, _)| self.part.is_some() && self.part_of(folder) == self.part;
        if found.iter().any(is_own_part) {
            found.retain(is_own_part);
        }
        let is_most = |count: usize| count > 0 && 5 * count >= 4 * cells.len();
        if found.iter().any(|(_, held)| is_most(held.len())) {
            found.retain(|(_, held)| is_most(held.len()));
        }
        let covered = BTreeSet::from_iter(found.iter().flat_map(|(_, held)| held)).len();
        if !is_most(covered) {
            return Ok(None);
        }
        let name = quoted(&table.columns[column].name);
        let places = names(
            found.iter().map(|((folder, _), _)| Some(inside(folder)).filter(|it| !it.is_empty()).unwrap_or(".".into())),
        );
        if found.iter().map(|(_, held)| held.len()).sum::<usize>() > covered {
            let remedy =
                format!("name one folder in place of the table, with {LABELS} for any labels; or {IGNORE} the column");
            return Err(Error::input(format!("the pictures that column {name} names could be in {places}"))
                .at(&table.path)
                .help(remedy));
        }
        table.columns[column].pictures =
            Some(PictureStore::Folders(found.into_iter().map(|(folder, _)| folder).collect()));
        Ok(Some(Notice::new(
            NoticeKind::FoundPictures,
            format!("Column {name} names pictures in {places}, which were used."),
        )))
    }

    fn part_of(&self, folder: &Path) -> Option<Part> {
        Part::of(folder.strip_prefix(self.table.parent()?).ok()?)
    }
}
