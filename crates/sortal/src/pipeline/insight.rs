//! What the report shows of the training rows: a map of them, and what the model relies on.

use indexmap::IndexMap;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::dot;
use sortal_core::matrix::{Csr, Dense, Matrix};
use sortal_core::{Context, Result};

use super::Model;
use crate::data::frame::Frame;
use crate::data::split::{Rows, Training};
use crate::features::Components;
use crate::select::LossCurves;

const MAP_ROWS: usize = 1200;
/// Shuffling each column takes about this many predictions in all.
const SHUFFLED_ROWS: usize = 6000;
const MAX_SHUFFLED_COLUMNS: usize = 1000;
const MAX_LISTED: usize = 30;
/// Telling words are sought among this many of the commonest.
const COMMON_WORDS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Insight {
    pub map: Map,
    /// How far the probabilities move when a column is shuffled among rows, the furthest first.
    pub reliance: Vec<(String, f64)>,
    /// For each class, the common words that speak for it most.
    pub telling_words: IndexMap<String, Vec<String>>,
    /// Absent if the time limit left no time for them, or the rows lay on a cluster.
    pub curves: Option<LossCurves>,
}

/// Some training rows along their first two principal components.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Map {
    /// Two coordinates, as whole numbers within ±1000, and the class. Of several labels, the rarest.
    pub points: Vec<[i32; 3]>,
    /// The share of the variance that the two directions hold.
    pub variance_shown: f64,
}

impl Model {
    pub(super) fn insight(&self, training: &Rows<Training>, context: &Context) -> Result<Insight> {
        Ok(Insight {
            map: self.map(&training.sample(MAP_ROWS, &mut context.rng("map")), context)?,
            reliance: self.reliance(training, context)?,
            telling_words: self.telling_words(),
            curves: None,
        })
    }

    fn map(&self, sample: &Rows<Training>, context: &Context) -> Result<Map> {
        let (points, count) =
            (self.detector.space.points(sample.frame(), sample.rows()), self.detector.space.width().min(2));
        let Components { mean, directions, total } =
            Components::fit_roughly(&Matrix::Dense(points.clone()), count, context)?;
        let along = |point: &[f32]| {
            let centred: Vec<f64> = point.iter().zip(&mean).map(|(&value, mean)| f64::from(value) - mean).collect();
            [0, 1].map(|axis| directions.get(axis).map_or(0.0, |(direction, _)| dot(direction, &centred)))
        };
        let places: Vec<[f64; 2]> = points.iter_rows().map(along).collect();
        let furthest = places.as_flattened().iter().fold(1e-30, |furthest: f64, value| furthest.max(value.abs()));
        let point = |(place, &label): (&[f64; 2], &u32)| {
            let [x, y] = place.map(|value| (1000.0 * value / furthest).round() as i32);
            [x, y, label as i32]
        };
        Ok(Map {
            points: places
                .iter()
                .zip(&sample.targets().labels)
                .map(point)
                .step_by(places.len().div_ceil(2 * MAP_ROWS))
                .collect(),
            variance_shown: (directions.iter().map(|(_, sum)| sum).sum::<f64>() / total.max(1e-30)).min(1.0),
        })
    }

    /// It needs no labels, so the model's own training rows serve.
    fn reliance(&self, training: &Rows<Training>, context: &Context) -> Result<Vec<(String, f64)>> {
        let mut groups: IndexMap<String, Vec<usize>> = IndexMap::new();
        self.extractor
            .column_names()
            .into_iter()
            .zip(0..)
            .for_each(|(name, column)| groups.entry(name).or_default().push(column));
        if !(2..=MAX_SHUFFLED_COLUMNS).contains(&groups.len()) {
            return Ok(Vec::new());
        }
        let (rng, mut rows) = (&mut context.rng("reliance"), training.rows().to_vec());
        rows.shuffle(rng);
        rows.truncate((SHUFFLED_ROWS / groups.len()).clamp(20, 400));
        let source = &training.frame().columns;
        let mut frame = training.frame().select(&rows);
        let probabilities =
            |frame: &Frame| self.calibrated(self.ensemble.scores(frame, &Vec::from_iter(0..frame.rows)));
        let (before, mut others, mut reliance) = (probabilities(&frame), rows.clone(), Vec::new());
        others.rotate_left(1);
        for (name, columns) in groups {
            context.check()?;
            columns.iter().for_each(|&column| frame.columns[column] = source[column].select(&others));
            let moved = |(after, before): (&Dense<f64>, &Dense<f64>)| {
                after.values().iter().zip(before.values()).map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0
            };
            reliance.push((
                name,
                probabilities(&frame).iter().zip(&before).map(moved).sum::<f64>() / (rows.len() * before.len()) as f64,
            ));
            columns.iter().for_each(|&column| frame.columns[column] = source[column].select(&rows));
        }
        reliance.sort_by(|a, b| b.1.total_cmp(&a.1));
        reliance.truncate(MAX_LISTED);
        Ok(reliance)
    }

    /// Each word is shown alone to the leading member, beside no word at all.
    fn telling_words(&self) -> IndexMap<String, Vec<String>> {
        const PER_CLASS: usize = 6;
        let member = self.leading_member();
        let words = member.encoder.common_words(&self.extractor.word_columns(), COMMON_WORDS);
        if words.is_empty() {
            return IndexMap::new();
        }
        let mut x = Csr::new(member.encoder.column_widths().sum());
        x.push_row([]);
        words.iter().for_each(|&(feature, _)| x.push_row([(feature, 1.0)]));
        let scores = member.scores(&member.encoder.project(Matrix::Sparse(x)));
        let of_class = |(class, name): (usize, &String)| {
            let (head, class) = if self.is_multi_label() { (&scores[class], 1) } else { (&scores[0], class) };
            let lead = |row: &[f64]| row[class] - row.iter().sum::<f64>() / row.len() as f64;
            let mut gains: Vec<(f64, &str)> = head
                .iter_rows()
                .skip(1)
                .zip(&words)
                .map(|(row, &(_, word))| (lead(row) - lead(head.row(0)), word))
                .collect();
            gains.sort_by(|a, b| b.0.total_cmp(&a.0));
            (
                name.clone(),
                gains.iter().take(PER_CLASS).filter(|(gain, _)| *gain > 0.0).map(|&(_, word)| word.into()).collect(),
            )
        };
        self.classes.iter().enumerate().map(of_class).collect()
    }
}
