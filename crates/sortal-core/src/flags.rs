//! Options as values, for the messages that name them. The command and Python each spell them their
//! own way, and no text of the user's is ever taken for one.

use std::fmt::{self, Display};
use std::ops::Range;

/// Unicode keeps these two for a program's own use.
const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';

/// It displays between marks, so what it is written into must go through [`Mentions::find`], as the
/// text of errors, notices and facts does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(&'static str);

impl Flag {
    /// As the command has it, without the dashes.
    pub fn name(self) -> &'static str {
        self.0
    }
}

impl Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPEN}{}{CLOSE}", self.0)
    }
}

macro_rules! flags {
    ($($constant:ident $name:literal,)*) => {
        $(pub const $constant: Flag = Flag($name);)*

        /// Those that some message names.
        pub const ALL: &[Flag] = &[$($constant),*];
    };
}

flags! {
    ABSTAIN_COST "abstain-cost",
    ADVERSARIAL "adversarial",
    AUGMENT "augment",
    CALIBRATION "calibration",
    CATEGORIES "categories",
    CHECKPOINT "checkpoint",
    CLASS_WEIGHT "class-weight",
    CLASSES "classes",
    COSTS "costs",
    COVERAGE "coverage",
    DATES "dates",
    DECIMAL "decimal",
    DTYPE "dtype",
    DEVICE "device",
    ENCODING "encoding",
    EPOCHS "epochs",
    EPSILON "epsilon",
    FEATURES "features",
    GROUP "group",
    ID "id",
    IGNORE "ignore",
    KEEP "keep",
    LABEL_SEPARATOR "label-separator",
    LABELS "labels",
    LDA "lda",
    LIMIT "limit",
    LOSS "loss",
    MAX_ERROR "max-error",
    MIN_PRECISION "min-precision",
    MIN_RECALL "min-recall",
    MODEL "model",
    EFFORT "effort",
    MULTICLASS "multiclass",
    NO_EXAMPLES "no-examples",
    NO_HEADER "no-header",
    ONLY "only",
    PCA "pca",
    POSITIVE "positive",
    PRIORS "priors",
    SET "set",
    SHEET "sheet",
    SPLIT "split",
    TARGET "target",
    TEST "test",
    TEST_LABELS "test-labels",
    TEST_SHEET "test-sheet",
    TEST_SIZE "test-size",
    THRESHOLD "threshold",
    TIME "time",
    TIME_LIMIT "time-limit",
    UNFAMILIAR_RATE "unfamiliar-rate",
    UNSEEN "unseen",
    WEIGHT "weight",
    WHITEN "whiten",
}

/// Gives an option's spelling in a message.
pub type Spell = fn(Flag) -> String;

/// Where a text names options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mentions(Vec<(Range<usize>, Flag)>);

impl Mentions {
    /// The text with its options as the command spells them, and where those are.
    pub fn find(marked: impl Display) -> (String, Self) {
        let marked = marked.to_string();
        let mut pieces = marked.split(OPEN);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut mentions = Vec::new();
        for piece in pieces {
            let (name, rest) = piece.split_once(CLOSE).unwrap_or_default();
            if let Some(&flag) = ALL.iter().find(|flag| flag.0 == name) {
                mentions.push((text.len()..text.len() + 2 + name.len(), flag));
                text.extend(["--", name, rest]);
            } else {
                text.push(OPEN);
                text.push_str(piece);
            }
        }
        (text, Self(mentions))
    }

    /// The text that they were found in, with another spelling of its options.
    pub fn respell(&self, text: &str, spell: Spell) -> String {
        let mut text = text.to_owned();
        for (place, flag) in self.0.iter().rev() {
            // The text may be a public field, which its owner has changed.
            if text.get(place.clone()).and_then(|own| own.strip_prefix("--")) == Some(flag.0) {
                text.replace_range(place.clone(), &spell(*flag));
            }
        }
        text
    }

    /// Adds more to the text that they were found in.
    pub fn append(&mut self, text: &mut String, marked: impl Display) {
        let (more, Self(mentions)) = Self::find(marked);
        self.0
            .extend(mentions.into_iter().map(|(place, flag)| (place.start + text.len()..place.end + text.len(), flag)));
        text.push_str(&more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_are_respelled() {
        let (mut text, mut mentions) = Mentions::find(format!("--keep.csv {OPEN}é: leave out {TEST_SIZE}"));
        mentions.append(&mut text, format!(" or {KEEP}."));
        assert_eq!(text, format!("--keep.csv {OPEN}é: leave out --test-size or --keep."));
        assert_eq!(
            mentions.respell(&text, |flag| flag.name().to_uppercase()),
            format!("--keep.csv {OPEN}é: leave out TEST-SIZE or KEEP.")
        );
    }
}
