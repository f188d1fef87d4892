//! Whether the subfolders of a folder make sense as classes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sortal_core::flags::CLASSES;
use sortal_core::{Error, Result};

use super::parts::Part;
use super::walk::{name_of, subfolders};
use crate::data::classes::as_option;
use crate::data::headers::{is_in, words};
use crate::notice::{Notice, NoticeKind};
use crate::words::{names, quoted, shown};

/// Fails where they plainly do not; gives a notice where they may not.
pub fn check(folder: &Path, classes: &[PathBuf]) -> Result<Option<Notice>> {
    let outer: Vec<String> = classes.iter().map(|class| name_of(class)).collect();
    let inner = |class: &PathBuf| Ok(subfolders(class)?.iter().map(|it| name_of(it)).collect());
    let inner: Vec<BTreeSet<String>> = classes.iter().map(inner).collect::<Result<_>>()?;
    let refuse = |problem: String, remedy: String| Err(Error::input(problem).at(shown(folder)).help(remedy));

    let repeats_classes = |own: &BTreeSet<String>| outer.iter().filter(|&name| own.contains(name)).count() >= 2;
    let (copies, others): (Vec<usize>, Vec<usize>) =
        (0..outer.len()).partition(|&class| repeats_classes(&inner[class]));
    if let (Some(&copy), false) = (copies.first(), others.is_empty()) {
        let others = as_option(others.iter().map(|&class| &outer[class]));
        let problem = format!("{} holds the class folders again, so it is hardly a class", quoted(&outer[copy]));
        return refuse(problem, format!("move it, or leave it out with {CLASSES} {others}"));
    }

    let Some((first, rest @ [_, ..])) = inner.split_first() else { return Ok(None) };
    let shared: Vec<&String> = first.iter().filter(|&name| rest.iter().all(|own| own.contains(name))).collect();
    if shared.len() < 2 || shared.iter().any(|name| Part::named(name).is_some()) {
        return Ok(None);
    }
    let finding = format!("{} each hold the folders {}", names(&outer), names(&shared));
    let remedy = format!("{CLASSES} {}", as_option(shared));
    let is_part = |name: &String| {
        Part::named(name).is_some()
            || words(name).iter().any(|word| is_in(word, &["fold split part set batch holdout"]))
    };
    if outer.iter().any(is_part) {
        return refuse(
            format!("{finding}, so either could be the classes"),
            format!("pass {remedy}, or name the outer ones in the same way"),
        );
    }
    Ok(Some(Notice::new(NoticeKind::DoubtfulClass, format!("{finding}. If those are the classes, pass {remedy}."))))
}
