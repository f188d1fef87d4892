//! A network on a device.

use rayon::prelude::*;
use sortal_core::{Device, Error, Result};

use crate::Network;
use crate::layers::{self, Activations, Noise, Tape};

/// Replaces the outputs of some inputs by the gradients of a loss in them.
pub type Loss<'a> = &'a mut dyn FnMut(&mut [f32]);

/// What a pass through a network can give. Inputs lie end to end.
pub(crate) trait Engine: Sync {
    /// The most inputs that one call should be given.
    fn chunk(&self) -> usize;

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>>;

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>>;

    /// Adds the gradients of the parameters of the layers from `first_layer` on.
    fn add_gradient(
        &self,
        inputs: Vec<f32>,
        first_layer: usize,
        noise: Noise,
        loss: Loss,
        sum: &mut [f32],
    ) -> Result<()>;
}

impl Network {
    fn differentiate(
        &self,
        inputs: Vec<f32>,
        first: usize,
        noise: Option<Noise>,
        loss: Loss,
        sum: Option<&mut [f32]>,
    ) -> Vec<f32> {
        let (inputs, wants_input) = (Activations::new(self.input, inputs), sum.is_none());
        // No derivative is needed before the first layer that learns.
        let learns = |&layer: &usize| wants_input || layers::size(&self.layers[layer..=layer]) > 0;
        let (frozen, trained) = self.layers.split_at((first..self.layers.len()).find(learns).unwrap_or(first));
        let start = layers::forward(frozen, &inputs, 1);
        let tape = Tape::record(trained, &start, noise);
        let mut gradients = tape.output(&start).values.clone();
        loss(&mut gradients);
        tape.backward(trained, &start, gradients, sum, wants_input)
    }
}

impl Engine for Network {
    /// Enough to reuse each weight, and few enough that the activations stay in cache.
    fn chunk(&self) -> usize {
        match self.work() {
            _ if self.input.positions() == 1 => (2_000_000 / self.input.channels).clamp(6, 192),
            ..20_000_000 => 16,
            20_000_000..200_000_000 => 4,
            200_000_000..3_000_000_000 => 2,
            _ => 1,
        }
    }

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>> {
        Ok(self.apply(inputs))
    }

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>> {
        Ok(self.differentiate(inputs, 0, None, loss, None))
    }

    fn add_gradient(
        &self,
        inputs: Vec<f32>,
        first_layer: usize,
        noise: Noise,
        loss: Loss,
        sum: &mut [f32],
    ) -> Result<()> {
        self.differentiate(inputs, first_layer, Some(noise), loss, Some(sum));
        Ok(())
    }
}

/// A network whose weights are on a device.
pub struct Runner {
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// A GPU takes one chunk after another.
    pub(crate) is_parallel: bool,
}

/// Fails if networks cannot run there.
pub fn check_device(device: Device) -> Result<()> {
    Runner::new(&Network::identity(layers::Shape::sequence(1, 1)), device).map(drop)
}

impl Runner {
    pub fn new(network: &Network, device: Device) -> Result<Self> {
        let engine: Box<dyn Engine> = match device {
            Device::Cpu => Box::new(network.clone()),
            #[cfg(feature = "gpu")]
            Device::Gpu => Box::new(crate::gpu::Gpu::new(network)?),
            #[cfg(not(feature = "gpu"))]
            Device::Gpu => {
                return Err(no_gpu("this Sortal was built without GPU support", "build it with cargo's feature gpu"));
            }
        };
        Ok(Self {
            engine,
            inputs: network.input.values(),
            outputs: network.outputs(),
            is_parallel: device == Device::Cpu,
        })
    }

    /// The outputs for inputs that lie end to end. None depends on its neighbours.
    pub fn outputs(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        self.map_chunks(inputs.len() / self.inputs, |rows| {
            self.engine.outputs(inputs[rows.start * self.inputs..rows.end * self.inputs].to_vec())
        })
    }

    /// Cuts `rows` into chunks that suit the device, and joins what `job` makes of each.
    pub(crate) fn map_chunks(
        &self,
        rows: usize,
        job: impl Fn(std::ops::Range<usize>) -> Result<Vec<f32>> + Sync,
    ) -> Result<Vec<f32>> {
        let chunk = self.engine.chunk();
        let of_chunk = |index: usize| job(index * chunk..rows.min((index + 1) * chunk));
        let parts: Result<Vec<Vec<f32>>> = match self.is_parallel {
            true => (0..rows.div_ceil(chunk)).into_par_iter().with_max_len(1).map(of_chunk).collect(),
            false => (0..rows.div_ceil(chunk)).map(of_chunk).collect(),
        };
        Ok(parts?.concat())
    }
}

pub(crate) fn no_gpu(cause: &str, remedy: &str) -> Error {
    Error::input(cause).at("--device gpu").help(format!("{remedy}, or leave out --device"))
}
