//! The same layers on a GPU, through `burn` and `wgpu`. `burn` finds the gradients. Weights and the
//! optimiser stay on the device; losses and attacks are the CPU's code.

mod forward;
mod optimiser;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use burn::tensor::{Device, Tensor, TensorData};
use sortal_core::Result;

use crate::Network;
use crate::layers::{self, Noise, Shape};
use crate::session::{Backend, Loss, no_gpu};
use crate::training::{Batch, TrainingState};
use forward::Pass;
use optimiser::DeviceOptimiser;

/// Inputs × height × width × channels.
type Values = Tensor<4>;

/// A process can open it only once.
static DEVICE: OnceLock<std::result::Result<Device, String>> = OnceLock::new();

pub struct Gpu {
    /// It gives the layers and their shapes; its weights are those that the session began with.
    network: Network,
    first_layer: usize,
    device: Device,
    parameters: Vec<Tensor<1>>,
    /// How many of the parameters are frozen.
    frozen: usize,
    optimiser: DeviceOptimiser,
}

/// `wgpu` panics when it runs out of memory or loses its device.
fn guarded<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(failure("the GPU failed")))
}

fn failure(cause: &str) -> sortal_core::Error {
    no_gpu(cause, "check the GPU's Vulkan, Metal or DirectX 12 driver and its free memory")
}

fn upload<const RANK: usize>(values: Vec<f32>, shape: [usize; RANK], device: &Device) -> Tensor<RANK> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

fn download<const RANK: usize>(tensor: Tensor<RANK>) -> Result<Vec<f32>> {
    tensor.try_into_vec_as().map_err(|cause| failure(&format!("the GPU failed: {cause}")))
}

/// The gradient of `loss` for each of `wanted`.
fn gradients<const RANK: usize>(outputs: Values, loss: Loss, wanted: &[Tensor<RANK>]) -> Result<Vec<Tensor<RANK>>> {
    let mut of_outputs = download(outputs.clone())?;
    loss(&mut of_outputs);
    let of_outputs = upload(of_outputs, outputs.dims(), &outputs.device());
    let recorded = (outputs * of_outputs).sum().backward();
    let found: Option<Vec<_>> = wanted.iter().map(|tensor| tensor.grad(&recorded)).collect();
    found.ok_or_else(|| failure("the GPU gave no gradient"))
}

impl Gpu {
    pub fn new(TrainingState { network, first_layer, optimiser }: TrainingState) -> Result<Self> {
        guarded(|| {
            let opened = DEVICE.get_or_init(|| Device::wgpu_options().init().map_err(|cause| cause.to_string()));
            let device = opened.clone().map_err(|cause| failure(&format!("no GPU could be opened: {cause}")))?;
            let network = network.dequantised();
            let on_host = network.parameters();
            let frozen = layers::parameters(&network.layers[..first_layer]).len();
            let parameters = on_host.iter().map(|it| upload(it.to_vec(), [it.len()], &device)).collect();
            let optimiser = DeviceOptimiser::new(optimiser, &on_host[frozen..], &device);
            Ok(Self { network, first_layer, device, parameters, frozen, optimiser })
        })
    }

    fn uploaded(&self, inputs: Vec<f32>) -> Values {
        let shape @ Shape { height, width, channels } = self.network.input;
        let count = inputs.len() / shape.values();
        upload(inputs, [count, height, width, channels], &self.device)
    }

    fn parameter_gradients(&self, inputs: Vec<f32>, noise: Noise, loss: Loss) -> Result<Vec<Tensor<1>>> {
        let (frozen, trained) = layers::split_frozen(&self.network.layers, self.first_layer);
        let start = Pass { rest: self.parameters.iter(), noise: None }.through(frozen, self.uploaded(inputs));
        let own: Vec<Tensor<1>> =
            self.parameters[self.frozen..].iter().map(|it| it.clone().autodiff().require_grad()).collect();
        let outputs = Pass { rest: own.iter(), noise: Some(noise) }.through(trained, start.autodiff());
        gradients(outputs, loss, &own)
    }
}

impl Backend for Gpu {
    fn input_len(&self) -> usize {
        self.network.input.values()
    }

    /// A few hundred megabytes of activations.
    fn chunk(&self) -> usize {
        (50_000_000_000 / self.network.work() as u64).clamp(2, 256) as usize
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>> {
        let mut pass = Pass { rest: self.parameters.iter(), noise: None };
        guarded(|| download(pass.through(&self.network.layers, self.uploaded(inputs))))
    }

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>> {
        guarded(|| {
            let inputs = self.uploaded(inputs).autodiff().require_grad();
            let parameters: Vec<Tensor<1>> = self.parameters.iter().map(|it| it.clone().autodiff()).collect();
            let outputs = Pass { rest: parameters.iter(), noise: None }.through(&self.network.layers, inputs.clone());
            download(gradients(outputs, loss, &[inputs])?.swap_remove(0))
        })
    }

    fn step(&mut self, batch: &Batch) -> Result<f64> {
        guarded(|| {
            let chunk_rows = self.chunk();
            let mut total = 0.0;
            let mut sums: Vec<Tensor<1>> = Vec::new();
            for (chunk, rows) in batch.rows.chunks(chunk_rows).enumerate() {
                let noise = Noise { seed: batch.step.seed, first: chunk * chunk_rows };
                let loss = &mut |outputs: &mut [f32]| batch.add_loss(rows, outputs, &mut total);
                let found = self.parameter_gradients(batch.inputs(rows, self)?, noise, loss)?;
                sums = if chunk == 0 {
                    found
                } else {
                    sums.into_iter().zip(found).map(|(sum, more)| sum + more).collect()
                };
            }
            let update = batch.step.update(|| {
                let squares = sums.iter().map(|sum| (sum.clone() * sum.clone()).sum()).collect();
                Ok(download(Tensor::cat(squares, 0).sum())?[0].into())
            })?;
            self.optimiser.update(&mut self.parameters[self.frozen..], sums, update);
            Ok(total)
        })
    }

    fn network(&self) -> Result<Network> {
        guarded(|| {
            let mut network = self.network.clone();
            let trained = layers::parameters_mut(&mut network.layers[self.first_layer..]);
            for (on_host, on_device) in trained.into_iter().zip(&self.parameters[self.frozen..]) {
                on_host.values_mut().copy_from_slice(&download(on_device.clone())?);
            }
            Ok(network)
        })
    }

    fn state(&self) -> Result<TrainingState> {
        let optimiser = guarded(|| self.optimiser.on_host())?;
        Ok(TrainingState { network: self.network()?, first_layer: self.first_layer, optimiser })
    }
}
