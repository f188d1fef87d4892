//! The same layers on a GPU, through `burn` and `wgpu`. `burn` finds the gradients; losses and
//! updates stay on the CPU, so that everything around a pass is shared with it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{Device, Tensor, TensorData, activation, module};
use sortal_core::Result;
use sortal_core::kernels::add_scaled;

use crate::Network;
use crate::layers::{self, Activation, GroupNorm, Layer, Noise, Shape, Standardise, Window};
use crate::runner::{Engine, Loss, no_gpu};

/// Inputs × height × width × channels.
type Batch = Tensor<4>;

/// A process can open it only once.
static DEVICE: OnceLock<std::result::Result<Device, String>> = OnceLock::new();

pub struct Gpu {
    network: Network,
    device: Device,
    parameters: Vec<Tensor<1>>,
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

impl Gpu {
    pub fn new(network: &Network) -> Result<Self> {
        guarded(|| {
            let opened = DEVICE.get_or_init(|| Device::wgpu_options().init().map_err(|cause| cause.to_string()));
            let device = opened.clone().map_err(|cause| failure(&format!("no GPU could be opened: {cause}")))?;
            let parameters = network.parameters().iter().map(|it| upload(it.to_vec(), [it.len()], &device)).collect();
            Ok(Self { network: network.clone(), device, parameters })
        })
    }

    fn batch(&self, inputs: Vec<f32>) -> Batch {
        let shape @ Shape { height, width, channels } = self.network.input;
        let count = inputs.len() / shape.values();
        upload(inputs, [count, height, width, channels], &self.device)
    }

    /// The gradients of `loss` in each of `wanted`, end to end.
    fn gradients<const RANK: usize>(outputs: Batch, loss: Loss, wanted: &[Tensor<RANK>]) -> Result<Vec<f32>> {
        let mut gradients = download(outputs.clone())?;
        loss(&mut gradients);
        let gradients = upload(gradients, outputs.dims(), &outputs.device());
        let recorded = (outputs * gradients).sum().backward();
        let of = |tensor: &Tensor<RANK>| Some(tensor.grad(&recorded)?.reshape([-1]));
        let found: Option<Vec<Tensor<1>>> = wanted.iter().map(of).collect();
        download(Tensor::cat(found.ok_or_else(|| failure("the GPU gave no gradient"))?, 0))
    }
}

impl Engine for Gpu {
    /// A few hundred megabytes of activations.
    fn chunk(&self) -> usize {
        (50_000_000_000 / self.network.work() as u64).clamp(2, 256) as usize
    }

    fn outputs(&self, inputs: Vec<f32>) -> Result<Vec<f32>> {
        guarded(|| {
            download(
                Pass { rest: self.parameters.iter(), noise: None }.through(&self.network.layers, self.batch(inputs)),
            )
        })
    }

    fn input_gradients(&self, inputs: Vec<f32>, loss: Loss) -> Result<Vec<f32>> {
        guarded(|| {
            let inputs = self.batch(inputs).autodiff().require_grad();
            let parameters: Vec<Tensor<1>> = self.parameters.iter().map(|it| it.clone().autodiff()).collect();
            let outputs = Pass { rest: parameters.iter(), noise: None }.through(&self.network.layers, inputs.clone());
            Self::gradients(outputs, loss, &[inputs])
        })
    }

    fn add_gradient(
        &self,
        inputs: Vec<f32>,
        first_layer: usize,
        noise: Noise,
        loss: Loss,
        sum: &mut [f32],
    ) -> Result<()> {
        guarded(|| {
            let (frozen, trained) = self.network.layers.split_at(first_layer);
            let start = Pass { rest: self.parameters.iter(), noise: None }.through(frozen, self.batch(inputs));
            let own = &self.parameters[layers::parameters(frozen).len()..];
            let own: Vec<Tensor<1>> = own.iter().map(|it| it.clone().autodiff().require_grad()).collect();
            let outputs = Pass { rest: own.iter(), noise: Some(noise) }.through(trained, start.autodiff());
            Self::gradients(outputs, loss, &own).map(|gradient| add_scaled(sum, 1.0, &gradient))
        })
    }
}

/// A forward pass, which takes the parameters in the order in which the layers list them.
struct Pass<'a> {
    rest: std::slice::Iter<'a, Tensor<1>>,
    noise: Option<Noise>,
}

