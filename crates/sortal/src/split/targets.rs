use foldhash::HashMap;

/// The label, weight and group of each of some rows.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    /// Equal for copies and for rows of one group, which are not independent.
    pub groups: Vec<usize>,
    /// Empty unless the rows are ordered in time.
    pub times: Vec<f64>,
}

impl Targets {
    /// Each row is a group of its own.
    pub fn independent(labels: Vec<u32>, weights: Vec<f64>) -> Self {
        Self { groups: (0..labels.len()).collect(), times: Vec::new(), labels, weights }
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        fn pick<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
            indices.iter().map(|&index| values[index]).collect()
        }
        Self {
            labels: pick(&self.labels, indices),
            weights: pick(&self.weights, indices),
            groups: pick(&self.groups, indices),
            times: if self.times.is_empty() { Vec::new() } else { pick(&self.times, indices) },
        }
    }

    /// How many independent rows each row is worth, between 0 and 1 (Kish, 1965).
    pub fn worth(&self) -> f64 {
        let mut sizes: HashMap<usize, usize> = HashMap::default();
        self.groups.iter().for_each(|&group| *sizes.entry(group).or_default() += 1);
        self.groups.len() as f64 / sizes.values().map(|size| size * size).sum::<usize>() as f64
    }

    /// The total weight of each class.
    pub fn class_totals(&self, classes: usize) -> Vec<f64> {
        crate::stats::class_totals(&self.labels, &self.weights, classes)
    }

    pub fn extend(&mut self, other: &Self) {
        self.labels.extend(&other.labels);
        self.weights.extend(&other.weights);
        self.groups.extend(&other.groups);
        self.times.extend(&other.times);
    }
}
