//! Out-of-distribution (OOD) rows. How far a row is from the training rows is the distance to the nearest centre of a cluster of
//! them. The model's confidence is left out: ordinary rows near a boundary would then use up the
//! allowance, and fewer unrelated inputs would be caught.

mod limits;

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
pub use limits::Limits;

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
    #[serde(skip)]
    searchable: OnceLock<Centres>,
}

/// A row's distance, which is negative for a text without one known word.
pub type OodDistance = f32;

impl Detector {
    pub fn fit(training: &Rows<Training>, context: &Context) -> Result<Self> {
        let rng = &mut context.rng("novelty");
        let (space, points) = Space::fit(&training.sample(SAMPLE_ROWS, rng), context)?;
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
            centres: Tensor::new(&[centres.rows(), points.cols()], centres.into_values()),
            searchable: OnceLock::new(),
        })
    }

    pub fn centres(&self) -> usize {
        self.centres.len() / self.space.width()
    }

    pub fn check(&self, frame: &Frame) -> Result<()> {
        self.space.check(frame)?;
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
        nearest.zip(self.space.unseen(view)).map(ood_distance).collect()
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

/// Where unfamiliar begins.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OodThreshold {
    /// The share of ordinary rows that may lie beyond it.
    pub rate: f64,
    distance: f64,
    /// Not where that is ordinary, as among names or codes.
    excludes_wordless: bool,
}

impl OodThreshold {
    /// From the OOD distance of held-out rows.
    pub fn fit(held_out: &[OodDistance], rate: f64) -> Self {
        let wordless =
            held_out.iter().filter(|&&ood_distance| ood_distance < 0.0).count() as f64 / held_out.len().max(1) as f64;
        let excludes_wordless = wordless <= rate.max(0.02);
        let counts = |&&ood_distance: &&OodDistance| ood_distance >= 0.0 || !excludes_wordless;
        let mut distances: Vec<f64> =
            held_out.iter().filter(counts).map(|ood_distance| ood_distance.abs().into()).collect();
        distances.sort_by(f64::total_cmp);
        let left = if excludes_wordless { (rate - wordless).max(rate / 4.0) } else { rate };
        let rank = ((distances.len() + 1) as f64 * (1.0 - left)).ceil() as usize;
        // Too few rows do not reach that far out, so the furthest gets a margin.
        let beyond =
            || distances.last().map_or(1.0, |furthest| furthest * (1.0 + (distances.len() as f64).sqrt().recip()));
        Self {
            rate,
            distance: distances.get(rank.max(1) - 1).copied().unwrap_or_else(beyond) * 1.0001 + 0.003,
            excludes_wordless,
        }
    }

    pub fn are_familiar(&self, distances: &[OodDistance]) -> Vec<bool> {
        distances.iter().map(|&distance| self.novelty(distance) <= 1.0).collect()
    }

    /// Above 1 for an unfamiliar row.
    pub fn novelty(&self, ood_distance: OodDistance) -> f64 {
        let novelty = f64::from(ood_distance.abs()) / self.distance;
        if self.rate == 0.0 {
            novelty / (1.0 + novelty)
        } else if ood_distance < 0.0 && self.excludes_wordless {
            novelty.max(2.0)
        } else {
            novelty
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
}

impl Novelty {
    /// For each row; above 1 for an unfamiliar one.
    pub fn of(&self, view: &View) -> Vec<f64> {
        self.with_reasons(view).into_iter().map(|(novelty, _)| novelty).collect()
    }

    /// The same, with what is wrong with a row where that can be named.
    pub fn with_reasons(&self, view: &View) -> Vec<(f64, Option<String>)> {
        let judge = |(position, distance): (usize, OodDistance)| {
            let novelty = self.threshold.novelty(distance);
            let reason = self.limits.breach(view, position).filter(|_| self.threshold.rate > 0.0);
            let reason =
                reason.or_else(|| (novelty > 1.0 && distance < 0.0).then(|| "the text has no known word".into()));
            (if reason.is_some() { novelty.max(2.0) } else { novelty }, reason)
        };
        self.detector.measure(view).into_iter().enumerate().map(judge).collect()
    }

    pub fn are_familiar(&self, view: &View) -> Vec<bool> {
        self.of(view).into_iter().map(|novelty| novelty <= 1.0).collect()
    }
}
