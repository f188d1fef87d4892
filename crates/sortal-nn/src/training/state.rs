//! A network that is being trained, as the host holds it between sessions.

use serde::{Deserialize, Serialize};

use super::optimiser::{Method, Optimiser};
use crate::Network;
use crate::layers::{self, Layer};

#[derive(Clone, Serialize, Deserialize)]
pub struct TrainingState {
    pub(crate) network: Network,
    /// The layers before this one are frozen.
    pub(crate) first_layer: usize,
    pub(crate) optimiser: Optimiser,
}

impl TrainingState {
    pub fn new(network: Network, first_layer: usize, method: Method) -> Self {
        let optimiser = Optimiser::new(method, layers::size(&network.layers[first_layer..]));
        Self { network, first_layer, optimiser }
    }

    pub(crate) fn frozen(network: Network) -> Self {
        let layers = network.layers.len();
        Self::new(network, layers, Method::Sgd { momentum: 0.0, nesterov: false })
    }

    pub(crate) fn trained_layers(&self) -> &[Layer] {
        &self.network.layers[self.first_layer..]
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
}
