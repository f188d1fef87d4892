use std::collections::HashSet;

use rand::RngExt;
use sortal_core::Context;
use sortal_core::matrix::Dense;

use super::*;
use crate::data::frame::Frame;
use crate::data::picture::{Picture, PictureSource, ValueRange};
use crate::data::{Data, Inputs};

/// Rows that are only counted.
struct Blank(usize);

impl PictureSource for Blank {
    fn count(&self) -> usize {
        self.0
    }

    fn load(&self, _: usize, _: Option<ValueRange>) -> sortal_core::Result<Picture> {
        Err(sortal_core::Error::input("blank"))
    }

    fn id(&self, index: usize) -> String {
        index.to_string()
    }

    fn locate(&self, index: usize) -> String {
        self.id(index)
    }
}

pub fn data(rows: usize) -> Data {
    Data::new("rows", Inputs::Pictures(Box::new(Blank(rows))))
}

pub fn examples(data: &Data, frame: Frame, labels: Vec<u32>) -> Examples<'_> {
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    Examples::new(data, frame, (0..labels.len()).collect(), labels, classes)
}

fn parts(data: &Data, labels: Vec<u32>) -> Parts<'_> {
    Parts { main: examples(data, Frame::without_columns(labels.len()), labels), validation: None, test: None }
}

fn plan(parts: &Parts, test_share: f64, reserved_share: Option<f64>) -> SplitPlan {
    SplitPlan::new(parts, Some(test_share), false, |_| Ok(reserved_share), &Context::default()).unwrap()
}

fn numbers<Role>(rows: &Rows<Role>) -> Vec<usize> {
    rows.origin().rows().1.to_vec()
}

#[test]
fn each_class_gives_its_share_and_a_single_row_stays_in_training() {
    let data = data(1001);
    let parts = parts(&data, [vec![0; 700], vec![1; 295], vec![2; 5], vec![3]].concat());
    let Split { training, test, .. } = plan(&parts, 0.2, None).apply(&parts);
    assert_eq!(test.unwrap().targets().class_totals(4), [140.0, 59.0, 1.0, 0.0]);
    assert_eq!(training.targets().class_totals(4), [560.0, 236.0, 4.0, 1.0]);
}

#[test]
fn every_row_has_one_role() {
    let data = data(1010);
    let parts = parts(&data, (0..1000).map(|row| row % 2).collect());
    let Split { training, reserved, test, counts, .. } = plan(&parts, 0.2, Some(0.25)).apply(&parts);
    let mut all = [numbers(&training), numbers(&reserved.unwrap()), numbers(&test.unwrap())].concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..1000));
    assert_eq!([counts.train, counts.reserved, counts.test, counts.skipped], [800, 200, 200, 10]);
}

#[test]
fn rows_of_a_validation_part_come_with_their_own_data() {
    let [main, given] = [10, 30].map(data);
    let validation = Some(parts(&given, (0..30).map(|row| row % 2).collect()).main);
    let parts = Parts { validation, ..parts(&main, (0..10).map(|row| row % 2).collect()) };
    let fold = plan(&parts, 0.0, None).apply(&parts).given_fold().unwrap();
    assert!(std::ptr::eq(fold.training.origin().data(), &main));
    assert!(std::ptr::eq(Fold::held_out(&[fold]).origin().data(), &given));
}

#[test]
fn variants_go_where_their_source_is_fitted_and_nowhere_else() {
    let data = data(40);
    let mut examples = parts(&data, (0..40).map(|row| row % 4).collect()).main;
    let variants = examples.all_for_training().variants(Frame::without_columns(40));
    examples.add_variants(variants);
    for Fold { training, validation } in examples.all_for_training().folds(5, &mut Context::default().rng("folds")) {
        let fitted = training.with_variants();
        assert_eq!(numbers(&fitted), Vec::from_iter(numbers(&training).iter().flat_map(|&row| [row, row + 40])));
        assert_eq!(fitted.targets().class_totals(4), training.targets().class_totals(4));
        assert!(numbers(&validation).iter().all(|row| *row < 40 && !numbers(&fitted).contains(&(row + 40))));
    }
}

/// The positions that each row's value was fitted on.
fn cross_fitted(rows: &Rows<Validation>) -> Vec<Vec<usize>> {
    let scores = rows.scored(vec![Dense::zeros(rows.count(), rows.classes())]);
    scores[0]
        .cross_fit_rows(|fitted, held_out| vec![Some(fitted.to_vec()); held_out.len()])
        .into_iter()
        .map(Option::unwrap)
        .collect()
}

