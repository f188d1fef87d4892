use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::calibrate::Calibration;
use crate::data::augmentation::Augmentation;
use crate::features::Separation;
use crate::models::Multiclass;
use crate::models::network::NetworkRun;
use crate::select::{LossCurves, Standing};
use crate::split::{RowCounts, SplitSummary};

/// How a model came about. It holds no time and no path, so equal runs give equal files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of Sortal that trained it.
    pub version: String,
    /// The name of the data's file or folder.
    pub data: String,
    pub rows: RowCounts,
    /// Absent for a model of format 1 or 2.
    pub split: Option<SplitSummary>,
    pub seed: u64,
    /// As it was asked for.
    pub calibration: Calibration,
    pub balanced_classes: bool,
    pub multiclass: Multiclass,
    pub separation: Vec<Separation>,
    pub leaderboard: Vec<Standing>,
    /// Training rows whose label may be wrong.
    pub suspects: Vec<Suspect>,
    /// Absent for a model that was fitted without figures.
    pub insight: Option<Insight>,
    /// [`Insight::reliance`] for every column. Empty for a lone column, over 1,000, and a model of format 1 or 2.
    #[serde(default)]
    pub importances: Vec<(String, f64)>,

    pub augmentations: Vec<Augmentation>,
    pub network: Option<NetworkRun>,
}

/// What the report shows of the training rows.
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

/// A row whose label a model that never saw the row finds hard to believe.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspect {
    pub place: String,
    /// Its position from 0 among the rows that were given to train on, or to validate on if there were such.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    pub label: String,
    pub suggested: String,
    /// The probability of the label that it has.
    pub probability: f64,
}
