//! Pictures that were mirrored, turned, cropped, recoloured or saved again. Descriptions that such
//! changes hardly move give each picture a few candidates, which are then laid over it.

use std::f32::consts::PI;
use std::sync::OnceLock;

use sortal_core::kernels::{Packed, dot, transposed, unit_length};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Result, parallel};

use super::Row;
use super::alignment::{Pyramid, Windows, whole_mismatch};
use crate::data::frame::Column;
use crate::data::miniature::{Miniature, SIDE};
use crate::stats::neighbours::{self, Neighbours, leaves, nearest, spread};

/// From each description.
const CANDIDATES: usize = 64;
const LEAF_PICTURES: usize = 1024;
/// Whole pictures that differ by less than this are copies, whatever else looks like them.
const SAME: f32 = 0.002;
/// Aligned pictures may be copies if they differ by less than this, and `GAP` times less than the next look-alike.
const ALIKE: f32 = 0.2;
/// The same where copies are few, so that chance explains as many; or where pictures look alike by nature, as digits do.
const VERY_ALIKE: f32 = 0.05;
const GAP: f32 = 3.0;
/// The share of pictures with a copy that shows that they were augmented.
const COMMON: f64 = 0.1;
/// Aligning costs more than designed features do, so without a network this many decide whether it is worthwhile.
const EXAMINED: usize = 60;
const ALWAYS_ALIGNED: usize = 120;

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
    let closest = candidates(&spectra, &all, 2, context);
    let same = |&index: &usize| {
        let close = closest[index].iter().filter(|&&(distance, _)| distance < 4.0 * SAME);
        let same = close.filter(|&&(_, other)| whole_mismatch(miniatures[index], miniatures[other]) < SAME);
        same.map(|&(_, other)| (index, other)).collect::<Vec<_>>()
    };
    let mut pairs = parallel::map(&all, same).concat();

    let colours = stacked(miniatures.iter().map(|miniature| miniature.colours.map(f32::from).into()));
    let descriptions = Vec::from_iter([spectra, colours].into_iter().chain(embeddings(rows)));
    let aligner =
        Aligner { templates: Vec::from_iter(miniatures.iter().map(|_| OnceLock::new())), miniatures, context };
    if descriptions.len() == 2 && all.len() > ALWAYS_ALIGNED {
        let examined = spread(&all, EXAMINED);
        let lists = Vec::from_iter(descriptions.iter().map(|points| nearest(points, &examined, &all, CANDIDATES)));
        let with_copies = aligner.copies(&examined, &lists)?.iter().filter(|own| !own.is_empty()).count();
        if (with_copies as f64) < COMMON * EXAMINED as f64 {
            return Ok(pairs);
        }
    }
    let lists = Vec::from_iter(descriptions.iter().map(|points| candidates(points, &all, CANDIDATES, context)));
    for (index, copies) in aligner.copies(&Vec::from_iter(0..rows.len()), &lists)?.into_iter().enumerate() {
        let is_believable =
            |&(mismatch, other): &(f32, usize)| mismatch < VERY_ALIKE || rows[other].label == rows[index].label;
        pairs.extend(copies.into_iter().filter(is_believable).map(|(_, other)| (index, other)));
    }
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
        |row: &Row| if let Column::Vectors(all) = row.column(column) { all.last(row.row).into() } else { vec![0.0] };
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
fn candidates(points: &Dense<f32>, rows: &[usize], count: usize, context: &Context) -> Vec<Neighbours> {
    let rng = &mut context.rng("near copies");
    let mut lists = vec![Vec::new(); points.rows()];
    for _ in 0..if rows.len() > LEAF_PICTURES { 3 } else { 1 } {
        for leaf in leaves(points, rows, LEAF_PICTURES, rng) {
            for (&row, near) in leaf.iter().zip(nearest(points, &leaf, &leaf, count)) {
                let list = &mut lists[row];
                list.extend(near);
                neighbours::sort(list);
                list.dedup();
                list.truncate(count);
            }
        }
    }
    lists
}

struct Aligner<'a> {
    miniatures: Vec<&'a Miniature>,
    templates: Vec<OnceLock<Vec<f32>>>,
    context: &'a Context,
}

impl Aligner<'_> {
    /// For each picture, those of its candidates that fit it clearly better than the rest do. Each list has an entry for each picture.
    fn copies(&self, pictures: &[usize], lists: &[Vec<Neighbours>]) -> Result<Vec<Neighbours>> {
        let mut fits = parallel::try_map(pictures.iter().enumerate(), |(place, &index)| {
            self.context.check()?;
            Ok(self.mismatches(index, lists.iter().flat_map(|lists| &lists[place]).map(|&(_, other)| other).collect()))
        })?;
        let before_gap = |own: &Neighbours, limit: f32| {
            own.windows(2)
                .rposition(|pair| pair[0].0 < limit && pair[1].0 > GAP * pair[0].0.max(SAME))
                .map_or(0, |gap| gap + 1)
        };
        let has_look_alike =
            |own: &&Neighbours| own.get(before_gap(own, ALIKE)).is_some_and(|&(mismatch, _)| mismatch < 1.5 * ALIKE);
        let share = |holds: &dyn Fn(&&Neighbours) -> bool| fits.iter().filter(holds).count() as f64 / fits.len() as f64;
        let are_common = share(&|own| before_gap(own, ALIKE) > 0) >= COMMON;
        let limit = if are_common && share(&has_look_alike) <= 0.2 { ALIKE } else { VERY_ALIKE };
        fits.iter_mut().for_each(|own| own.truncate(before_gap(own, limit)));
        Ok(fits)
    }

    /// Of the most promising `others`, the least first.
    fn mismatches(&self, index: usize, mut others: Vec<usize>) -> Neighbours {
        /// Windows of copies correlate at least this well.
        const PROMISING: f32 = 0.8;
        const MAX_ALIGNED: usize = 20;
        const PATIENCE: usize = 3;
        others.sort_unstable();
        others.dedup();
        let picture = Pyramid::new(self.miniatures[index]);
        let windows = Windows::new(&picture);
        let start = |&other: &usize| {
            windows.starts(self.templates[other].get_or_init(|| Pyramid::new(self.miniatures[other]).templates()))
        };
        let starts: Vec<_> = others.iter().map(start).collect();
        let mut order: Neighbours =
            starts.iter().enumerate().map(|(place, start)| (-start[0].correlation, place)).collect();
        neighbours::sort(&mut order);

        let mut mismatches: Neighbours = Vec::new();
        let mut misses = 0;
        for (_, place) in order.into_iter().take(MAX_ALIGNED) {
            let other = Pyramid::new(self.miniatures[others[place]]);
            let promising = starts[place].iter().filter(|start| start.correlation >= PROMISING);
            let mismatch = promising.map(|start| windows.mismatch(&other, start)).fold(1.0, f32::min);
            mismatches.push((mismatch, others[place]));
            misses += usize::from(mismatch > ALIKE);
            if misses > PATIENCE {
                break;
            }
        }
        neighbours::sort(&mut mismatches);
        mismatches
    }
}
