//! Takes many rows down one tree together.

/// Each row and the node that it has reached, in no order.
pub type Walkers = Vec<[u32; 2]>;

/// Leaves each of so many rows at its leaf. `step` gives a row's next node. All rows take a step before any takes
/// the next, so that no branch depends on a row, and many nodes are fetched at once.
#[inline(always)]
pub fn descend(
    walkers: &mut Walkers,
    rows: usize,
    root: usize,
    is_leaf: impl Fn(usize) -> bool,
    step: impl Fn(usize, usize) -> usize,
) {
    walkers.clear();
    walkers.extend((0..rows as u32).map(|row| [row, root as u32]));
    let mut unfinished = if is_leaf(root) { 0 } else { rows };
    while unfinished > 0 {
        for [row, node] in &mut walkers[..unfinished] {
            *node = step(*row as usize, *node as usize) as u32;
        }
        let mut kept = 0;
        for place in 0..unfinished {
            let node = walkers[place][1];
            walkers.swap(place, kept);
            kept += usize::from(!is_leaf(node as usize));
        }
        unfinished = kept;
    }
}

/// How many rows to take down together. The more they are, the more often a node is in cache.
pub fn walkers_per_block(rows: usize, cols: usize) -> usize {
    ((1 << 17) / cols.max(1)).min(rows.div_ceil(4)).clamp(64, 16_384)
}
