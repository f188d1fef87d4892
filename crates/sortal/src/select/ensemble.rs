//! What selection makes: members that are blended, each the mean of one or more fitted pipelines.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Error, Result};
use sortal_nn::Network;

use crate::calibrate::pooling::Pooling;
use crate::data::frame::Frame;
use crate::data::view::View;
use crate::features::Encoder;
use crate::models::Fitted;
use crate::models::heads::Heads;
use crate::models::learner::Params;
use crate::stats::Contrast;

/// A feature encoder, and the heads that were fitted on its features.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pipeline {
    pub encoder: Arc<Encoder>,
    pub heads: Heads,
    /// Class weights shift the log odds by their logarithm, which scoring takes off again.
    pub log_class_weights: Vec<Vec<f64>>,
}

/// A candidate as it was fitted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    /// That of its candidate. Two presets of one family have different ones.
    pub id: String,
    pub family: String,
    pub settings: Params,
    /// One that was fitted on all rows, or those of its folds, whose scores are averaged.
    pub models: Vec<Pipeline>,
}

/// One member, or several whose scores are pooled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ensemble {
    pub members: Vec<Member>,
    /// One for each head, if there are several members.
    pub pools: Vec<Pooling>,
}

impl Pipeline {
    /// A head's score of a class less that of the first; all 0 unless the head is linear and knows both.
    pub fn contrast(&self, head: usize, class: usize) -> Contrast {
        if let Some((Fitted::Linear(linear), pair)) = self.heads.classifiers[head].among_present([class, 0]) {
            return linear.contrast(pair);
        }
        let inputs = self.heads.hidden.as_ref().map_or(self.encoder.width(), Network::outputs);
        Contrast { weights: vec![0.0; inputs], intercept: 0.0, errors: None }
    }

    /// The scores of each head.
    pub fn scores(&self, view: &View) -> Vec<Dense<f64>> {
        self.scores_of_features(&self.encoder.transform(view))
    }

    pub fn scores_of_features(&self, x: &Matrix) -> Vec<Dense<f64>> {
        let mut heads = self.heads.scores(x);
        for (scores, offsets) in heads.iter_mut().zip(&self.log_class_weights) {
            scores.iter_rows_mut().for_each(|row| add_scaled(row, -1.0, offsets));
        }
        heads
    }

    fn check(&self, frame: &Frame, heads: usize, classes: usize) -> Result<()> {
        self.encoder.check(frame)?;
        Error::unless_sound(self.log_class_weights.len() == heads, "the labels and the models")?;
        self.heads.check(self.encoder.width(), heads, classes)
    }
}

impl Member {
    /// The one that stands for all where the member is described.
    pub fn first(&self) -> &Pipeline {
        &self.models[0]
    }

    fn scores(&self, view: &View) -> Vec<Dense<f64>> {
        let mut heads = self.first().scores(view);
        for (model, earlier) in self.models[1..].iter().zip(1u32..) {
            for (mean, scores) in heads.iter_mut().zip(model.scores(view)) {
                for (mean, score) in mean.values_mut().iter_mut().zip(scores.values()) {
                    *mean += (score - *mean) / f64::from(earlier + 1);
                }
            }
        }
        heads
    }
}

impl Ensemble {
    pub fn of(member: Member) -> Self {
        Self { members: vec![member], pools: Vec::new() }
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.members.iter().flat_map(|member| &member.models)
    }

    /// Its pipeline, if it neither blends nor averages.
    pub fn single(&self) -> Option<&Pipeline> {
        self.pipelines().next().filter(|_| self.pipelines().count() == 1)
    }

    /// The scores of each head.
    pub fn scores(&self, view: &View) -> Vec<Dense<f64>> {
        let mut by_member: Vec<_> = self.members.iter().map(|member| member.scores(view)).collect();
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
        let are_fitted = self.members.iter().all(|member| !member.models.is_empty());
        Error::unless_sound(members > 0 && pools_fit && are_fitted, "the members of the blend")?;
        self.pipelines().try_for_each(|pipeline| pipeline.check(frame, heads, classes))
    }
}
