//! A model and its figures in words, for the terminal and for the HTML page alike.

mod charts;
mod description;
mod figures;
mod page;
mod promises;

pub use description::Fact;
pub use figures::Figure;
pub use page::is_report;
