/// The cells of one column, end to end in one string.
#[derive(Clone, Default)]
pub struct Cells {
    text: String,
    /// In four bytes each, since a large table has very many.
    ends: Vec<u32>,
    /// The rows at which those began again from 0.
    wraps: Vec<usize>,
}

impl Cells {
    #[inline]
    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        if self.text.len() > u32::MAX as usize {
            self.wraps.resize((self.text.len() as u64 >> 32) as usize, self.ends.len());
        }
        self.ends.push(self.text.len() as u32);
    }

    #[inline]
    fn end(&self, row: usize) -> usize {
        if self.wraps.is_empty() {
            return self.ends[row] as usize;
        }
        ((self.wraps.partition_point(|&wrap| wrap <= row) as u64) << 32 | u64::from(self.ends[row])) as usize
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.end(before))..self.end(row)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        (0..self.ends.len()).map(|row| self.get(row))
    }
}

impl<S: AsRef<str>> FromIterator<S> for Cells {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text.as_ref()));
        cells
    }
}
