//! A 3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016). Tiles of 6×6 inputs and the
//! weights are moved into a space where 36 products give 4×4 outputs, in place of 144:
//!
//! ```text
//! Y = Aᵀ [ (G w Gᵀ) ∘ (Bᵀ X B) ] A
//! ```
//!
//! Summed over the channels, each of the 36 is a dense layer. The backward pass is the transpose of each step.

use std::ops::Range;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::{Activation, Activations, Linear, Shape, for_each_piece};

const PLANES: usize = 36;
/// Tiles taken at a time: enough to be worth reading the weights for.
const BLOCK_TILES: usize = 48;
/// Channels come in runs of the widest vector.
const RUN: usize = 16;

const B_T: [[f32; 6]; 6] = [
    [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
const G: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];
const A_T: [[f32; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
    [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
    [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
];

const fn transpose<const ROWS: usize, const COLS: usize>(matrix: [[f32; COLS]; ROWS]) -> [[f32; ROWS]; COLS] {
    let mut out = [[0.0; ROWS]; COLS];
    let mut place = 0;
    while place < ROWS * COLS {
        out[place % COLS][place / COLS] = matrix[place / COLS][place % COLS];
        place += 1;
    }
    out
}

/// Where the channels of each place of a square begin; `None` outside the picture.
type Places<const SIDE: usize> = [[Option<usize>; SIDE]; SIDE];

/// `target = M · source · Mᵀ` for each channel, or `+=`. The closure gives M, so that it is a constant.
struct Sandwich<'a, M, const FROM: usize, const TO: usize> {
    matrix: M,
    channels: usize,
    source: (&'a [f32], Places<FROM>),
    target: (&'a mut [f32], Places<TO>),
    adds: bool,
}

impl<M: Fn() -> [[f32; FROM]; TO], const FROM: usize, const TO: usize> SimdOp for Sandwich<'_, M, FROM, TO> {
    type Output = ();

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds let the zeros of the matrix drop out")]
    fn eval<I: Isa>(self, isa: I) {
        let ops = isa.f32();
        let matrix = (self.matrix)();
        let (source, from) = self.source;
        let (target, to) = self.target;
        macro_rules! times_matrix {
            ($line:expr) => {{
                let mut sums = [ops.splat(-0.0); TO];
                for row in 0..TO {
                    for col in 0..FROM {
                        sums[row] = match matrix[row][col] {
                            0.0 => sums[row],
                            1.0 => ops.add(sums[row], $line[col]),
                            -1.0 => ops.sub(sums[row], $line[col]),
                            factor => ops.mul_add(ops.splat(factor), $line[col], sums[row]),
                        };
                    }
                }
                sums
            }};
        }
        for channel in (0..self.channels).step_by(ops.len()) {
            let mut half = [[ops.zero(); FROM]; TO];
            for col in 0..FROM {
                let mut line = [ops.zero(); FROM];
                for row in 0..FROM {
                    if let Some(start) = from[row][col] {
                        line[row] = ops.load(&source[start + channel..]);
                    }
                }
                let mixed = times_matrix!(line);
                for row in 0..TO {
                    half[row][col] = mixed[row];
                }
            }
            for (line, places) in half.iter().zip(&to) {
                let mixed = times_matrix!(line);
                for col in 0..TO {
                    if let Some(start) = places[col] {
                        let out = &mut target[start + channel..];
                        ops.store(if self.adds { ops.add(ops.load(out), mixed[col]) } else { mixed[col] }, out);
                    }
                }
            }
        }
    }
}

fn places<const SIDE: usize>(start: impl Fn(usize, usize) -> Option<usize>) -> Places<SIDE> {
    std::array::from_fn(|row| std::array::from_fn(|col| start(row, col)))
}

fn tiles(shape: Shape) -> usize {
    shape.height.div_ceil(4) * shape.width.div_ceil(4)
}

/// A tile's outputs, or with a side of 6 its inputs. Tiles count through all pictures.
fn in_picture<const SIDE: usize>(shape: Shape, tile: usize) -> Places<SIDE> {
    let picture = tile / tiles(shape);
    let own = tile % tiles(shape);
    let across = shape.width.div_ceil(4);
    let margin = (SIDE - 4) / 2;
    let top = own / across * 4;
    let left = own % across * 4;
    places(|row, col| {
        let y = (top + row).wrapping_sub(margin);
        let x = (left + col).wrapping_sub(margin);
        (y < shape.height && x < shape.width).then(|| ((picture * shape.height + y) * shape.width + x) * shape.channels)
    })
}

/// The 36 matrices of the other space, each with a row of channels for some tiles or filters.
struct Planes {
    values: Vec<f32>,
    channels: usize,
    stride: usize,
}

impl Planes {
    fn new(len: usize, channels: usize) -> Self {
        // Planes a power of two apart would compete for the same cache sets.
        let stride = len.next_multiple_of(2 * RUN) + RUN;
        Self { values: vec![0.0; PLANES * stride], channels, stride }
    }

    fn row(&self, row: usize) -> Places<6> {
        places(|y, x| Some((6 * y + x) * self.stride + row * self.channels))
    }

    fn each(&mut self, len: usize) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride).map(move |plane| &mut plane[..len])
    }

    /// Fills a row from a square of `source`.
    fn set<const SIDE: usize>(
        &mut self,
        row: usize,
        matrix: impl Fn() -> [[f32; SIDE]; 6],
        source: (&[f32], Places<SIDE>),
    ) {
        let channels = self.channels;
        let to = self.row(row);
        Sandwich { matrix, channels, source, target: (&mut self.values, to), adds: false }.dispatch();
    }

    /// Adds what a row stands for to a square of `target`.
    fn add_to<const SIDE: usize>(
        &self,
        row: usize,
        matrix: impl Fn() -> [[f32; 6]; SIDE],
        target: (&mut [f32], Places<SIDE>),
    ) {
        Sandwich { matrix, channels: self.channels, source: (&self.values, self.row(row)), target, adds: true }
            .dispatch();
    }
}

fn in_filter(filter: usize, channels: usize) -> Places<3> {
    places(|row, col| Some((9 * filter + 3 * row + col) * channels))
}

/// Even blocks of all pictures' tiles, and the size of the largest.
fn blocks(input: &Activations) -> (impl Iterator<Item = Range<usize>>, usize) {
    let all = input.count() * tiles(input.shape);
    let size = all.div_ceil(all.div_ceil(BLOCK_TILES).max(1)).max(1);
    ((0..all).step_by(size).map(move |first| first..all.min(first + size)), size)
}

/// A convolution's weights in the other space.
pub struct Winograd(Vec<Linear>);

impl Winograd {
    /// Whether it pays. The weights become four times as many, so a picture must use each often enough.
    pub fn suits(input: Shape, outputs: usize) -> bool {
        [input.channels, outputs].iter().all(|channels| channels.is_multiple_of(RUN))
            && input.height.min(input.width) >= 3
            && input.channels * outputs <= 4096 * tiles(input)
    }

    pub fn new(linear: &Linear) -> Self {
        let outputs = linear.bias.len();
        let inputs = linear.weight.shape()[1] / 9;
        let mut planes = Planes::new(outputs * inputs, inputs);
        (0..outputs).for_each(|filter| planes.set(filter, || G, (&linear.weight, in_filter(filter, inputs))));
        Self(
            planes
                .each(outputs * inputs)
                .map(|plane| Linear::new(plane.to_vec(), vec![0.0; outputs], Activation::Identity))
                .collect(),
        )
    }

    /// Adds the convolution to `output`.
    pub fn forward(&self, input: &Activations, output: &mut Activations, shares: usize) {
        let (blocks, size) = blocks(input);
        let inputs = input.shape.channels;
        let outputs = output.shape.channels;
        let [mut tiles, mut products] = [inputs, outputs].map(|channels| Planes::new(size * channels, channels));
        for block in blocks {
            for (row, tile) in block.clone().enumerate() {
                tiles.set(row, || B_T, (&input.values, in_picture(input.shape, tile)));
            }
            let pairs = tiles.each(block.len() * inputs).zip(products.each(block.len() * outputs));
            for_each_piece(pairs, shares, |plane, (tiles, out)| self.0[plane].multiply(tiles, out));
            for (row, tile) in block.enumerate() {
                products.add_to(row, || A_T, (&mut output.values, in_picture(output.shape, tile)));
            }
        }
    }

    /// Adds to the gradients of the weights and of the input, each if it is given.
    pub fn backward(
        &self,
        input: &Activations,
        gradients: &Activations,
        of_weights: Option<&mut [f32]>,
        mut before: Option<&mut [f32]>,
    ) {
        let (blocks, size) = blocks(input);
        let inputs = input.shape.channels;
        let outputs = gradients.shape.channels;
        let [mut tiles, mut upstream] = [inputs, outputs].map(|channels| Planes::new(size * channels, channels));
        let mut parameter_gradient = of_weights.map(|weights| (weights, Planes::new(outputs * inputs, inputs)));
        for block in blocks {
            for (row, tile) in block.clone().enumerate() {
                upstream.set(row, || const { transpose(A_T) }, (&gradients.values, in_picture(gradients.shape, tile)));
                if parameter_gradient.is_some() {
                    tiles.set(row, || B_T, (&input.values, in_picture(input.shape, tile)));
                }
            }
            let mut sums = parameter_gradient.iter_mut().flat_map(|(_, sums)| sums.each(outputs * inputs));
            for ((tiles, gradients), plane) in
                tiles.each(block.len() * inputs).zip(upstream.each(block.len() * outputs)).zip(&self.0)
            {
                if let Some(sums) = sums.next() {
                    plane.add_weight_gradient(tiles, gradients, sums);
                }
                if before.is_some() {
                    plane.pull_back(gradients, tiles);
                }
            }
            for (row, tile) in block.enumerate() {
                let target = before.as_deref_mut().map(|before| (before, in_picture(input.shape, tile)));
                if let Some(target) = target {
                    tiles.add_to(row, || const { transpose(B_T) }, target);
                }
            }
        }
        if let Some((weights, sums)) = parameter_gradient {
            (0..outputs).for_each(|filter| {
                sums.add_to(filter, || const { transpose(G) }, (weights, in_filter(filter, inputs)))
            });
        }
    }
}
