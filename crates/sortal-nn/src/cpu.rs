//! Networks on the processor. A batch is cut into shards by the network's size alone, and their
//! gradients are added in order, so that the number of threads changes nothing.

use rayon::prelude::*;
use sortal_core::Result;
use sortal_core::kernels::{par_add_scaled, par_dot};

use crate::Network;
use crate::layers::{self, Activations, Noise, Tape};
use crate::session::{Backend, Loss};
use crate::training::{Batch, TrainingState};

const MAX_SHARDS: usize = 8;
/// Multiplications that are worth handing to another thread.
const SHARD_WORK: usize = 1 << 20;
/// A shard multiplies by each weight this often, or its own gradient would cost more than it gains.
const SHARD_REUSE: usize = 64;
/// The values that all shards' gradients may hold.
const SHARD_VALUES: usize = 50_000_000;

pub struct Cpu {
    state: TrainingState,
    /// One for each shard, kept so that a step allocates none.
    gradients: Vec<Vec<f32>>,
}

impl Cpu {
    pub fn new(state: TrainingState) -> Self {
        Self { state, gradients: Vec::new() }
    }

    /// Adds the gradient of the trained layers' parameters to `sum`.
    fn add_gradient(&self, inputs: Vec<f32>, noise: Noise, loss: Loss, sum: &mut [f32]) {
        let TrainingState { network, first_layer, .. } = &self.state;
        let (frozen, trained) = layers::split_frozen(&network.layers, *first_layer);
        let inputs = Activations::new(network.input, inputs);
        let start = layers::forward(frozen, &inputs, 1);
        let tape = Tape::record(trained, &start, Some(noise));
        let mut gradients = tape.output(&start).values.clone();
        loss(&mut gradients);
        tape.backward(trained, &start, gradients, Some(sum), false);
    }

    /// Leaves the batch's summed gradient in the first of `gradients`, and returns its summed loss.
    fn differentiate(&self, batch: &Batch, gradients: &mut Vec<Vec<f32>>) -> Result<f64> {
        let size = layers::size(self.state.trained_layers());
        let work = batch.rows.len() * self.state.network.work();
        let affordable = (work / (SHARD_REUSE * size)).min(SHARD_VALUES / size).max(2);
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
                self.add_gradient(batch.inputs(rows, self)?, noise, loss, gradient);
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
        let Network { input, layers } = &self.state.network;
        let inputs = Activations::new(*input, inputs);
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
