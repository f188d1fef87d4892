//! Exact nearest rows without measuring most of them. A row's sketch is its place along the leading
//! principal components, and its distance from them. Sketches are never further apart than their
//! rows, so a row whose sketch is too far cannot be among the nearest.

use sortal_core::Context;
use sortal_core::kernels::{Packed, add_scaled, dot, squared_distance, vectorized};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::parallel;

use super::reference::{Reference, StoredRows};
use crate::features::Components;
use crate::stats::neighbours::smallest;

const SAMPLE_ROWS: usize = 1500;
/// A sketch has this many times fewer numbers than its row.
const SHRINKING: usize = 10;
/// Measuring one row alone costs about what this many cost in a matrix product.
const ALONE_COST: usize = 25;
/// The share of two rows' squared lengths that rounding could add to their sketches' distance.
const ROUNDING: f32 = 2e-3;

#[derive(Clone)]
pub struct Sketches {
    sketcher: Sketcher,
    reference: Reference,
}

#[derive(Clone)]
struct Sketcher {
    mean: Vec<f32>,
    directions: Packed,
}

impl Sketcher {
    fn sketch(&self, rows: &[f32]) -> Vec<f32> {
        let cols = self.mean.len();
        let mut centred = rows.to_vec();
        centred.chunks_exact_mut(cols).for_each(|row| add_scaled(row, -1.0, &self.mean));
        let along = self.directions.product(&centred);
        let mut sketches = Vec::new();
        for (along, row) in along.chunks_exact(cols / SHRINKING).zip(centred.chunks_exact(cols)) {
            sketches.extend(along);
            sketches.push((dot(row, row) - dot(along, along)).max(0.0).sqrt() as f32);
        }
        sketches
    }
}

impl Sketches {
    /// `None` unless the rows are dense, many and wide, and most of their variance lies along few directions.
    pub fn new(rows: &StoredRows) -> Option<Self> {
        let values = rows.dense()?;
        let count = rows.rows();
        let cols =
            Some(values.len() / count).filter(|&cols| (200..=5000).contains(&cols) && count >= 4 * SAMPLE_ROWS)?;
        let sample: Vec<f32> = values.chunks_exact(cols).step_by(count / SAMPLE_ROWS).flatten().copied().collect();
        let sample = Matrix::Dense(Dense::new(sample.len() / cols, cols, sample));
        let Components { mean, directions, total } =
            Components::fit_roughly(&sample, cols / SHRINKING, &Context::default()).ok()?;
        Some(()).filter(|()| directions.iter().map(|(_, sum)| sum).sum::<f64>() > 0.75 * total)?;
        let directions: Vec<f32> =
            directions.iter().flat_map(|(direction, _)| direction).map(|&value| value as f32).collect();
        let sketcher = Sketcher {
            mean: mean.iter().map(|&value| value as f32).collect(),
            directions: Packed::from_columns(&directions, cols),
        };
        let sketches = parallel::map(values.chunks(96 * cols), |block| sketcher.sketch(block)).concat();
        Some(Self {
            sketcher,
            reference: Reference::new(&Matrix::Dense(Dense::new(count, cols / SHRINKING + 1, sketches))),
        })
    }

    /// For each query: its `wanted` nearest rows with their squared distances, or `None` if sketches rule out too few.
    pub fn nearest(
        &self,
        rows: &StoredRows,
        queries: &Dense<f32>,
        wanted: usize,
        bounds: &mut Vec<f32>,
    ) -> Vec<Option<Vec<(f32, usize)>>> {
        let sketches = self.sketcher.sketch(queries.values());
        let count = queries.iter_rows().len();
        let sketches = Dense::new(count, sketches.len() / count, sketches);
        self.reference.products(&Matrix::Dense(sketches.clone()), &Vec::from_iter(0..count), bounds);
        let of_query = |((query, sketch), bounds): ((&[f32], &[f32]), &mut [f32])| {
            let own = dot(sketch, sketch) as f32;
            let pairs = bounds.iter_mut().zip(&self.reference.squares);
            vectorized(
                #[inline(always)]
                || pairs.for_each(|(bound, other)| *bound = (own + other) * (1.0 - ROUNDING) - 2.0 * *bound),
            );
            let measure = |row: usize| (squared_distance(query, rows.row(row).0) as f32, row);
            let order = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            let mut nearest: Vec<(f32, usize)> =
                smallest(bounds, 3 * wanted).into_iter().map(|(_, row)| measure(row)).collect();
            nearest.iter().for_each(|&(_, row)| bounds[row] = f32::INFINITY);
            nearest.sort_by(order);
            nearest.truncate(wanted);
            let limit = nearest.get(wanted - 1)?.0;
            let mut open = Vec::new();
            for (block, bounds) in bounds
                .chunks(32)
                .enumerate()
                .filter(|(_, run)| run.iter().fold(false, |any, &bound| any | (bound <= limit)))
            {
                open.extend(bounds.iter().copied().zip(32 * block..).filter(|&(bound, _)| bound <= limit));
            }
            Some(()).filter(|()| open.len() * ALONE_COST < bounds.len())?;
            open.sort_unstable_by(order);
            for (bound, row) in open {
                if bound > nearest[wanted - 1].0 {
                    break;
                }
                let found = measure(row);
                nearest.insert(nearest.partition_point(|other| order(other, &found).is_lt()), found);
                nearest.truncate(wanted);
            }
            Some(nearest)
        };
        queries.iter_rows().zip(sketches.iter_rows()).zip(bounds.chunks_exact_mut(rows.rows())).map(of_query).collect()
    }
}

#[cfg(test)]
mod tests {
    use sortal_core::normal;

    use super::*;

    #[test]
    fn the_nearest_rows_are_those_of_a_plain_search() {
        let rng = &mut Context::default().rng("rows");
        let cols = 200;
        let mut draw = |rows: usize| {
            Dense::new(
                rows,
                cols,
                (0..rows * cols)
                    .map(|place| 5.0 + normal(rng) * 0.7f32.powi((place % cols) as i32).max(0.02))
                    .collect(),
            )
        };
        let mut rows = draw(6000);
        let queries = draw(40);
        rows.extend(&queries.select(&[0, 0]));
        let stored = StoredRows::new(Matrix::Dense(rows.clone()));
        let found = Sketches::new(&stored).unwrap().nearest(&stored, &queries, 5, &mut Vec::new());
        assert!(found.iter().flatten().count() > 30);
        for (query, found) in queries.iter_rows().zip(found) {
            let all: Vec<f32> = rows.iter_rows().map(|row| squared_distance(query, row) as f32).collect();
            found.into_iter().for_each(|found| assert_eq!(found, smallest(&all, 5)));
        }
    }
}
