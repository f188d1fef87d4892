//! Target encoding (Micci-Barreca, 2001). For a class with the share p of all rows, a category of
//! weight n, of which that class has s, becomes
//!
//! ```text
//! ((s + m·p) / (n + m) − p) / √(p·(1 − p))
//! ```
//!
//! so that a rare or unseen category gives about 0, which is no evidence.

use serde::{Deserialize, Serialize};
use sortal_core::Tensor;

use super::categories::Levels;
use crate::data::categories::Categories;
use crate::split::{Rows, Targets, Training};

/// m, in rows of the mean weight.
const SMOOTHING: f64 = 10.0;
const MAX_VALUES: usize = 2_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct TargetMeans {
    pub levels: Levels,
    /// One row per level, with each head's classes end to end; of two classes, only the second.
    means: Tensor<f32>,
}

/// The training rows' levels and targets.
struct Observed {
    codes: Vec<usize>,
    levels: usize,
    heads: Vec<Targets>,
    classes: std::ops::Range<u32>,
}

fn encoded_classes(training: &Rows<Training>) -> std::ops::Range<u32> {
    u32::from(training.classes() == 2)..training.classes() as u32
}

impl Observed {
    fn new(levels: &Levels, categories: &Categories, rows: &[usize], training: &Rows<Training>) -> Self {
        let known = levels.codes(categories);
        let codes = rows.iter().map(|&row| known.of(row).expect("the levels are those of these rows")).collect();
        Self { codes, levels: levels.width(), heads: training.heads(), classes: encoded_classes(training) }
    }

    fn width(&self) -> usize {
        self.heads.len() * self.classes.len()
    }

    /// From the rows at these positions.
    fn means(&self, positions: &[usize]) -> Vec<f32> {
        let width = self.width();
        let mut sizes = vec![0.0; self.levels];
        let mut hits = vec![0.0; self.levels * width];
        for &position in positions {
            let level = self.codes[position];
            let weight = self.heads[0].weights[position];
            sizes[level] += weight;
            for (head, targets) in self.heads.iter().enumerate() {
                if let Some(class) = targets.labels[position].checked_sub(self.classes.start) {
                    hits[level * width + head * self.classes.len() + class as usize] += weight;
                }
            }
        }
        let total: f64 = sizes.iter().sum();
        let smoothing = SMOOTHING * total / positions.len() as f64;
        let shares: Vec<f64> =
            (0..width).map(|output| hits[output..].iter().step_by(width).sum::<f64>() / total).collect();
        let mean = |(index, hits): (usize, &f64)| {
            let share = shares[index % width];
            let spread = (share * (1.0 - share)).sqrt();
            let smoothed = (hits + smoothing * share) / (sizes[index / width] + smoothing);
            if spread > 1e-6 { ((smoothed - share) / spread) as f32 } else { 0.0 }
        };
        hits.iter().enumerate().map(mean).collect()
    }
}

impl TargetMeans {
    /// `rows` are those of `training` in `categories`.
    pub fn fit(categories: &Categories, rows: &[usize], training: &Rows<Training>) -> Self {
        let width = training.heads().len() * encoded_classes(training).len();
        let levels = Levels::fit(categories, rows, &training.targets().groups, (MAX_VALUES / width).max(2));
        let means = Observed::new(&levels, categories, rows, training).means(&Vec::from_iter(0..rows.len()));
        Self { means: Tensor::new(&[levels.width(), width], means), levels }
    }

    /// The features of the rows that it was fitted on, each from other rows' labels alone.
    pub fn cross_fitted(&self, categories: &Categories, rows: &[usize], training: &Rows<Training>) -> Vec<Vec<f32>> {
        let observed = Observed::new(&self.levels, categories, rows, training);
        let width = observed.width();
        training.cross_fit(|fitted, held_out| {
            let means = observed.means(fitted);
            held_out.iter().map(|&position| means[observed.codes[position] * width..][..width].to_vec()).collect()
        })
    }

    pub fn width(&self) -> usize {
        self.means.shape().last().copied().unwrap_or(0)
    }

    pub fn is_sound(&self) -> bool {
        self.levels.width() > 0 && self.means.shape() == [self.levels.width(), self.width()]
    }

    /// Nothing for an unseen category.
    pub fn of(&self, level: Option<usize>) -> &[f32] {
        level.map_or(&[], |level| &self.means[level * self.width()..][..self.width()])
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sortal_core::Context;
    use sortal_core::kernels::dot;

    use crate::data::frame::{Column, Frame};
    use crate::features::{Encoder, Plan, Style};
    use crate::split::tests::{data, examples};

    /// The features from fitting, and those from transforming the same rows afterwards.
    fn encoded(names: &[String], labels: &[u32]) -> [Vec<f32>; 2] {
        let data = data(labels.len());
        let frame =
            Frame { columns: vec![Column::Categories(names.iter().collect())], ..Frame::without_columns(labels.len()) };
        let examples = examples(&data, frame, labels.into());
        let training = examples.all_for_training();
        let plan = Plan { encodes_targets: true, ..Plan::new(Style::Scaled, 100) };
        let (encoder, fitted) = Encoder::fit_transform(&training, plan, &Context::default()).unwrap();
        [fitted, encoder.transform(&training.view())].map(|x| x.dense_rows(0..labels.len()).into_values())
    }

    #[test]
    fn a_category_gets_its_smoothed_share() {
        let names: Vec<String> = (0..40).map(|row| if row < 10 { "a" } else { "b" }.into()).collect();
        let labels: Vec<u32> = (0..40).map(|row| u32::from(row < 20)).collect();
        let [_, features] = encoded(&names, &labels);
        assert_eq!([features[0], features[39]], [0.5, -0.25]);
    }

    #[test]
    fn fitting_does_not_show_a_row_its_own_label() {
        let rng = &mut Context::default().rng("coins");
        let names: Vec<String> = (0..4000).map(|row| (row / 4).to_string()).collect();
        let labels: Vec<u32> = (0..4000).map(|_| rng.random_range(0..2)).collect();
        let signs: Vec<f32> = labels.iter().map(|&label| 2.0 * label as f32 - 1.0).collect();
        let [fitted, transformed] = encoded(&names, &labels).map(|x| dot(&x, &signs) / (dot(&x, &x) * 4000.0).sqrt());
        assert!(fitted.abs() < 0.06 && transformed > 0.45, "{fitted} {transformed}");
    }
}
