//! Training rows, made ready to fit a candidate on.

use std::sync::Arc;

use sortal_core::matrix::Matrix;
use sortal_core::{Context, Result};
use sortal_nn::Bounds;

use super::candidates::{Candidate, Encoding, Perturbed};
use super::ensemble::Pipeline;
use crate::features::{Encoder, FeatureKind};
use crate::models::cost::Size;
use crate::models::learner::{Budget, Params, Problem, WarmStart};
use crate::split::{Fold, Rows, Targets, Training};

/// How the rows' own weights are changed for fitting.
#[derive(Clone, Copy)]
pub struct Weighting {
    pub factor: f64,
    pub balances_classes: bool,
}

impl Weighting {
    /// Most settings count rows, which is right only for weights of about 1. A given C is exact for any.
    pub fn new(mean_weight: f64, request: &super::Request) -> Self {
        let is_kept = (0.5..=10.0).contains(&mean_weight) || request.fixed.contains_key("C");
        Self { factor: if is_kept { 1.0 } else { mean_weight.recip() }, balances_classes: request.balances_classes }
    }

    /// For classes of these total weights: 1, or the weight that makes each count as much as any other.
    pub fn by_class(&self, totals: &[f64]) -> Vec<f64> {
        let mean = totals.iter().sum::<f64>() / totals.len() as f64;
        totals.iter().map(|&total| if self.balances_classes && total > 0.0 { mean / total } else { 1.0 }).collect()
    }

    /// Changes each head's weights, and returns the logarithms of its class weights.
    pub fn apply(&self, heads: &mut [Targets], classes: usize) -> Vec<Vec<f64>> {
        let reweigh = |targets: &mut Targets| {
            let by_class = self.by_class(&targets.class_totals(classes));
            let rows = targets.weights.iter_mut().zip(&targets.labels);
            rows.for_each(|(weight, &label)| *weight *= self.factor * by_class[label as usize]);
            by_class.iter().map(|weight| weight.ln()).collect()
        };
        heads.iter_mut().map(reweigh).collect()
    }
}

/// The features of some rows, and each head's targets.
struct Encoded {
    x: Matrix,
    heads: Vec<Targets>,
}

/// Training rows, encoded. Fitting on them again with other settings costs no more than the heads.
pub struct Fitting {
    pub encoder: Arc<Encoder>,
    training: Encoded,
    /// Held out of the training rows, for a learner that stops early.
    stopping: Option<Encoded>,
    /// The rows to fit on, without their variants, and those to stop on.
    pub rows: [usize; 2],
    kinds: Vec<FeatureKind>,
    bounds: Vec<Bounds>,
    classes: usize,
    log_class_weights: Vec<Vec<f64>>,
}

impl Fitting {
    pub fn new(rows: &Rows<Training>, encoding: Encoding, weighting: Weighting, context: &Context) -> Result<Self> {
        let Fold { training, validation } = rows.stopping_fold(encoding.stopping_rows, context);
        let rows = [training.count(), validation.count()];
        let classes = training.classes();
        let training = training.with_variants();
        let (encoder, x) = Encoder::fit_transform(&training, encoding.plan, context)?;
        let mut training = Encoded { x, heads: training.heads() };
        let log_class_weights = weighting.apply(&mut training.heads, classes);
        let stopping = (validation.count() > 0).then(|| {
            let mut heads = validation.heads();
            weighting.apply(&mut heads, classes);
            Encoded { x: encoder.transform(&validation.view()), heads }
        });
        let bounds = match encoding.perturbed {
            None => Vec::new(),
            Some(Perturbed::Numbers) => encoder.bounds(),
            Some(Perturbed::Pixels) => vec![Some([0.0, 1.0]); encoder.width()],
        };
        let kinds = encoder.kinds();
        Ok(Self { encoder: Arc::new(encoder), training, stopping, rows, kinds, bounds, classes, log_class_weights })
    }

    fn problems<'a>(&'a self, encoded: &'a Encoded) -> Vec<Problem<'a>> {
        let of_head = |Targets { labels, weights, .. }: &'a Targets| Problem {
            x: &encoded.x,
            labels,
            weights,
            classes: self.classes,
            kinds: &self.kinds,
            bounds: &self.bounds,
        };
        encoded.heads.iter().map(of_head).collect()
    }

    /// The first head's, from which grids are scaled.
    pub fn problem(&self) -> Problem<'_> {
        self.problems(&self.training)[0]
    }

    pub fn size(&self) -> Size {
        Size::of(&self.problem(), self.training.heads.len())
    }

    pub fn cold_starts(&self) -> Vec<WarmStart> {
        self.training.heads.iter().map(|_| WarmStart::default()).collect()
    }

    pub fn fit(
        &self,
        candidate: &Candidate,
        params: &Params,
        warm_starts: &mut [WarmStart],
        budget: &Budget,
    ) -> Result<Pipeline> {
        let training = self.problems(&self.training);
        let stopping = self.stopping.as_ref().map(|encoded| self.problems(encoded)).unwrap_or_default();
        let heads = candidate.family.fit(params, candidate.multiclass, [&training, &stopping], warm_starts, budget)?;
        Ok(Pipeline { encoder: self.encoder.clone(), heads, log_class_weights: self.log_class_weights.clone() })
    }

    /// The same from a cold start, and with no limit but the context's.
    pub fn fit_once(&self, candidate: &Candidate, params: &Params, context: &Context) -> Result<Pipeline> {
        self.fit(candidate, params, &mut self.cold_starts(), &Budget::unlimited(context))
    }
}
