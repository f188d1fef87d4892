//! Lays one miniature over another that may be mirrored, turned, cropped or recoloured. A search among
//! windows gives a start, and Lucas and Kanade's method (1981) refines the affine map.

use sortal_core::kernels::{Packed, dot, unit_length};

use crate::data::miniature::{Miniature, SIDE};

/// The side of the grid on which windows are compared.
const GRID: usize = 8;
/// The half side of the template, where that of a whole picture is 1.
const TEMPLATE: f32 = 0.6;
/// Turned pictures have empty corners, so only a disc is compared.
const DISC: f32 = 0.94;

/// Takes (x, y) to (m₀x + m₁y + m₂, m₃x + m₄y + m₅). A picture spans −1 to 1.
type Affine = [f32; 6];

fn apply(map: &Affine, [x, y]: [f32; 2]) -> [f32; 2] {
    [map[0] * x + map[1] * y + map[2], map[3] * x + map[4] * y + map[5]]
}

/// One of the eight ways to mirror and turn a square.
fn symmetry(index: usize) -> Affine {
    let [x, y] = [1, 2].map(|bit| if index & bit == 0 { 1.0 } else { -1.0 });
    if index & 4 == 0 { [x, 0.0, 0.0, 0.0, y, 0.0] } else { [0.0, x, 0.0, y, 0.0, 0.0] }
}

/// The centres of the cells of a square grid.
fn grid(side: usize) -> impl Iterator<Item = [f32; 2]> {
    (0..side * side).map(move |cell| [cell % side, cell / side].map(|at| (2 * at + 1) as f32 / side as f32 - 1.0))
}

struct Plane(Vec<f32>);

impl Plane {
    /// By bilinear interpolation; beyond the edge, that of the edge.
    fn at(&self, point: [f32; 2]) -> f32 {
        let [x, y] = point.map(|at| ((at + 1.0) * SIDE as f32 / 2.0 - 0.5).clamp(0.0, SIDE as f32 - 1.001));
        let corner = y as usize * SIDE + x as usize;
        let along = |start: usize| self.0[start] + (x - (x as usize) as f32) * (self.0[start + 1] - self.0[start]);
        along(corner) + (y - (y as usize) as f32) * (along(corner + SIDE) - along(corner))
    }

    /// A binomial filter, `passes` times.
    fn blurred(&self, passes: usize) -> Self {
        let mut values = self.0.clone();
        // Each half of a pass blurs the rows and transposes.
        for _ in 0..2 * passes {
            let before = values.clone();
            for (y, row) in before.chunks_exact(SIDE).enumerate() {
                for x in 0..SIDE {
                    values[x * SIDE + y] = (row[x.saturating_sub(1)] + 2.0 * row[x] + row[(x + 1).min(SIDE - 1)]) / 4.0;
                }
            }
        }
        Self(values)
    }

    /// Its values on the grid under a map, with mean 0 and length 1.
    fn window(&self, map: &Affine) -> Vec<f32> {
        standardised(grid(GRID).map(|point| self.at(apply(map, point))).collect())
    }
}

fn standardised(mut values: Vec<f32>) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    values.iter_mut().for_each(|value| *value -= mean);
    unit_length(&mut values);
    values
}

/// A miniature at two degrees of blur.
pub struct Pyramid {
    coarse: Plane,
    fine: Plane,
}

impl Pyramid {
    pub fn new(miniature: &Miniature) -> Self {
        let plane = Plane(miniature.grey.iter().map(|&value| value.into()).collect());
        let fine = plane.blurred(1);
        let coarse = fine.blurred(2);
        Self { coarse, fine }
    }

    /// What blurring takes away. Different pictures may agree in their broad shapes, but not in this.
    /// A picture that is enlarged against the other, by this factor in area, is blurred as much more.
    fn detail(&self, enlargement: f32) -> Plane {
        let [fine, coarse] = [(&self.fine, 1.6), (&self.coarse, 3.6)]
            .map(|(plane, passes)| plane.blurred((passes * (enlargement - 1.0)).round() as usize));
        // One strong edge must not decide alone.
        let compressed = |detail: f32| detail / (detail.abs() + 2.0).sqrt();
        Plane(fine.0.iter().zip(&coarse.0).map(|(fine, coarse)| compressed(fine - coarse)).collect())
    }

    /// Its middle in each of the eight symmetries, end to end.
    pub fn templates(&self) -> Vec<f32> {
        (0..8).flat_map(|index| self.coarse.window(&symmetry(index).map(|entry| entry * TEMPLATE))).collect()
    }
}

/// Where to begin aligning: a map from another picture to this one, and how well it does.
pub struct Start {
    pub correlation: f32,
    map: Affine,
}

/// Windows of one picture at several sizes, places and angles.
pub struct Windows<'a> {
    picture: &'a Pyramid,
    maps: Vec<Affine>,
    packed: Packed,
}

impl<'a> Windows<'a> {
    pub fn new(picture: &'a Pyramid) -> Self {
        let mut maps = Vec::new();
        for (scale, steps, angles) in [(0.66, 3, 0), (0.8, 2, 1), (1.0, 1, 2), (1.22, 1, 0), (1.42, 2, 0)] {
            for angle in -angles..=angles {
                let (sine, cosine) = (0.3 * angle as f32).sin_cos();
                let [along, across] = [cosine, sine].map(|entry| entry * scale * TEMPLATE);
                let steps = if angle == 0 { steps } else { 1 };
                for [x, y] in (-steps..=steps).flat_map(|x| (-steps..=steps).map(move |y| [x as f32, y as f32])) {
                    maps.push([along, -across, 0.12 * x, across, along, 0.12 * y]);
                }
            }
        }
        let windows: Vec<f32> = maps.iter().flat_map(|map| picture.coarse.window(map)).collect();
        Self { picture, maps, packed: Packed::from_columns(&windows, GRID * GRID) }
    }

