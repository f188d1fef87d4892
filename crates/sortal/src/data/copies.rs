//! Finds rows that are copies of each other, so that a split can keep them together.

use foldhash::HashMap;
use rand::RngExt;
use rayon::prelude::*;
use sortal_core::Context;
use sortal_core::kernels::dot;
use sortal_core::matrix::Design;
use sortal_core::parallel;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::frame::{Column, Frame};

/// The side of the miniatures by which pictures are compared.
pub const MINIATURE_SIDE: usize = 12;
/// Equal rows are copies if chance would give a row fewer twins than this.
const CHANCE_TWINS: f64 = 0.01;
/// Near copies differ by less than this share of their contrast.
const NEAR: f64 = 0.05;

/// Sets of rows that belong together.
pub struct Sets(Vec<u32>);

impl Sets {
    pub fn singletons(rows: usize) -> Self {
        Self((0..rows as u32).collect())
    }

    /// The first row of the set that holds `row`.
    pub fn leader(&mut self, mut row: usize) -> usize {
        while self.0[row] as usize != row {
            self.0[row] = self.0[self.0[row] as usize];
            row = self.0[row] as usize;
        }
        row
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let a = self.leader(a);
        let b = self.leader(b);
        self.0[a.max(b)] = a.min(b) as u32;
    }

    pub fn leaders(&mut self) -> Vec<usize> {
        (0..self.0.len()).map(|row| self.leader(row)).collect()
    }
}

/// The sets of copies among `rows`, whose frames all have the same columns.
pub fn find(rows: &[(&Frame, usize)], context: &Context) -> Sets {
    let mut sets = Sets::singletons(rows.len());
    let hashes: Vec<u64> = rows.par_iter().map(|&(frame, row)| row_hash(frame, row)).collect();
    let mut first_with: HashMap<u64, usize> = HashMap::default();
    let twins: Vec<usize> =
        hashes.iter().enumerate().map(|(index, &hash)| *first_with.entry(hash).or_insert(index)).collect();
    let sizes = sizes(&twins);
    let repeated: Vec<usize> = (0..rows.len()).filter(|&index| sizes[index] > 1).collect();
    let mut is_copied = vec![false; rows.len()];
    for (&index, chance) in repeated.iter().zip(chance_twins(rows, &repeated, &sizes)) {
        is_copied[index] = chance < CHANCE_TWINS;
    }
    (0..rows.len()).filter(|&index| is_copied[twins[index]]).for_each(|index| sets.join(index, twins[index]));

    let miniatures: Option<Vec<&[u8]>> =
        rows.iter().map(|&(frame, row)| Some(&frame.miniatures.as_ref()?[row][..])).collect();
    if let Some(miniatures) = miniatures {
        near_pairs(&miniatures, context).into_iter().for_each(|(a, b)| sets.join(a, b));
    }
    without_common_patterns(sets)
}

fn sizes(leaders: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; leaders.len()];
    leaders.iter().for_each(|&leader| sizes[leader] += 1);
    sizes
}

/// A row is a common pattern, however many columns spell it, if it makes up a quarter of the data,
/// or a good part of data in which hardly a row stands alone.
fn without_common_patterns(mut sets: Sets) -> Sets {
    let leaders = sets.leaders();
    let sizes = sizes(&leaders);
    let rows = leaders.len();
    let few_stand_alone = 10 * sizes.iter().filter(|&&size| size == 1).count() < rows;
    let limit = (rows / if few_stand_alone { 50 } else { 4 }).max(12);
    Sets(
        leaders
            .iter()
            .enumerate()
            .map(|(row, &leader)| if sizes[leader] > limit { row } else { leader } as u32)
            .collect(),
    )
}

fn cell_hash(column: &Column, row: usize) -> u64 {
    match column {
        Column::Numbers(numbers) | Column::Dates(numbers) => (numbers[row] + 0.0).to_bits(),
        Column::Sparse(matrix) => {
            matrix.entries(row).fold(0, |hash, (index, value)| mix(mix(hash, index as u64), value.to_bits()))
        }
        Column::Categories(categories) => xxh3_64(categories.name(row).as_bytes()),
        Column::Terms(terms) => terms.row(row).iter().fold(0, |hash, &(code, _)| mix(hash, terms.hash(code as usize))),
        Column::Vectors(vectors) => xxh3_64(bytemuck::cast_slice(vectors.row(row))),
        Column::Descriptors(descriptors) => xxh3_64(descriptors.row(row)),
    }
}

