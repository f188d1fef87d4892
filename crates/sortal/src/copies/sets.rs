/// Sets of rows that belong together, by union and find.
pub struct Sets(Vec<u32>);

impl Sets {
    pub fn singletons(rows: usize) -> Self {
        Self((0..rows as u32).collect())
    }

    /// The first row of the set that holds `row`.
    pub fn leader(&mut self, mut row: usize) -> usize {
        while self.0[row] as usize != row {
            self.0[row] = self.0[self.0[row] as usize];
            row = self.0[row] as usize;
        }
        row
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let a = self.leader(a);
        let b = self.leader(b);
        self.0[a.max(b)] = a.min(b) as u32;
    }

    pub fn leaders(&mut self) -> Vec<usize> {
        (0..self.0.len()).map(|row| self.leader(row)).collect()
    }
}

/// For each row, how many rows have it as their leader.
pub fn sizes(leaders: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; leaders.len()];
    leaders.iter().for_each(|&leader| sizes[leader] += 1);
    sizes
}
