//! A log-linear pool of scores: `Σₘ aₘ · scoresₘ + b` with every aₘ ≥ 0, fitted by log loss.
//!
//! With one member and no `b` this is temperature scaling (Guo et al., 2017); with `b`, Platt
//! scaling (Platt, 1999); with several members, a blend. As Platt's does, the target leaves a
//! little to the wrong classes, so that rows that are all right do not make it certain.

use serde::{Deserialize, Serialize};
use sortal_core::kernels::add_scaled;
use sortal_core::matrix::{Dense, Design};
use sortal_core::parallel;

use crate::optim::newton::{self, Local};
use crate::split::HeldOut;
use crate::stats::softmax;

/// The Hessian grows with the square of the number of biases.
const MAX_BIASES: usize = 150;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Biases {
    None,
    /// Drawn towards 0 by a normal prior.
    Shrunk,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pooling {
    pub factors: Vec<f64>,
    /// Empty, or one per class.
    pub biases: Vec<f64>,
}

impl Pooling {
    /// `members` are different models' scores of the same rows.
    pub fn fit(members: &[&HeldOut], biases: Biases) -> Self {
        let classes = members[0].classes();
        let biases = if biases == Biases::Shrunk && classes <= MAX_BIASES { classes } else { 0 };
        // The search is in units of each member's spread, which may be 0.001 or a million.
        let spreads: Vec<f64> = members.iter().map(|member| spread(&member.values)).collect();
        let loss = |point: &[f64]| local(members, &spreads, point);
        let start = |factors: Vec<f64>| [factors, vec![0.0; biases]].concat();
        let mut point = start(vec![2.0 / members.len() as f64; members.len()]);
        if members.len() == 1 && loss(&start(spreads.clone())).value <= loss(&point).value {
            point = start(spreads.clone());
        }
        // A lone member keeps a sliver of weight, so that it still ranks the rows.
        let least = if members.len() == 1 { 1e-3f64.min(spreads[0]) } else { 0.0 };
        let bounds: Vec<[f64; 2]> =
            spreads.iter().map(|spread| [least, spread.max(1e3)]).chain(vec![[-1e3, 1e3]; biases]).collect();
        let mut factors = newton::minimize(loss, point, &bounds);
        let biases = factors.split_off(members.len());
        Self { factors: factors.iter().zip(&spreads).map(|(factor, spread)| factor / spread).collect(), biases }
    }

    pub fn fits(&self, members: usize, classes: usize) -> bool {
        self.factors.len() == members && [0, classes].contains(&self.biases.len())
    }

    pub fn apply(&self, members: &[&Dense<f64>]) -> Dense<f64> {
        let mut pooled = Dense::zeros(members[0].rows(), members[0].cols());
        members
            .iter()
            .zip(&self.factors)
            .for_each(|(member, &factor)| add_scaled(pooled.values_mut(), factor, member.values()));
        pooled.iter_rows_mut().for_each(|row| add_scaled(row, 1.0, &self.biases));
        pooled
    }
}

/// How far scores typically lie from their row's mean.
pub fn spread(scores: &Dense<f64>) -> f64 {
    let of_row = |row: &[f64]| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        row.iter().map(|score| (score - mean).abs()).sum::<f64>()
    };
    let spread = scores.iter_rows().map(of_row).sum::<f64>() / scores.values().len() as f64;
    if spread > 1e-9 { spread } else { 1.0 }
}

/// The share of each target that goes to the wrong classes: one mistake more than was seen.
pub fn doubt(held_out: &HeldOut) -> f64 {
    let groups: foldhash::HashSet<usize> = held_out.targets.groups.iter().copied().collect();
    1.0 / (groups.len() as f64 + 2.0)
}

fn local(members: &[&HeldOut], spreads: &[f64], point: &[f64]) -> Local {
    const BLOCK_ROWS: usize = 512;
    let first = members[0];
    let count = members.len();
    let len = point.len();
    let classes = first.classes();
    let doubt = doubt(first);
    let (factors, biases) = point.split_at(count);
    let total: f64 = first.targets.weights.iter().sum();
    let block = |start: usize| {
        let mut sum = Local::zeros(len);
        let mut inputs = Dense::zeros(count, classes);
        let mut probabilities = vec![0.0; classes];
        for row in start..first.rows().min(start + BLOCK_ROWS) {
            let label = first.targets.labels[row] as usize;
            let share = first.targets.weights[row] / total;
            let target = |class: usize| if class == label { 1.0 - doubt } else { doubt / (classes - 1) as f64 };
            probabilities.fill(0.0);
            add_scaled(&mut probabilities, 1.0, biases);
            for (member, inputs) in inputs.iter_rows_mut().enumerate() {
                inputs
                    .iter_mut()
                    .zip(members[member].values.row(row))
                    .for_each(|(input, score)| *input = score / spreads[member]);
                add_scaled(&mut probabilities, factors[member], inputs);
            }
            let aimed: f64 = probabilities.iter().enumerate().map(|(class, score)| target(class) * score).sum();
            sum.value += share * (softmax(&mut probabilities) - aimed);
            for inputs in inputs.iter_rows_mut() {
                let expected: f64 = inputs.iter().zip(&probabilities).map(|(input, p)| input * p).sum();
                inputs.iter_mut().for_each(|input| *input -= expected);
            }
            for (i, a) in inputs.iter_rows().enumerate() {
                sum.gradient[i] -=
                    share * a.iter().enumerate().map(|(class, input)| target(class) * input).sum::<f64>();
                for (j, b) in inputs.iter_rows().enumerate().take(i + 1) {
                    sum.hessian[i * len + j] +=
                        share * (0..classes).map(|class| probabilities[class] * a[class] * b[class]).sum::<f64>();
                }
            }
            for (class, &p) in probabilities.iter().enumerate().take(biases.len()) {
                sum.gradient[count + class] += share * (p - target(class));
                let row = &mut sum.hessian[(count + class) * len..][..count + class + 1];
                (0..count).for_each(|member| row[member] += share * p * inputs.row(member)[class]);
                add_scaled(&mut row[count..], -share * p, &probabilities);
                row[count + class] += share * p;
            }
        }
        sum
    };
    let mut sum = Local::zeros(len);
    for part in parallel::map((0..first.rows()).step_by(BLOCK_ROWS), block) {
        sum.value += part.value;
        add_scaled(&mut sum.gradient, 1.0, &part.gradient);
        add_scaled(&mut sum.hessian, 1.0, &part.hessian);
    }
    // Two classes have one free bias and many rows for it; many classes have few rows for each.
    let precision = doubt * if classes == 2 { 0.1 } else { 4.0 };
    for (i, bias) in (count..).zip(biases) {
        sum.value += 0.5 * precision * bias * bias;
        sum.gradient[i] += precision * bias;
        sum.hessian[i * len + i] += precision;
    }
    sum
}
