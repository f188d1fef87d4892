//! Rows of numbers that were made from others of their class: by adding a little noise, or by
//! interpolation (SMOTE; Chawla et al., 2002). A few rows of each class are examined, and all only if those show it.

use foldhash::HashSet;
use sortal_core::kernels::{Packed, unit_length};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Result, parallel};

use super::Row;
use crate::data::frame::Column;
use crate::stats::Moments;
use crate::stats::neighbours::{Neighbours, leaves, nearest, sort, spread};

const MIN_ROWS: usize = 30;
/// In fewer columns, chance puts rows close together and in line.
const MIN_COLUMNS: usize = 3;
const MAX_COLUMNS: usize = 16;
const EXAMINED: usize = 40;
const NEIGHBOURS: usize = 96;
const LEAF_ROWS: usize = 2048;
/// Copies are this many times nearer to each other than to any other row.
const GAP: f32 = 3.0;
/// By how many radians rounding may have bent a line, the loosest first.
const BENDS: [f32; 3] = [0.05, 0.012, 0.003];

#[derive(Default)]
pub struct Found {
    pub pairs: Vec<(usize, usize)>,
    pub interpolated: Vec<usize>,
}

pub fn find(rows: &[Row], context: &Context) -> Result<Found> {
    let mut classes = vec![Vec::new(); rows.iter().map(|row| row.label as usize + 1).max().unwrap_or(0)];
    rows.iter().enumerate().for_each(|(index, row)| classes[row.label as usize].push(index));
    classes.retain(|class| class.len() >= MIN_ROWS);
    let of_class = |class: &Vec<usize>| {
        context.check()?;
        points(rows, class).map_or(Ok(Found::default()), |points| in_class(&points, context))
    };
    let mut all = Found::default();
    for (class, found) in classes.iter().zip(parallel::try_map(&classes, of_class)?) {
        all.pairs.extend(found.pairs.into_iter().map(|(a, b)| (class[a], class[b])));
        all.interpolated.extend(found.interpolated.into_iter().map(|row| class[row]));
    }
    Ok(all)
}

/// The standardised columns in which most values differ, if there are enough. On a grid of few values, anything lines up.
fn points(rows: &[Row], class: &[usize]) -> Option<Dense<f32>> {
    const SCANNED_COLUMNS: usize = 256;
    let number = |index: usize, column: usize| match rows[index].column(column) {
        Column::Numbers(numbers) => numbers[rows[index].row],
        _ => f64::NAN,
    };
    let sample = spread(class, 200);
    let scaling = |column: usize| {
        let values = || sample.iter().map(|&index| number(index, column)).filter(|value| !value.is_nan());
        let distinct: HashSet<u64> = values().map(f64::to_bits).collect();
        let moments: Moments = values().map(|value| (value, 1.0)).collect();
        (2 * distinct.len() >= sample.len().max(50)).then(|| (column, moments.mean(), moments.variance().sqrt()))
    };
    let width = rows[0].frame.columns.len().min(SCANNED_COLUMNS);
    let columns: Vec<(usize, f64, f64)> = (0..width).filter_map(scaling).take(MAX_COLUMNS).collect();
    if columns.len() < MIN_COLUMNS {
        return None;
    }
    let mut points = Dense::zeros(class.len(), columns.len());
    for (point, &index) in points.iter_rows_mut().zip(class) {
        for (value, &(column, mean, deviation)) in point.iter_mut().zip(&columns) {
            let scaled = (number(index, column) - mean) / deviation;
            *value = if scaled.is_nan() { 0.0 } else { scaled.clamp(-1e3, 1e3) as f32 };
        }
    }
    Some(points)
}

fn in_class(points: &Dense<f32>, context: &Context) -> Result<Found> {
    const ROUNDS: usize = 10;
    let rng = &mut context.rng("near copies");
    let mut found = Found::default();
    let mut rows = Vec::from_iter(0..points.rows());
    let mut examined = examine(points, &rows);
    if let Some(bend) = bend_of_lines(points, &examined) {
        // Each round thins the rows out, so that the next reaches the ends of longer lines.
        for _ in 0..ROUNDS {
            let before = rows.len();
            for leaf in leaves(points, &std::mem::take(&mut rows), LEAF_ROWS, rng) {
                context.check()?;
                let is_between =
                    |(&row, near): (&usize, Neighbours)| lines(points, points.row(row), &near, [bend])[0] > 0;
                let reach = if before <= 4 * NEIGHBOURS { before } else { NEIGHBOURS };
                let verdicts = parallel::map(leaf.iter().zip(nearest(points, &leaf, &leaf, reach)), is_between);
                for (row, is_between) in leaf.into_iter().zip(verdicts) {
                    if is_between { found.interpolated.push(row) } else { rows.push(row) }
                }
            }
            if rows.len() == before {
                break;
            }
        }
        examined = examine(points, &rows);
    }
    // How far from a row its copies reach. Where that is known, copies need no gap of their own.
    let mut reaches: Neighbours =
        examined.iter().filter_map(|(_, near)| copies(near, rows.len()).last().copied()).collect();
    if rows.len() >= MIN_ROWS && 10 * reaches.len() >= if rows.len() < 200 { 4 } else { 3 } * examined.len() {
        sort(&mut reaches);
        let reach = reaches[reaches.len() * 3 / 4].0;
        for _ in 0..if rows.len() > LEAF_ROWS { 3 } else { 1 } {
            for leaf in leaves(points, &rows, LEAF_ROWS, rng) {
                context.check()?;
                for (&row, near) in leaf.iter().zip(nearest(points, &leaf, &leaf, NEIGHBOURS)) {
                    let within =
                        near.partition_point(|&(distance, _)| distance <= reach).max(copies(&near, rows.len()).len());
                    // A few links each are enough to join them all.
                    found.pairs.extend(spread(&near[..within], 4).into_iter().map(|(_, other)| (row, other)));
                }
            }
        }
    }
    Ok(found)
}

