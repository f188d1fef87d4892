//! From probabilities to decisions, and to knowing when not to decide.

mod costs;
mod decisions;
pub mod novelty;
mod policy;
mod promise;

pub use costs::Costs;
pub use decisions::Decisions;
pub use policy::{Policy, Ruling};
pub use promise::{Evidence, Footing, Goal, Promise};
