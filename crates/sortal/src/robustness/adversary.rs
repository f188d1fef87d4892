//! Changes that are made on purpose. Whatever has a gradient is put together as one network, from
//! the pixels or the numbers to the calibrated scores.

use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Device, Result};
use sortal_nn::{Activation, Attack, Bounds, Network, Norm, Session, Shape};

use crate::models::network::Criterion;
use crate::models::{Fitted, Loss};
use crate::predict::Predictor;
use crate::select::Pipeline;
use crate::split::Targets;
use crate::stats::Contrast;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Fgsm,
    Pgd,
    WorstCase,
}

impl Method {
    pub const ALL: [Self; 3] = [Self::Fgsm, Self::Pgd, Self::WorstCase];

    pub fn name(self) -> &'static str {
        ["fgsm", "pgd", "worst-case"][self as usize]
    }
}

/// A network this costly gets fewer steps and smaller budgets, which already break it.
const LARGE_WORK: usize = 500_000_000;

pub struct Adversary<'a> {
    predictor: &'a Predictor,
    pub pipeline: &'a Pipeline,
    network: Network,
    session: Session,
    criterion: Criterion,
    head_targets: Vec<Targets>,
    /// If the scores are linear in the inputs: a row of weights for each.
    weights: Option<Vec<f32>>,
}

impl<'a> Adversary<'a> {
    /// Against rows with these `head_targets`. The error says why the model cannot be attacked.
    pub fn new(predictor: &'a Predictor, head_targets: Vec<Targets>) -> std::result::Result<Self, String> {
        let Some(pipeline) = predictor.ensemble.single() else {
            return Err(
                "the model is a blend or a mean of folds, and only a linear model or a network gives a gradient".into(),
            );
        };
        if matches!(pipeline.heads.classifiers[0].fitted(), Some(Fitted::Reduction(_))) {
            return Err("the model combines several of two classes each, which gives no gradient".into());
        }
        if pipeline.heads.classifiers.iter().any(|head| !matches!(head.fitted(), None | Some(Fitted::Linear(_)))) {
            return Err(format!(
                "this {} model gives no gradient; only a linear model or a network does",
                predictor.ensemble.members[0].id
            ));
        }
        let encoder = &pipeline.encoder;
        let extractor = &predictor.extractor;
        let mut network = match extractor.picture_maps() {
            Some(maps) if extractor.column_maps().len() == 1 => {
                maps.sole_network().ok_or_else(|| format!("the features {} give no gradient", maps.names()[0]))?
            }
            Some(_) => return Err("the model combines several kinds of features of a picture or its row".into()),
            None if encoder.bounds().iter().all(Option::is_none) => {
                return Err("the model has no column of numbers to move".into());
            }
            None => Network::identity(Shape::sequence(1, encoder.column_widths().sum())),
        };
        let is_linear = network.size() == 0 && pipeline.heads.hidden.is_none();
        let sees_vectors = extractor.reads_pictures() && pipeline.heads.hidden.is_none();
        let criterion = Criterion::new(head_targets.clone(), predictor.heads[0].policy.shares.len(), Loss::Log);
        let [weight, bias] = criterion.layer(|head, class| {
            let Contrast { weights, intercept, .. } = pipeline.contrast(head, class);
            let own = Contrast {
                weights,
                intercept: intercept - pipeline.log_class_weights[head][class] + pipeline.log_class_weights[head][0],
                errors: None,
            };
            let mut own = if pipeline.heads.hidden.is_none() { encoder.pulled_back(own) } else { own };
            if sees_vectors && let Some([weights, offsets]) = encoder.on_vectors(0, &own.weights, network.outputs()) {
                own = Contrast { weights, intercept: own.intercept + offsets.iter().sum::<f64>(), errors: None };
            }
            calibrated(predictor, head, class, own)
        });
        if let Some(hidden) = &pipeline.heads.hidden {
            if let Some([weight, bias]) = encoder.projection_layer() {
                network = network.then_dense(weight, bias, Activation::Identity);
            }
            network = network.then_network(hidden);
        }
        let weights = is_linear.then(|| weight.clone());
        let network = network.then_dense(weight, bias, Activation::Identity);
        let session =
            network.check().and_then(|_| Session::new(&network, Device::Cpu)).map_err(|error| error.to_string())?;
        Ok(Self { predictor, pipeline, network, session, criterion, head_targets, weights })
    }

