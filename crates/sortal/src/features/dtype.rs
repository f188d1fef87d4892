//! Whether a pretrained network computes in f32 or in int8.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::dot;
use sortal_core::{Context, Device, parallel};

/// So many inputs, spread over the data, show whether int8 changes a network's vectors.
const PROBES: usize = 6;
const LEAST_COSINE: f64 = 0.99;

/// How pretrained transformers compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dtype {
    /// In training, int8 where that hardly changes the vectors; in embedding, f32.
    #[default]
    Auto,
    F32,
    Int8,
}

impl Dtype {
    /// Whether to take a network in int8. `vectors` gives those of one of so many `rows` in f32 and in int8, at unit
    /// length, if it can be read.
    pub(super) fn rounds(
        self,
        rows: usize,
        vectors: impl Fn(usize) -> Option<[Vec<f32>; 2]> + Sync,
        context: &Context,
    ) -> bool {
        // A GPU gains nothing by it.
        if self != Self::Auto || context.device() != Device::Cpu {
            return self == Self::Int8;
        }
        let probes = (0..rows).step_by(rows.div_ceil(PROBES).max(1));
        let cosines = parallel::map(probes, |row| vectors(row).map(|[exact, rounded]| dot(&exact, &rounded)));
        let cosines = Vec::from_iter(cosines.into_iter().flatten());
        !cosines.is_empty() && cosines.iter().sum::<f64>() >= LEAST_COSINE * cosines.len() as f64
    }
}
