//! What the report shows of the training rows: a map of them, and what the model relies on.

use indexmap::IndexMap;
use rand::seq::SliceRandom;
use sortal_core::kernels::dot;
use sortal_core::matrix::{Csr, Dense, Matrix};
use sortal_core::{Context, Result};

use crate::data::frame::Frame;
use crate::data::view::View;
use crate::features::{Components, Space};
use crate::model::{Insight, Map};
use crate::predict::Predictor;
use crate::select::{Member, Pipeline, Standing};
use crate::split::{Rows, Training};

const MAP_ROWS: usize = 1200;
/// Shuffling each column takes about this many predictions in all.
const SHUFFLED_ROWS: usize = 6000;
const MAX_SHUFFLED_COLUMNS: usize = 1000;
const MAX_LISTED: usize = 30;
/// Telling words are sought among this many of the commonest.
const COMMON_WORDS: usize = 1000;

pub fn insight(
    predictor: &Predictor,
    space: &Space,
    leaderboard: &[Standing],
    mut reliance: Vec<(String, f64)>,
    training: &Rows<Training>,
    context: &Context,
) -> Result<Insight> {
    let share = |member: &&Member| leaderboard.iter().find(|it| it.model == member.id).map_or(0.0, |it| it.share);
    let members = &predictor.ensemble.members;
    let with_words = members.iter().filter(|member| member.first().encoder.terms() > 0);
    let leader = with_words.max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or(&members[0]);
    reliance.truncate(MAX_LISTED);
    Ok(Insight {
        map: map(space, &training.sample(MAP_ROWS, &mut context.rng("map")), context)?,
        reliance,
        telling_words: telling_words(predictor, leader.first()),
        curves: None,
    })
}

fn map(space: &Space, sample: &Rows<Training>, context: &Context) -> Result<Map> {
    let points = space.points(&sample.view());
    let count = space.width().min(2);
    let Components { mean, directions, total } =
        Components::fit_roughly(&Matrix::Dense(points.clone()), count, context)?;
    let along = |point: &[f32]| {
        let centred: Vec<f64> = point.iter().zip(&mean).map(|(&value, mean)| f64::from(value) - mean).collect();
        [0, 1].map(|axis| directions.get(axis).map_or(0.0, |(direction, _)| dot(direction, &centred)))
    };
    let places: Vec<[f64; 2]> = points.iter_rows().map(along).collect();
    let furthest = places.as_flattened().iter().fold(1e-30, |furthest: f64, value| furthest.max(value.abs()));
    let point = |(place, &label): (&[f64; 2], &u32)| {
        let [x, y] = place.map(|value| (1000.0 * value / furthest).round() as i32);
        [x, y, label as i32]
    };
    Ok(Map {
        points: places
            .iter()
            .zip(&sample.targets().labels)
            .map(point)
            .step_by(places.len().div_ceil(2 * MAP_ROWS))
            .collect(),
        variance_shown: (directions.iter().map(|(_, sum)| sum).sum::<f64>() / total.max(1e-30)).min(1.0),
    })
}

/// Permutation importance, the greatest first; none for a lone column, or for very many. It needs no labels, so the model's own training rows serve.
pub fn reliance(predictor: &Predictor, training: &Rows<Training>, context: &Context) -> Result<Vec<(String, f64)>> {
    let mut groups: IndexMap<String, Vec<usize>> = IndexMap::new();
    predictor
        .extractor
        .column_names()
        .into_iter()
        .zip(0..)
        .for_each(|(name, column)| groups.entry(name).or_default().push(column));
    if !(2..=MAX_SHUFFLED_COLUMNS).contains(&groups.len()) {
        return Ok(Vec::new());
    }
    let mut positions: Vec<usize> = (0..training.count()).collect();
    positions.shuffle(&mut context.rng("reliance"));
    positions.truncate((SHUFFLED_ROWS / groups.len()).clamp(20, 400));
    let own = training.view().select(&positions);
    positions.rotate_left(1);
    let others = training.view().select(&positions);
    let before = predictor.probabilities(&own);
    let mut frame = own.to_frame();
    let mut reliance = Vec::new();
    for (name, columns) in groups {
        context.check()?;
        let take_from = |view: &View, frame: &mut Frame| {
            for &column in &columns {
                frame.columns[column] = view.column(column).expect("each name is that of a column").copied();
            }
        };
        take_from(&others, &mut frame);
        let moved = |(after, before): (&Dense<f64>, &Dense<f64>)| {
            after.values().iter().zip(before.values()).map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0
        };
        let total: f64 = predictor.probabilities(&frame.all()).iter().zip(&before).map(moved).sum();
        reliance.push((name, total / (own.count() * before.len()) as f64));
        take_from(&own, &mut frame);
    }
    reliance.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(reliance)
}

/// Each word is shown alone to the leading member that has words, beside no word at all.
fn telling_words(predictor: &Predictor, leader: &Pipeline) -> IndexMap<String, Vec<String>> {
    const PER_CLASS: usize = 6;

    let words = leader.encoder.common_words(&predictor.extractor.word_columns(), COMMON_WORDS);
    if words.is_empty() {
        return IndexMap::new();
    }
    let mut x = Csr::new(leader.encoder.column_widths().sum());
    x.push_row([]);
    words.iter().for_each(|&(feature, _)| x.push_row([(feature, 1.0)]));
    let scores = leader.scores_of_features(&leader.encoder.project(Matrix::Sparse(x)));
    let of_class = |(class, name): (usize, &String)| {
        let (head, class) = if predictor.is_multi_label() { (&scores[class], 1) } else { (&scores[0], class) };
        let lead = |row: &[f64]| row[class] - row.iter().sum::<f64>() / row.len() as f64;
        let mut gains: Vec<(f64, &str)> = head
            .iter_rows()
            .skip(1)
            .zip(&words)
            .map(|(row, &(_, word))| (lead(row) - lead(head.row(0)), word))
            .collect();
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        (
            name.clone(),
            gains.iter().take(PER_CLASS).filter(|(gain, _)| *gain > 0.0).map(|&(_, word)| word.into()).collect(),
        )
    };
    predictor.classes.iter().enumerate().map(of_class).collect()
}
