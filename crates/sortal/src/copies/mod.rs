//! Finds duplicates and near duplicates, so that a split can keep them together. Time grows as n log n.

mod alignment;
mod exact;
mod numbers;
mod pictures;
mod sets;
mod texts;

use sortal_core::{Context, Result};

use crate::data::frame::{Column, Frame};
pub use pictures::source_name;
pub use sets::Sets;

/// A row of some frame. All frames of one search have the same columns.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub frame: &'a Frame,
    pub row: usize,
    pub label: u32,
}

impl<'a> Row<'a> {
    fn column(&self, column: usize) -> &'a Column {
        &self.frame.columns[column]
    }

    fn cell_hash(&self, column: usize) -> u64 {
        self.column(column).cell_hash(self.row)
    }
}

/// Each list has an entry for each row.
pub struct Copies {
    /// The first row that it is an exact copy of, or itself.
    pub originals: Vec<usize>,
    /// Of exact and near copies.
    pub sets: Sets,
    /// Whether it was filled in between two rows of its class, as SMOTE does.
    pub is_interpolated: Vec<bool>,
}

pub fn find(rows: &[Row], context: &Context) -> Result<Copies> {
    let twins = exact::twins(rows);
    let originals = exact::originals(rows, &twins);
    let mut sets = Sets::singletons(rows.len());
    originals.iter().enumerate().for_each(|(index, &original)| sets.join(index, original));

    let firsts: Vec<usize> = (0..rows.len()).filter(|&index| twins[index] == index).collect();
    let distinct: Vec<Row> = firsts.iter().map(|&index| rows[index]).collect();
    let in_numbers = numbers::find(&distinct, context)?;
    let mut is_interpolated = vec![false; rows.len()];
    in_numbers.interpolated.iter().for_each(|&index| is_interpolated[firsts[index]] = true);
    let near = [in_numbers.pairs, texts::pairs(&distinct), pictures::pairs(&distinct, context)?].concat();
    without_chains(near, &distinct).into_iter().for_each(|(a, b)| sets.join(firsts[a], firsts[b]));
    Ok(Copies { originals, sets, is_interpolated: twins.iter().map(|&twin| is_interpolated[twin]).collect() })
}

/// Rows that are each like the next may link a good part of the data. Those are a template, not copies.
fn without_chains(mut pairs: Vec<(usize, usize)>, rows: &[Row]) -> Vec<(usize, usize)> {
    const ALWAYS_KEPT: usize = 30;
    if pairs.is_empty() {
        return pairs;
    }
    let mut sets = Sets::singletons(rows.len());
    pairs.iter().for_each(|&(a, b)| sets.join(a, b));
    let leaders = sets.leaders();
    let sizes = sets::sizes(&leaders);
    pairs.retain(|&(row, _)| sizes[leaders[row]] <= ALWAYS_KEPT.max(rows.len() / 10));
    pairs
}
