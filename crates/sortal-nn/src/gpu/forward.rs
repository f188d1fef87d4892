//! Each layer in `burn`'s operations.

use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{Tensor, activation, module};

use super::{Values, upload};
use crate::layers::{self, Activation, GroupNorm, Layer, Noise, Shape, Standardise, Window};

/// A forward pass, which takes the parameters in the order in which the layers list them.
pub struct Pass<'a> {
    pub rest: std::slice::Iter<'a, Tensor<1>>,
    pub noise: Option<Noise>,
}

impl Pass<'_> {
    fn take<const RANK: usize>(&mut self, shape: [usize; RANK]) -> Tensor<RANK> {
        self.rest.next().expect("there is a tensor for each parameter").clone().reshape(shape)
    }

    pub fn through(&mut self, layers: &[Layer], x: Values) -> Values {
        layers.iter().fold(x, |x, layer| self.layer(layer, x))
    }

    fn layer(&mut self, layer: &Layer, x: Values) -> Values {
        let [count, height, width, channels] = x.dims();
        let device = x.device();
        let positions = height * width;
        let by_channel = [1, 1, 1, channels];
        let sequence = |x: Values| x.reshape([count, positions, 1, channels]);
        // `burn` wants the channels first.
        let planar = |x: Values| x.permute([0, 3, 1, 2]);
        let interleaved = |x: Values| x.permute([0, 2, 3, 1]);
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
                let weight = self.take([linear.bias.len(), *size, *size, channels]);
                let bias = self.take([linear.bias.len()]);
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
                let own = channels / 3;
                let heads = attention.heads;
                let [query, key, value] = [0, 1, 2].map(|part| {
                    x.clone().narrow(3, part * own, own).reshape([count, positions, heads, own / heads]).swap_dims(1, 2)
                });
                let weights = activation::softmax(query.matmul(key.transpose()), 3);
                weights.matmul(value).swap_dims(1, 2).reshape([count, height, width, own])
            }
            Layer::Tokens(tokens) if tokens.class.is_empty() => sequence(x) + self.take([1, positions, 1, channels]),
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
            Layer::Fork(fork) => Tensor::cat(vec![self.through(&fork.side, x.clone()), self.through(&fork.main, x)], 3),
            Layer::Dropout(dropout) => match self.noise {
                Some(noise) => {
                    let factors = dropout.factors(noise, Shape { height, width, channels }, count);
                    x * upload(factors, [count, height, width, channels], &device)
                }
                None => x,
            },
            Layer::Embedding(embedding) => {
                let [rows, width] = embedding.words.shape().expect("shapes are checked when a network is made");
                let words = self.take([rows, width]);
                let places = self.take([embedding.positions.shape()[0], width]);
                let words = words.select(0, x.reshape([count * positions]).int());
                words.reshape([count, positions, 1, width])
                    + places.narrow(0, 0, positions).reshape([1, positions, 1, width])
            }
            Layer::Int8Linear(_) => unreachable!("a GPU is given the weights as f32"),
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

fn standardised(x: Values, dims: &[usize], epsilon: f32) -> Values {
    let mean = |x: Values| dims.iter().fold(x, |x, &dim| x.mean_dim(dim));
    let centred = x.clone() - mean(x);
    centred.clone() / (mean(centred.clone() * centred) + epsilon).sqrt()
}

fn activate(kind: Activation, x: Values) -> Values {
    match kind {
        Activation::Identity => x,
        Activation::Relu => activation::relu(x),
        // The gradient of `burn`'s own GELU is that of an approximation.
        Activation::Gelu => x.clone() * ((x * 0.5f32.sqrt()).erf() + 1.0) * 0.5,
        Activation::QuickGelu => x.clone() * activation::sigmoid(x * Activation::QUICKNESS),
        Activation::GeluTanh => {
            let [a, b] = Activation::GELU_TANH;
            x.clone() * activation::sigmoid(x.clone() * (x.clone() * x * b + a))
        }
        Activation::Tanh => x.tanh(),
        Activation::Logistic => activation::sigmoid(x),
    }
}
