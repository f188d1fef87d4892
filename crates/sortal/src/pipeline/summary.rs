use serde::{Deserialize, Serialize};

use super::{Insight, NetworkRun, RowCounts, Suspect};
use crate::calibrate::Calibration;
use crate::data::augmentation::Augmentation;
use crate::features::Separation;
use crate::models::Multiclass;
use crate::select::Standing;

/// How a model came about. It holds no time and no path, so equal runs give equal files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of Sortal that trained it.
    pub version: String,
    /// The name of the data's file or folder.
    pub data: String,
    pub rows: RowCounts,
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
    #[serde(default)]
    pub augmentations: Vec<Augmentation>,
    pub network: Option<NetworkRun>,
}
