//! Adam (Kingma and Ba, 2015) with decoupled weight decay (Loshchilov and Hutter, 2019), and SGD
//! with momentum, both by PyTorch's formulas.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::Tensor;
use sortal_core::kernels::{dot, vectorized};

/// What one thread updates at a time.
const BLOCK: usize = 1 << 14;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Adam {
        betas: [f32; 2],
        epsilon: f32,
        /// Whether `epsilon` is added before the squares' bias is corrected, as in scikit-learn.
        adds_epsilon_first: bool,
    },
    Sgd {
        momentum: f32,
        nesterov: bool,
    },
}

/// A method, and what it remembers of each parameter.
#[derive(Clone, Serialize, Deserialize)]
pub struct Optimiser {
    pub method: Method,
    pub updates: u64,
    /// The running means of the gradients and, for Adam, of their squares.
    pub moments: [Tensor<f32>; 2],
    /// What the rate is multiplied by for each row of each tensor, if anything.
    pub row_rates: Vec<Tensor<f32>>,
}

/// The strengths of one update.
#[derive(Clone, Copy)]
pub struct Update {
    pub rate: f32,
    /// What the gradient is multiplied by.
    pub factor: f32,
    /// The share of each weight that is added to its derivative.
    pub l2: f32,
    /// The share of each weight, times the rate, that is taken off it.
    pub decay: f32,
}

impl Update {
    /// Penalties spare biases, scales and shifts.
    pub fn for_shape(self, shape: &[usize]) -> Self {
        if shape.len() > 1 { self } else { Self { l2: 0.0, decay: 0.0, ..self } }
    }
}

/// Adam's correction of its two running means, which start at 0: what the first is divided by,
/// and what the root of the second is multiplied by.
#[inline(always)]
pub fn bias_corrections([first, second]: [f32; 2], updates: f32) -> [f32; 2] {
    [1.0 - first.powf(updates), (1.0 - second.powf(updates)).sqrt().recip()]
}

impl Optimiser {
    pub(super) fn new(method: Method, size: usize) -> Self {
        Self { method, updates: 0, moments: [(); 2].map(|()| vec![0.0; size].into()), row_rates: Vec::new() }
    }

    /// Makes each step a share of the typical size that its row of weights has now, much as
    /// Adafactor does (Shazeer and Stern, 2018). In a pretrained network those sizes differ
    /// by orders of magnitude, the more so once normalisations are folded into them.
    pub(super) fn make_relative(&mut self, parameters: &[&Tensor<f32>]) {
        let rates = |tensor: &&Tensor<f32>| {
            let size = |row: &[f32]| (dot(row, row) / row.len() as f64).sqrt() as f32;
            tensor.chunks_exact(row_len(tensor)).map(size).collect::<Vec<_>>().into()
        };
        self.row_rates = parameters.iter().map(rates).collect();
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        let lens = |it: &Self| it.moments.iter().chain(&it.row_rates).map(|tensor| tensor.len()).collect::<Vec<_>>();
        lens(self) == lens(other)
    }

    pub(crate) fn update(&mut self, parameters: Vec<&mut Tensor<f32>>, mut gradient: &[f32], update: Update) {
        self.updates += 1;
        let [mut means, mut squares] = self.moments.each_mut().map(Tensor::values_mut);
        let mut blocks = Vec::new();
        for (index, tensor) in parameters.into_iter().enumerate() {
            let own = update.for_shape(tensor.shape());
            let rates = self.row_rates.get(index);
            let row_len = row_len(tensor);
            for (row, weights) in
                tensor.values_mut().chunks_mut(if rates.is_some() { row_len } else { BLOCK }).enumerate()
            {
                let rate = own.rate * rates.map_or(1.0, |rates| rates[row]);
                let moments =
                    [&mut means, &mut squares].map(|rest| rest.split_off_mut(..weights.len()).unwrap_or_default());
                let gradients = gradient.split_off(..weights.len()).unwrap_or_default();
                blocks.push((weights, gradients, moments, Update { rate, ..own }));
            }
        }
        let method = self.method;
        let updates = self.updates as f32;
        // Waking another thread takes longer than a small update.
        let least = if blocks.iter().map(|block| block.0.len()).sum::<usize>() < 2 * BLOCK { usize::MAX } else { 1 };
        blocks.into_par_iter().with_min_len(least).for_each(|(weights, gradients, [means, squares], update)| {
            vectorized(
                #[inline(always)]
                || method.apply(weights, gradients, means, squares, updates, update),
            )
        });
    }
}

fn row_len(tensor: &Tensor<f32>) -> usize {
    tensor.shape().last().copied().unwrap_or(1)
}

/// Numbers too small to matter are slow to compute with.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}

impl Method {
    #[inline(always)]
    fn apply(
        self,
        weights: &mut [f32],
        gradients: &[f32],
        means: &mut [f32],
        squares: &mut [f32],
        updates: f32,
        update: Update,
    ) {
        let Update { rate, factor, l2, decay } = update;
        let kept = 1.0 - rate * decay;
        let all = weights.iter_mut().zip(gradients).zip(means);
        match self {
            Self::Adam { betas: [first, second], epsilon, adds_epsilon_first } => {
                let [bias, unbias] = bias_corrections([first, second], updates);
                let stride = rate / bias;
                let epsilon = if adds_epsilon_first { epsilon * unbias } else { epsilon };
                for (((weight, derivative), mean), square) in all.zip(squares) {
                    let derivative = factor * derivative + l2 * *weight;
                    *mean = flushed(first * *mean + (1.0 - first) * derivative);
                    *square = flushed(second * *square + (1.0 - second) * derivative * derivative);
                    *weight = flushed(kept * *weight - stride * *mean / (square.sqrt() * unbias + epsilon));
                }
            }
            Self::Sgd { momentum, nesterov } => {
                let [of_derivative, of_mean] = if nesterov { [1.0, momentum] } else { [0.0, 1.0] };
                for ((weight, derivative), mean) in all {
                    let derivative = factor * derivative + l2 * *weight;
                    *mean = flushed(momentum * *mean + derivative);
                    *weight = flushed(kept * *weight - rate * (of_derivative * derivative + of_mean * *mean));
                }
            }
        }
    }
}
