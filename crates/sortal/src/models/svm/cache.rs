use sortal_core::matrix::Matrix;

use super::kernel::Kernel;
use crate::models::reference::Reference;

/// The most kernel values that one solver keeps: 192 MiB.
const CACHE_VALUES: usize = 48 << 20;

/// The kernel rows that were used last, within a bound.
pub struct KernelRows<'a> {
    x: &'a Matrix,
    kernel: Kernel,
    reference: Reference,
    /// Each row if it is kept, and when it was last asked for.
    rows: Vec<(Vec<f32>, u64)>,
    kept: Vec<usize>,
    clock: u64,
    buffer: Vec<f32>,
}

impl<'a> KernelRows<'a> {
    pub fn new(x: &'a Matrix, kernel: Kernel) -> Self {
        Self {
            x,
            kernel,
            reference: Reference::new(x),
            rows: vec![(Vec::new(), 0); x.rows()],
            kept: Vec::new(),
            clock: 0,
            buffer: Vec::new(),
        }
    }

    /// Calls `visit` with the place in `wanted` and the kernel row of each. Missing rows are
    /// computed a block at a time, by one matrix product.
    pub fn visit(&mut self, wanted: &[usize], mut visit: impl FnMut(usize, &[f32])) {
        let len = self.x.rows();
        let capacity = (CACHE_VALUES / len).max(12);
        let block_rows = (capacity / 4).min(132);
        self.clock += 1;
        let (present, missing): (Vec<usize>, Vec<usize>) =
            (0..wanted.len()).partition(|&place| !self.rows[wanted[place]].0.is_empty());
        for place in present {
            self.rows[wanted[place]].1 = self.clock;
            visit(place, &self.rows[wanted[place]].0);
        }
        for places in missing.chunks(block_rows) {
            let rows: Vec<usize> = places.iter().map(|&place| wanted[place]).collect();
            self.kernel.rows(&self.reference, self.x, &rows, &mut self.buffer);
            if self.kept.len() + rows.len() > capacity {
                self.kept.sort_by_key(|&row| std::cmp::Reverse(self.rows[row].1));
            }
            let evicted = self.kept.split_off(self.kept.len().min(capacity - rows.len()));
            let mut spare: Vec<Vec<f32>> = evicted.iter().map(|&row| std::mem::take(&mut self.rows[row].0)).collect();
            for ((&place, &row), values) in places.iter().zip(&rows).zip(self.buffer.chunks_exact(len)) {
                visit(place, values);
                let mut slot = spare.pop().unwrap_or_default();
                values.clone_into(&mut slot);
                self.rows[row] = (slot, self.clock);
                self.kept.push(row);
            }
        }
    }
}
