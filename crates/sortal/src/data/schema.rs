//! The columns of a table that a model reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sortal_core::flags::KEEP;
use sortal_core::{Error, Result, parallel};

use super::inference::{Verdict, examine};
use super::meaning::Notation;
use super::table::{RawColumn, Table, Use, Values};
use super::{cell, concealed, personal};
use crate::notice::{Notice, NoticeKind};
use crate::words::{count, list, names, quoted};

const MAX_MISSING_WORDS: usize = 20;
/// Any other stray word may be a name that slipped into the wrong column.
const USUAL_WORDS: [&str; 8] = ["unknown", "not known", "not available", "refused", "other", "nil", "tbd", "error"];

/// A column that a model reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// Words that stood for a missing value among the training numbers or dates, such as "unknown".
    #[serde(rename = "gaps", default, skip_serializing_if = "Vec::is_empty")]
    pub missing_words: Vec<String>,
    #[serde(default, skip_serializing_if = "Notation::is_plain")]
    pub notation: Notation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Number,
    Category,
    /// Short codes in which `a` and `A` both occur, and so may differ.
    CasedCategory,
    Text,
    Date,
    /// The path of a picture.
    Picture,
    /// Many numbers, most of which are 0.
    Sparse,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "number",
            Self::Category | Self::CasedCategory => "category",
            Self::Text => "text",
            Self::Date => "date",
            Self::Picture => "picture",
            Self::Sparse => "sparse",
        }
    }
}

/// The columns to use as features.
pub fn infer(table: &Table, notices: &mut Vec<Notice>) -> Result<Vec<Field>> {
    let offered: Vec<&RawColumn> = table.columns.iter().filter(|column| column.usage != Use::Never).collect();
    let verdicts: Vec<Result<Option<Verdict>>> = parallel::map(offered.iter(), |column| examine(table, column));
    let mut fields = Vec::new();
    let mut identifiers = Vec::new();
    // Names may be the very thing to classify.
    let is_personal = parallel::map(offered.iter(), |column| is_personal(table, column));
    let is_other_feature = |(verdict, &is_personal): (&Result<Option<Verdict>>, &bool)| {
        !is_personal && matches!(verdict, Ok(Some(Verdict { is_identifier: false, .. })))
    };
    let has_other_features = verdicts.iter().zip(&is_personal).any(is_other_feature);
    for ((column, verdict), is_personal) in offered.iter().zip(verdicts).zip(is_personal) {
        let Some(Verdict { kind, is_identifier, strays, notation, units }) = verdict? else { continue };
        if (is_identifier && column.usage != Use::Always) || (is_personal && has_other_features) {
            identifiers.push(&column.name);
            continue;
        }
        if !strays.is_empty() {
            let cells =
                list(strays.iter().map(|&row| format!("{} on {}", quoted(column.text(row)), table.line(row))), 5);
            let name = quoted(&column.name);
            let strays = count(strays.len(), "cell");
            notices.push(Notice::new(
                NoticeKind::StrayCells,
                format!("Column {name} holds {}s, so {strays} counted as missing: {cells}.", kind.noun()),
            ));
        }
        if !units.is_empty() {
            let message = format!(
                "Column {} has amounts in {}, so its cells count as words, not numbers. Write them in one unit.",
                quoted(&column.name),
                names(units)
            );
            notices.push(Notice::new(NoticeKind::MixedUnits, message));
        }
        let mut missing_words: BTreeMap<String, usize> = BTreeMap::new();
        strays.iter().for_each(|&row| *missing_words.entry(cell::folded(&column.text(row))).or_default() += 1);
        fields.push(Field {
            name: column.name.clone(),
            kind,
            notation,
            missing_words: missing_words
                .into_iter()
                .filter(|(word, _)| !word.contains(|c: char| c.is_ascii_digit()))
                .map(|(word, rows)| if USUAL_WORDS.contains(&&*word) { word } else { concealed::stored(&word, rows) })
                .take(MAX_MISSING_WORDS)
                .collect(),
        });
    }
    if fields.is_empty() {
        let remedy = match identifiers[..] {
            [] => "a table needs at least one filled column besides the target".into(),
            _ => format!("{} looks like an identifier; to use it anyway, pass it to {KEEP}", names(identifiers)),
        };
        return Err(Error::input("there is no column to learn from").at(&table.path).help(remedy));
    }
    if !identifiers.is_empty() {
        let message = format!(
            "Left out as a row number or identifier, or as a person's name or address: {}. To use one anyway, pass it to {KEEP}.",
            names(identifiers)
        );
        notices.push(Notice::new(NoticeKind::Identifier, message));
    }
    Ok(fields)
}

fn is_personal(table: &Table, column: &RawColumn) -> bool {
    column.usage == Use::IfInformative
        && !matches!(column.values, Values::Sparse(_))
        && personal::identifies_people(column, table.rows())
}

/// What a column holds, if that is clear.
pub fn kind(table: &Table, column: &RawColumn) -> Option<Kind> {
    Some(examine(table, column).ok()??.kind)
}

/// Whether a column would become a feature.
pub fn is_feature(table: &Table, column: &RawColumn) -> bool {
    let is_kept = |verdict: Verdict| !verdict.is_identifier || column.usage == Use::Always;
    column.usage != Use::Never && examine(table, column).map_or(true, |verdict| verdict.is_some_and(is_kept))
}