#[test]
fn no_group_straddles_a_split_and_no_class_leaves_training() {
    let rng = &mut Context::default().rng("cases");
    for _ in 0..300 {
        let rows = rng.random_range(2..60);
        let groups = rng.random_range(1..40);
        let labels: Vec<u32> = (0..rows).map(|_| rng.random_range(0..4)).collect();
        let data = data(rows);
        let mut parts = parts(&data, labels.clone());
        parts.main.targets.groups = (0..rows).map(|_| rng.random_range(0..groups)).collect();
        let check = |fitted: &Targets, held_out: &Targets, total: usize| {
            assert_eq!(fitted.labels.len() + held_out.labels.len(), total);
            assert!(held_out.groups.iter().all(|group| !fitted.groups.contains(group)));
            assert_eq!(fitted.labels.iter().collect::<HashSet<_>>(), labels.iter().collect());
        };
        let Split { training, test, .. } = plan(&parts, rng.random_range(0.1..0.9), None).apply(&parts);
        check(training.targets(), test.as_ref().map_or(&Targets::default(), Rows::targets), rows);
        for fold in training.folds(5, rng) {
            check(fold.training.targets(), fold.validation.targets(), training.count());
        }
        let groups = &parts.main.targets.groups;
        for (row, fitted) in cross_fitted(&parts.main.all_for_validation()).into_iter().enumerate() {
            assert!(fitted.iter().all(|&other| groups[other] != groups[row]));
        }
    }
}

#[test]
fn in_time_nothing_is_scored_by_what_came_with_it_or_after_it() {
    let rng = &mut Context::default().rng("cases");
    for _ in 0..300 {
        let rows = rng.random_range(2..200);
        let moments = rng.random_range(1..80);
        let times: Vec<f64> = (0..rows).map(|_| rng.random_range(0..moments).into()).collect();
        let data = Data { times: Some(times), ..data(rows) };
        let parts = parts(&data, (0..rows).map(|_| rng.random_range(0..3)).collect());
        let check = |fitted: &Targets, held_out: &Targets| {
            assert!(!fitted.times.is_empty());
            assert!(fitted.times.iter().all(|earlier| held_out.times.iter().all(|later| earlier < later)));
        };
        let Split { training, reserved, test, counts, .. } = plan(&parts, 0.2, Some(0.25)).apply(&parts);
        assert!(reserved.is_none() && counts.skipped == 0);
        check(training.targets(), test.as_ref().map_or(&Targets::default(), Rows::targets));
        let folds = training.folds(5, rng);
        let others = training
            .single_fold(&Context::default())
            .into_iter()
            .chain([training.stopping_fold(50, &Context::default())]);
        for fold in folds.iter().cloned().chain(others) {
            check(fold.training.targets(), fold.validation.targets());
        }
        if folds.is_empty() {
            continue;
        }
        let held_out = Fold::held_out(&folds);
        assert_eq!(numbers(&held_out).iter().collect::<HashSet<_>>().len(), held_out.count());
        let times = &held_out.targets().times;
        for (row, fitted) in cross_fitted(&held_out).into_iter().enumerate() {
            assert!(fitted.iter().all(|&other| times[other] < times[row]));
        }
    }
}

#[test]
fn in_time_the_test_rows_are_the_latest_share() {
    let data = Data { times: Some((0..100).rev().map(f64::from).collect()), ..data(100) };
    let parts = parts(&data, (0..100).map(|row| row % 2).collect());
    let Split { training, test, .. } = plan(&parts, 0.25, None).apply(&parts);
    assert_eq!(numbers(&test.unwrap()), Vec::from_iter(0..25));
    let folds = training.folds(2, &mut Context::default().rng("folds"));
    assert_eq!(Vec::from_iter(folds.iter().map(|fold| fold.training.count())), [50, 25]);
}

#[test]
fn in_time_a_group_that_spans_the_cut_is_purged_unless_most_do() {
    let data = Data { times: Some((0..100).map(f64::from).collect()), ..data(100) };
    let mut parts = parts(&data, (0..100).map(|row| row % 2).collect());
    for (size, count, fitted) in [(7, 100, 77), (1, 10, 80)] {
        parts.main.targets.groups = (0..100).map(|row| row / size % count).collect();
        let Split { training, test, counts, .. } = plan(&parts, 0.2, None).apply(&parts);
        assert_eq!((training.count(), test.unwrap().count(), counts.skipped), (fitted, 20, 0));
        assert_eq!(parts.main.targets.groups_recur(), fitted == 80);
    }
}

#[test]
fn in_time_a_long_run_before_the_cut_is_not_fitted_on() {
    let data = Data { times: Some((0..100).map(f64::from).collect()), ..data(100) };
    let parts = parts(&data, (0..100).map(|row| row / 14 % 2).collect());
    assert_eq!(numbers(&plan(&parts, 0.2, None).apply(&parts).training), Vec::from_iter(0..70));
}
