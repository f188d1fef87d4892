/// Moves the rows that go left to the front, keeping the order on each side, and counts them. `moved` is room for
/// as many rows.
#[inline(always)]
pub fn partition(rows: &mut [u32], moved: &mut [u32], goes_left: impl Fn(u32) -> bool) -> usize {
    // Both sides are written and one is kept, as a branch here could not be predicted.
    let mut left = 0;
    for place in 0..rows.len() {
        let row = rows[place];
        (rows[left], moved[place - left]) = (row, row);
        left += usize::from(goes_left(row));
    }
    let right = rows.len() - left;
    rows[left..].copy_from_slice(&moved[..right]);
    left
}
