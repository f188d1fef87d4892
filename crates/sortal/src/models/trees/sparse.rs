//! The codes of binned columns that are mostly zero, of which trees visit only the others.

use std::ops::Range;

/// A row or a column, and a code.
pub type Entry = (u32, u16);

/// Lists of entries, end to end.
#[derive(Default)]
struct Lists {
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

impl Lists {
    fn get(&self, index: usize) -> &[Entry] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }
}

/// The entries outside the bin of zero.
pub struct SparseCodes {
    by_column: Vec<Vec<Entry>>,
    by_row: Lists,
}

impl SparseCodes {
    pub fn new(by_column: Vec<Vec<Entry>>, rows: usize) -> Self {
        let mut starts = vec![0; rows + 1];
        by_column.iter().flatten().for_each(|&(row, _)| starts[row as usize + 1] += 1);
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let mut entries = vec![(0, 0); starts[rows]];
        let mut next = starts.clone();
        for (column, col) in by_column.iter().zip(0..) {
            for &(row, code) in column {
                entries[next[row as usize]] = (col, code);
                next[row as usize] += 1;
            }
        }
        Self { by_column, by_row: Lists { starts, entries } }
    }

    pub fn column(&self, col: usize) -> &[Entry] {
        &self.by_column[col]
    }

    /// Whether to sort all entries of so many rows costs less than to draw columns until `choices` of them vary.
    pub fn is_cheaper_by_row(&self, rows: usize, choices: usize) -> bool {
        let [all, cols] = [self.by_row.entries.len(), self.by_column.len()].map(|count| count as f64);
        let own = all * rows as f64 / (self.by_row.starts.len() - 1) as f64;
        2.0 * own < choices as f64 * (cols / own).max(1.0) * (all / cols + 10.0)
    }
}

/// The entries of one node's rows, by column.
#[derive(Default)]
pub struct NodeEntries {
    /// The columns that have any, in order.
    pub columns: Vec<usize>,
    spans: Vec<Range<u32>>,
    entries: Vec<Entry>,
}

impl NodeEntries {
    pub fn gather(&mut self, codes: &SparseCodes, rows: &[u32]) {
        self.spans.resize(codes.by_column.len(), 0..0);
        self.columns.drain(..).for_each(|col| self.spans[col] = 0..0);
        for &(col, _) in rows.iter().flat_map(|&row| codes.by_row.get(row as usize)) {
            let count = &mut self.spans[col as usize].end;
            if *count == 0 {
                self.columns.push(col as usize);
            }
            *count += 1;
        }
        self.columns.sort_unstable();
        let mut total = 0;
        for &col in &self.columns {
            total += std::mem::replace(&mut self.spans[col], total..total).end;
        }
        self.entries.resize(total as usize, (0, 0));
        for &row in rows {
            for &(col, code) in codes.by_row.get(row as usize) {
                let end = &mut self.spans[col as usize].end;
                self.entries[*end as usize] = (row, code);
                *end += 1;
            }
        }
    }

    pub fn column(&self, col: usize) -> &[Entry] {
        &self.entries[self.spans[col].start as usize..self.spans[col].end as usize]
    }
}
