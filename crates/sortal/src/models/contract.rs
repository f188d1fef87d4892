//! What every classifier must do, checked for each in the one list.

use rand::RngExt;
use serde_json::json;
use sortal_core::archive::{self, Archive};
use sortal_core::matrix::{Csr, Dense, Design, Matrix};
use sortal_core::{Context, ErrorKind};

use super::Multiclass;
use super::family::{FAMILIES, Family};
use super::heads::Heads;
use super::learner::{Budget, Params, Problem, WarmStart};
use crate::features::Style;
use crate::stats::{argmax, softmax};

struct Case {
    family: &'static Family,
    multiclass: Multiclass,
    params: Params,
}

#[derive(Clone)]
struct Sample {
    x: Matrix,
    labels: Vec<u32>,
    weights: Vec<f64>,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Model(Heads);

impl Model {
    fn scores(&self, x: &Matrix) -> Dense<f64> {
        self.0.scores(x).swap_remove(0)
    }
}

/// Every family, and the settings that take another way through the code.
fn cases() -> Vec<Case> {
    let variants = [
        ("logistic", json!({"l1_ratio": 1})),
        ("logistic", json!({"loss": "focal"})),
        ("linear-svm", json!({"loss": "hinge", "C": 0.1, "tol": 1e-10})),
        ("perceptron", json!({"average": true})),
        ("svm", json!({"kernel": "poly", "coef0": 1})),
        ("svm", json!({"kernel": "linear"})),
        ("mixture", json!({"n_components": 2, "covariance_type": "diag", "reg_covar": 0.01})),
        ("knn", json!({"metric": "manhattan", "weights": "distance"})),
        ("knn", json!({"metric": "cosine"})),
        ("tree", json!({"criterion": "entropy", "ccp_alpha": 0.01, "max_bins": 16})),
        ("forest", json!({"splitter": "random", "n_estimators": 20})),
    ];
    let case = |family: &'static Family, multiclass, mut params: Params| {
        for (name, tolerance) in [("logistic", 1e-10), ("linear-svm", 1e-10), ("svm", 1e-5)] {
            params.extend((family.name == name).then(|| ("tol".into(), tolerance.into())));
        }
        if family.name == "mlp" {
            params.extend([("hidden_layer_sizes".into(), 16.into()), ("epochs".into(), 15.into())]);
        }
        Case { family, multiclass, params }
    };
    let named = |name| Family::named(name).unwrap();
    let plain = FAMILIES.iter().map(|family| case(family, Multiclass::Native, Params::new()));
    let varied = variants
        .into_iter()
        .map(|(name, params)| case(named(name), Multiclass::Native, serde_json::from_value(params).unwrap()));
    plain
        .chain(varied)
        .chain([Multiclass::Ovr, Multiclass::Ovo].map(|way| case(named("logistic"), way, Params::new())))
        .collect()
}

/// Three overlapping classes in columns that are often zero.
fn sample(rows: usize, seed: u64) -> Sample {
    const COLS: usize = 6;
    let rng = &mut Context::default().with_seed(seed).rng("sample");
    let labels: Vec<u32> = (0..rows).map(|_| rng.random_range(0..3)).collect();
    let value = |place: usize| {
        (rng.random_range(-1.5f32..1.5) + 1.8 * f32::from(place % 3 == labels[place / COLS] as usize)).max(0.0)
    };
    Sample {
        x: Matrix::Dense(Dense::new(rows, COLS, (0..rows * COLS).map(value).collect())),
        labels,
        weights: vec![1.0; rows],
    }
}

fn sparse(x: &Matrix) -> Matrix {
    Matrix::Sparse(Csr::from(&x.dense_rows(0..x.rows())))
}

impl Case {
    fn try_fit(&self, sample: &Sample, context: &Context) -> sortal_core::Result<Model> {
        let problem = Problem::among(&sample.x, &sample.labels, &sample.weights, 3)?;
        let budget = Budget::unlimited(context);
        self.family
            .fit(&self.params, self.multiclass, [&[problem], &[]], &mut [WarmStart::default()], &budget)
            .map(Model)
    }

    fn fit(&self, sample: &Sample) -> Model {
        self.try_fit(sample, &Context::default()).unwrap()
    }

    /// Whether the result depends on the order or the number of the rows.
    fn is_random(&self) -> bool {
        ["perceptron", "forest", "mlp"].contains(&self.family.name) || self.params.contains_key("n_components")
    }

