use rand::RngExt;
use sortal_core::Context;
use sortal_core::matrix::{Csr, Dense, Design};

use super::*;
use crate::models::Scorer;
use crate::optim::lbfgs::{Convergence, Stop};
use crate::stats::softmax;

/// Overlapping classes in columns of very different scales.
fn problem(classes: u32, spread: f64) -> (Dense<f64>, Vec<u32>, Vec<f64>) {
    let rng = &mut Context::default().rng("problem");
    let rows = 400;
    let cols = 12;
    let labels: Vec<u32> = (0..rows).map(|_| rng.random_range(0..classes)).collect();
    let mut value = |index: usize| {
        let signal = f64::from(index % cols == labels[index / cols] as usize);
        (rng.random_range(-1.0..1.0) + signal + 2.0) * spread.powi((index % cols % 4) as i32 - 1)
    };
    let x = Dense::new(rows, cols, (0..rows * cols).map(&mut value).collect());
    (x, labels, (0..rows).map(|row| (row % 3) as f64).collect())
}

/// The worst violation of the conditions for an optimum, relative to each column's scale.
fn violation(model: &LinearModel, settings: &Logistic, x: &Dense<f64>, labels: &[u32], weights: &[f64]) -> f64 {
    let total = weights.iter().sum::<f64>();
    let width = model.intercepts().len();
    let mut residuals = model.scores_of(x);
    for (row, &label) in labels.iter().enumerate() {
        softmax(residuals.row_mut(row));
        residuals.row_mut(row)[label as usize] -= 1.0;
    }
    let derivative = |class: usize, value: &dyn Fn(usize) -> f64| {
        (0..x.rows())
            .map(|row| weights[row] * residuals.row(row)[class + usize::from(width == 1)] * value(row))
            .sum::<f64>()
            / total
    };
    let l1 = settings.l1_ratio / (settings.c * total);
    let l2 = (1.0 - settings.l1_ratio) / (settings.c * total);
    let of_weight = |(index, &weight): (usize, &f32)| {
        let smooth = derivative(index % width, &|row| x.row(row)[index / width]) + l2 * f64::from(weight);
        let excess = if weight == 0.0 { smooth.abs() - l1 } else { (smooth + l1.copysign(weight.into())).abs() };
        excess / x.row(0)[index / width].abs()
    };
    let of_intercepts = (0..width).map(|class| derivative(class, &|_| 1.0).abs());
    model.weights().iter().enumerate().map(of_weight).chain(of_intercepts).fold(0.0, f64::max)
}

fn fit(settings: &Logistic, x: &impl Design, labels: &[u32], weights: Option<&[f64]>) -> (LinearModel, Convergence) {
    let model =
        settings.fit_design(x, labels, weights.unwrap_or(&vec![1.0; labels.len()]), &Context::default()).unwrap();
    let convergence = model.convergence().unwrap();
    (model, convergence)
}

#[test]
fn every_penalty_reaches_its_optimum_on_dense_and_sparse_rows() {
    for classes in [2, 4] {
        for l1_ratio in [0.0, 0.5, 1.0] {
            let (x, labels, weights) = problem(classes, 1.0);
            let settings = Logistic { c: 0.1, l1_ratio, tol: 1e-12, ..Logistic::default() };
            for (model, end) in
                [fit(&settings, &x, &labels, Some(&weights)), fit(&settings, &Csr::from(&x), &labels, Some(&weights))]
            {
                assert_eq!(end.stop, Stop::Converged);
                assert!(
                    violation(&model, &settings, &x, &labels, &weights) < 1e-5,
                    "{classes} classes, ratio {l1_ratio}"
                );
                assert_eq!(model.weights().contains(&0.0), l1_ratio > 0.0);
            }
        }
    }
}

#[test]
fn unscaled_columns_do_not_stall_it_in_either_precision() {
    let (x, labels, weights) = problem(3, 100.0);
    let narrow = Dense::new(x.rows(), x.cols(), x.values().iter().map(|&value| value as f32).collect());
    let settings = Logistic::default();
    for (model, end) in [fit(&settings, &x, &labels, Some(&weights)), fit(&settings, &narrow, &labels, Some(&weights))]
    {
        assert!(end.stop == Stop::Converged && end.iterations < 40, "{end:?}");
        assert!(violation(&model, &settings, &x, &labels, &weights) < 1e-4);
    }
}

#[test]
fn running_out_of_iterations_is_recorded() {
    let (x, labels, _) = problem(3, 1.0);
    assert_eq!(fit(&Logistic { max_iter: 2, ..Logistic::default() }, &x, &labels, None).1.stop, Stop::IterationLimit);
}

#[test]
fn margins_and_distances_have_their_closed_form() {
    // The boundary 3 x + 4 y = 5.
    let model = LinearModel::new(&[3.0, 4.0, -5.0], 1, None);
    let x = Dense::new(2, 2, vec![0.0, 0.0, 3.0, 4.0]);
    assert_eq!(model.signed_distances(&x, 1, 0), [-1.0, 4.0]);
    assert_eq!(model.margins(&x, &[0, 0]), [5.0, -20.0]);
}
