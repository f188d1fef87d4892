use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use sortal_core::flags::{Mentions, Spell};

/// What a notice is about. It displays as the stable word that JSON has, such as `wrong-labels`.
/// `docs/notices.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NoticeKind {
    CannotPromise,
    ConflictingLabels,
    DoubtfulClass,
    Duplicates,
    EmptyClass,
    FittedOnAll,
    FoundPictures,
    GroupsOverlap,
    Identifier,
    Imbalance,
    Interpolated,
    KeptFrozen,
    LabelCase,
    Leak,
    Miscalibrated,
    MissingClasses,
    MissingLabels,
    MissingValues,
    MixedUnits,
    NeverFound,
    NoEncoder,
    NoSignal,
    NoneLeftOut,
    NotConverged,
    OtherCheckpoint,
    OtherClasses,
    OtherFiles,
    OtherShares,
    OtherSheets,
    Outliers,
    Overlap,
    PromiseBroken,
    PromiseDropped,
    RareClasses,
    Resumed,
    RowsNotScored,
    Sample,
    SkippedModels,
    SmallBatch,
    StrayCells,
    TestPart,
    TimeLimit,
    TooFar,
    TooManyClasses,
    TotalsRow,
    TrainedOn,
    Unfamiliar,
    UnitsRow,
    UnknownClasses,
    Unreadable,
    UnseenCategories,
    UnusedColumns,
    UnusedFolder,
    WrongLabels,
}

impl Display for NoticeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that the user should know, which did not stop the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    /// What was found and what to do, in plain sentences.
    pub message: String,
    #[serde(skip)]
    mentions: Mentions,
}

impl Notice {
    pub fn new(kind: NoticeKind, message: impl Display) -> Self {
        let (message, mentions) = Mentions::find(message);
        Self { kind, message, mentions }
    }

    /// Its message with another spelling of the options that it names.
    pub fn respelled(&self, spell: Spell) -> String {
        self.mentions.respell(&self.message, spell)
    }

    pub(crate) fn append(&mut self, more: impl Display) {
        self.mentions.append(&mut self.message, more);
    }
}

impl PartialEq for Notice {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for Notice {}
