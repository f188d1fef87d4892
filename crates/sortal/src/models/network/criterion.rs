//! The loss of a network's outputs, which are a score for each class, or one for each yes or no.

use sortal_core::Tensor;
use sortal_nn::training::Verdict;

use crate::models::classifier::Classifier;
use crate::models::{LinearModel, Loss};
use crate::split::Targets;
use crate::stats::{Contrast, argmax, softmax};

pub struct Criterion {
    heads: Vec<Targets>,
    /// The outputs of each head.
    width: usize,
    loss: Loss,
}

impl Criterion {
    /// The weights are scaled to a mean of 1, so that the learning rate keeps its meaning.
    pub fn new(mut heads: Vec<Targets>, classes: usize, loss: Loss) -> Self {
        for Targets { weights, .. } in &mut heads {
            let mean = weights.iter().sum::<f64>() / weights.len() as f64;
            weights.iter_mut().for_each(|weight| *weight /= mean);
        }
        Self { heads, width: LinearModel::width(classes), loss }
    }

    pub fn outputs(&self) -> usize {
        self.heads.len() * self.width
    }

    /// The log loss of guessing evenly.
    pub fn chance_loss(&self) -> f64 {
        (self.width.max(2) as f64).ln()
    }

    /// The mean over the heads. Replaces the outputs by the gradients of them.
    pub fn loss(&self, row: usize, outputs: &mut [f32]) -> f64 {
        let mut scores: Vec<f64> = outputs.iter().copied().map(f64::from).collect();
        let mut total = 0.0;
        for (targets, scores) in self.heads.iter().zip(scores.chunks_exact_mut(self.width)) {
            let weight = targets.weights[row] / self.heads.len() as f64;
            total += weight * self.loss.gradients(scores, targets.labels[row] as usize);
            scores.iter_mut().for_each(|derivative| *derivative *= weight);
        }
        // Gradients too small to matter would make the backward pass slow.
        outputs
            .iter_mut()
            .zip(scores)
            .for_each(|(out, derivative)| *out = if derivative.abs() < 1e-12 { 0.0 } else { derivative as f32 });
        if outputs.iter().all(|derivative| derivative.is_finite()) { total } else { f64::NAN }
    }

    /// Each way to be wrong about a row: the output that must rise, and the one that must fall.
    pub fn mistakes(&self, row: usize) -> impl Iterator<Item = [Option<usize>; 2]> {
        self.heads.iter().enumerate().flat_map(move |(head, targets)| {
            let label = targets.labels[row] as usize;
            // Of two classes, the first always scores 0.
            let output = move |class: usize| if self.width > 1 { Some(class) } else { (class == 1).then_some(head) };
            (0..self.width.max(2)).filter(move |&class| class != label).map(move |class| [output(class), output(label)])
        })
    }

    /// Replaces the outputs by the gradients of the log odds of a mistake. They point as those of the
    /// log loss do, but do not vanish where the network is sure.
    pub fn attack_loss(&self, row: usize, outputs: &mut [f32]) {
        let score = |output: Option<usize>| output.map_or(0.0, |output| f64::from(outputs[output]));
        let mut shares: Vec<f64> = self.mistakes(row).map(|[wrong, right]| score(wrong) - score(right)).collect();
        softmax(&mut shares);
        outputs.fill(0.0);
        for ([wrong, right], share) in self.mistakes(row).zip(shares).filter(|&(_, share)| share > 1e-12) {
            if let Some(output) = wrong {
                outputs[output] += share as f32;
            }
            if let Some(output) = right {
                outputs[output] -= share as f32;
            }
        }
    }

    /// The log loss is that after the best of some temperatures: calibration will mend a network
    /// that has grown too sure, so that is no reason to stop it.
    pub fn verdict(&self, outputs: &[f32]) -> Verdict {
        let mean = |measure: &dyn Fn(&mut Vec<f64>, usize) -> f64| {
            let mut scores = Vec::new();
            let mut total = 0.0;
            for (place, own) in outputs.chunks_exact(self.width).enumerate() {
                let targets = &self.heads[place % self.heads.len()];
                let row = place / self.heads.len();
                scores.clear();
                scores.extend((self.width == 1).then_some(0.0).into_iter().chain(own.iter().copied().map(f64::from)));
                total += targets.weights[row] * measure(&mut scores, targets.labels[row] as usize);
            }
            total * self.width as f64 / outputs.len() as f64
        };
        let loss_at = |step: i32| {
            let factor = 1.25f64.powi(step);
            mean(&|scores, label| {
                scores.iter_mut().for_each(|score| *score *= factor);
                -scores[label] + softmax(scores)
            })
        };
        // The loss is convex in the factor. Sharpening goes only so far, or a few easy rows would end training at once.
        let mut loss = loss_at(1);
        for step in (-9..1).rev() {
            match loss_at(step) {
                lower if lower < loss => loss = lower,
                _ => break,
            }
        }
        Verdict { loss, accuracy: mean(&|scores, label| f64::from(argmax(scores) == label)) }
    }

    /// From a last layer with a row of weights for each output.
    pub fn classifiers(&self, [weight, bias]: [Tensor<f32>; 2]) -> Vec<Classifier> {
        let row = |(weights, &bias): (&[f32], &f32)| weights.iter().copied().chain([bias]).map(f64::from).collect();
        let rows: Vec<Vec<f64>> = weight.chunks_exact(weight.len() / bias.len()).zip(&*bias).map(row).collect();
        let of_head =
            |rows: &[Vec<f64>]| Classifier::of_all(self.width.max(2), LinearModel::from_classes(rows, None).into());
        rows.chunks_exact(self.width).map(of_head).collect()
    }

    /// The other way: the weights and biases of a last layer, given each head's score of a class against the first.
    pub fn layer(&self, contrast: impl Fn(usize, usize) -> Contrast) -> [Vec<f32>; 2] {
        let mut weight = Vec::new();
        let mut bias = Vec::new();
        for output in 0..self.outputs() {
            let Contrast { weights, intercept, .. } =
                contrast(output / self.width, if self.width > 1 { output } else { 1 });
            weight.extend(weights.iter().map(|&weight| weight as f32));
            bias.push(intercept as f32);
        }
        [weight, bias]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_attack_loss_points_as_the_log_loss_does_even_where_that_is_flat() {
        let criterion = Criterion::new(vec![Targets::independent(vec![1], vec![3.0])], 3, Loss::Log);
        let [mut gradients, mut attack_loss] = [[0.3, 1.0, -0.5]; 2];
        criterion.loss(0, &mut gradients);
        criterion.attack_loss(0, &mut attack_loss);
        assert!(
            gradients.iter().zip(attack_loss).all(|(derivative, own)| (derivative / -gradients[1] - own).abs() < 1e-6)
        );
        let mut sure = [0.0, 900.0, -900.0];
        criterion.attack_loss(0, &mut sure);
        assert_eq!(sure, [1.0, -1.0, 0.0]);
    }
}
