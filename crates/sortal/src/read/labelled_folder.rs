//! A folder with its labels, from its subfolders or from a table.

use std::path::{Path, PathBuf};

use sortal_core::flags::LABELS;
use sortal_core::{Error, Result};

use super::folder::{Listing, nothing_here, passed_over};
use super::label_file::{self, LabelFile};
use super::parts::{self, Part};
use super::table::Expected;
use super::walk::{name_of, subfolders};
use super::{Reader, class_folders, image};
use crate::data::Data;
use crate::data::headers::{is_in, words};
use crate::data::table::picked;
use crate::notice::{Notice, NoticeKind};
use crate::words::{names, shown};

impl Reader {
    /// A folder of examples with their labels, or one that is split into `train`, `val` and `test`.
    pub(super) fn read_folder(&self, named: &Path) -> Result<Data> {
        let is_class = |folder: &Path| self.is_class(&name_of(folder));
        // Ids in a file of labels count from the folder that was named.
        let has_labels = self.labels.is_some() || !label_file::within(named, None).is_empty();
        let root = &if has_labels { named.into() } else { parts::unwrapped(named, &is_class)? };
        let are_classes = subfolders(root)?.iter().any(|folder| self.is_chosen(&name_of(folder)));
        let Some(folders) = parts::of_folder(root)?.filter(|_| !are_classes) else {
            return self.read_part(root, root, None);
        };
        let mut data = self.read_part(root, &folders[0].0, Some(Part::Training))?;
        let later = self.knowing(&data);
        let mut held_out = Vec::new();
        for (folder, part) in &folders[1..] {
            let has_classes = subfolders(folder)?.iter().any(|inner| name_of(inner) != name_of(folder))
                || parts::unwrapped(folder, &|_| false)? != *folder;
            let why = match part.map(|part| later.read_part(root, folder, Some(part))) {
                None => "it is not train, val or test",
                Some(Ok(part)) if has_classes || part.listing.is_some() => {
                    held_out.push(part);
                    continue;
                }
                Some(Err(error)) if has_classes && data.listing.is_none() => return Err(error),
                // The pictures to send in for a competition come without labels.
                Some(_) => "it has no class folders, so its labels are unknown",
            };
            let message = format!("The folder \"{}\" was not used: {why}.", name_of(folder));
            data.notices.push(Notice::new(NoticeKind::UnusedFolder, message));
        }
        Ok(data.with_held_out(held_out))
    }

    /// The table that labels the files of a folder, if its subfolders do not.
    fn labels_of(&self, root: &Path, folder: &Path, part: Option<Part>) -> Result<Option<LabelFile>> {
        if let Some(path) = &self.labels {
            return self.label_file(path).map(Some);
        }
        let is_class =
            |inner: &&PathBuf| !words(&name_of(inner)).iter().any(|word| is_in(word, &["images part batch shard"]));
        let has_class_folders =
            subfolders(folder)?.iter().filter(is_class).count() > 1 && self.options.target.target.is_none();
        let files = Some(label_file::within(folder, part))
            .filter(|files| !files.is_empty())
            .unwrap_or_else(|| label_file::within(root, part));
        match &files[..] {
            // Hugging Face lets its file overrule the folders.
            [file] if has_class_folders => {
                let is_metadata = file.file_stem().is_some_and(|stem| stem == "metadata");
                Ok(self.label_file(file).ok().filter(|labels| is_metadata && labels.has_usual_target()))
            }
            [file] => self.label_file(file).map(Some),
            [_, _, ..] if !has_class_folders => {
                let message = format!("{} could each hold the labels", names(files.iter().map(|file| name_of(file))));
                Err(Error::input(message).at(shown(root)).help(format!("name one with {LABELS}")))
            }
            _ => Ok(None),
        }
    }

    fn read_part(&self, root: &Path, folder: &Path, part: Option<Part>) -> Result<Data> {
        let expected = &self.expected();
        let mut listing = Listing::of(folder, expected)?;
        let labels = if listing.examples.is_empty() { None } else { self.labels_of(root, folder, part)? };
        let Some(mut labels) = labels else {
            let folder = &parts::unwrapped(folder, &|folder| self.is_class(&name_of(folder)))?;
            return self.with_roles(self.class_folders(root, folder, listing, expected)?);
        };
        // The training pictures' ids may well name test pictures too.
        let is_own = part <= Some(Part::Training)
            || labels.path().starts_with(folder)
            || Part::named(&name_of(labels.path())) == part;
        let folders = if is_own { &[root, folder][..] } else { &[root] };
        let matched = labels.match_files(&listing.examples, folders, is_own)?;
        listing.examples = picked(&listing.examples, &matched.inputs);
        self.with_roles(labels.beside(&matched, listing.read(folder, root, expected)?))
    }

    fn class_folders(&self, root: &Path, folder: &Path, mut listing: Listing, expected: &Expected) -> Result<Data> {
        let is_in_class = |path: &PathBuf| path.strip_prefix(folder).is_ok_and(|inside| inside.iter().nth(1).is_some());
        let loose: Vec<PathBuf> = listing.examples.extract_if(.., |path| !is_in_class(path)).collect();
        let what = if listing.are_texts { ".txt files" } else { "pictures" };
        if listing.examples.is_empty() {
            let has_pictures =
                listing.others.iter().any(|path| is_in_class(path) && image::has_picture_extension(path));
            if has_pictures && !expected.fields.is_empty() {
                let error = Error::input("these are pictures, and the model takes a table").at(shown(folder));
                return Err(error.help("give data in the form that it was trained on"));
            }
            let error = if loose.is_empty() {
                nothing_here(folder)
            } else {
                Error::input(format!("the {what} are not in class folders")).at(shown(folder))
            };
            return Err(error.help(format!(
                "make one subfolder per class, such as cats/ and dogs/, or pass a CSV of id,label to {LABELS}; for a table, name the file itself"
            )));
        }
        let strays = loose.iter().filter(|path| listing.are_texts || image::has_picture_extension(path));
        let mut notices = Vec::from_iter(passed_over(root, strays, "outside the class folders"));
        notices.extend(passed_over(root, listing.others.iter().filter(|path| is_in_class(path)), "of other kinds"));

        let folders = subfolders(folder)?;
        let all = super::labels(folders.iter().map(|path| name_of(path)));
        let chosen = &self.options.roles.classes;
        if chosen.is_empty() && self.classes.is_empty() {
            notices.extend(class_folders::check(folder, &folders)?);
        }
        // The chosen classes may lie deeper, within folders for years or folds.
        let are_deeper = !chosen.is_empty() && !all.names().any(|name| self.is_chosen(name));
        let class_of = |path: &PathBuf| {
            let inside = path.strip_prefix(folder).ok().and_then(Path::parent).unwrap_or(path);
            let mut above = inside.iter().map(shown);
            above.clone().find(|name| are_deeper && self.is_chosen(name)).or_else(|| above.next()).unwrap_or_default()
        };
        let labels = super::labels(listing.examples.iter().map(class_of));
        let empty: Vec<&str> = all.names().filter(|name| !are_deeper && !labels.contains(name)).collect();
        if !empty.is_empty() {
            notices.push(Notice::new(NoticeKind::EmptyClass, format!("There are no {what} in {}.", names(empty))));
        }
        Ok(Data { labels: Some(labels), notices, ..listing.read(folder, root, expected)? })
    }
}
