//! A model and its figures in words and charts, for the terminal and for the HTML pages alike.

pub mod chart;
mod description;
mod evaluation_charts;
mod evaluation_page;
mod explanation_page;
mod figures;
pub mod html;
mod insight_charts;
mod network;
mod promises;
mod serving_page;
mod shift_page;
mod stress_page;

pub use description::Fact;
pub use explanation_page::MAX_REPORTED;
pub use figures::{Figure, decimals};
pub use html::is_report;
