//! For tiny pictures, designed features can beat a backbone that costs a hundred times as much.
//! A sample of the training rows decides.

use sortal_core::{Context, Result};

use crate::data::Data;
use crate::data::frame::Frame;
use crate::data::scores::HeldOut;
use crate::data::split::{Rows, Training};
use crate::features::Extractor;
use crate::metrics::{lead, summed_losses, weighted_mean};
use crate::select::{self, Request, rescaled};

const SAMPLE_ROWS: usize = 500;

/// The backbone's features of the sample and the rows that they belong to, if the backbone wins.
pub fn backbone_wins(
    backbone: &Extractor,
    data: &Data,
    training: &Rows<Training>,
    context: &Context,
) -> Result<Option<(Frame, Vec<usize>)>> {
    let sample = training.sample(SAMPLE_ROWS, &mut context.rng("contest"));
    let embedded = sample.with_frame(backbone.extract_some(data, sample.rows(), context)?);
    let request = Request { calibrates: true, ..Request::default() };
    let held_out = |rows: &Rows<Training>| -> Result<Vec<HeldOut>> {
        Ok(select::select(rows, None, &request, context, &mut Vec::new())?.held_out.iter().map(rescaled).collect())
    };
    let (designed, learned) = (held_out(&sample)?, held_out(&embedded.all_for_training())?);
    let (targets, [designed, learned]) =
        (&designed[0].targets, [&designed, &learned].map(|heads| summed_losses(heads)));
    // Designed features gain more from further rows, so the more there are, the clearer the win must be.
    let gain = 1.0 - weighted_mean(&learned, &targets.weights) / weighted_mean(&designed, &targets.weights);
    let needed_gain = 0.15 * (training.count() as f64 / sample.count() as f64).log10();
    Ok((gain > needed_gain && lead(&learned, &designed, targets) > 1.0)
        .then(|| (embedded.frame, sample.rows().to_vec())))
}
