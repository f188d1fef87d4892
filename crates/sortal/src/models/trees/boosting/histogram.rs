//! Histograms of whole numbers. Their sums are exact, so a subtraction loses nothing and no result depends on
//! how the rows are shared among threads.

use std::cell::Cell;

use sortal_core::kernels::vectorized;
use sortal_core::parallel;

use super::binned::{Binned, GROUP, Panel};

/// A weight, a gradient and a second derivative, each in units that keep the sum of all rows within 31 bits.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
pub struct Sums(pub [i32; 4]);

impl std::ops::Add for Sums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].wrapping_add(other.0[lane])))
    }
}

impl std::ops::Sub for Sums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].wrapping_sub(other.0[lane])))
    }
}

/// Lets any byte be added to any column's first slot without a check.
const PADDING: usize = 256;
/// Rows are copied side by side this many at a time, so that one group's slots stay in the nearest cache while they are added.
const BLOCK_ROWS: usize = 2048;
/// Rows × columns from which the work is shared among threads.
const PARALLEL_WORK: usize = 200_000;

/// Copies of the rows of one block.
#[derive(Default)]
pub struct Scratch {
    words: Vec<[u8; GROUP]>,
    samples: Vec<Sums>,
}

impl Binned {
    /// In each slot of `histogram`: the sums of the `rows` whose code in that column is at most the slot's.
    pub fn cumulate(
        &self,
        rows: &[u32],
        samples: &[Sums],
        total: Sums,
        histogram: &mut Vec<Sums>,
        scratch: &mut Scratch,
    ) {
        let len = self.slots[1] + PADDING;
        histogram.clear();
        histogram.resize(len, Sums::default());
        let work = rows.len() * self.columns.len();
        // Each further thread costs a histogram to clear and to add.
        let threads = rayon::current_num_threads().min(work / PARALLEL_WORK.max(8 * len) + 1);
        if threads == 1 {
            self.fill(rows, samples, histogram, scratch);
        } else {
            let parts = parallel::map(rows.chunks(rows.len().div_ceil(threads)), |rows| {
                let mut part = vec![Sums::default(); len];
                self.fill(rows, samples, &mut part, &mut Scratch::default());
                part
            });
            parts.iter().for_each(|part| histogram.iter_mut().zip(part).for_each(|(sum, &more)| *sum = *sum + more));
        }
        for column in &self.columns {
            let slots = &mut histogram[column.slots.clone()];
            if let Some(usual) = column.usual {
                slots[usize::from(usual)] = slots.iter().fold(total, |rest, &slot| rest - slot);
            }
            let missing = slots[slots.len() - 1];
            let mut sum = Sums::default();
            for slot in slots {
                sum = sum + *slot;
                *slot = sum;
            }
            if let Some(mirror) = column.mirror {
                let (plain, mirrored) = histogram[column.slots.start..].split_at_mut(mirror - column.slots.start);
                mirrored.iter_mut().zip(&plain[..column.ranges.len()]).for_each(|(slot, &left)| *slot = left + missing);
            }
        }
    }

    fn fill(&self, rows: &[u32], samples: &[Sums], histogram: &mut [Sums], scratch: &mut Scratch) {
        for rows in rows.chunks(BLOCK_ROWS) {
            scratch.samples.clear();
            scratch.samples.extend(rows.iter().map(|&row| samples[row as usize]));
            self.panels.iter().for_each(|panel| panel.fill(rows, histogram, scratch));
            for (&row, &sample) in rows.iter().zip(&scratch.samples).filter(|_| !self.unusual.is_empty()) {
                for &slot in &self.unusual[self.starts[row as usize]..self.starts[row as usize + 1]] {
                    histogram[slot as usize] = histogram[slot as usize] + sample;
                }
            }
        }
    }
}

impl Panel {
    fn fill(&self, rows: &[u32], histogram: &mut [Sums], Scratch { words, samples }: &mut Scratch) {
        let groups = self.groups.len();
        // A stride of a power of two would put all groups into one set of the cache.
        let stride = rows.len() | 8;
        words.resize(words.len().max(stride * groups), [0; GROUP]);
        for (place, &row) in rows.iter().enumerate() {
            for (group, &word) in self.words[row as usize * groups..][..groups].iter().enumerate() {
                words[group * stride + place] = word;
            }
        }
        let slots = Cell::from_mut(histogram).as_slice_of_cells();
        for (starts, words) in self.groups.iter().zip(words.chunks(stride)) {
            match starts.len() {
                1 => add::<1>(slots, starts, words, samples),
                2 => add::<2>(slots, starts, words, samples),
                3 => add::<3>(slots, starts, words, samples),
                4 => add::<4>(slots, starts, words, samples),
                5 => add::<5>(slots, starts, words, samples),
                6 => add::<6>(slots, starts, words, samples),
                7 => add::<7>(slots, starts, words, samples),
                _ => add::<GROUP>(slots, starts, words, samples),
            }
        }
    }
}

#[inline(never)]
fn add<const N: usize>(slots: &[Cell<Sums>], starts: &[usize], words: &[[u8; GROUP]], samples: &[Sums]) {
    let columns: [&[Cell<Sums>; PADDING]; N] =
        std::array::from_fn(|column| slots[starts[column]..].first_chunk().expect("a histogram is padded"));
    for (word, &sample) in words.iter().zip(samples) {
        for (slots, &code) in columns.iter().zip(word) {
            slots[usize::from(code)].update(|sum| sum + sample);
        }
    }
}

pub fn subtract(whole: &mut [Sums], part: &[Sums]) {
    vectorized(
        #[inline(always)]
        || whole.iter_mut().zip(part).for_each(|(sum, &part)| *sum = *sum - part),
    )
}
