use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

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

/// The positions of the values from the least to the greatest; equal ones keep their order.
pub fn in_order(values: &[f64]) -> Vec<usize> {
    let mut keyed: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    keyed.into_iter().map(|(_, position)| position).collect()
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

    /// How many groups of equal weight these are worth (Kish, 1965).
    pub fn effective_groups(&self) -> f64 {
        let mut totals = vec![0.0; self.groups.iter().max().map_or(0, |last| last + 1)];
        self.groups.iter().zip(&self.weights).for_each(|(&group, weight)| totals[group] += weight);
        totals.iter().sum::<f64>().powi(2) / totals.iter().map(|total| total * total).sum::<f64>()
    }

    /// What is independent, for standard errors: the groups, or in time a few periods (batch means).
    pub fn units(&self) -> Cow<'_, [usize]> {
        const MIN_PERIODS: usize = 6;
        const CHANGES_PER_PERIOD: usize = 8;
        if self.times.is_empty() {
            return self.groups.as_slice().into();
        }
        let order = in_order(&self.times);
        let changes = order.windows(2).filter(|pair| self.labels[pair[0]] != self.labels[pair[1]]).count();
        let periods = (changes / CHANGES_PER_PERIOD).min(order.len().isqrt()).max(MIN_PERIODS);
        let mut units = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| units[row] = place * periods / order.len());
        units.into()
    }

    /// The positions of the first row of each label in each group.
    pub fn representatives(&self) -> Vec<usize> {
        let mut first_label = vec![None; self.groups.iter().max().map_or(0, |last| last + 1)];
        let mut others = HashSet::default();
        let is_first = |&row: &usize| {
            let (group, label) = (self.groups[row], self.labels[row]);
            let is_new = first_label[group].is_none();
            is_new | (*first_label[group].get_or_insert(label) != label && others.insert((group, label)))
        };
        (0..self.labels.len()).filter(is_first).collect()
    }

    /// About how many independent rows each class has: one for a group, and in time as in a Markov chain with its runs.
    pub fn independent_sizes(&self, classes: usize) -> Vec<f64> {
        let mut sizes = vec![0.0; classes];
        if self.times.is_empty() {
            self.representatives().into_iter().for_each(|row| sizes[self.labels[row] as usize] += 1.0);
            return sizes;
        }
        let order = in_order(&self.times);
        // The rows of one moment are in no order.
        for run in order.chunk_by(|&a, &b| self.labels[a] == self.labels[b] && self.times[a] < self.times[b]) {
            sizes[self.labels[run[0]] as usize] += 1.0;
        }
        let rows = crate::stats::class_totals(&self.labels, &vec![1.0; order.len()], classes);
        sizes.iter().zip(rows).map(|(runs, rows)| rows.min(runs / (1.0 - runs / rows))).collect()
    }

    /// How many independent rows of equally common classes would tell as much. A class of under five tells nothing either way.
    pub fn balanced_size(&self, classes: usize) -> f64 {
        let all = self.independent_sizes(classes);
        let sizes: Vec<f64> = all.iter().copied().filter(|&size| size >= 5.0).collect();
        if sizes.len() < 2 { all.iter().sum() } else { crate::stats::balanced_size(&sizes) }
    }

    /// Whether a value of each row rises or falls with its time, so that it never comes again.
    pub fn is_tracked_by(&self, value: impl Fn(usize) -> f64) -> bool {
        let rows = self.times.len();
        let pairs = (0..rows).step_by(rows.div_ceil(1000).max(1)).map(|row| (row, (row * 7919 + rows / 3) % rows));
        let signs =
            pairs.map(|(a, b)| (self.times[a] - self.times[b]) * (value(a) - value(b))).filter(|it| it.abs() > 0.0);
        let (sum, count) = signs.fold((0.0, 0.0), |(sum, count), product| (sum + product.signum(), count + 1.0));
        count >= 0.5 * rows.clamp(1, 500) as f64 && f64::abs(sum) > 0.96 * count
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
