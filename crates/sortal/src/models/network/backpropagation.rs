//! A multi-layer perceptron whose starting weights, order of rows and schedule are the caller's.
//! Each batch B minimises scikit-learn's objective:
//!
//! ```text
//! (Σ sᵢ · logloss(yᵢ, f(xᵢ))  +  alpha · ‖W‖² / 2) / Σ sᵢ      over i in B
//! ```

use serde::{Deserialize, Serialize};
use sortal_core::kernels::dot;
use sortal_core::matrix::Matrix;
use sortal_core::{Context, Result};
use sortal_nn::training::{Method, Step, TrainingState};
use sortal_nn::{Activation, Network, Session, Shape};

use super::{Criterion, RowDataset};
use crate::models::Loss;
use crate::models::learner::{check_rows, require};
use crate::split::Targets;

/// The layers' sizes, and what the optimiser remembers between epochs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backpropagation(TrainingState);

/// One pass over some rows.
pub struct Pass<'a> {
    pub x: &'a Matrix,
    /// The class of each row. With several labels: 0 or 1 for each row, label after label.
    pub labels: &'a [u32],
    pub weights: &'a [f64],
    pub order: &'a [usize],
    pub batch: usize,
    pub rate: f32,
    pub alpha: f64,
}

impl Backpropagation {
    /// `sizes` begins with the features and ends with the outputs, of which two classes have one.
    pub fn new(sizes: &[usize], activation: Activation, method: Method) -> Result<Self> {
        require(sizes.len() > 1 && !sizes.contains(&0), "a network needs inputs and outputs, and no empty layer")?;
        let mut network = Network::identity(Shape::sequence(1, sizes[0]));
        for (layer, pair) in sizes.windows(2).enumerate() {
            let activation = if layer + 2 < sizes.len() { activation } else { Activation::Identity };
            network = network.then_dense(vec![0.0; pair[0] * pair[1]], vec![0.0; pair[1]], activation);
        }
        network.check().map(|_| Self(TrainingState::new(network, 0, method)))
    }

    /// Improves `parameters`, which hold for each layer a row of weights per output and then the
    /// biases. Returns the mean of the batches' objectives.
    pub fn epoch(&mut self, parameters: &mut [f32], pass: &Pass, context: &Context) -> Result<f64> {
        let Pass { x, labels, weights, order, .. } = pass;
        let network = self.0.network();
        let heads = labels.len() / x.rows().max(1);
        let classes = if heads > 1 { 2 } else { network.outputs().max(2) };
        let fits = parameters.len() == network.size()
            && x.cols() == network.input().values()
            && [1, network.outputs()].contains(&heads);
        require(fits && pass.batch > 0 && order.iter().all(|&row| row < x.rows()), "the rows do not fit the network")?;
        let targets = |labels: &[u32]| {
            check_rows(x.rows(), labels, weights, classes)?;
            Ok(Targets { labels: labels.into(), weights: weights.to_vec(), ..Targets::default() })
        };
        let criterion =
            Criterion::new(labels.chunks(x.rows()).map(targets).collect::<Result<_>>()?, classes, Loss::Log);
        // The targets give means over the rows' weights and over the labels.
        let dataset = RowDataset { x, criterion, bounds: &[] };
        let unit = weights.iter().sum::<f64>() * heads as f64 / x.rows() as f64;
        self.0.set_parameters(parameters);
        let mut session = Session::training(self.0.clone(), context.device())?;
        let mut total = 0.0;
        for rows in order.chunks(pass.batch) {
            context.check()?;
            let weight: f64 = rows.iter().map(|&row| weights[row]).sum();
            if weight > 0.0 {
                let squares: f64 =
                    session.network()?.parameters().iter().step_by(2).map(|weights| dot(weights, weights)).sum();
                let step = Step {
                    rate: pass.rate,
                    divisor: weight / unit,
                    l2: (pass.alpha / weight) as f32,
                    ..Step::default()
                };
                let loss = session.step(&dataset, rows, step)?;
                total += (loss * unit + pass.alpha * squares / 2.0) / weight * rows.len() as f64;
            }
        }
        self.0 = session.state()?;
        let trained = self.0.network().parameters().into_iter().flat_map(|tensor| tensor.iter());
        parameters.iter_mut().zip(trained).for_each(|(out, &value)| *out = value);
        Ok(total / order.len() as f64)
    }
}