    #[track_caller]
    fn assert_close(&self, a: &Dense<f64>, b: &Dense<f64>, tolerance: f64) {
        let [a, b] = [a, b].map(|scores| {
            let mut probabilities = scores.clone();
            probabilities.iter_rows_mut().for_each(|row| _ = softmax(row));
            probabilities.into_values()
        });
        let gap = a.iter().zip(&b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
        assert!(gap <= tolerance, "{} {:?} {:?}: {gap}", self.family.name, self.multiclass, self.params);
    }
}

#[test]
fn it_learns() {
    let training = sample(300, 0);
    let fresh = sample(300, 1);
    for case in cases() {
        let scores = case.fit(&training).scores(&fresh.x);
        let right =
            scores.iter_rows().zip(&fresh.labels).filter(|&(scores, &label)| argmax(scores) == label as usize).count();
        assert!(right >= 240, "{} {:?}: {right}", case.family.name, case.params);
    }
}

#[test]
fn it_survives_saving_and_checks_its_shapes() {
    for training in [sample(120, 0), Sample { x: sparse(&sample(120, 0).x), ..sample(120, 0) }] {
        for case in cases() {
            let model = case.fit(&training);
            let loaded: Model = Archive::open(archive::write(&model).unwrap()).unwrap().read().unwrap();
            assert_eq!(loaded.scores(&training.x), model.scores(&training.x));
            assert!(
                loaded.0.check(6, 1, 3).is_ok() && loaded.0.check(2, 1, 3).is_err() && loaded.0.check(6, 1, 4).is_err(),
                "{}",
                case.family.name
            );
        }
    }
}

#[test]
fn weights_equal_repeats() {
    let training = sample(240, 0);
    let fresh = sample(50, 1);
    let rows: Vec<usize> = (0..240).flat_map(|row| vec![row; row % 3]).collect();
    let repeated = Sample {
        x: training.x.select(&rows),
        labels: rows.iter().map(|&row| training.labels[row]).collect(),
        weights: vec![1.0; rows.len()],
    };
    let weighted = Sample { weights: (0..240).map(|row| (row % 3) as f64).collect(), ..training };
    for case in cases().iter().filter(|case| !case.is_random()) {
        case.assert_close(&case.fit(&weighted).scores(&fresh.x), &case.fit(&repeated).scores(&fresh.x), 2e-3);
    }
}

#[test]
fn renaming_classes_changes_nothing() {
    let training = sample(150, 0);
    let fresh = sample(50, 1);
    let renamed = Sample { labels: training.labels.iter().map(|label| (label + 1) % 3).collect(), ..training.clone() };
    for case in cases() {
        let mut scores = case.fit(&renamed).scores(&fresh.x);
        scores.iter_rows_mut().for_each(|row| row.rotate_left(1));
        case.assert_close(&scores, &case.fit(&training).scores(&fresh.x), 2e-3);
    }
}

#[test]
fn a_batch_equals_its_rows_one_by_one() {
    let training = sample(150, 0);
    let fresh = sample(130, 1);
    for case in cases() {
        let model = case.fit(&training);
        let together = model.scores(&fresh.x);
        (0..130).for_each(|row| {
            assert_eq!(model.scores(&fresh.x.select(&[row])).values(), together.row(row), "{}", case.family.name)
        });
    }
}

#[test]
fn one_thread_equals_four() {
    let training = sample(2500, 0);
    for case in cases() {
        let bytes = |threads: usize| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            archive::write(&pool.install(|| case.fit(&training))).unwrap()
        };
        assert!(bytes(1) == bytes(4), "{}", case.family.name);
    }
}

#[test]
fn sparse_equals_dense() {
    let training = sample(150, 0);
    let fresh = sample(50, 1);
    for case in cases() {
        let from_dense = case.fit(&training);
        let from_sparse = case.fit(&Sample { x: sparse(&training.x), ..training.clone() });
        for model in [&from_dense, &from_sparse] {
            // A network rescales only dense rows, so it takes another path on sparse ones.
            let reference = if case.family.name == "mlp" { model } else { &from_dense };
            for x in [&fresh.x, &sparse(&fresh.x)] {
                case.assert_close(&model.scores(x), &reference.scores(&fresh.x), 2e-3);
            }
        }
    }
}

