//! Networks on the processor. A batch is cut into shards by the network's size alone, and their
//! gradients are added in order, so that the number of threads changes nothing.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use sortal_core::Result;
use sortal_core::kernels::{par_add_scaled, par_dot};

use crate::Network;
use crate::layers::{self, Activations, Layer, Noise, Tape};
use crate::session::{Backend, Loss};
use crate::training::{Batch, TrainingState};

const MAX_SHARDS: usize = 8;
/// Multiplications that are worth handing to another thread.
const SHARD_WORK: usize = 1 << 20;
/// A shard multiplies by each weight this often, or its own gradient would cost more than it gains.
const SHARD_REUSE: usize = 64;
/// The values that all shards' gradients may hold.
const SHARD_VALUES: usize = 50_000_000;
/// The outputs of frozen layers that take more multiplications are kept, up to so many values.
const KEPT_FROM_WORK: usize = 1_000_000_000;
const KEPT_VALUES: usize = 200_000_000;

pub struct Cpu {
    state: TrainingState,
    /// One for each shard, kept so that a step allocates none.
    gradients: Vec<Vec<f32>>,
    /// By row of the data set that it trains on: the outputs of the frozen layers, where those are costly.
    kept: Mutex<HashMap<usize, Activations>>,
}

impl Cpu {
    pub fn new(state: TrainingState) -> Self {
        Self { state, gradients: Vec::new(), kept: Mutex::default() }
    }

    /// What the frozen `layers` make of some rows of a batch.
    fn frozen_outputs(&self, layers: &[Layer], batch: &Batch, rows: &[usize]) -> Result<Activations> {
        let network = &self.state.network;
        let run = || Ok(layers::forward(layers, &network.activations(batch.inputs(rows, self)?), 1).into_owned());
        let (&[row], true) = (rows, batch.repeats_inputs() && layers::work(layers, network.input) > KEPT_FROM_WORK)
        else {
            return run();
        };
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outputs) = kept().get(&row) {
            return Ok(outputs.clone());
        }
        let outputs: Activations = run()?;
        if kept().len() * outputs.values.len() < KEPT_VALUES {
            kept().insert(row, outputs.clone());
        }
        Ok(outputs)
    }

    /// Adds the gradient of the trained layers' parameters to `sum`.
    fn add_gradient(&self, batch: &Batch, rows: &[usize], noise: Noise, loss: Loss, sum: &mut [f32]) -> Result<()> {
        let TrainingState { network, first_layer, .. } = &self.state;
        let (frozen, trained) = layers::split_frozen(&network.layers, *first_layer);
        let start = self.frozen_outputs(frozen, batch, rows)?;
        let tape = Tape::record(trained, &start, Some(noise));
        let mut gradients = tape.output(&start).values.clone();
        loss(&mut gradients);
        tape.backward(trained, &start, gradients, Some(sum), false);
        Ok(())
    }

    /// Leaves the batch's summed gradient in the first of `gradients`, and returns its summed loss.
    fn differentiate(&self, batch: &Batch, gradients: &mut Vec<Vec<f32>>) -> Result<f64> {
        let size = layers::size(self.state.trained_layers());
        let work = batch.rows.len() * self.state.network.work();
        // How long the texts are is not known here, and few are long enough to pay for more than the fewest shards.
        let reuse = if self.state.network.takes_tokens() { 0 } else { work / (SHARD_REUSE * size) };
        let affordable = reuse.min(SHARD_VALUES / size).max(2);
        let shards = 1 << (work / SHARD_WORK).min(affordable).clamp(1, MAX_SHARDS).ilog2();
        let shard_rows = batch.rows.len().div_ceil(shards);
        let chunk_rows = self.chunk();
        gradients.resize(batch.rows.len().div_ceil(shard_rows).max(gradients.len()), Vec::new());
        let of_shard = |(shard, (rows, gradient)): (usize, (&[usize], &mut Vec<f32>))| {
            gradient.clear();
            gradient.resize(size, 0.0);
            let mut total = 0.0;
            for (chunk, rows) in rows.chunks(chunk_rows).enumerate() {
                let noise = Noise { seed: batch.step.seed, first: shard * shard_rows + chunk * chunk_rows };
                let loss = &mut |outputs: &mut [f32]| batch.add_loss(rows, outputs, &mut total);
                self.add_gradient(batch, rows, noise, loss, gradient)?;
            }
            Ok(total)
        };
        let by_shard = batch.rows.par_chunks(shard_rows).zip(&mut *gradients).enumerate().with_max_len(1);
        let losses = by_shard.map(of_shard).collect::<Result<Vec<f64>>>()?;
        let (sum, others) = gradients[..losses.len()].split_at_mut(1);
        for other in others {
            par_add_scaled(&mut sum[0], 1.0, other);
        }
        Ok(losses.iter().sum())
    }
}

impl Backend for Cpu {
    fn input_len(&self) -> usize {
        self.state.network.input.values()
    }

    /// Enough to reuse each weight, and few enough that the activations stay in cache.
    fn chunk(&self) -> usize {
        let network = &self.state.network;
        match network.work() {
            _ if network.input.positions() == 1 => (2_000_000 / network.input.channels).clamp(6, 192),
            // Most texts are far shorter than the longest.
            _ if network.takes_tokens() => 16,
            ..20_000_000 => 16,
            20_000_000..200_000_000 => 4,
            200_000_000..3_000_000_000 => 2,
            _ => 1,
        }
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>> {
        Ok(self.state.network.apply(inputs))
    }

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>> {
        let layers = &self.state.network.layers;
        let inputs = self.state.network.activations(inputs);
        let tape = Tape::record(layers, &inputs, None);
        let mut gradients = tape.output(&inputs).values.clone();
        loss(&mut gradients);
        Ok(tape.backward(layers, &inputs, gradients, None, true))
    }

    fn step(&mut self, batch: &Batch) -> Result<f64> {
        let mut gradients = std::mem::take(&mut self.gradients);
        let loss = self.differentiate(batch, &mut gradients)?;
        let gradient = &gradients[0];
        let update = batch.step.update(|| Ok(par_dot(gradient, gradient)))?;
        let TrainingState { network, first_layer, optimiser } = &mut self.state;
        optimiser.update(layers::parameters_mut(&mut network.layers[*first_layer..]), gradient, update);
        self.gradients = gradients;
        Ok(loss)
    }

    fn network(&self) -> Result<Network> {
        Ok(self.state.network.clone())
    }

    fn state(&self) -> Result<TrainingState> {
        Ok(self.state.clone())
    }
}
