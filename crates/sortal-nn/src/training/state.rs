//! One step. The batch is cut into shards by the network's size alone, and their gradients are
//! added in order, so that the number of threads changes nothing.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::kernels::{par_add_scaled, par_dot};
use sortal_core::{Device, Result};

use super::optimiser::{Method, Optimiser, Update};
use crate::layers::{self, Noise};
use crate::{Attack, Bounds, Network, Runner};

const MAX_SHARDS: usize = 8;
/// Multiplications that are worth handing to another thread.
const SHARD_WORK: usize = 1 << 20;
/// A shard multiplies by each weight this often, or its own gradient would cost more than it gains.
const SHARD_REUSE: usize = 64;
/// The values that all shards' gradients may hold.
const SHARD_VALUES: usize = 50_000_000;

/// Rows to learn from.
pub trait Dataset: Sync {
    fn count(&self) -> usize;

    /// Writes a row's input. With a `seed` it may be a variant of it.
    fn fill(&self, row: usize, seed: Option<u64>, input: &mut [f32]) -> Result<()>;

    /// Returns a row's weighted loss, and replaces its outputs by the gradients of them.
    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64;

    /// The same for an attack, whose gradients must not vanish where the network is sure.
    fn weakness(&self, row: usize, outputs: &mut [f32]) {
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
        match is_parallel {
            true => inputs.par_chunks_mut(width).zip(rows).try_for_each(fill)?,
            false => inputs.chunks_mut(width).zip(rows).try_for_each(fill)?,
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

/// A network that is being trained.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainingState {
    pub(super) network: Network,
    /// The layers before this one are frozen.
    first_layer: usize,
    optimiser: Optimiser,
    #[serde(skip)]
    gradients: Vec<Vec<f32>>,
}

impl TrainingState {
    pub fn new(network: Network, first_layer: usize, method: Method) -> Self {
        let optimiser = Optimiser::new(method, layers::size(&network.layers[first_layer..]));
        Self { network, first_layer, optimiser, gradients: Vec::new() }
    }

    /// The rate becomes a share of the size that the weights have now.
    pub fn with_relative_steps(mut self) -> Self {
        self.optimiser.make_relative(&layers::parameters(&self.network.layers[self.first_layer..]));
        self
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// From all parameters end to end, in the order of [`Network::parameters`].
    pub fn set_parameters(&mut self, mut values: &[f32]) {
        for tensor in layers::parameters_mut(&mut self.network.layers) {
            let own = values.split_off(..tensor.len()).expect("there is a value for each parameter");
            tensor.values_mut().copy_from_slice(own);
        }
    }

    /// Whether it can take the place of `other`.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.first_layer == other.first_layer
            && self.network.is_like(&other.network)
            && self.optimiser.is_like(&other.optimiser)
    }

    /// Learns from one batch, and returns the sum of its losses before.
    pub fn step(&mut self, dataset: &dyn Dataset, rows: &[usize], step: Step, device: Device) -> Result<f64> {
        let loss = self.differentiate(dataset, rows, step, device)?;
        let (gradient, mut factor) = (&self.gradients[0], step.divisor.recip());
        if let Some(max_norm) = step.max_norm {
            factor *= (f64::from(max_norm) / (factor * par_dot(gradient, gradient).sqrt() + 1e-6)).min(1.0);
        }
        let update = Update { rate: step.rate, factor: factor as f32, l2: step.l2, decay: step.decay };
        self.optimiser.update(layers::parameters_mut(&mut self.network.layers[self.first_layer..]), gradient, update);
        Ok(loss)
    }

    /// Leaves the summed gradient in the first shard's place.
    fn differentiate(&mut self, dataset: &dyn Dataset, rows: &[usize], step: Step, device: Device) -> Result<f64> {
        let (runner, first_layer) = (Runner::new(&self.network, device)?, self.first_layer);
        let (size, work) = (layers::size(&self.network.layers[first_layer..]), rows.len() * self.network.work());
        let shards = (work / SHARD_WORK).min((work / (SHARD_REUSE * size)).min(SHARD_VALUES / size).max(2));
        let shards = if runner.is_parallel { 1 << shards.clamp(1, MAX_SHARDS).ilog2() } else { 1 };
        let (shard_rows, chunk_rows) = (rows.len().div_ceil(shards), runner.engine.chunk());
        self.gradients.resize(rows.len().div_ceil(shard_rows).max(self.gradients.len()), Vec::new());
        let of_shard = |(shard, (rows, gradient)): (usize, (&[usize], &mut Vec<f32>))| {
            gradient.clear();
            gradient.resize(size, 0.0);
            let mut total = 0.0;
            for (chunk, rows) in rows.chunks(chunk_rows).enumerate() {
                let mut inputs = dataset.inputs(rows, Some(step.seed), runner.inputs, !runner.is_parallel)?;
                if let Some(attack) = step.attack {
                    let weakness = &mut |outputs: &mut [f32]| {
                        let by_row = rows.iter().zip(outputs.chunks_exact_mut(runner.outputs));
                        by_row.for_each(|(&row, outputs)| dataset.weakness(row, outputs))
                    };
                    inputs = attack.on_chunk(&runner, &inputs, dataset.bounds(), weakness, step.seed)?;
                }
                let loss = &mut |outputs: &mut [f32]| {
                    let by_row = rows.iter().zip(outputs.chunks_exact_mut(runner.outputs));
                    by_row.for_each(|(&row, outputs)| total += dataset.loss(row, outputs))
                };
                let noise = Noise { seed: step.seed, first: shard * shard_rows + chunk * chunk_rows };
                runner.engine.add_gradient(inputs, first_layer, noise, loss, gradient)?;
            }
            Ok(total)
        };
        let by_shard = rows.par_chunks(shard_rows).zip(&mut self.gradients).enumerate().with_max_len(1);
        let losses = by_shard.map(of_shard).collect::<Result<Vec<f64>>>()?;
        let (sum, others) = self.gradients[..losses.len()].split_at_mut(1);
        others.iter().for_each(|other| par_add_scaled(&mut sum[0], 1.0, other));
        Ok(losses.iter().sum())
    }
}