#[test]
fn degenerate_input_gives_finite_scores() {
    let rng = &mut Context::default().rng("wide");
    let of = |cols: usize, values: Vec<f32>, labels: &[u32]| Sample {
        x: Matrix::Dense(Dense::new(labels.len(), cols, values)),
        labels: labels.to_vec(),
        weights: vec![1.0; labels.len()],
    };
    let samples = [
        ("all zeros", of(2, vec![0.0; 12], &[0, 1, 2, 0, 1, 2])),
        ("constant columns", of(2, vec![7.0; 12], &[0, 1, 2, 0, 1, 2])),
        ("equal columns", of(2, vec![1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0, 5.0, 5.0, 6.0, 6.0], &[0, 0, 1, 1, 2, 2])),
        (
            "more columns than rows",
            of(40, (0..240).map(|_| rng.random_range(-1.0..1.0)).collect(), &[0, 1, 2, 0, 1, 2]),
        ),
        ("a class of one row", of(1, vec![0.0, 0.5, 3.0, 3.5, 9.0], &[0, 0, 1, 1, 2])),
        ("one row each", of(1, vec![-1.0, 0.0, 1.0], &[0, 1, 2])),
        ("an absent class", of(1, vec![0.0, 0.5, 3.0, 3.5], &[0, 0, 2, 2])),
        ("one class", of(1, vec![0.0, 0.5], &[1, 1])),
    ];
    for (name, sample) in &samples {
        let far = Matrix::Dense(Dense::new(
            2,
            sample.x.cols(),
            [vec![1e6; sample.x.cols()], vec![-1e6; sample.x.cols()]].concat(),
        ));
        for case in cases() {
            let model = case.fit(sample);
            let is_finite = |x: &Matrix| model.scores(x).values().iter().all(|score| score.is_finite());
            assert!(is_finite(&sample.x) && is_finite(&far), "{name}: {} {:?}", case.family.name, case.params);
            assert!(
                Archive::open(archive::write(&model).unwrap()).unwrap().read::<Model>().is_ok(),
                "{name}: {}",
                case.family.name
            );
        }
    }
}

#[test]
fn models_of_typed_columns_take_missing_values() {
    let training = sample(300, 0);
    let mut holed = training.x.dense_rows(0..300);
    holed.values_mut().iter_mut().step_by(7).for_each(|value| *value = f32::NAN);
    let holed = Sample { x: Matrix::Dense(holed), ..training };
    for case in cases().iter().filter(|case| case.family.style == Style::Typed) {
        let scores = case.fit(&holed).scores(&holed.x);
        let right =
            scores.iter_rows().zip(&holed.labels).filter(|&(scores, &label)| argmax(scores) == label as usize).count();
        assert!(right >= 240 && scores.rows() == 300, "{}: {right}", case.family.name);
    }
}

#[test]
fn a_cancelled_fit_stops() {
    let context = Context::default();
    context.cancel();
    for case in cases() {
        assert_eq!(
            case.try_fit(&sample(60, 0), &context).err().map(|error| error.kind()),
            Some(ErrorKind::Cancelled),
            "{}",
            case.family.name
        );
    }
}

#[test]
fn validation_rows_reach_each_two_class_model_under_its_labels() {
    // Class 1 has no training rows.
    let x = Matrix::Dense(Dense::new(4, 1, vec![0.0, 1.0, 2.0, 3.0]));
    let training = Problem::among(&x, &[0, 2, 3, 3], &[1.0; 4], 4).unwrap();
    let validation = Problem::among(&x, &[3, 1, 0, 2], &[1.0; 4], 4).unwrap();
    let seen = std::sync::Mutex::new(Vec::new());
    Heads::fit(
        Multiclass::Ovo,
        [&[training], &[validation]],
        &mut [WarmStart::default()],
        &|training, validation, _| {
            let Problem { x, labels, .. } = validation.unwrap();
            seen.lock()
                .unwrap()
                .push((x.dense_rows(0..x.rows()).values().iter().map(|&it| it as u32).collect(), labels.to_vec()));
            Ok(super::Learner::fit(&super::Lda::default(), training, &Context::default())?.into())
        },
    )
    .unwrap();
    let mut seen: Vec<(Vec<u32>, Vec<u32>)> = seen.into_inner().unwrap();
    seen.sort();
    assert_eq!(seen, [(vec![0, 2], vec![1, 0]), (vec![0, 3], vec![1, 0]), (vec![2, 3], vec![0, 1])]);
}
