//! A k-d tree (Friedman, Bentley and Finkel, 1977): exact nearest rows in few dimensions, without measuring most.

use crate::stats::neighbours::Neighbours;

const LEAF_ROWS: usize = 16;
const MAX_COLS: usize = 10;

/// The rows are halved again and again by place, so a node is known by its number in a complete binary tree.
#[derive(Clone)]
pub struct KdTree {
    cols: usize,
    /// For each node that is split: the column, and the value from which on rows lie in the second half.
    cuts: Vec<(usize, f32)>,
    /// Leaf by leaf, and within a leaf column by column. A leaf is made up with rows at infinity.
    values: Vec<[f32; LEAF_ROWS]>,
    rows: Vec<[u32; LEAF_ROWS]>,
}

impl KdTree {
    /// The nearest so far are kept in order, which for more costs more than to measure all rows.
    pub const MAX_WANTED: usize = 200;

    /// `None` unless there are enough rows for most to lie far from any query.
    pub fn new(values: &[f32], cols: usize) -> Option<Self> {
        let count = values.len() / cols;
        if cols > MAX_COLS || count < 100 << cols {
            return None;
        }
        let leaves = count.div_ceil(LEAF_ROWS).next_power_of_two();
        let mut order = Vec::from_iter((0..count as u32).map(|row| (0.0, row)));
        let mut parts = vec![&mut order[..]];
        let mut cuts = Vec::new();
        let row_of = |row: u32| &values[row as usize * cols..][..cols];
        while parts.len() < leaves {
            let halve = |part: &mut [(f32, u32)]| {
                let mut bounds = [[f32::MAX, f32::MIN]; MAX_COLS];
                for &(_, row) in part.iter().step_by(part.len().div_ceil(16)) {
                    bounds
                        .iter_mut()
                        .zip(row_of(row))
                        .for_each(|([low, high], &value)| (*low, *high) = (low.min(value), high.max(value)));
                }
                let col = crate::stats::argmax(&bounds.map(|[low, high]| f64::from(high) - f64::from(low)));
                part.iter_mut().for_each(|(key, row)| *key = row_of(*row)[col]);
                (col, part.select_nth_unstable_by(part.len() / 2, |a, b| a.0.total_cmp(&b.0)).1.0)
            };
            let tasks = parts.len().div_ceil(16);
            cuts.extend(
                sortal_core::parallel::map(parts.chunks_mut(tasks), |parts| {
                    Vec::from_iter(parts.iter_mut().map(|part| halve(part)))
                })
                .concat(),
            );
            parts = parts.into_iter().flat_map(|part| <[_; 2]>::from(part.split_at_mut(part.len() / 2))).collect();
        }
        let column = |leaf: &[(f32, u32)], col: usize| {
            std::array::from_fn(|at| leaf.get(at).map_or(f32::INFINITY, |&(_, row)| row_of(row)[col]))
        };
        Some(Self {
            cols,
            cuts,
            values: parts.iter().flat_map(|leaf| (0..cols).map(|col| column(leaf, col))).collect(),
            rows: parts.iter().map(|leaf| std::array::from_fn(|at| leaf.get(at).map_or(0, |&(_, row)| row))).collect(),
        })
    }

    /// Sets `found` to the `wanted` nearest rows with their squared distances, by distance and then by row.
    pub fn nearest(&self, query: &[f32], wanted: usize, found: &mut Neighbours) {
        found.clear();
        found.resize(wanted, (f32::MAX, usize::MAX));
        self.search(0, query, &mut [0.0; MAX_COLS], 0.0, found);
        found.retain(|&(_, row)| row != usize::MAX);
    }

    /// `gaps` are the squared distances to the node's box along each column, and `least` is their sum.
    fn search(&self, node: usize, query: &[f32], gaps: &mut [f32; MAX_COLS], least: f32, found: &mut [(f32, usize)]) {
        let Some(&(col, value)) = self.cuts.get(node) else {
            return self.measure(node - self.cuts.len(), query, found);
        };
        let is_second = query[col] >= value;
        self.search(2 * node + 1 + usize::from(is_second), query, gaps, least, found);
        let before = std::mem::replace(&mut gaps[col], (query[col] - value).powi(2));
        let least = least - before + gaps[col];
        // The margin is for rounding.
        if least * (1.0 - 1e-5) <= found[found.len() - 1].0 {
            self.search(2 * node + 2 - usize::from(is_second), query, gaps, least, found);
        }
        gaps[col] = before;
    }

    fn measure(&self, leaf: usize, query: &[f32], found: &mut [(f32, usize)]) {
        let mut distances = [0.0; LEAF_ROWS];
        for (column, own) in self.values[leaf * self.cols..].iter().zip(query) {
            distances.iter_mut().zip(column).for_each(|(sum, value)| *sum += (value - own) * (value - own));
        }
        let limit = found[found.len() - 1].0;
        let mut near =
            distances.iter().enumerate().fold(0u32, |near, (at, &distance)| near | u32::from(distance <= limit) << at);
        while near != 0 {
            let at = near.trailing_zeros() as usize;
            near &= near - 1;
            let new = (distances[at], self.rows[leaf][at] as usize);
            let mut place = found.len();
            while place > 0 && new < found[place - 1] {
                if place < found.len() {
                    found[place] = found[place - 1];
                }
                place -= 1;
            }
            if let Some(slot) = found.get_mut(place) {
                *slot = new;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sortal_core::Context;

    use super::*;
    use crate::stats::neighbours::sort;

    #[test]
    fn the_nearest_are_those_of_a_plain_search_even_among_ties() {
        let rng = &mut Context::default().rng("points");
        for (cols, levels) in [(1, 1000), (3, 9), (4, 200)] {
            let values = Vec::from_iter((0..2001 * cols).map(|_| rng.random_range(0..levels) as f32));
            let tree = KdTree::new(&values, cols).unwrap();
            for wanted in [1, 7, 40] {
                let query = Vec::from_iter((0..cols).map(|_| rng.random_range(-2..levels + 2) as f32));
                let distance = |row: &[f32]| row.iter().zip(&query).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
                let mut plain = Vec::from_iter(values.chunks(cols).map(distance).zip(0..));
                sort(&mut plain);
                let mut found = Vec::new();
                tree.nearest(&query, wanted, &mut found);
                assert_eq!(found, plain[..wanted]);
            }
        }
    }
}
