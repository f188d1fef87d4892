//! The training rows as one byte a value, laid out for histograms and for partitions.

use std::ops::Range;

use sortal_core::kernels::vectorized;
use sortal_core::matrix::{Design, Matrix};
use sortal_core::parallel;

use crate::features::FeatureKind;
use crate::models::columns::{between, map_columns};
use crate::models::learner::Problem;
use crate::models::trees::bins::ranges_of;

/// Dense columns are read this many at a time, as one word.
pub const GROUP: usize = 8;
/// The groups of a panel fill one cache line of a row.
const PANEL_GROUPS: usize = 8;
/// The values of a byte, of which one may be needed for missing values.
const CODES: usize = 256;
/// Bins are cut on at most this many rows.
const SAMPLE_ROWS: usize = 50_000;

pub struct Column {
    /// The lowest and highest value of each bin. A missing value has the code after the last.
    pub ranges: Vec<[f32; 2]>,
    pub is_category: bool,
    pub has_missing: bool,
    pub codes: Vec<u8>,
    /// Its slots in a histogram, one for each code.
    pub slots: Range<usize>,
    /// Of numbers with missing values: where the same cuts begin again, with those values on the left.
    pub mirror: Option<usize>,
    /// Of a column that mostly has one code: that code. Its slot is not filled, but worked out from the others.
    pub usual: Option<u8>,
}

/// Up to 64 dense columns, row by row.
pub struct Panel {
    pub words: Vec<[u8; GROUP]>,
    /// For each group, the first slot of each of its columns.
    pub groups: Vec<Vec<usize>>,
}

pub struct Binned {
    pub columns: Vec<Column>,
    pub panels: Vec<Panel>,
    /// The slots of each row's unusual codes, and where each row's begin.
    pub unusual: Vec<u32>,
    pub starts: Vec<usize>,
    /// The slots up to the first are those of cuts between numbers; the rest, up to the second, are of categories.
    pub slots: [usize; 2],
}

impl Binned {
    pub fn new(problem: &Problem, max_bins: usize) -> Self {
        let mut columns = cut(problem, max_bins);
        encode(problem.x, &mut columns);
        let mut end = 0;
        let mut slots = [0; 2];
        for are_categories in [false, true] {
            for column in columns.iter_mut().filter(|column| column.is_category == are_categories) {
                column.slots = end..end + column.ranges.len() + usize::from(column.has_missing);
                column.mirror = (column.has_missing && !are_categories).then_some(column.slots.end);
                end = column.slots.end + column.mirror.map_or(0, |_| column.ranges.len());
            }
            slots[usize::from(are_categories)] = end;
        }
        let rows = problem.x.rows();
        let (sparse, dense): (Vec<&Column>, Vec<&Column>) = columns.iter().partition(|column| column.usual.is_some());
        let panels = parallel::map(dense.chunks(GROUP * PANEL_GROUPS), |columns| Panel::new(columns, rows));
        let (unusual, starts) = unusual_slots(&sparse, rows);
        Self { columns, panels, unusual, starts, slots }
    }
}

