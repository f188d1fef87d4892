//! Whether the labels make sense as a list of classes.

use foldhash::HashSet;
use sortal_core::flags::{CLASSES, LABEL_SEPARATOR};
use sortal_core::{Error, Result};

use crate::data::classes::{as_option, find_class};
use crate::data::headers::{is_in, words};
use crate::data::table::{Places, Table};
use crate::data::{Data, cell};
use crate::notice::{Notice, NoticeKind};
use crate::words::{names, quoted, shell_word};

/// Fails where they plainly do not; gives notices where they may not. A list that the user gave is believed.
pub fn check(data: &Data) -> Result<Vec<Notice>> {
    let roles = &data.options.roles;
    if data.layout.tagging.is_some() || !roles.classes.is_empty() {
        return Ok(Vec::new());
    }
    let mut classes: Vec<&str> = data.labels()?.names().filter(|name| !name.is_empty()).collect();
    classes.sort_unstable();
    if let Some((separator, example)) = separator(&classes).filter(|_| roles.label_separator.is_none()) {
        let separator = shell_word(&separator.to_string());
        return Err(Error::input(format!("labels such as {} look like several labels in one", quoted(example)))
            .at(&data.path)
            .help(format!(
                "pass {LABEL_SEPARATOR} {separator}; or {LABEL_SEPARATOR} none if each is a class of its own"
            )));
    }
    let without =
        |odd: &[&str]| format!("{CLASSES} {}", as_option(classes.iter().filter(|class| !odd.contains(class))));
    let among = |is_odd: &dyn Fn(&str) -> bool| {
        Some(Vec::from_iter(classes.iter().copied().filter(|class| is_odd(class))))
            .filter(|odd| !odd.is_empty() && odd.len() + 2 <= classes.len())
    };
    let is_folder =
        data.listing.is_none() && matches!(data.table(), None | Some(Table { places: Places::Files(_), .. }));
    if let Some(odd) = among(&is_unlabelled).filter(|_| is_folder) {
        return Err(Error::input(format!("{} seems to hold examples without labels", names(&odd)))
            .at(&data.path)
            .help(format!("leave it out with {}, or name it there too if it is a class", without(&odd))));
    }

    let mut notices = Vec::new();
    let mut doubt = |odd: Vec<&str>, why: &str| {
        let message =
            format!("{} counts as a class, although {why}. If it is none, pass {}.", names(&odd), without(&odd));
        notices.push(Notice::new(NoticeKind::DoubtfulClass, message));
    };
    if let Some(odd) = among(&|class| cell::is_missing(class) || is_unlabelled(class)) {
        doubt(odd, "it may stand for a missing label");
    }
    let tested: Option<Vec<String>> =
        data.test.as_ref().and_then(|test| Some(test.labels.as_ref()?.names().map(String::from).collect()));
    let is_untested = |class: &str| tested.as_ref().is_some_and(|tested| find_class(tested, class).is_none());
    if let Some(odd) = among(&is_untested).filter(|_| is_folder) {
        doubt(odd, "the test part has no such folder");
    } else if let Some(odd) =
        among(&|class| ["test", "testing", "pred"].contains(&&*cell::folded(class))).filter(|_| is_folder)
    {
        doubt(odd, "it may hold examples without labels");
    }
    Ok(notices)
}

fn is_unlabelled(class: &str) -> bool {
    const NAMES: &str = "unsup unsupervised unlabeled unlabelled unsorted unannotated nolabel nolabels tolabel tosort";
    let words = words(class);
    is_in(&words.concat(), &[NAMES]) || words.first().is_some_and(|word| word.starts_with("unlabel"))
}

/// The sign that joins labels within the classes, with an example. The parts then occur alone too, or a few of them
/// make up many classes of different lengths.
fn separator<'a>(classes: &[&'a str]) -> Option<(char, &'a str)> {
    let alone: HashSet<&str> = classes.iter().copied().collect();
    ['|', ';', ',', '+', ' '].into_iter().find_map(|sign| {
        let parts = |class: &'a str| class.split(sign).map(str::trim).filter(|part| !part.is_empty());
        // 1,5 is a number, and "north east" lies between two classes.
        const SCALES: &str = "north south east west low medium mid high lower middle upper light dark";
        let is_one = |class: &'a str| {
            cell::number(class, cell::DecimalMark::Comma)
                .is_some_and(|number| (4.0 * number).fract() == 0.0 || class.len() > 3)
                || (sign == ' ' && parts(class).all(|part| is_in(&part.to_lowercase(), &[SCALES])))
        };
        let joined: Vec<&str> =
            classes.iter().copied().filter(|class| parts(class).nth(1).is_some() && !is_one(class)).collect();
        let of_known_parts = joined.iter().filter(|class| parts(class).all(|part| alone.contains(part))).count();
        let least = if "|;,".contains(sign) { 1 } else { 2 };
        let vocabulary: HashSet<&str> = classes.iter().flat_map(|class| parts(class)).collect();
        let lengths: HashSet<usize> = classes.iter().map(|class| parts(class).count()).collect();
        let are_combined = if sign == ' ' {
            2 * classes.len() >= 3 * vocabulary.len() && lengths.len() >= 3
        } else {
            classes.len() > vocabulary.len() && lengths.len() >= 2
        };
        ((of_known_parts >= least && 2 * of_known_parts > joined.len()) || are_combined)
            .then(|| Some((sign, *joined.first()?)))?
    })
}