fn mix(hash: u64, next: u64) -> u64 {
    xxh3_64_with_seed(&next.to_le_bytes(), hash)
}

pub fn row_hash(frame: &Frame, row: usize) -> u64 {
    frame.columns.iter().fold(0, |hash, column| mix(hash, cell_hash(column, row)))
}

/// For each `repeated` row, how many twins it would have if the columns were independent.
fn chance_twins(rows: &[(&Frame, usize)], repeated: &[usize], sizes: &[usize]) -> Vec<f64> {
    let mut twins = vec![rows.len() as f64; repeated.len()];
    let Some(&first) = repeated.first() else { return twins };
    for column in 0..rows[first].0.columns.len() {
        let hash = |index: usize| cell_hash(&rows[index].0.columns[column], rows[index].1);
        let mut counts: HashMap<u64, usize> = HashMap::default();
        for (twins, &index) in twins.iter_mut().zip(repeated) {
            *twins *= match &rows[index].0.columns[column] {
                Column::Terms(terms) => 0.5f64.powi(terms.row(rows[index].1).len() as i32),
                Column::Sparse(matrix) => 0.5f64.powi(matrix.entries(rows[index].1).count() as i32),
                Column::Vectors(_) | Column::Descriptors(_) => 0.0,
                Column::Numbers(_) | Column::Dates(_) | Column::Categories(_) => {
                    if counts.is_empty() {
                        (0..rows.len()).for_each(|index| *counts.entry(hash(index)).or_default() += 1);
                    }
                    // The row's own twins are no evidence that its values are common.
                    (counts[&hash(index)] + 1).saturating_sub(sizes[index]) as f64 / rows.len() as f64
                }
            };
        }
    }
    twins
}

/// Pairs of pictures that look the same. Each is compared only with its neighbours in a few
/// orders by random hyperplanes (Charikar, 2002), so time grows as n log n.
fn near_pairs(miniatures: &[&[u8]], context: &Context) -> Vec<(usize, usize)> {
    const ORDERS: usize = 4;
    const BITS: usize = 24;
    const NEIGHBOURS: usize = 6;
    let len = 3 * MINIATURE_SIDE * MINIATURE_SIDE;
    let mut rng = context.rng("near copies");
    let planes: Vec<f32> = (0..ORDERS * BITS * len).map(|_| rng.random_range(-1.0..1.0)).collect();
    let describe = |miniature: &&[u8]| {
        let channel_mean =
            |channel: usize| miniature[channel..].iter().step_by(3).map(|&v| v as f32).sum::<f32>() * 3.0 / len as f32;
        let means = [0, 1, 2].map(channel_mean);
        let centred: Vec<f32> =
            miniature.iter().zip(means.iter().cycle()).map(|(&value, mean)| value as f32 - mean).collect();
        let mut sides = planes.chunks_exact(len).map(|plane| u32::from(dot(plane, &centred) > 0.0));
        let keys = [(); ORDERS].map(|()| sides.by_ref().take(BITS).fold(0, |key, side| key << 1 | side));
        (keys, dot(&centred, &centred))
    };
    let described: Vec<([u32; ORDERS], f64)> = miniatures.par_iter().map(describe).collect();
    let is_near = |&(a, b): &(usize, usize)| {
        let distance: u32 =
            miniatures[a].iter().zip(miniatures[b]).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2)).sum();
        // In a nearly flat picture the miniature says too little.
        let contrast = described[a].1.min(described[b].1);
        contrast > 100.0 * len as f64 && (distance as f64) < NEAR * NEAR * contrast
    };
    let in_order = |order: usize| {
        let mut sorted: Vec<usize> = (0..miniatures.len()).collect();
        sorted.sort_by_key(|&index| described[index].0[order]);
        let pairs = (1..=NEIGHBOURS).flat_map(|gap| sorted.iter().copied().zip(sorted.iter().copied().skip(gap)));
        pairs.filter(is_near).collect::<Vec<_>>()
    };
    parallel::map(0..ORDERS, in_order).concat()
}