fn cut(problem: &Problem, max_bins: usize) -> Vec<Column> {
    let step = problem.x.rows().div_ceil(SAMPLE_ROWS);
    // An even stride would see one value of a column that repeats with it.
    let scattered = |first: usize| first + ((first as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % step;
    let rows = Vec::from_iter((0..problem.x.rows()).step_by(step).map(scattered).filter(|&row| row < problem.x.rows()));
    let sample = (step > 1).then(|| problem.x.select(&rows));
    let weights = Vec::from_iter(rows.iter().map(|&row| problem.weights[row]));
    let total = weights.iter().sum();
    map_columns(sample.as_ref().unwrap_or(problem.x), |col, entries| {
        let is_category = matches!(problem.kind(col), FeatureKind::Category { .. });
        let mut ranges = ranges_of(problem.kind(col), entries, &weights, total, max_bins.min(CODES - 1));
        ranges.truncate(CODES - 1);
        if ranges.is_empty() {
            ranges.push([0.0; 2]);
        }
        // The rows that were not sampled may lie anywhere between the bins.
        for bin in (1..ranges.len()).filter(|_| step > 1 && !is_category) {
            let cut = between(ranges[bin - 1][1], ranges[bin][0]);
            (ranges[bin - 1][1], ranges[bin][0]) = (cut, cut.next_up());
        }
        Column { ranges, is_category, has_missing: false, codes: Vec::new(), slots: 0..0, mirror: None, usual: None }
    })
}

/// Sets each column's codes, and what follows from them.
fn encode(x: &Matrix, columns: &mut [Column]) {
    const BLOCK_VALUES: usize = 1 << 15;
    let block_rows = (BLOCK_VALUES / x.cols()).max(64);
    // The highest value of each bin but the last, made up to a power of two for a search without branches.
    let cuts = Vec::from_iter(columns.iter().map(|column| {
        let mut cuts = Vec::from_iter(column.ranges[..column.ranges.len() - 1].iter().map(|range| range[1]));
        cuts.resize(column.ranges.len().next_power_of_two(), f32::INFINITY);
        (cuts, column.ranges.len() as u8)
    }));
    let of_block = |first: usize| {
        let block = x.dense_rows(first..x.rows().min(first + block_rows));
        let mut codes = Vec::with_capacity(block.values().len());
        let mut values = vec![0.0; block.rows()];
        let mut bins = vec![0u32; block.rows()];
        for (col, (cuts, missing)) in cuts.iter().enumerate() {
            values.iter_mut().zip(block.iter_rows()).for_each(|(value, row)| *value = row[col]);
            bins.fill(0);
            for half in (0..cuts.len().ilog2()).rev().map(|bit| 1u32 << bit) {
                for (bin, value) in bins.iter_mut().zip(&values) {
                    *bin += u32::from(cuts[(*bin + half - 1) as usize] < *value) * half;
                }
            }
            codes.extend(
                bins.iter().zip(&values).map(|(&bin, value)| if value.is_nan() { *missing } else { bin as u8 }),
            );
        }
        codes
    };
    let blocks = parallel::map((0..x.rows()).step_by(block_rows), of_block);
    parallel::map(columns.iter_mut().enumerate(), |(col, column)| {
        let own = blocks.iter().map(|block| block.chunks_exact(block.len() / x.cols()).nth(col).unwrap_or_default());
        column.codes = Vec::from_iter(own).concat();
        column.has_missing = column.codes.contains(&(column.ranges.len() as u8));
        // Nine in ten alike would be among any few rows, so two candidates serve.
        let is_usual =
            |&code: &u8| vectorized(|| 8 * column.codes.iter().filter(|&&own| own != code).count() < x.rows());
        column.usual = [0, x.rows() / 2].map(|row| column.codes[row]).into_iter().find(is_usual);
    });
}

impl Panel {
    fn new(columns: &[&Column], rows: usize) -> Self {
        const BLOCK_ROWS: usize = 256;
        let groups =
            Vec::from_iter(columns.chunks(GROUP).map(|group| Vec::from_iter(group.iter().map(|it| it.slots.start))));
        let mut words = vec![[0; GROUP]; rows * groups.len()];
        for (block, words) in words.chunks_mut(BLOCK_ROWS * groups.len()).enumerate() {
            for (place, column) in columns.iter().enumerate() {
                let rows = words.as_flattened_mut().chunks_exact_mut(GROUP * groups.len());
                rows.zip(&column.codes[block * BLOCK_ROWS..]).for_each(|(row, &code)| row[place] = code);
            }
        }
        Self { words, groups }
    }
}

fn unusual_slots(columns: &[&Column], rows: usize) -> (Vec<u32>, Vec<usize>) {
    fn unusual(column: &Column) -> impl Iterator<Item = (usize, &u8)> {
        column.codes.iter().enumerate().filter(|&(_, &code)| Some(code) != column.usual)
    }
    if columns.is_empty() {
        return Default::default();
    }
    let mut starts = vec![0; rows + 1];
    columns.iter().flat_map(|column| unusual(column)).for_each(|(row, _)| starts[row + 1] += 1);
    (0..rows).for_each(|row| starts[row + 1] += starts[row]);
    let mut slots = vec![0; starts[rows]];
    let mut next = starts.clone();
    for column in columns {
        for (row, &code) in unusual(column) {
            slots[next[row]] = (column.slots.start + usize::from(code)) as u32;
            next[row] += 1;
        }
    }
    (slots, starts)
}
