//! When two spellings of a flag, a label or a category mean the same. Every reader's cells pass through here.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::categories::Categories;
use super::cell::{self, DecimalMark};

/// False and true, as programs and spreadsheets in several languages write them.
const BOOLEANS: [[&str; 2]; 6] = [
    ["false", "true"],
    ["falsch", "wahr"],
    ["faux", "vrai"],
    ["falso", "verdadero"],
    ["falso", "vero"],
    ["onwaar", "waar"],
];

fn among(cell: &str, pairs: &[[&str; 2]]) -> Option<bool> {
    pairs.iter().find_map(|pair| pair.iter().position(|word| cell.eq_ignore_ascii_case(word))).map(|side| side == 1)
}

/// A boolean, or the 1 or 0 that it becomes in a database or a matrix.
pub fn boolean(cell: &str) -> Option<bool> {
    among(whole_number(cell).unwrap_or(cell), &[["0", "1"]]).or_else(|| among(cell, &BOOLEANS))
}

/// The same, or yes or no.
pub fn flag(cell: &str) -> Option<bool> {
    boolean(cell).or_else(|| among(cell, &[["no", "yes"]]))
}

/// The same, or an initial. Those count only where nothing else occurs, since F may stand beside M.
pub fn flag_or_initial(cell: &str) -> Option<bool> {
    flag(cell).or_else(|| among(cell, &[["f", "t"], ["n", "y"]]))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The sign and digits of `+12` or `12.0`, which never pass through a float. `12.000` may be thousands.
pub fn whole_number(cell: &str) -> Option<&str> {
    let (whole, fraction) = cell.split_once(['.', ',']).unwrap_or((cell, "0"));
    let whole = whole.strip_prefix('+').unwrap_or(whole);
    let is_whole = fraction.len() != 3 && !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    (is_whole && is_digits(whole.strip_prefix('-').unwrap_or(whole))).then_some(if whole == "-0" { "0" } else { whole })
}

/// A code as a spreadsheet leaves it.
pub fn without_leading_zeros(code: &str) -> &str {
    let zeros = code.bytes().take_while(|&byte| byte == b'0').count();
    if is_digits(code) { &code[zeros.min(code.len() - 1)..] } else { code }
}

/// One name for all spellings of a label: the shortest of a number's, and of a boolean's the word.
/// Letter case and leading zeros still tell labels apart.
pub fn unified_labels(labels: &Categories) -> Categories {
    let labels = labels.renamed(|name| {
        let widened = name.parse().ok().and_then(cell::spelled_as_single).filter(|_| name.len() > 16);
        widened.unwrap_or_else(|| cell::composed(name.trim()))
    });
    let are_flags = labels.names().all(|name| cell::is_missing(name) || flag(name).is_some())
        && labels.names().any(|name| boolean(name).is_some());
    let meaning = |name: &'_ str| -> Option<String> {
        // As `numpy.savetxt` writes every number.
        let from_exponent =
            || name.parse().ok().filter(|_| name.contains("e+") || name.contains("e-")).map(cell::spelled);
        let plain = from_exponent().unwrap_or_else(|| name.into());
        match flag(&plain) {
            Some(truth) if are_flags || among(name, &BOOLEANS[..1]).is_some() => Some(truth.to_string()),
            _ => whole_number(&plain).map(String::from).or_else(|| plain.parse::<f64>().is_ok().then_some(plain)),
        }
    };
    let rank = |name: &str| {
        let is_title = name.starts_with(char::is_uppercase) && name.ends_with(char::is_lowercase);
        (name.parse::<f64>().is_ok(), boolean(name).is_none(), !is_title, name.len(), name.to_owned())
    };
    let mut chosen: HashMap<String, &str> = HashMap::default();
    for (name, meaning) in labels.names().filter_map(|name| Some((name, meaning(name)?))) {
        let best = chosen.entry(meaning).or_insert(name);
        if *best != name && rank(name) < rank(best) {
            *best = name;
        }
    }
    labels.renamed(|name| meaning(name).map_or(name, |meaning| chosen[&meaning]).into())
}

