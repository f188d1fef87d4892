//! What one step learns from, and how far it goes.

use rayon::prelude::*;
use sortal_core::Result;

use super::optimiser::Update;
use crate::session::Backend;
use crate::{Attack, Bounds};

/// Rows to learn from.
pub trait Dataset: Sync {
    fn count(&self) -> usize;

    /// Writes a row's input. With a `seed` it may be a variant of it.
    fn fill(&self, row: usize, seed: Option<u64>, input: &mut [f32]) -> Result<()>;

    /// Whether a row's input is the same with every seed.
    fn is_fixed(&self) -> bool {
        false
    }

    /// Returns a row's weighted loss, and replaces its outputs by their gradients.
    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64;

    /// The same for an attack, whose gradients must not vanish where the network is sure.
    fn attack_loss(&self, row: usize, outputs: &mut [f32]) {
        self.loss(row, outputs);
    }

    /// For each input value.
    fn bounds(&self) -> &[Bounds] {
        &[]
    }

    /// The inputs of some rows, end to end.
    fn inputs(&self, rows: &[usize], seed: Option<u64>, width: usize, is_parallel: bool) -> Result<Vec<f32>> {
        let mut inputs = vec![0.0; rows.len() * width];
        let fill = |(input, &row): (&mut [f32], &usize)| self.fill(row, seed, input);
        if is_parallel {
            inputs.par_chunks_mut(width).zip(rows).try_for_each(fill)?;
        } else {
            inputs.chunks_mut(width).zip(rows).try_for_each(fill)?;
        }
        Ok(inputs)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Step {
    pub rate: f32,
    /// What the summed loss is divided by.
    pub divisor: f64,
    /// The penalty `l2 · ‖weights‖² / 2` is added to the loss.
    pub l2: f32,
    /// Weights shrink by this share of the rate, whatever their gradients.
    pub decay: f32,
    /// A longer gradient is shortened to this length.
    pub max_norm: Option<f32>,
    /// Of dropout and variants.
    pub seed: u64,
    /// The step learns from the inputs that this attack finds.
    pub attack: Option<Attack>,
}

impl Step {
    /// `squared_length` gives that of the summed gradient.
    pub(crate) fn update(&self, squared_length: impl FnOnce() -> Result<f64>) -> Result<Update> {
        let mut factor = self.divisor.recip();
        if let Some(max_norm) = self.max_norm {
            factor *= (f64::from(max_norm) / (factor * squared_length()?.sqrt() + 1e-6)).min(1.0);
        }
        Ok(Update { rate: self.rate, factor: factor as f32, l2: self.l2, decay: self.decay })
    }
}

pub(crate) struct Batch<'a> {
    pub dataset: &'a dyn Dataset,
    pub rows: &'a [usize],
    pub step: Step,
}

impl Batch<'_> {
    /// Whether its rows' inputs will be the same in a later step.
    pub fn repeats_inputs(&self) -> bool {
        self.dataset.is_fixed() && self.step.attack.is_none()
    }

    /// The inputs of some of its rows, after any attack.
    pub fn inputs(&self, rows: &[usize], backend: &dyn Backend) -> Result<Vec<f32>> {
        let inputs = self.dataset.inputs(rows, Some(self.step.seed), backend.input_len(), !backend.is_parallel())?;
        let Some(attack) = self.step.attack else { return Ok(inputs) };
        let loss = &mut |outputs: &mut [f32]| {
            for (outputs, &row) in outputs.chunks_exact_mut(outputs.len() / rows.len()).zip(rows) {
                self.dataset.attack_loss(row, outputs);
            }
        };
        attack.on_chunk(backend, &inputs, self.dataset.bounds(), loss, self.step.seed)
    }

    /// Adds the losses of those rows to `total`, and replaces their outputs by the gradients.
    pub fn add_loss(&self, rows: &[usize], outputs: &mut [f32], total: &mut f64) {
        for (outputs, &row) in outputs.chunks_exact_mut(outputs.len() / rows.len()).zip(rows) {
            *total += self.dataset.loss(row, outputs);
        }
    }
}
