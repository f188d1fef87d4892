//! A feature encoder with a classifier for each head, and the rows made ready to fit one.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result};
use sortal_nn::Network;

use super::candidates::Candidate;
use crate::calibrate::pooling::Pooling;
use crate::data::frame::Frame;
use crate::data::split::{Rows, Targets, Training};
use crate::features::{Encoder, FeatureKind, Plan};
use crate::models::Fitted;
use crate::models::classifier::Classifier;
use crate::models::learner::{Params, Problem, Scorer, WarmStart};
use crate::stats::Contrast;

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

/// Training rows, encoded.
pub struct Fitting {
    pub encoder: Arc<Encoder>,
    x: Matrix,
    kinds: Vec<FeatureKind>,
    classes: usize,
    heads: Vec<Targets>,
    log_class_weights: Vec<Vec<f64>>,
}

impl Fitting {
    pub fn new(training: &Rows<Training>, plan: Plan, weighting: Weighting, context: &Context) -> Result<Self> {
        let training = &training.with_variants();
        let (encoder, x) = Encoder::fit(training, plan, context)?;
        let (classes, mut heads) = (training.classes(), training.heads());
        let log_class_weights = weighting.apply(&mut heads, classes);
        Ok(Self { kinds: encoder.kinds(), encoder: Arc::new(encoder), x, classes, heads, log_class_weights })
    }

    pub fn problem(&self, head: usize) -> Problem<'_> {
        let Targets { labels, weights, .. } = &self.heads[head];
        Problem { x: &self.x, labels, weights, classes: self.classes, kinds: &self.kinds }
    }

    pub fn cold_starts(&self) -> Vec<WarmStart> {
        self.heads.iter().map(|_| WarmStart::default()).collect()
    }

    pub fn fit(
        &self,
        candidate: &Candidate,
        params: &Params,
        warm_starts: &mut [WarmStart],
        context: &Context,
    ) -> Result<Member> {
        let fit_head = |(head, warm_start): (usize, &mut WarmStart)| {
            Classifier::fit(candidate.family, candidate.multiclass, params, &self.problem(head), warm_start, context)
        };
        Ok(Member {
            name: candidate.name.into(),
            settings: params.clone(),
            encoder: self.encoder.clone(),
            hidden: None,
            heads: warm_starts.par_iter_mut().enumerate().map(fit_head).collect::<Result<_>>()?,
            log_class_weights: self.log_class_weights.clone(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub settings: Params,
    pub encoder: Arc<Encoder>,
    /// The layers of a multi-layer perceptron, which come between the features and the heads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Network>,
    pub heads: Vec<Classifier>,
    /// Class weights shift the log odds by their logarithm, which scoring takes off again.
    pub log_class_weights: Vec<Vec<f64>>,
}

impl Member {
    /// What a network's training starts from.
    pub fn without_heads(name: &str, encoder: Encoder, log_class_weights: Vec<Vec<f64>>) -> Self {
        Self {
            name: name.into(),
            settings: Params::new(),
            encoder: encoder.into(),
            hidden: None,
            heads: Vec::new(),
            log_class_weights,
        }
    }

    /// The number of values that its heads take.
    pub fn head_inputs(&self) -> usize {
        self.hidden.as_ref().map_or(self.encoder.width(), Network::outputs)
    }

    /// A head's score of a class less that of the first; all 0 unless the head is linear and knows both.
    pub fn contrast(&self, head: usize, class: usize) -> Contrast {
        match self.heads[head].among_present([class, 0]) {
            Some((Fitted::Linear(linear), pair)) => linear.contrast(pair),
            _ => Contrast { weights: vec![0.0; self.head_inputs()], intercept: 0.0, errors: None },
        }
    }

    /// The scores of each head.
    pub fn scores(&self, x: &Matrix) -> Vec<Dense<f64>> {
        const BLOCK_ROWS: usize = 96;
        let hidden = self.hidden.as_ref().map(|network| {
            let block =
                |first: usize| network.apply(x.dense_rows(first..x.rows().min(first + BLOCK_ROWS)).into_values());
            let values = (0..x.rows()).into_par_iter().step_by(BLOCK_ROWS).flat_map_iter(block).collect();
            Matrix::Dense(Dense::new(x.rows(), network.outputs(), values))
        });
        let x = hidden.as_ref().unwrap_or(x);
        let of_head = |(classifier, offsets): (&Classifier, &Vec<f64>)| {
            let mut scores = classifier.scores(x);
            scores.iter_rows_mut().for_each(|row| add_scaled(row, -1.0, offsets));
            scores
        };
        self.heads.iter().zip(&self.log_class_weights).map(of_head).collect()
    }
}

/// One member, or several whose scores are pooled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ensemble {
    pub members: Vec<Member>,
    /// One for each head, if there are several members.
    pub pools: Vec<Pooling>,
}

impl Ensemble {
    /// The scores of each head.
    pub fn scores(&self, frame: &Frame, rows: &[usize]) -> Vec<Dense<f64>> {
        let mut by_member: Vec<_> =
            self.members.iter().map(|member| member.scores(&member.encoder.encode(frame, rows))).collect();
        if self.pools.is_empty() {
            return by_member.swap_remove(0);
        }
        let pooled = |(head, pool): (usize, &Pooling)| {
            pool.apply(&by_member.iter().map(|heads| &heads[head]).collect::<Vec<_>>())
        };
        self.pools.iter().enumerate().map(pooled).collect()
    }

    pub fn check(&self, frame: &Frame, heads: usize, classes: usize) -> Result<()> {
        let members = self.members.len();
        let pools_fit = self.pools.len() == if members > 1 { heads } else { 0 }
            && self.pools.iter().all(|pool| pool.fits(members, classes));
        Error::unless_sound(members > 0 && pools_fit, "the members of the blend")?;
        for member in &self.members {
            member.encoder.check(frame)?;
            Error::unless_sound(
                member.heads.len() == heads && member.log_class_weights.len() == heads,
                "the labels and the models",
            )?;
            if let Some(hidden) = &member.hidden {
                hidden.check()?;
                Error::unless_sound(hidden.input().values() == member.encoder.width(), "the network and the features")?;
            }
            member.heads.iter().try_for_each(|classifier| classifier.check(member.head_inputs(), classes))?;
        }
        Ok(())
    }
}