/// Empties the labels that are another tool's mark for a missing value. Among words, `NA` may be a class.
pub fn without_missing_marks(labels: &Categories) -> Categories {
    let is_typed = |name: &str| {
        let is_number = name.parse::<f64>().is_ok() && without_leading_zeros(name) == name;
        is_number || boolean(name).is_some()
    };
    let may_be_mark = |name: &str| cell::is_missing(name) || [".", "-"].contains(&name);
    let others = || labels.names().filter(|name| !may_be_mark(name));
    let are_typed = others().nth(1).is_some() && others().all(is_typed);
    let is_mark = |name: &str| ["\\N", "#N/A", "<NA>"].contains(&name) || (are_typed && may_be_mark(name));
    labels.renamed(|name| if is_mark(name) { "" } else { name }.into())
}

/// What training found of the way that a column is written. Later cells are read by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notation {
    /// Its no and its yes, if it had no other values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flag: Option<[String; 2]>,
    /// What follows each number, such as `mm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Whether it had codes of digits, of which no two differed only in leading zeros.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_zeros: bool,
    /// Whether its numbers are the seconds of durations.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_duration: bool,
}

impl Notation {
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub fn of_booleans(are_words: bool) -> Self {
        Self { flag: Some(if are_words { BOOLEANS[0] } else { ["0", "1"] }.map(String::from)), ..Self::default() }
    }

    /// From the distinct cells of a column of categories.
    pub fn of_categories(names: &HashSet<&str>, is_cased: bool) -> Self {
        let spelling = |truth: bool| {
            let own = names.iter().filter(|name| flag_or_initial(name) == Some(truth));
            own.map(|name| cell::folded(whole_number(name).unwrap_or(name))).max()
        };
        let is_flag = !is_cased && names.iter().all(|name| flag_or_initial(name).is_some());
        let flag = is_flag.then(|| Some([spelling(false)?, spelling(true)?])).flatten();
        let codes: HashSet<&str> = names.iter().filter_map(|name| whole_number(name)).collect();
        let stripped: HashSet<&str> = codes.iter().map(|code| without_leading_zeros(code)).collect();
        Self { flag, ignores_zeros: !codes.is_empty() && stripped.len() == codes.len(), ..Self::default() }
    }

    /// The name under which a model knows a category; empty for a missing value.
    pub fn category(&self, name: &str, mark: Option<DecimalMark>, is_cased: bool) -> String {
        if cell::is_missing(name) {
            return String::new();
        }
        if let (Some(spellings), Some(truth)) = (&self.flag, flag_or_initial(name)) {
            return spellings[usize::from(truth)].clone();
        }
        if let Some(whole) = whole_number(name).filter(|_| !name.starts_with('+')) {
            return if self.ignores_zeros { without_leading_zeros(whole) } else { whole }.into();
        }
        // 1.5 and 1,5 are one category; but 1.10 is not 1.1.
        let is_decimal =
            name.contains(['.', ',']) && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b','..=b'.'));
        let is_padded = name.ends_with('0') && !name.trim_end_matches('0').ends_with(['.', ',']);
        match mark.filter(|_| is_decimal && !is_padded).and_then(|mark| cell::number(name, mark)) {
            Some(number) => cell::spelled(number),
            None if is_cased => cell::composed(name),
            None => cell::folded(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes(labels: &str) -> String {
        let labels = unified_labels(&without_missing_marks(&labels.split(' ').collect()));
        labels.names().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn spellings_of_one_label_merge_and_others_do_not() {
        assert_eq!(classes("1.0 0 1 0.00 +1 -0.0"), "1 0");
        assert_eq!(classes("TRUE false 1 True 0.0 False"), "True False");
        assert_eq!(classes("0.10000000149011612 0.1 2"), "0.1 2");
        assert_eq!(classes("1 NA 2 . \\N"), "1  2");
        assert_eq!(classes("2 2.000000000000000000e+00 5.000000000000000000e-01 0.5"), "2 0.5");
        assert_eq!(classes("yes no True False"), "True False");
        for apart in ["1.0 2.0", "01 1 NA None", "a A", "1.1 1.10", "1 1.000", "1 true maybe"] {
            assert_eq!(classes(apart), apart);
        }
        assert_eq!(
            classes("9007199254740993.0 9007199254740992 9007199254740993"),
            "9007199254740993 9007199254740992"
        );
    }
}
