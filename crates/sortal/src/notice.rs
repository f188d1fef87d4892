use serde::{Deserialize, Serialize};

/// Something that the user should know, which did not stop the job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// A stable word for programs, such as `duplicates`.
    pub kind: String,
    /// What was found and what to do, in plain sentences.
    pub message: String,
}

impl Notice {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }
}
