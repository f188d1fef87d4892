use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use crate::flags::{Mentions, Spell};

/// The result of anything in Sortal that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    place: Option<Text>,
    message: Text,
    remedy: Option<Text>,
}

/// Words, and where they name options.
type Text = (String, Mentions);

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data or an option cannot be used.
    Input,
    /// A model file or pretrained weights are damaged or of an unknown kind.
    Model,
    /// Pretrained weights could not be fetched.
    Download,
    /// The operating system refused a read or a write.
    Io(io::ErrorKind),
    /// The caller asked to stop.
    Cancelled,
    /// The job's deadline passed.
    OutOfTime,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, place: None, message: Mentions::find(message), remedy: None }))
    }

    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn model(message: impl Display) -> Self {
        Self::new(ErrorKind::Model, message)
    }

    /// A failed read or write of `path`.
    pub fn io(path: &Path, cause: io::Error) -> Self {
        Self::from(cause).at(path.display())
    }

    /// Fails with a model error unless `holds`.
    pub fn unless_sound(holds: bool, what: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::model(format!("{what} do not fit together"))) }
    }

    /// Names the file, and the line if there is one. An earlier, more exact place is kept.
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.place.get_or_insert_with(|| Mentions::find(place));
        self
    }

    /// For an error whose place is told another way.
    pub fn without_place(mut self) -> Self {
        self.0.place = None;
        self
    }

    /// Says what the user can do. An earlier, more exact remedy is kept.
    pub fn help(mut self, remedy: impl Display) -> Self {
        self.0.remedy.get_or_insert_with(|| Mentions::find(remedy));
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_ref().map(|(remedy, _)| remedy.as_str())
    }

    /// The same error with another spelling of the options that it names.
    pub fn respelled(&self, spell: Spell) -> Self {
        let respell = |(text, mentions): &Text| (mentions.respell(text, spell), Mentions::default());
        let Details { kind, place, message, remedy } = &*self.0;
        Self(Box::new(Details {
            kind: *kind,
            place: place.as_ref().map(respell),
            message: respell(message),
            remedy: remedy.as_ref().map(respell),
        }))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some((place, _)) => write!(f, "{place}: {}", self.0.message.0),
            None => f.write_str(&self.0.message.0),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        let cause = match cause.downcast() {
            Ok(own) => return own,
            Err(cause) => cause,
        };
        let kind = ErrorKind::Io(cause.kind());
        match cause.kind() {
            io::ErrorKind::NotFound => Self::new(kind, "there is no such file or folder").help("check the path"),
            io::ErrorKind::PermissionDenied => {
                Self::new(kind, "permission denied").help("check who may read and write there")
            }
            io::ErrorKind::StorageFull => {
                Self::new(kind, "the disk is full").help("free some space, or write elsewhere")
            }
            io::ErrorKind::IsADirectory => Self::new(kind, "this is a folder").help("name a file"),
            _ => Self::new(kind, cause),
        }
    }
}
