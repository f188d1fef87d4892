//! What `auto` may spend, in seconds of one ordinary core. Fits are priced by the size of the data and never by a
//! clock, so that results repeat.

use serde::{Deserialize, Serialize};

/// Up to this many rows, the whole selection is repeated in outer folds for the sake of the figures.
/// Beyond, choosing among a few settings flatters them by less than their noise.
pub const NESTED_ROWS: usize = 1500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Best,
}

impl Effort {
    /// For all the work on so many rows.
    pub(crate) fn seconds(self, rows: usize, is_table: bool) -> f64 {
        let seconds = match self {
            Self::Quick => 8.0,
            Self::Normal if is_table => 80.0,
            Self::Normal => 800.0,
            Self::Best => 4000.0,
        };
        seconds * (rows as f64 / 10_000.0).max(1.0)
    }

    /// For one selection.
    pub(super) fn allowance(self, rows: usize, is_table: bool) -> f64 {
        self.seconds(rows, is_table) * if rows <= NESTED_ROWS { 0.15 } else { 1.0 }
    }
}
