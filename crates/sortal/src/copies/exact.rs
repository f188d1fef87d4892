//! Tells rows that were copied from rows that are equal by nature, as in a table of a few categories.

use foldhash::{HashMap, HashMapExt, HashSet};

use sortal_core::matrix::Design;

use super::Row;
use super::sets::sizes;
use crate::data::frame::Column;

/// Equal rows are copies if chance would give a row fewer twins than this.
const CHANCE_TWINS: f64 = 0.01;
/// Fewer distinct rows than this are a list of cases, however often each occurs.
const MIN_DISTINCT: usize = 12;

/// For each row, the first that equals it.
pub fn twins(rows: &[Row]) -> Vec<usize> {
    let parts = rows.chunk_by(|a, b| std::ptr::eq(a.frame, b.frame));
    let hashes = parts.flat_map(|part| part[0].frame.hashes(&Vec::from_iter(part.iter().map(|row| row.row))));
    let mut first_with: HashMap<u64, usize> = HashMap::with_capacity(rows.len());
    hashes.enumerate().map(|(index, hash)| *first_with.entry(hash).or_insert(index)).collect()
}

/// For each row, the first that it is a copy of.
pub fn originals(rows: &[Row], twins: &[usize]) -> Vec<usize> {
    let sizes = sizes(twins);
    let distinct: Vec<usize> = (0..rows.len()).filter(|&index| sizes[index] > 0).collect();
    if distinct.len() == rows.len() {
        return distinct;
    }
    let repeated: Vec<usize> = distinct.iter().copied().filter(|&index| sizes[index] > 1).collect();
    let mut has_one_label = vec![true; rows.len()];
    twins.iter().zip(rows).for_each(|(&twin, row)| has_one_label[twin] &= row.label == rows[twin].label);
    let hardly_one_alone = 10 * (distinct.len() - repeated.len()) < rows.len();
    let among_rows = chances(rows, &repeated, &Vec::from_iter(0..rows.len()), |index| sizes[index] - 1);
    let among_distinct = if hardly_one_alone { chances(rows, &repeated, &distinct, |_| 0) } else { Vec::new() };
    let is_multiplied =
        distinct.len() >= 2 * MIN_DISTINCT && repeats_evenly(distinct.iter().map(|&index| sizes[index]));

    let mut is_copied = vec![false; rows.len()];
    for (place, &index) in repeated.iter().enumerate() {
        let size = sizes[index];
        let expected = |chances: &[f64]| chances[place] * rows.len() as f64;
        is_copied[index] = if size > (rows.len() / 4).max(MIN_DISTINCT) {
            false
        } else if is_multiplied && 10.0 * expected(&among_distinct) < size as f64 && has_one_label[index] {
            true
        } else if hardly_one_alone && size > (rows.len() / 50).max(MIN_DISTINCT) {
            // Where every row is common, so may be a pattern that several columns spell.
            distinct.len() >= MIN_DISTINCT && has_one_label[index] && expected(&among_distinct) < CHANCE_TWINS
        } else {
            expected(&among_rows) < CHANCE_TWINS
        };
    }
    let mut originals: Vec<usize> =
        twins.iter().enumerate().map(|(index, &twin)| if is_copied[twin] { twin } else { index }).collect();
    for (index, original) in oversampled(rows, twins) {
        originals[index] = originals[original];
    }
    originals
}

/// Whether all sizes share a factor, as when a table was pasted several times.
fn repeats_evenly(sizes: impl Iterator<Item = usize>) -> bool {
    fn greatest_common_divisor(a: usize, b: usize) -> usize {
        if b == 0 { a } else { greatest_common_divisor(b, a % b) }
    }
    sizes.fold(0, greatest_common_divisor) > 1
}

/// The rows of a class in which all rows repeat, far more than its values explain and while those of
/// another class do not. Each comes with the first of its class that equals it.
fn oversampled(rows: &[Row], twins: &[usize]) -> Vec<(usize, usize)> {
    let mut first_with: HashMap<(usize, u32), usize> = HashMap::default();
    let first = |(index, row): (usize, &Row)| *first_with.entry((twins[index], row.label)).or_insert(index);
    let firsts: Vec<usize> = rows.iter().enumerate().map(first).collect();
    let sizes = sizes(&firsts);
    let mut classes: HashMap<u32, Vec<usize>> = HashMap::default();
    (0..rows.len())
        .filter(|&index| sizes[index] > 0)
        .for_each(|index| classes.entry(rows[index].label).or_default().push(index));
    let total = |distinct: &[usize]| distinct.iter().map(|&index| sizes[index]).sum::<usize>() as f64;
    let alone = |distinct: &[usize]| distinct.iter().filter(|&&index| sizes[index] == 1).count() as f64;
    let is_ordinary =
        |distinct: &Vec<usize>| distinct.len() >= 2 * MIN_DISTINCT && 2.0 * alone(distinct) >= distinct.len() as f64;
    if !classes.values().any(is_ordinary) {
        return Vec::new();
    }
    let is_oversampled = |distinct: &[usize]| {
        let count = distinct.len() as f64;
        let chance = || chances(rows, distinct, distinct, |_| 0).iter().sum::<f64>() / count;
        // Drawing with replacement leaves over a quarter of the rows alone only if it adds fewer than it had.
        count >= 5.0
            && alone(distinct) < 0.3 * count
            && total(distinct) / count >= 1.5 + 5.0 * chance() * total(distinct)
    };
    let found: HashSet<u32> = classes.iter().filter(|(_, own)| is_oversampled(own)).map(|(&label, _)| label).collect();
    firsts.into_iter().enumerate().filter(|&(index, _)| found.contains(&rows[index].label)).collect()
}

/// For each `asked` row, the chance of drawing it if each column were drawn by itself from the rows
/// `among`. `own_copies` are left out of those, since they are no evidence that its values are common.
fn chances(rows: &[Row], asked: &[usize], among: &[usize], own_copies: impl Fn(usize) -> usize) -> Vec<f64> {
    let mut chances = vec![1.0; asked.len()];
    for column in 0..rows[0].frame.columns.len() {
        let mut counts: HashMap<u64, usize> = HashMap::default();
        for (chance, &index) in chances.iter_mut().zip(asked) {
            let row = rows[index];
            *chance *= match row.column(column) {
                Column::Terms(terms) => 0.5f64.powi(terms.row(row.row).len() as i32),
                Column::Sparse(matrix) => 0.5f64.powi(matrix.entries(row.row).count() as i32),
                own @ Column::Vectors(_) if own.embeds_texts() => {
                    // A word says about as much as eight of the pieces that terms count.
                    own.words().map_or(1.0, |words| 0.5f64.powi(8 * words.row(row.row).len() as i32))
                }
                Column::Vectors(_) | Column::Descriptors(_) => 0.0,
                Column::Numbers(_) | Column::Dates(_) | Column::Categories(_) => {
                    if counts.is_empty() {
                        among.iter().for_each(|&other| *counts.entry(rows[other].cell_hash(column)).or_default() += 1);
                    }
                    counts[&row.cell_hash(column)].saturating_sub(own_copies(index)) as f64 / among.len() as f64
                }
            };
        }
    }
    chances
}
