//! Pictures that were mirrored, turned, cropped, recoloured or saved again. Descriptions that such
//! changes hardly move give each picture a few candidates, which are then laid over it.

use std::f32::consts::PI;

use sortal_core::kernels::{Packed, dot, transposed, unit_length};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Result, parallel};

use super::Row;
use super::alignment::{Pyramid, Windows, whole_mismatch};
use crate::data::frame::Column;
use crate::data::miniature::{Miniature, SIDE};
use crate::stats::neighbours::{self, Neighbours, leaves, nearest, spread};

/// From each description.
const CANDIDATES: usize = 8;
const LEAF_PICTURES: usize = 1024;
/// Whole pictures that differ by less than this are copies, whatever else looks like them.
const SAME: f32 = 0.002;
/// Aligned pictures may be copies if they differ by less than this, and `GAP` times less than the next look-alike.
const ALIKE: f32 = 0.2;
const GAP: f32 = 3.0;
/// Aligning costs more than designed features do, so without a network this many decide whether it is worthwhile.
const EXAMINED: usize = 100;

/// The name that Roboflow's exports give to all changed copies of a picture.
pub fn source_name(place: &str) -> Option<&str> {
    let (source, rest) = place.rsplit_once(".rf.")?;
    let (hash, _) = rest.split_once('.')?;
    (hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(source)
}

pub fn pairs(rows: &[Row], context: &Context) -> Result<Vec<(usize, usize)>> {
    let miniatures: Option<Vec<&Miniature>> =
        rows.iter().map(|row| row.frame.miniatures.as_ref()?.rows[row.row].as_ref()).collect();
    let Some(miniatures) = miniatures.filter(|all| all.len() > 1) else { return Ok(Vec::new()) };
    let spectra = spectra(&miniatures);
    // In a nearly plain picture the miniature says too little.
    let all: Vec<usize> = (0..rows.len()).filter(|&index| spectra.row(index).iter().any(|&it| it != 0.0)).collect();
    if all.len() < 2 {
        return Ok(Vec::new());
    }
    let by_spectrum = candidates(&spectra, &all, context);
    let same = |&index: &usize| {
        let close = by_spectrum[index].iter().take(2).filter(|&&(distance, _)| distance < 4.0 * SAME);
        let same = close.filter(|&&(_, other)| whole_mismatch(miniatures[index], miniatures[other]) < SAME);
        same.map(|&(_, other)| (index, other)).collect::<Vec<_>>()
    };
    let mut pairs = parallel::map(&all, same).concat();

    let colours = stacked(miniatures.iter().map(|miniature| miniature.colours.map(f32::from).into()));
    let embeddings = embeddings(rows);
    let aligned = |pictures: &[usize], lists: &[&Vec<Neighbours>]| {
        parallel::try_map(pictures.iter().enumerate(), |(place, &index)| {
            context.check()?;
            let others = lists.iter().flat_map(|lists| &lists[place]).map(|&(_, other)| other);
            Ok(copies_among(index, others.collect(), &miniatures))
        })
    };
    if embeddings.is_none() && all.len() > 2 * EXAMINED {
        let examined = spread(&all, EXAMINED);
        let lists = [&spectra, &colours].map(|points| nearest(points, &examined, &all, CANDIDATES));
        if 10 * aligned(&examined, &lists.each_ref())?.iter().filter(|found| !found.is_empty()).count() < EXAMINED {
            return Ok(pairs);
        }
    }
    let mut lists = vec![by_spectrum];
    lists.extend([Some(colours), embeddings].iter().flatten().map(|points| candidates(points, &all, context)));
    pairs.extend(aligned(&Vec::from_iter(0..rows.len()), &Vec::from_iter(&lists))?.concat());
    Ok(pairs)
}

fn stacked(rows: impl ExactSizeIterator<Item = Vec<f32>>) -> Dense<f32> {
    let count = rows.len();
    let values: Vec<f32> = rows.flatten().collect();
    Dense::new(count, values.len() / count, values)
}

fn embeddings(rows: &[Row]) -> Option<Dense<f32>> {
    let frame = rows[0].frame;
    frame.miniatures.as_ref().filter(|miniatures| miniatures.are_embedded)?;
    let column = frame.columns.iter().position(Column::describes_pictures)?;
    let vector =
        |row: &Row| if let Column::Vectors(all) = row.column(column) { all.row(row.row).into() } else { vec![0.0] };
    Some(stacked(rows.iter().map(vector)))
}

/// The sizes of each picture's lowest cosine waves, which mirroring keeps and turning transposes. All 0 if it is nearly plain.
fn spectra(miniatures: &[&Miniature]) -> Dense<f32> {
    const WAVES: usize = 8;
    const LEAST_CONTRAST: f64 = 3.0;
    let wave = |place: usize| (PI * (place / SIDE) as f32 * ((place % SIDE) as f32 + 0.5) / SIDE as f32).cos();
    let waves = Packed::from_columns(&Vec::from_iter((0..WAVES * SIDE).map(wave)), SIDE);
    let spectrum = |miniature: &&Miniature| {
        let mean = miniature.grey.iter().map(|&value| f32::from(value)).sum::<f32>() / (SIDE * SIDE) as f32;
        let centred: Vec<f32> = miniature.grey.iter().map(|&value| f32::from(value) - mean).collect();
        let amounts = waves.product(&transposed(&waves.product(&centred), WAVES));
        let mut sizes = Vec::new();
        for (u, v) in (1..WAVES).flat_map(|u| (0..=u).map(move |v| (u, v))) {
            let [one, other] = [u * WAVES + v, v * WAVES + u].map(|at| amounts[at].abs() * ((u + v) as f32).sqrt());
            sizes.extend([one.max(other), one.min(other)]);
        }
        if dot(&centred, &centred).sqrt() < LEAST_CONTRAST * SIDE as f64 {
            sizes.fill(0.0)
        } else {
            unit_length(&mut sizes)
        }
        sizes
    };
    stacked(parallel::map(miniatures, spectrum).into_iter())
}

/// For each of all points, its nearest among `rows`, if it is one of them.
fn candidates(points: &Dense<f32>, rows: &[usize], context: &Context) -> Vec<Neighbours> {
    let rng = &mut context.rng("near copies");
    let mut lists = vec![Vec::new(); points.rows()];
    for _ in 0..if rows.len() > LEAF_PICTURES { 3 } else { 1 } {
        for leaf in leaves(points, rows, LEAF_PICTURES, rng) {
            for (&row, near) in leaf.iter().zip(nearest(points, &leaf, &leaf, CANDIDATES)) {
                let list = &mut lists[row];
                list.extend(near);
                neighbours::sort(list);
                list.dedup();
                list.truncate(CANDIDATES);
            }
        }
    }
    lists
}

/// Those of `others` that fit a picture clearly better than the rest do.
fn copies_among(index: usize, mut others: Vec<usize>, miniatures: &[&Miniature]) -> Vec<(usize, usize)> {
    /// Windows of copies correlate at least this well.
    const PROMISING: f32 = 0.8;
    const PATIENCE: usize = 2;
    others.sort_unstable();
    others.dedup();
    let picture = Pyramid::new(miniatures[index]);
    let windows = Windows::new(&picture);
    let pyramids: Vec<Pyramid> = others.iter().map(|&other| Pyramid::new(miniatures[other])).collect();
    let starts: Vec<_> = pyramids.iter().map(|other| windows.best(&other.templates())).collect();
    let mut order: Neighbours = starts.iter().enumerate().map(|(place, start)| (-start.0, place)).collect();
    neighbours::sort(&mut order);

    let mut mismatches: Neighbours = Vec::new();
    let mut misses = 0;
    for (_, place) in order {
        let (correlation, map) = starts[place];
        let mismatch = if correlation < PROMISING { 1.0 } else { windows.mismatch(&pyramids[place], map) };
        mismatches.push((mismatch, others[place]));
        misses += usize::from(mismatch > ALIKE);
        if misses > PATIENCE {
            break;
        }
    }
    neighbours::sort(&mut mismatches);
    let gap = mismatches.windows(2).rposition(|pair| pair[0].0 < ALIKE && pair[1].0 > GAP * pair[0].0.max(SAME));
    mismatches[..gap.map_or(0, |gap| gap + 1)].iter().map(|&(_, other)| (index, other)).collect()
}
