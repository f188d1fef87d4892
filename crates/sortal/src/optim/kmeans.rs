//! Centres that make the sum of squared distances from rows to their nearest centre small:
//! Lloyd's algorithm from a k-means++ start (Arthur and Vassilvitskii, 2007).

use rand::RngExt;
use sortal_core::Rng;
use sortal_core::kernels::{Packed, add_scaled, dot, vectorized};
use sortal_core::matrix::{Dense, Design};
use sortal_core::parallel;

const BLOCK_ROWS: usize = 192;

/// Centres, ready to be searched.
#[derive(Clone)]
pub struct Centres {
    packed: Packed,
    squares: Vec<f32>,
    cols: usize,
}

impl Centres {
    /// From centres of `cols` values that lie end to end.
    pub fn new(values: &[f32], cols: usize) -> Self {
        Self {
            packed: Packed::from_columns(values, cols),
            squares: values.chunks_exact(cols).map(|centre| dot(centre, centre) as f32).collect(),
            cols,
        }
    }

    /// For rows that lie end to end: the nearest centre, and the squared distance to it.
    pub fn nearest(&self, rows: &[f32]) -> Vec<(usize, f32)> {
        const LANES: usize = 16;
        let mut products = self.packed.product(rows);
        let mut nearest = Vec::with_capacity(rows.len() / self.cols);
        for (distances, row) in products.chunks_exact_mut(self.squares.len()).zip(rows.chunks_exact(self.cols)) {
            let (centre, distance) = vectorized(
                #[inline(always)]
                || {
                    let lower = |low: f32, next: f32| if next < low { next } else { low };
                    distances.iter_mut().zip(&self.squares).for_each(|(own, square)| *own = square - 2.0 * *own);
                    let (runs, rest) = distances.as_chunks::<LANES>();
                    let mut lanes = [f32::INFINITY; LANES];
                    for run in runs {
                        for lane in 0..LANES {
                            lanes[lane] = lower(lanes[lane], run[lane]);
                        }
                    }
                    let least = lanes.iter().chain(rest).copied().fold(f32::INFINITY, lower);
                    let skipped = LANES * runs.iter().take_while(|run| !run.contains(&least)).count();
                    (distances[skipped..].iter().position(|&own| own == least).map_or(0, |at| skipped + at), least)
                },
            );
            nearest.push((centre, (distance + dot(row, row) as f32).max(0.0)));
        }
        nearest
    }

    pub fn par_nearest(&self, rows: &[f32]) -> Vec<(usize, f32)> {
        parallel::map(rows.chunks(BLOCK_ROWS * self.cols), |block| self.nearest(block)).concat()
    }
}

/// At most `count` centres; fewer if there are fewer distinct rows.
pub fn centres(x: &Dense<f32>, count: usize, max_rounds: usize, rng: &mut Rng) -> Dense<f32> {
    let mut centres = x.select(&seeds(x, count, rng));
    let mut before = f64::INFINITY;
    for _ in 0..max_rounds {
        let nearest = Centres::new(centres.values(), x.cols()).par_nearest(x.values());
        let spread: f64 = nearest.iter().map(|&(_, distance)| f64::from(distance)).sum();
        if spread >= 0.998 * std::mem::replace(&mut before, spread) {
            break;
        }
        let mut sizes = vec![0.0f32; centres.rows()];
        nearest.iter().for_each(|&(centre, _)| sizes[centre] += 1.0);
        centres.iter_rows_mut().zip(&sizes).filter(|&(_, &size)| size > 0.0).for_each(|(centre, _)| centre.fill(0.0));
        nearest.iter().zip(x.iter_rows()).for_each(|(&(centre, _), row)| add_scaled(centres.row_mut(centre), 1.0, row));
        for (centre, size) in centres.iter_rows_mut().zip(sizes) {
            centre.iter_mut().for_each(|sum| *sum /= size.max(1.0));
        }
    }
    centres
}

/// Rows drawn in proportion to their squared distance from those drawn before. Many are drawn
/// several at a time, so that the distances come from matrix products.
fn seeds(x: &Dense<f32>, count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut seeds = vec![rng.random_range(0..x.rows())];
    let mut distances = vec![f64::INFINITY; x.rows()];
    let mut measured = 0;
    while seeds.len() < count && measured < seeds.len() {
        let nearest = Centres::new(x.select(&seeds[measured..]).values(), x.cols()).par_nearest(x.values());
        distances.iter_mut().zip(nearest).for_each(|(distance, (_, new))| *distance = distance.min(new.into()));
        seeds[measured..].iter().for_each(|&seed| distances[seed] = 0.0);
        measured = seeds.len();
        let ends: Vec<f64> =
            distances.iter().scan(0.0, |sum, distance| Some(*sum + distance).inspect(|end| *sum = *end)).collect();
        for _ in 0..measured.div_ceil(8).min(count - measured) {
            let spot = rng.random::<f64>() * ends[ends.len() - 1];
            let row = ends.partition_point(|&end| end <= spot);
            seeds.extend(Some(row).filter(|row| *row < x.rows() && !seeds[measured..].contains(row)));
        }
    }
    seeds
}

#[cfg(test)]
mod tests {
    use sortal_core::Context;

    use super::*;

    #[test]
    fn it_finds_the_means_of_distant_clusters() {
        let x = Dense::new(6, 1, vec![0.0, 2.0, 100.0, 104.0, -50.0, -52.0]);
        let mut found = centres(&x, 3, 10, &mut Context::default().rng("test")).into_values();
        found.sort_by(f32::total_cmp);
        assert_eq!(found, [-51.0, 1.0, 102.0]);
        assert_eq!(
            centres(&Dense::new(3, 1, vec![7.0; 3]), 3, 10, &mut Context::default().rng("test")).values(),
            [7.0]
        );
    }
}