impl Pass<'_> {
    fn take<const RANK: usize>(&mut self, shape: [usize; RANK]) -> Tensor<RANK> {
        self.rest.next().expect("there is a tensor for each parameter").clone().reshape(shape)
    }

    fn through(&mut self, layers: &[Layer], x: Batch) -> Batch {
        layers.iter().fold(x, |x, layer| self.layer(layer, x))
    }

    fn layer(&mut self, layer: &Layer, x: Batch) -> Batch {
        let ([count, height, width, channels], device) = (x.dims(), x.device());
        let (positions, by_channel) = (height * width, [1, 1, 1, channels]);
        let sequence = |x: Batch| x.reshape([count, positions, 1, channels]);
        // `burn` wants the channels first.
        let planar = |x: Batch| x.permute([0, 3, 1, 2]);
        let interleaved = |x: Batch| x.permute([0, 2, 3, 1]);
        match layer {
            Layer::Linear(linear) => {
                let outputs = linear.bias.len();
                let product =
                    x.reshape([count * positions, channels]).matmul(self.take([outputs, channels]).transpose());
                activate(
                    linear.activation,
                    (product + self.take([1, outputs])).reshape([count, height, width, outputs]),
                )
            }
            Layer::Convolution(layers::Convolution { window: Window { size, stride, padding }, linear, .. }) => {
                let (weight, bias) =
                    (self.take([linear.bias.len(), *size, *size, channels]), self.take([linear.bias.len()]));
                let options = ConvOptions::new([*stride; 2], [*padding; 2], [1; 2], 1);
                activate(linear.activation, interleaved(module::conv2d(planar(x), planar(weight), Some(bias), options)))
            }
            Layer::LayerNorm(norm) => {
                standardised(x, &[3], norm.epsilon) * self.take(by_channel) + self.take(by_channel)
            }
            Layer::GroupNorm(norm) => {
                let grouped = x.reshape([count, positions, norm.groups, channels / norm.groups]);
                let x = standardised(grouped, &[3, 1], GroupNorm::EPSILON).reshape([count, height, width, channels]);
                activate(norm.activation, x * self.take(by_channel) + self.take(by_channel))
            }
            Layer::Attention(attention) => {
                let (own, heads) = (channels / 3, attention.heads);
                let [query, key, value] = [0, 1, 2].map(|part| {
                    x.clone().narrow(3, part * own, own).reshape([count, positions, heads, own / heads]).swap_dims(1, 2)
                });
                let weights = activation::softmax(query.matmul(key.transpose()), 3);
                weights.matmul(value).swap_dims(1, 2).reshape([count, height, width, own])
            }
            Layer::Tokens(_) => {
                let class = self.take(by_channel).expand([count, 1, 1, channels]);
                Tensor::cat(vec![class, sequence(x)], 1) + self.take([1, positions + 1, 1, channels])
            }
            Layer::MaxPool(layers::MaxPool { window }) => {
                let options = MaxPoolOptions::new([window.size; 2]).with_stride([window.stride; 2]);
                interleaved(module::max_pool2d(planar(x), options.with_padding([window.padding; 2])))
            }
            Layer::MeanPool(_) => sequence(x).mean_dim(1),
            Layer::ClassAndMean(_) => {
                let x = sequence(x);
                Tensor::cat(vec![x.clone().narrow(1, 0, 1), x.narrow(1, 1, positions - 1).mean_dim(1)], 3)
            }
            Layer::ClassToken(_) => sequence(x).narrow(1, 0, 1),
            Layer::Flatten(_) => x.reshape([count, 1, 1, positions * channels]),
            Layer::Residual(residual) => activate(
                residual.activation,
                self.through(&residual.body, x.clone()) + self.through(&residual.shortcut, x),
            ),
            Layer::Dropout(dropout) => self.noise.into_iter().fold(x, |x, noise| {
                let factors = dropout.factors(noise, Shape { height, width, channels }, count);
                x * upload(factors, [count, height, width, channels], &device)
            }),
            Layer::Standardise(Standardise { mean, deviation }) => {
                let [mean, deviation] = [mean, deviation].map(|it| upload(it.clone(), [1, 1, 1, it.len()], &device));
                (x - mean) / deviation
            }
            Layer::UnitLength(_) => {
                let squares = (x.clone() * x.clone()).reshape([count, 1, 1, positions * channels]).sum_dim(3);
                x / squares.clamp_min(1e-24).sqrt()
            }
        }
    }
}

fn standardised(x: Batch, dims: &[usize], epsilon: f32) -> Batch {
    let mean = |x: Batch| dims.iter().fold(x, |x, &dim| x.mean_dim(dim));
    let centred = x.clone() - mean(x);
    centred.clone() / (mean(centred.clone() * centred) + epsilon).sqrt()
}

fn activate(kind: Activation, x: Batch) -> Batch {
    match kind {
        Activation::Identity => x,
        Activation::Relu => activation::relu(x),
        // The gradient of `burn`'s own GELU is that of an approximation.
        Activation::Gelu => x.clone() * ((x * 0.5f32.sqrt()).erf() + 1.0) * 0.5,
        Activation::QuickGelu => x.clone() * activation::sigmoid(x * Activation::QUICKNESS),
        Activation::Tanh => x.tanh(),
        Activation::Logistic => activation::sigmoid(x),
    }
}
