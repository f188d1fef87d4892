//! Tells three kinds of change apart: in the inputs, in the class shares, and in how the label
//! follows from the inputs. The three tests share one budget of false alarms.

pub mod concept;
pub mod inputs;
pub mod profile;
pub mod shares;

/// The chance of a false alarm that each test may use; together, 5%.
pub const INPUTS_RISK: f64 = 0.02;
pub const SHARES_RISK: f64 = 0.015;
pub const CONCEPT_RISK: f64 = 0.015;

/// How many independent rows one row is worth, given groups and copies.
#[derive(Clone, Copy)]
pub struct Worth {
    pub batch: f64,
    pub reference: f64,
}
