//! How well features part the classes, before any model sees them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sortal_core::{Context, Result};

use super::{Encoder, Extractor, Plan, Style};
use crate::split::{Rows, Training};
use crate::stats::scatter::{Weighted, mean, total, variances};

const SAMPLE_ROWS: usize = 4000;

/// The scatter of one kind of features on the training rows, as sums of variances.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Separation {
    pub features: String,
    /// Of the class means around the overall mean.
    pub between: f64,
    /// Of the rows around their class's mean.
    pub within: f64,
    /// `between / within`; higher is better.
    pub ratio: f64,
}

pub fn separations(extractor: &Extractor, training: &Rows<Training>, context: &Context) -> Result<Vec<Separation>> {
    let sample = training.sample(SAMPLE_ROWS, &mut context.rng("separation"));
    let (encoder, x) = Encoder::fit_transform(&sample, Plan::new(Style::Scaled, 10_000), context)?;
    let all: Vec<Weighted> = sample.targets().weights.iter().copied().enumerate().collect();
    let centre = mean(&x, &all);
    let heads = sample.heads();
    let mut between = vec![0.0; x.cols()];
    for targets in &heads {
        let mut by_class = vec![Vec::new(); sample.classes()];
        all.iter().for_each(|&row| by_class[targets.labels[row.0] as usize].push(row));
        for rows in by_class {
            let share = total(&rows) / total(&all) / heads.len() as f64;
            between
                .iter_mut()
                .zip(mean(&x, &rows))
                .zip(&centre)
                .for_each(|((sum, mean), centre)| *sum += share * (mean - centre).powi(2));
        }
    }
    let mut columns = between.into_iter().zip(variances(&x, &all, &centre));
    let mut sums: IndexMap<String, (f64, f64)> = IndexMap::new();
    for (name, width) in extractor.column_maps().into_iter().zip(encoder.column_widths()) {
        let sum = sums.entry(name).or_default();
        columns
            .by_ref()
            .take(width)
            .for_each(|(between, overall)| *sum = (sum.0 + between, sum.1 + (overall - between).max(0.0)));
    }
    let separation = |(features, (between, within)): (String, (f64, f64))| Separation {
        features,
        between,
        within,
        ratio: between / within.max(1e-6 * between).max(1e-30),
    };
    Ok(sums.into_iter().map(separation).collect())
}
