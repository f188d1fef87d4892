use crate::notice::NoticeKind;
use rand::RngExt;
use serde_json::json;
use sortal_core::normal;

use super::*;
use crate::data::Data;
use crate::data::frame::{Column, Frame};
use crate::metrics::{row_losses, weighted_mean};
use crate::split::Examples;
use crate::split::tests::{data, examples};
use crate::stats::argmax;

/// Two columns of normal numbers, and labels whose log odds `log_odds` gives.
fn drawn(data: &Data, seed: u64, log_odds: fn(f64, f64) -> f64) -> Examples<'_> {
    let rng = &mut Context::default().with_seed(seed).rng("rows");
    let [a, b] = [(); 2].map(|()| Vec::from_iter((0..data.rows()).map(|_| f64::from(normal(rng)))));
    let labels =
        a.iter().zip(&b).map(|(&a, &b)| u32::from(rng.random_bool(1.0 / (1.0 + (-log_odds(a, b)).exp())))).collect();
    let columns = vec![Column::Numbers(a.into()), Column::Numbers(b.into())];
    examples(data, Frame { columns, ..Frame::without_columns(data.rows()) }, labels)
}

fn linear(a: f64, b: f64) -> f64 {
    3.0 * a - 2.0 * b
}

fn exclusive_or(a: f64, b: f64) -> f64 {
    5.0 * (a * b).signum()
}

fn params(settings: serde_json::Value) -> Params {
    serde_json::from_value(settings).unwrap()
}

fn request(family: Option<&str>, settings: serde_json::Value) -> Request {
    let family = family.map(|name| Family::named(name).unwrap());
    Request { family, fixed: params(settings), calibrates: true, ..Request::default() }
}

fn selected<'a>(examples: &'a Examples, request: &Request) -> Selection<'a> {
    select(&examples.all_for_training(), None, request, &Context::default(), &mut Vec::new()).unwrap()
}

fn accuracy(selection: &Selection, fresh: &Examples) -> f64 {
    let rows = fresh.all_for_testing();
    let scores = rows.scored(selection.ensemble.scores(&rows.view()));
    scores[0].iter().filter(|&(scores, label, _)| argmax(scores) == label).count() as f64 / rows.count() as f64
}

#[test]
fn the_simplest_model_that_suits_the_rows_is_chosen() {
    let data = data(600);
    let [plain, crossed] = [linear, exclusive_or].map(|log_odds| drawn(&data, 0, log_odds));
    let [plain, crossed] = [&plain, &crossed].map(|examples| selected(examples, &request(None, json!({}))));
    assert_eq!(Vec::from_iter(plain.ensemble.members.iter().map(|member| &member.id)), ["logistic"]);
    assert!(crossed.ensemble.members.iter().all(|member| member.id != "logistic"));
    assert!(accuracy(&crossed, &drawn(&data, 1, exclusive_or)) > 0.95);
}

#[test]
fn held_out_scores_come_from_models_that_never_saw_their_rows() {
    let data = data(400);
    let coins = drawn(&data, 0, |_, _| 0.0);
    let selection = selected(&coins, &request(Some("knn"), json!({"n_neighbors": 1})));
    assert_eq!(accuracy(&selection, &coins), 1.0);
    let held_out = rescaled(&selection.held_out[0]);
    assert_eq!(held_out.targets.labels, Fold::held_out(&selection.folds).targets().labels);
    assert_eq!(held_out.rows(), 400);
    assert!(weighted_mean(&row_losses(&held_out), &held_out.targets.weights) > 0.68);
}

#[test]
fn two_presets_of_one_family_compete_under_their_own_ids() {
    // Enough rows for the round on a sample, where the stump drops out.
    let data = data(3000);
    let examples = drawn(&data, 0, exclusive_or);
    let training = examples.all_for_training();
    let request = request(None, json!({}));
    let context = Context::default();
    let preset = |id, depth: usize| {
        Candidate::new(id, Family::named("tree").unwrap(), params(json!({"max_depth": depth})), &training, &request)
            .unwrap()
    };
    let candidates = vec![preset("stump", 1), preset("deep", 12)];
    let folds = folds(&training, &candidates, &request, &context).unwrap();
    let selection = Selector::new(&training, &folds, &request, &context)
        .run(candidates, Vec::new(), folds, &mut Vec::new())
        .unwrap();
    let standings = selection.leaderboard.iter().map(|standing| (standing.model.as_str(), standing.share));
    assert_eq!(Vec::from_iter(standings), [("deep", 1.0), ("stump", 0.0)]);
    let member = &selection.ensemble.members[0];
    assert_eq!([&member.id, &member.family], ["deep", "tree"]);
}

#[test]
fn a_learner_that_stops_early_gets_rows_of_its_own_and_keeps_its_fold_models() {
    let data = data(900);
    let examples = drawn(&data, 0, exclusive_or);
    let selection = selected(&examples, &request(Some("mlp"), json!({"folds": 3})));
    assert_eq!(selection.fold_rows.iter().sum::<usize>(), selection.folds[0].training.count());
    assert!(selection.fold_rows[1] >= 55 && selection.held_out[0].rows() == 900);
    let models = &selection.ensemble.members[0].models;
    assert!(models.iter().all(|model| model.heads.log.as_ref().unwrap().history.epochs[0].held_out.is_some()));

    let view = examples.frame.all().select(&[0]);
    let each: Vec<f64> = models.iter().map(|model| model.scores(&view)[0].row(0)[1]).collect();
    let mean = selection.ensemble.scores(&view)[0].row(0)[1];
    assert!(each.len() == 3 && each[0] != each[1] && (mean - each.iter().sum::<f64>() / 3.0).abs() < 1e-12);
    assert!(accuracy(&selection, &drawn(&data, 1, exclusive_or)) > 0.9);
}

#[test]
fn a_given_fold_takes_the_place_of_cross_validation() {
    let [few, many] = [100, 700].map(data);
    let training = drawn(&few, 0, linear);
    let validation = drawn(&many, 1, linear);
    let fold = Fold { training: training.all_for_training(), validation: validation.all_for_validation() };
    let context = Context::default();
    let request = request(Some("logistic"), json!({}));
    let selection = select(&fold.training.clone(), Some(fold), &request, &context, &mut Vec::new()).unwrap();
    assert_eq!(selection.held_out[0].rows(), 700);
    let curves = selection.leader.unwrap().curves(&selection.folds, &context).unwrap();
    assert!(curves.learning.unwrap().losses.last().unwrap().held_out < 0.4);
}

#[test]
fn a_deadline_that_has_passed_still_gives_a_model_and_says_so() {
    let data = data(300);
    let examples = drawn(&data, 0, linear);
    let request = Request { deadline: Some(Instant::now()), ..request(None, json!({})) };
    let mut notices = Vec::new();
    let selection = select(&examples.all_for_training(), None, &request, &Context::default(), &mut notices).unwrap();
    assert!(accuracy(&selection, &drawn(&data, 1, linear)) > 0.8);
    assert!(notices.iter().any(|notice| notice.kind == NoticeKind::TimeLimit));
}
