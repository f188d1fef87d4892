//! The small change to an input that hurts most: by the sign of one gradient (Goodfellow et al.,
//! 2015), or by projected gradient ascent from a random start (Madry et al., 2018).

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use sortal_core::kernels::{add_scaled, dot, unit_length};
use sortal_core::{Context, Result, Rng};

use crate::Session;
use crate::session::{Backend, Loss};

/// How the size of a change is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Norm {
    /// The largest change of one value.
    #[default]
    Linf,
    /// The length of the whole change.
    L2,
}

/// Perturbation bounds: the least and the most that a value may become; `None` for one that must stay.
pub type Bounds = Option<[f32; 2]>;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Attack {
    pub norm: Norm,
    pub epsilon: f32,
    /// One is the fast gradient method, and more are PGD.
    pub steps: usize,
}

impl Attack {
    /// Attacks inputs that lie end to end. `bounds` is that of one input, or of them all, and `loss`
    /// gets an input's number and turns its outputs into gradients.
    pub fn run(
        &self,
        session: &Session,
        inputs: &[f32],
        bounds: &[Bounds],
        loss: impl Fn(usize, &mut [f32]) + Sync,
        context: &Context,
    ) -> Result<Vec<f32>> {
        let width = session.backend.input_len();
        session.map_chunks(inputs.len() / width, |rows| {
            context.check()?;
            let values = rows.start * width..rows.end * width;
            let own = if bounds.len() == width { bounds } else { &bounds[values.clone()] };
            let loss = &mut |outputs: &mut [f32]| {
                for (outputs, row) in outputs.chunks_exact_mut(outputs.len() / rows.len()).zip(rows.clone()) {
                    loss(row, outputs);
                }
            };
            self.on_chunk(&*session.backend, &inputs[values], own, loss, context.seed())
        })
    }

    pub(crate) fn on_chunk(
        &self,
        backend: &dyn Backend,
        clean: &[f32],
        bounds: &[Bounds],
        loss: Loss,
        seed: u64,
    ) -> Result<Vec<f32>> {
        let width = backend.input_len();
        let mut moved = clean.to_vec();
        let originals = || clean.chunks_exact(width).zip(bounds.chunks_exact(width).cycle());
        if self.steps > 1 {
            for (moved, (clean, bounds)) in moved.chunks_exact_mut(width).zip(originals()) {
                // Seeded by the input itself, so that its neighbours change nothing.
                let mut rng =
                    Rng::seed_from_u64(xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(clean), seed));
                let reach = if self.norm == Norm::L2 { self.epsilon / (width as f32).sqrt() } else { self.epsilon };
                moved.iter_mut().for_each(|value| *value += reach * (2.0 * rng.random::<f32>() - 1.0));
                self.project(moved, clean, bounds);
            }
        }
        // Far enough in all to cross from one side of the budget to the other.
        let stride = self.epsilon * if self.steps > 1 { 2.5 / self.steps as f32 } else { 1.0 };
        for _ in 0..self.steps {
            let mut gradients = backend.input_gradients(moved.clone(), loss)?;
            let rows = moved.chunks_exact_mut(width).zip(gradients.chunks_exact_mut(width));
            for ((moved, gradients), (clean, bounds)) in rows.zip(originals()) {
                self.steepest(gradients, moved, bounds);
                add_scaled(moved, stride, gradients);
                self.project(moved, clean, bounds);
            }
        }
        Ok(moved)
    }

    /// Turns gradients into the direction of norm 1 in which the loss rises fastest.
    fn steepest(&self, gradients: &mut [f32], at: &[f32], bounds: &[Bounds]) {
        for ((derivative, &at), &bounds) in gradients.iter_mut().zip(at).zip(bounds) {
            *derivative = if within(*derivative, at, bounds) == 0.0 { 0.0 } else { *derivative };
        }
        match self.norm {
            Norm::Linf => gradients
                .iter_mut()
                .for_each(|derivative| *derivative = f32::from(*derivative > 0.0) - f32::from(*derivative < 0.0)),
            Norm::L2 => unit_length(gradients),
        }
    }

    fn project(&self, moved: &mut [f32], clean: &[f32], bounds: &[Bounds]) {
        let reach = if self.norm == Norm::L2 { f32::INFINITY } else { self.epsilon };
        for ((moved, &clean), &bounds) in moved.iter_mut().zip(clean).zip(bounds) {
            *moved = within(*moved - clean, clean, bounds).max(-reach).min(reach);
        }
        let length = if self.norm == Norm::L2 { dot(moved, moved).sqrt() as f32 } else { 0.0 };
        let factor = if length > self.epsilon { self.epsilon / length } else { 1.0 };
        moved.iter_mut().zip(clean).for_each(|(change, clean)| *change = clean + factor * *change);
    }

    /// The allowed input with the largest product with `weights`.
    pub fn maximise(&self, weights: &[f32], clean: &[f32], bounds: &[Bounds]) -> Vec<f32> {
        let changes = |factor: f32| {
            let change = move |((weight, &clean), &bounds): ((&f32, &f32), &Bounds)| {
                within((factor * weight).clamp(-self.epsilon, self.epsilon), clean, bounds)
            };
            weights.iter().zip(clean).zip(bounds).map(change)
        };
        // The best change is a multiple of the weights, cut off at the bounds; L2 limits the multiple.
        let mut low = -80f32;
        let mut high = 80f32;
        for _ in 0..if self.norm == Norm::L2 { 24 } else { 0 } {
            let middle = low.midpoint(high);
            let is_allowed = changes(middle.exp()).map(|change| change * change).sum::<f32>() <= self.epsilon.powi(2);
            *if is_allowed { &mut low } else { &mut high } = middle;
        }
        changes(if self.norm == Norm::L2 { low } else { high }.exp())
            .zip(clean)
            .map(|(change, clean)| clean + change)
            .collect()
    }
}

/// As much of a change as the bounds allows. A value that is out of bounds already may stay so.
#[inline]
fn within(change: f32, clean: f32, bounds: Bounds) -> f32 {
    bounds.map_or(0.0, |[low, high]| change.max((low - clean).min(0.0)).min((high - clean).max(0.0)))
}
