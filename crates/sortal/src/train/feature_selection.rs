//! For tiny pictures, designed features can beat a backbone that costs a hundred times as much.
//! A sample of the training rows decides.

use sortal_core::{Context, Result};

use super::featurise::Featurised;
use super::run::Run;
use crate::data::frame::Frame;
use crate::features::Extractor;
use crate::metrics::{lead, summed_losses, weighted_mean};
use crate::select::{self, Request, rescaled};
use crate::split::{HeldOut, Rows, SplitPlan, Training};

const SAMPLE_ROWS: usize = 500;

/// Replaces the designed features by their rival's, if it wins.
pub fn settle(run: &mut Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<()> {
    let Some(backbone) = featurised.rival.take() else { return Ok(()) };
    let parts = &mut featurised.parts;
    let frame = frame_if_better(&backbone, &plan.apply(parts).training, run.context);
    if let Some(frame) = frame.map_err(|error| error.at(&parts.main.data.path))? {
        parts.main.frame.columns = frame.columns;
        for part in parts.iter_mut().skip(1) {
            part.frame.columns = backbone.extract_columns(part.data, run.context)?;
        }
        featurised.extractor = backbone;
    }
    run.restart_clock();
    Ok(())
}

/// The backbone's features of all the data that `training` is from.
fn frame_if_better(backbone: &Extractor, training: &Rows<Training>, context: &Context) -> Result<Option<Frame>> {
    let sample = training.sample(SAMPLE_ROWS, &mut context.rng("contest"));
    let mut embedded = sample.with_frame(backbone.extract_among(&sample.origin(), context)?);
    let request = Request { calibrates: true, ..Request::default() };
    let held_out = |rows: &Rows<Training>| -> Result<Vec<HeldOut>> {
        Ok(select::select(rows, None, &request, context, &mut Vec::new())?.held_out.iter().map(rescaled).collect())
    };
    let designed_scores = held_out(&sample)?;
    let targets = &designed_scores[0].targets;
    let designed = summed_losses(&designed_scores);
    let learned = summed_losses(&held_out(&embedded.all_for_training())?);
    // Designed features gain more from further rows, so the more there are, the clearer the win must be.
    let gain = 1.0 - weighted_mean(&learned, &targets.weights) / weighted_mean(&designed, &targets.weights);
    let needed_gain = 0.15 * (training.count() as f64 / sample.count() as f64).log10();
    if !(gain > needed_gain && lead(&learned, &designed, targets) > 1.0) {
        return Ok(None);
    }
    backbone.complete(&mut embedded.frame, &sample.origin(), context)?;
    Ok(Some(embedded.frame))
}
