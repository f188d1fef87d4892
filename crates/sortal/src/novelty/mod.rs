//! Out-of-distribution (OOD) rows. How far a row is from the training rows is the distance to the nearest centre of a
//! cluster of them. In a pretrained network's space, and among many classes, the model's doubt stretches that distance.
//! Elsewhere it is left out: ordinary rows near a boundary would use up the allowance, and fewer unrelated inputs would be caught.

mod doubt;
mod limits;
mod threshold;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sortal_core::kernels::{dot, unit_length};
use sortal_core::matrix::{Dense, Design};
use sortal_core::{Context, Error, Result, Tensor};

use crate::data::frame::Frame;
use crate::data::view::View;
use crate::features::{Space, Unseen};
use crate::optim::kmeans::{self, Centres};
use crate::split::{Rows, Training};
use crate::stats::Moments;
pub use doubt::Doubt;
pub use limits::Limits;
pub use threshold::OodThreshold;

pub const DEFAULT_RATE: f64 = 0.01;
const SAMPLE_ROWS: usize = 5000;
const MAX_CENTRES: usize = 256;
const ROWS_PER_CENTRE: usize = 6;
/// A centre of fewer rows would all but be a training row.
const MIN_MEMBERS: usize = 3;

/// Clusters of the training rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Detector {
    pub space: Space,
    centres: Tensor<f32>,
    /// Of texts whose space is an encoder's: the words that training had.
    #[serde(default)]
    words: Option<Space>,
    #[serde(skip)]
    searchable: OnceLock<Centres>,
}

/// A row's distance, which is negative for a text without one known word.
pub type OodDistance = f32;

impl Detector {
    pub fn fit(training: &Rows<Training>, context: &Context) -> Result<Self> {
        let rng = &mut context.rng("novelty");
        let sample = training.sample(SAMPLE_ROWS, rng);
        let (space, points) = Space::fit(&sample, context)?;
        let centres = kmeans::centres(&points, (points.rows() / ROWS_PER_CENTRE).min(MAX_CENTRES), 8, rng);
        let mut sizes = vec![0; centres.rows()];
        Centres::new(centres.values(), points.cols())
            .par_nearest(points.values())
            .iter()
            .for_each(|&(centre, _)| sizes[centre] += 1);
        let least = MIN_MEMBERS.min(sizes.iter().copied().max().unwrap_or(0));
        let mut centres =
            centres.select(&(0..sizes.len()).filter(|&centre| sizes[centre] >= least).collect::<Vec<_>>());
        onto_sphere(&mut centres, &points);
        Ok(Self {
            space,
            words: Space::of_words(&sample, context),
            centres: Tensor::new(&[centres.rows(), points.cols()], centres.into_values()),
            searchable: OnceLock::new(),
        })
    }

    pub fn centres(&self) -> usize {
        self.centres.len() / self.space.width()
    }

    pub fn check(&self, frame: &Frame) -> Result<()> {
        self.words.iter().chain([&self.space]).try_for_each(|space| space.check(frame))?;
        Error::unless_sound(
            self.centres() > 0 && self.centres.shape() == [self.centres(), self.space.width()],
            "the centres and the features",
        )
    }

    pub fn measure(&self, view: &View) -> Vec<OodDistance> {
        const BLOCK_ROWS: usize = 8192;
        let centres = self.searchable.get_or_init(|| Centres::new(&self.centres, self.space.width()));
        let nearest = view.chunks(BLOCK_ROWS).flat_map(|block| centres.par_nearest(self.space.points(&block).values()));
        let ood_distance = |((_, square), unseen): ((usize, f32), Unseen)| {
            let distance = (square + unseen.amount).sqrt().min(1e30);
            if unseen.is_wordless { -distance.max(1e-6) } else { distance }
        };
        let mut unseen = self.space.unseen(view);
        for (own, of_words) in unseen.iter_mut().zip(self.words.iter().flat_map(|words| words.unseen(view))) {
            own.is_wordless = of_words.is_wordless;
        }
        nearest.zip(unseen).map(ood_distance).collect()
    }
}

/// Where all points have about one length, the centres are given it too. The mean of a loose
/// cluster is short, and would otherwise be fairly near to anything.
fn onto_sphere(centres: &mut Dense<f32>, points: &Dense<f32>) {
    let lengths: Moments = points.iter_rows().map(|point| (dot(point, point).sqrt(), 1.0)).collect();
    if lengths.variance().sqrt() < 0.15 * lengths.mean() {
        for centre in centres.iter_rows_mut() {
            unit_length(centre);
            centre.iter_mut().for_each(|value| *value *= lengths.mean() as f32);
        }
    }
}

/// Out-of-distribution detection: the distance from the training rows, and where unfamiliar begins.
#[derive(Clone, Serialize, Deserialize)]
pub struct Novelty {
    pub detector: Detector,
    pub threshold: OodThreshold,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub doubt: Doubt,
}

impl Novelty {
    /// For each row; above 1 for an unfamiliar one. `probabilities` are each head's, at the training shares.
    pub fn of(&self, view: &View, probabilities: &[Dense<f64>]) -> Vec<f64> {
        self.with_reasons(view, probabilities).into_iter().map(|(novelty, _)| novelty).collect()
    }

    /// The same, with what is wrong with a row where that can be named.
    pub fn with_reasons(&self, view: &View, probabilities: &[Dense<f64>]) -> Vec<(f64, Option<String>)> {
        let judge = |(position, distance): (usize, OodDistance)| {
            let novelty = self.threshold.novelty(distance);
            let reason = self.limits.breach(view, position).filter(|_| self.threshold.rate > 0.0);
            let reason =
                reason.or_else(|| (novelty > 1.0 && distance < 0.0).then(|| "the text has no known word".into()));
            (if reason.is_some() { novelty.max(2.0) } else { novelty }, reason)
        };
        self.doubt
            .stretched(self.detector.measure(view), &probabilities[0])
            .into_iter()
            .enumerate()
            .map(judge)
            .collect()
    }

    pub fn are_familiar(&self, view: &View, probabilities: &[Dense<f64>]) -> Vec<bool> {
        self.of(view, probabilities).into_iter().map(|novelty| novelty <= 1.0).collect()
    }
}
