//! The updates of `training::optimiser`, on tensors that stay on the device.

use burn::tensor::{Device, Tensor};
use sortal_core::Result;

use super::{download, upload};
use crate::training::optimiser::{Method, Optimiser, Update, bias_corrections};

pub struct DeviceOptimiser {
    /// Without its moments.
    host: Optimiser,
    slots: Vec<Slot>,
}

/// What belongs to one tensor of parameters.
struct Slot {
    shape: Vec<usize>,
    moments: [Tensor<1>; 2],
    /// What the rate is multiplied by for each value, if anything.
    rates: Option<Tensor<1>>,
}

impl DeviceOptimiser {
    pub fn new(mut host: Optimiser, parameters: &[&sortal_core::Tensor<f32>], device: &Device) -> Self {
        let moments = std::mem::replace(&mut host.moments, [(); 2].map(|()| Vec::new().into()));
        let mut slots = Vec::new();
        let mut start = 0;
        for (index, tensor) in parameters.iter().enumerate() {
            let len = tensor.len();
            let rates = host.row_rates.get(index).map(|by_row| {
                let by_value = by_row.iter().flat_map(|&rate| std::iter::repeat_n(rate, len / by_row.len()));
                upload(by_value.collect(), [len], device)
            });
            let moments = moments.each_ref().map(|all| upload(all[start..start + len].to_vec(), [len], device));
            slots.push(Slot { shape: tensor.shape().into(), moments, rates });
            start += len;
        }
        Self { host, slots }
    }

    pub fn on_host(&self) -> Result<Optimiser> {
        let joined = |which: usize| -> Result<_> {
            let parts = self.slots.iter().map(|slot| download(slot.moments[which].clone()));
            Ok(parts.collect::<Result<Vec<_>>>()?.concat().into())
        };
        Ok(Optimiser { moments: [joined(0)?, joined(1)?], ..self.host.clone() })
    }

    pub fn update(&mut self, parameters: &mut [Tensor<1>], gradients: Vec<Tensor<1>>, update: Update) {
        self.host.updates += 1;
        for ((weights, gradient), slot) in parameters.iter_mut().zip(gradients).zip(&mut self.slots) {
            let Update { rate, factor, l2, decay } = update.for_shape(&slot.shape);
            let gradient = gradient * factor + weights.clone() * l2;
            let [means, squares] = &mut slot.moments;
            let direction = match self.host.method {
                Method::Adam { betas: betas @ [first, second], epsilon, adds_epsilon_first } => {
                    let [bias, unbias] = bias_corrections(betas, self.host.updates as f32);
                    let epsilon = if adds_epsilon_first { epsilon * unbias } else { epsilon };
                    *means = means.clone() * first + gradient.clone() * (1.0 - first);
                    *squares = squares.clone() * second + gradient.clone() * gradient * (1.0 - second);
                    means.clone() / bias / (squares.clone().sqrt() * unbias + epsilon)
                }
                Method::Sgd { momentum, nesterov } => {
                    *means = means.clone() * momentum + gradient.clone();
                    if nesterov { gradient + means.clone() * momentum } else { means.clone() }
                }
            };
            let mut change = (direction + weights.clone() * decay) * rate;
            if let Some(rates) = &slot.rates {
                change = change * rates.clone();
            }
            *weights = weights.clone() - change;
        }
    }
}
