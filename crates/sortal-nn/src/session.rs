//! A network on a device. A session owns the weights and the optimiser there for as long as it
//! lives, so that only inputs, outputs and their gradients travel.

use std::ops::Range;

use rayon::prelude::*;
use sortal_core::flags::DEVICE;
use sortal_core::{Device, Error, Result};

use crate::cpu::Cpu;
use crate::training::{Batch, Dataset, Step, TrainingState};
use crate::{Network, Shape};

/// Replaces the outputs of some inputs by the gradients of a loss.
pub type Loss<'a> = &'a mut dyn FnMut(&mut [f32]);

/// What a kind of device does. Inputs lie end to end.
pub(crate) trait Backend: Send + Sync {
    /// The number of values in one input.
    fn input_len(&self) -> usize;

    /// The most inputs that one call should be given.
    fn chunk(&self) -> usize;

    /// Whether several threads gain by calling it at once.
    fn is_parallel(&self) -> bool;

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>>;

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>>;

    /// Updates the weights from one batch, and returns the sum of its losses before.
    fn step(&mut self, batch: &Batch) -> Result<f64>;

    /// The present weights, on the host.
    fn network(&self) -> Result<Network>;

    /// Those, and what the optimiser remembers.
    fn state(&self) -> Result<TrainingState>;
}

pub struct Session {
    pub(crate) backend: Box<dyn Backend>,
}

/// Fails if networks cannot run there.
pub fn check_device(device: Device) -> Result<()> {
    Session::new(&Network::identity(Shape::sequence(1, 1)), device).map(drop)
}

impl Session {
    /// For a network that learns nothing.
    pub fn new(network: &Network, device: Device) -> Result<Self> {
        Self::training(TrainingState::frozen(network.clone()), device)
    }

    pub fn training(state: TrainingState, device: Device) -> Result<Self> {
        let backend: Box<dyn Backend> = match device {
            Device::Cpu => Box::new(Cpu::new(state)),
            #[cfg(feature = "gpu")]
            Device::Gpu => Box::new(crate::gpu::Gpu::new(state)?),
            #[cfg(not(feature = "gpu"))]
            Device::Gpu => {
                return Err(no_gpu("this Sortal was built without GPU support", "build it with cargo's feature gpu"));
            }
        };
        Ok(Self { backend })
    }

    /// The outputs for inputs that lie end to end. None depends on its neighbours.
    pub fn outputs(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        let len = self.backend.input_len();
        self.map_chunks(inputs.len() / len, |rows| {
            self.backend.outputs(inputs[rows.start * len..rows.end * len].to_vec())
        })
    }

    /// Learns from some rows, and returns the sum of their losses before.
    pub fn step(&mut self, dataset: &dyn Dataset, rows: &[usize], step: Step) -> Result<f64> {
        self.backend.step(&Batch { dataset, rows, step })
    }

    /// Copies the weights from the device.
    pub fn network(&self) -> Result<Network> {
        self.backend.network()
    }

    /// Copies from the device all that another session needs to go on.
    pub fn state(&self) -> Result<TrainingState> {
        self.backend.state()
    }

    /// Cuts `rows` into chunks that suit the device, and joins what `job` makes of each.
    pub(crate) fn map_chunks(
        &self,
        rows: usize,
        job: impl Fn(Range<usize>) -> Result<Vec<f32>> + Sync,
    ) -> Result<Vec<f32>> {
        let chunk = self.backend.chunk();
        let of_chunk = |index: usize| job(index * chunk..rows.min((index + 1) * chunk));
        let chunks = 0..rows.div_ceil(chunk);
        let parts: Result<Vec<Vec<f32>>> = if self.backend.is_parallel() {
            chunks.into_par_iter().with_max_len(1).map(of_chunk).collect()
        } else {
            chunks.map(of_chunk).collect()
        };
        Ok(parts?.concat())
    }
}

pub(crate) fn no_gpu(cause: &str, remedy: &str) -> Error {
    Error::input(cause).at(format!("{DEVICE} gpu")).help(format!("{remedy}, or leave out {DEVICE}"))
}
