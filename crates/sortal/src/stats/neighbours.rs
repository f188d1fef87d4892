//! Nearest neighbours among points: exactly by matrix products, and roughly in time n log n.

use rand::RngExt;
use sortal_core::kernels::{Packed, dot, squared_distance};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Rng, parallel};

/// Rows with their squared distances, the nearest first.
pub type Neighbours = Vec<(f32, usize)>;

/// The `wanted` smallest distances with their places, in order.
pub fn smallest(distances: &[f32], wanted: usize) -> Neighbours {
    let order = |a: &(f32, usize), b: &(f32, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    const RUN: usize = 32;
    let mut found = Vec::new();
    let mut limit = f32::INFINITY;
    for (block, run) in distances.chunks(RUN).enumerate() {
        // Few runs hold anything, which vector instructions can tell at once.
        if run.iter().fold(false, |any, &distance| any | (distance < limit)) {
            found.extend(run.iter().copied().zip(block * RUN..).filter(|&(distance, _)| distance < limit));
        }
        if found.len() >= 2 * wanted + 16 {
            limit = found.select_nth_unstable_by(wanted - 1, order).1.0;
            found.truncate(wanted);
        }
    }
    found.sort_unstable_by(order);
    found.truncate(wanted);
    found
}

/// Gives `visit` each query with its squared distances to `rows`.
pub fn with_distances<T: Send>(
    points: &Dense<f32>,
    queries: &[usize],
    rows: &[usize],
    visit: impl Fn(usize, &[f32]) -> T + Sync,
) -> Vec<T> {
    const BLOCK_VALUES: usize = 1 << 17;
    let square = |row: usize| dot(points.row(row), points.row(row)) as f32;
    let squares: Vec<f32> = rows.iter().map(|&row| square(row)).collect();
    let packed = Packed::from_columns(points.select(rows).values(), points.cols());
    let of_block = |block: &[usize]| {
        let mut products = packed.product(points.select(block).values());
        let of_query = |(distances, &query): (&mut [f32], &usize)| {
            let own = square(query);
            distances.iter_mut().zip(&squares).for_each(|(value, other)| *value = own + other - 2.0 * *value);
            visit(query, distances)
        };
        products.chunks_exact_mut(rows.len()).zip(block).map(of_query).collect::<Vec<T>>()
    };
    parallel::map(queries.chunks((BLOCK_VALUES / rows.len()).max(8)), of_block).into_iter().flatten().collect()
}

/// For each query, up to `count` others among `rows`.
pub fn nearest(points: &Dense<f32>, queries: &[usize], rows: &[usize], count: usize) -> Vec<Neighbours> {
    with_distances(points, queries, rows, |query, distances| {
        let others = smallest(distances, count + 1).into_iter().map(|(_, at)| rows[at]).filter(|&row| row != query);
        // A product loses the digits of a small distance.
        let mut found: Neighbours =
            others.take(count).map(|row| (squared_distance(points.row(query), points.row(row)) as f32, row)).collect();
        sort(&mut found);
        found
    })
}

/// By the number, and then by the row.
pub fn sort(keyed: &mut [(f32, usize)]) {
    keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
}

/// The leaves of a random projection tree (Dasgupta and Freund, 2008), each of at most `size` rows.
/// Points that are close mostly share a leaf.
pub fn leaves(points: &Dense<f32>, rows: &[usize], size: usize, rng: &mut Rng) -> Vec<Vec<usize>> {
    if rows.len() <= size {
        return vec![rows.into()];
    }
    let [from, to] = [(); 2].map(|()| points.row(rows[rng.random_range(0..rows.len())]));
    let direction: Vec<f32> = to.iter().zip(from).map(|(to, from)| to - from).collect();
    let mut along: Vec<(f32, usize)> = rows.iter().map(|&row| (dot(&direction, points.row(row)) as f32, row)).collect();
    sort(&mut along);
    let sorted: Vec<usize> = along.into_iter().map(|(_, row)| row).collect();
    sorted.chunks(rows.len().div_ceil(2)).flat_map(|half| leaves(points, half, size, rng)).collect()
}

/// Up to `count` of the items, spread evenly over them.
pub fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    (0..count).map(|index| items[index * items.len() / count]).collect()
}

#[cfg(test)]
mod tests {
    use sortal_core::Context;

    use super::*;

    #[test]
    fn the_nearest_are_those_of_a_plain_search_and_twins_mostly_share_a_leaf() {
        let rng = &mut Context::default().rng("points");
        let sources: Vec<f32> = (0..1000 * 6).map(|_| rng.random()).collect();
        let twins = sources.iter().map(|value| value + rng.random_range(0.0..0.001));
        let points = Dense::new(2000, 6, sources.iter().copied().chain(twins).collect());
        let all = Vec::from_iter(0..2000);
        for (query, found) in nearest(&points, &all[..50], &all, 4).into_iter().enumerate() {
            let mut plain: Neighbours =
                (0..2000).map(|row| (squared_distance(points.row(query), points.row(row)) as f32, row)).collect();
            sort(&mut plain);
            assert_eq!(found, plain[1..5]);
        }
        let leaves = leaves(&points, &all, 100, rng);
        let pairs = |leaf: &Vec<usize>| leaf.iter().filter(|&row| leaf.contains(&(row + 1000))).count();
        assert!(leaves.iter().all(|leaf| leaf.len() <= 100) && leaves.iter().map(pairs).sum::<usize>() > 950);
    }
}