    /// The windows that correlate best with another picture's templates: one for each symmetry that does about as well as any.
    pub fn starts(&self, templates: &[f32]) -> Vec<Start> {
        /// A shirt looks much the same in a mirror, so only its detail can tell.
        const MARGIN: f32 = 0.08;
        let correlations = self.packed.product(templates);
        let of_symmetry = |(index, own): (usize, &[f32])| {
            let correlation = own.iter().copied().fold(-1.0, f32::max);
            let [a, b, x, c, d, y] = self.maps[own.iter().position(|&it| it == correlation).unwrap_or(0)];
            // The inverse of a symmetry is its transpose.
            let [p, q, _, r, s, _] = symmetry(index).map(|entry| entry / TEMPLATE);
            Start { correlation, map: [a * p + b * q, a * r + b * s, x, c * p + d * q, c * r + d * s, y] }
        };
        let mut starts: Vec<Start> = correlations.chunks(self.maps.len()).enumerate().map(of_symmetry).collect();
        starts.sort_unstable_by(|a, b| b.correlation.total_cmp(&a.correlation));
        starts.truncate(if starts[1].correlation > starts[0].correlation - MARGIN { 2 } else { 1 });
        starts
    }

    /// One less the correlation of the two pictures' detail, once the map has been refined.
    pub fn mismatch(&self, other: &Pyramid, &Start { mut map, .. }: &Start) -> f32 {
        let own = self.picture;
        for (planes, side, steps) in [([&other.coarse, &own.coarse], 12, 4), ([&other.fine, &own.fine], 20, 3)] {
            (0..steps).for_each(|_| refine(planes, side, &mut map));
        }
        let points = overlap(&map, SIDE);
        let area = (map[0] * map[4] - map[1] * map[3]).abs();
        if 4 * points.len() < SIDE * SIDE || !(0.3..3.0).contains(&area) {
            return 1.0;
        }
        let [a, b] = aligned([&other.detail(area.recip()), &own.detail(area)], &points, &map);
        1.0 - dot(&a, &b) as f32
    }
}

fn overlap(map: &Affine, side: usize) -> Vec<[f32; 2]> {
    let is_inside = |[x, y]: [f32; 2]| x * x + y * y < DISC * DISC;
    grid(side).filter(|&point| is_inside(point) && is_inside(apply(map, point))).collect()
}

fn aligned([from, to]: [&Plane; 2], points: &[[f32; 2]], map: &Affine) -> [Vec<f32>; 2] {
    let moved = points.iter().map(|&point| to.at(apply(map, point)));
    [points.iter().map(|&point| from.at(point)).collect(), moved.collect()].map(standardised)
}

/// One Gauss-Newton step towards the map under which the planes correlate best.
fn refine([from, to]: [&Plane; 2], side: usize, map: &mut Affine) {
    const STEP: f32 = 1.0 / SIDE as f32;
    let points = overlap(map, side);
    let [fixed, moved] = aligned([from, to], &points, map);
    let raw: Vec<f32> = points.iter().map(|&point| to.at(apply(map, point))).collect();
    let length = dot(&raw, &moved) as f32;
    // The normal equations, with their right side as a seventh column.
    let mut system = [[0.0f32; 7]; 6];
    for (index, &[x, y]) in points.iter().enumerate() {
        let [u, v] = apply(map, [x, y]);
        let [du, dv] = [[u + STEP, v], [u, v + STEP]].map(|next| (to.at(next) - raw[index]) / (STEP * length));
        let terms = [du * x, du * y, du, dv * x, dv * y, dv, fixed[index] - moved[index]];
        for (equation, factor) in system.iter_mut().zip(terms) {
            equation.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
    }
    // A plain picture determines nothing, so the steps are damped. Gauss-Seidel sweeps suffice for six numbers.
    let mut step = [0.0f32; 6];
    for index in (0..6).cycle().take(6 * 10) {
        let equation = system[index];
        let rest: f32 = (0..6).filter(|&other| other != index).map(|other| equation[other] * step[other]).sum();
        step[index] = (equation[6] - rest) / (equation[index] + 0.02);
    }
    if step.iter().all(|change| change.is_finite()) {
        map.iter_mut().zip(step).for_each(|(entry, change)| *entry += change);
    }
}

/// One less the best correlation of two whole miniatures, of which one may be mirrored or turned by right angles.
pub fn whole_mismatch(a: &Miniature, b: &Miniature) -> f32 {
    let [a, b] = [a, b].map(|miniature| standardised(miniature.grey.iter().map(|&value| value.into()).collect()));
    let correlation = |index: usize| {
        let place = |at: usize, bit: usize| if index & bit == 0 { at } else { SIDE - 1 - at };
        let [across, down] = if index & 4 == 0 { [1, SIDE] } else { [SIDE, 1] };
        let product =
            |(cell, value): (usize, &f32)| value * b[across * place(cell % SIDE, 1) + down * place(cell / SIDE, 2)];
        a.iter().enumerate().map(product).sum::<f32>()
    };
    1.0 - (0..8).map(correlation).fold(0.0, f32::max)
}