fn examine(points: &Dense<f32>, rows: &[usize]) -> Vec<(usize, Neighbours)> {
    let examined = spread(rows, EXAMINED);
    examined.iter().copied().zip(nearest(points, &examined, rows, NEIGHBOURS)).collect()
}

/// The neighbours before the last wide gap in their distances. A good part of the class is a cluster, not copies.
fn copies(near: &Neighbours, class_rows: usize) -> &[(f32, usize)] {
    let reach = near.len().min(class_rows / 6 + 1);
    let gap = near[..reach].windows(2).rposition(|pair| pair[1].0 > GAP * GAP * pair[0].0);
    &near[..gap.map_or(0, |gap| gap + 1)]
}

/// For each of `bends`, how many pairs of its neighbours have the point on the line between them.
fn lines<const N: usize>(points: &Dense<f32>, point: &[f32], near: &Neighbours, bends: [f32; N]) -> [usize; N] {
    let mut directions = Vec::new();
    for &(_, other) in near {
        let mut step: Vec<f32> = points.row(other).iter().zip(point).map(|(to, from)| to - from).collect();
        if step.iter().filter(|&&value| value != 0.0).count() >= MIN_COLUMNS {
            unit_length(&mut step);
            directions.extend(step);
        }
    }
    if directions.is_empty() {
        return [0; N];
    }
    let cosines = Packed::from_columns(&directions, points.cols()).product(&directions);
    bends.map(|bend| cosines.iter().filter(|&&cosine| cosine < bend * bend / 2.0 - 1.0).count() / 2)
}

/// The loosest bend within which many rows lie on lines. By chance, twice the bend would give at least
/// twice the lines; lines that were drawn do not grow so.
fn bend_of_lines(points: &Dense<f32>, examined: &[(usize, Neighbours)]) -> Option<f32> {
    let bends: [f32; 6] = std::array::from_fn(|at| BENDS[at / 2] * (1 + at % 2) as f32);
    let counts: Vec<[usize; 6]> =
        examined.iter().map(|(row, near)| lines(points, points.row(*row), near, bends)).collect();
    let is_drawn = |&at: &usize| {
        // Where a good part of a row's neighbours are in line, the columns only repeat each other.
        let telling =
            || counts.iter().zip(examined).filter(|(own, (_, near))| 16 * own[2 * at + 1] < near.len().pow(2));
        let [lines, looser] = [2 * at, 2 * at + 1].map(|bend| telling().map(|(own, _)| own[bend] as f64).sum::<f64>());
        let rows = telling().filter(|(own, _)| own[2 * at] > 0).count();
        10 * rows >= EXAMINED && 2 * telling().count() > examined.len() && lines > 0.62 * looser + 1.2 * looser.sqrt()
    };
    (0..BENDS.len())
        .find(is_drawn)
        .map(|at| BENDS[at])
        .or_else(|| are_roughly_drawn(points, examined).then_some(2.0 * BENDS[0]))
}

/// Coarse rounding bends lines by all amounts. They still show, since points beside the rows lie on far fewer.
fn are_roughly_drawn(points: &Dense<f32>, examined: &[(usize, Neighbours)]) -> bool {
    /// Rows on a surface lie on more lines than this.
    const MOST_LINES: usize = 20;
    let [mut rows, mut of_rows, mut of_decoys] = [0; 3];
    for (row, near) in examined.iter().filter(|(_, near)| near.len() >= MIN_ROWS) {
        let [from, to] = [near.len() / 4, near.len() / 2].map(|rank| points.row(near[rank].1));
        let decoy: Vec<f32> = (0..points.cols()).map(|at| points.row(*row)[at] + 0.15 * (to[at] - from[at])).collect();
        let [own] = lines(points, points.row(*row), near, [BENDS[0]]);
        rows += usize::from(own > 0);
        of_rows += own;
        of_decoys += lines(points, &decoy, near, [BENDS[0]])[0];
    }
    3 * rows >= EXAMINED && of_rows <= MOST_LINES * rows && of_rows >= 4 * of_decoys + 20
}