    pub fn input(&self) -> Shape {
        self.network.input()
    }

    pub fn is_linear(&self) -> bool {
        self.weights.is_some()
    }

    pub fn usual_epsilons(&self, norm: Norm) -> &'static [f64] {
        match (self.predictor.extractor.reads_pictures(), self.network.work() > LARGE_WORK, norm) {
            (false, ..) => &[0.05, 0.1, 0.25],
            (true, false, Norm::Linf) => &[0.01, 0.03, 0.1],
            (true, false, Norm::L2) => &[0.25, 0.5, 1.5],
            (true, true, Norm::Linf) => &[0.001, 0.004],
            (true, true, Norm::L2) => &[0.1, 0.5],
        }
    }

    /// Changes the inputs of the rows from `first` on, which lie end to end and have a `bounds` each.
    pub fn attack(
        &self,
        (method, norm, epsilon): (Method, Norm, f64),
        first: usize,
        inputs: &[f32],
        bounds: &[Bounds],
        context: &Context,
    ) -> Result<Vec<f32>> {
        let steps = match method {
            Method::Pgd if self.network.work() > LARGE_WORK => 10,
            Method::Pgd => 20,
            Method::Fgsm | Method::WorstCase => 1,
        };
        let attack = Attack { norm, epsilon: epsilon as f32, steps };
        let width = self.input().values();
        let Some(weights) = self.weights.as_ref().filter(|_| method == Method::WorstCase) else {
            return attack.run(
                &self.session,
                inputs,
                bounds,
                |row, outputs| self.criterion.attack_loss(first + row, outputs),
                context,
            );
        };
        let rows = inputs.chunks_exact(width).zip(bounds.chunks_exact(width)).zip(first..);
        Ok(rows.flat_map(|((clean, bounds), row)| self.worst_case(attack, weights, row, clean, bounds)).collect())
    }

    /// For each way to be wrong, the input that favours it most has a closed form. The model's own
    /// decision picks among those: a mistake if there is one, and then the least probability of the truth.
    fn worst_case(&self, attack: Attack, weights: &[f32], row: usize, clean: &[f32], bounds: &[Bounds]) -> Vec<f32> {
        let towards = |pair: [Option<usize>; 2]| {
            let mut direction = vec![0.0; clean.len()];
            for (output, sign) in pair.into_iter().zip([1.0, -1.0]) {
                output
                    .into_iter()
                    .for_each(|output| add_scaled(&mut direction, sign, &weights[output * clean.len()..]));
            }
            attack.maximise(&direction, clean, bounds)
        };
        let mut candidates: Vec<Vec<f32>> = self.criterion.mistakes(row).map(towards).collect();
        let x = Matrix::Dense(Dense::new(candidates.len(), clean.len(), candidates.concat()));
        let heads = self.predictor.calibrated(self.pipeline.scores_of_features(&self.pipeline.encoder.project(x)));
        let mut danger = vec![0.0; candidates.len()];
        for ((head, probabilities), targets) in self.predictor.heads.iter().zip(heads).zip(&self.head_targets) {
            let probabilities = head.policy.at_priors(probabilities);
            let label = targets.labels[row] as usize;
            for (danger, own) in danger.iter_mut().zip(probabilities.iter_rows()) {
                *danger += if head.policy.decide(own) == label { 0.0 } else { 1e6 } - own[label].ln();
            }
        }
        candidates.swap_remove(crate::stats::argmax(&danger))
    }
}

/// As far as calibration and priors are a factor and a shift.
fn calibrated(
    predictor: &Predictor,
    head: usize,
    class: usize,
    Contrast { weights, intercept, .. }: Contrast,
) -> Contrast {
    let head = &predictor.heads[head];
    let (factor, shifts) = head.calibrator.linear_part(head.policy.shares.len());
    let shifts = head.policy.at_priors(shifts);
    let intercept = factor * intercept + (shifts.row(0)[class] / shifts.row(0)[0]).ln();
    Contrast { weights: weights.iter().map(|weight| factor * weight).collect(), intercept, errors: None }
}
