//! From probabilities to decisions, and to knowing when not to decide.

mod costs;
mod decisions;
mod policy;
mod promise;
mod rules;

pub use costs::Costs;
pub use decisions::Decisions;
pub use policy::{Policy, Ruling};
pub use promise::{Evidence, Footing, Goal, Promise};
pub use rules::Rules;
