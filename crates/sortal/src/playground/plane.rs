//! Points in a plane, and the panels that draw a given kind of boundary through them.

use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::matrix::{Dense, Matrix};
use sortal_core::{Context, Error, Result, Rng};
use statrs::distribution::{ContinuousCDF, Normal};

use super::{Panel, steps};
use crate::models::{Lda, Learner, LinearModel, Problem, Qda, Scorer};
use crate::report::chart::{COLOURS, GREY, dots, figure, line, with};
use crate::report::decimals;
use crate::stats::argmax;
use crate::words::percent;

pub const CLASSES: [&str; 3] = ["A", "B", "C"];

/// x, y and the class.
pub type Point = (f64, f64, u32);

pub fn normal(rng: &mut Rng) -> f64 {
    Normal::standard().inverse_cdf(rng.random_range(1e-9..1.0 - 1e-9))
}

/// `each` points around every centre, which also has its spread. The classes take turns.
pub fn blobs(centres: &[[f64; 3]], each: usize, rng: &mut Rng) -> Vec<Point> {
    let around =
        |(&[x, y, spread], class): (&[f64; 3], u32)| (x + spread * normal(rng), y + spread * normal(rng), class);
    centres.iter().zip(0..).cycle().take(each * centres.len()).map(around).collect()
}

/// Row by row from the bottom, as Plotly takes it.
pub fn grid(side: &[f64]) -> Vec<Point> {
    side.iter().flat_map(|&y| side.iter().map(move |&x| (x, y, 0))).collect()
}

fn rows(points: &[Point]) -> Dense<f32> {
    Dense::new(points.len(), 2, points.iter().flat_map(|&(x, y, _)| [x as f32, y as f32]).collect())
}

pub fn class_dots(points: &[Point]) -> impl Iterator<Item = Value> {
    let of_class = |class: usize| points.iter().filter(move |point| point.2 as usize == class).map(|&(x, y, _)| [x, y]);
    (0..CLASSES.len())
        .filter(move |&class| of_class(class).next().is_some())
        .map(move |class| dots(CLASSES[class], class, of_class(class)))
}

pub fn rings<'a>(name: &str, points: impl Iterator<Item = &'a Point>) -> Value {
    let marker = json!({"symbol": "circle-open", "size": 14, "color": GREY, "line": {"width": 1.5}});
    with(dots(name, 0, points.map(|&(x, y, _)| [x, y])), json!({"marker": marker}))
}

/// A square, so that right angles look right.
pub fn square(data: Vec<Value>, reach: f64) -> Value {
    let side = json!({"range": [-reach, reach], "constrain": "domain"});
    let mut figure = figure(data, side.clone(), with(side, json!({"scaleanchor": "x"})));
    figure["layout"]["height"] = 420.into();
    figure
}

#[derive(Deserialize)]
pub struct Weights {
    w1: f64,
    w2: f64,
    b: f64,
}

pub fn boundary(Weights { w1, w2, b }: Weights, context: &Context) -> Panel {
    let points = blobs(&[[-1.1, -0.9, 0.75], [1.1, 0.9, 0.75]], 12, &mut context.rng("boundary"));
    let model = LinearModel::new(&[w1, w2, b], 1, None);
    let x = rows(&points);
    let length = model.weight_lengths()[0];
    let distances = model.signed_distances(&x, 1, 0);
    let is_wrong: Vec<bool> = model
        .scores_of(&x)
        .iter_rows()
        .zip(&points)
        .map(|(scores, point)| argmax(scores) != point.2 as usize)
        .collect();
    let mut data = Vec::new();
    let mut arrows = Vec::new();
    if length > 0.0 {
        let nx = w1 / length;
        let ny = w2 / length;
        let cx = -b * nx / length;
        let cy = -b * ny / length;
        let to_boundary = |(&(x, y, _), distance): (&Point, &f64)| {
            [(x, y), (x - distance * nx, y - distance * ny), (f64::NAN, f64::NAN)]
        };
        let (xs, ys): (Vec<f64>, Vec<f64>) = points.iter().zip(&distances).flat_map(to_boundary).unzip();
        data.push(with(
            line("distances", xs, ys, GREY),
            json!({"line": {"color": GREY, "width": 0.6}, "hoverinfo": "skip"}),
        ));
        data.push(with(
            line("boundary", [cx - 9.0 * ny, cx + 9.0 * ny], [cy + 9.0 * nx, cy - 9.0 * nx], COLOURS[2]),
            json!({"hoverinfo": "skip"}),
        ));
        arrows.push(json!({"x": cx + w1, "y": cy + w2, "ax": cx, "ay": cy, "axref": "x", "ayref": "y", "text": "", "arrowcolor": COLOURS[2], "arrowwidth": 3, "arrowhead": 2}));
    }
    data.extend(class_dots(&points));
    data.push(rings(
        "mistakes",
        points.iter().zip(&is_wrong).filter(|(_, is_wrong)| **is_wrong).map(|(point, _)| point),
    ));
    let mut figure = square(data, 4.0);
    figure["layout"]["annotations"] = arrows.into();
    let on_own_side =
        distances.iter().zip(&points).map(|(distance, point)| if point.2 == 1 { *distance } else { -distance });
    let distance = |value: f64| decimals(if length > 0.0 { value } else { f64::NAN });
    let readouts = vec![
        ("Mistakes", format!("{} of {}", is_wrong.iter().filter(|&&is_wrong| is_wrong).count(), points.len())),
        ("Length of w", decimals(length)),
        ("Distance from the origin", distance(b.abs() / length)),
        ("Worst signed distance", distance(on_own_side.fold(f64::INFINITY, f64::min))),
    ];
    Panel::new(figure, readouts)
}

#[derive(Deserialize)]
pub struct Spread {
    spread: f64,
}

pub fn discriminants(Spread { spread }: Spread, context: &Context) -> Result<Panel> {
    if !(0.01..=100.0).contains(&spread) {
        return Err(Error::input("the spread must lie between 0.01 and 100"));
    }
    let draw = |each: usize, purpose: &str| {
        blobs(&[[-0.8, 0.0, 0.6], [0.8, 0.0, 0.6 * spread]], each, &mut context.rng(purpose))
    };
    let points = draw(100, "discriminants");
    let fresh = draw(2000, "fresh points");
    let side = steps(5.0, 81);
    let x = Matrix::Dense(rows(&points));
    let labels = Vec::from_iter(points.iter().map(|point| point.2));
    let weights = vec![1.0; points.len()];
    let problem = Problem::new(&x, &labels, &weights)?;
    let lda = Lda::default().fit(&problem, context)?;
    let qda = Qda::default().fit(&problem, context)?;
    let models: [(&str, &dyn Scorer, &str, &str); 2] =
        [("LDA", &lda, COLOURS[3], "dash"), ("QDA", &qda, COLOURS[2], "solid")];
    let mut data = Vec::from_iter(class_dots(&points).map(|dots| with(dots, json!({"opacity": 0.6}))));
    let mut readouts = Vec::new();
    for ((name, model, colour, dash), readout) in
        models.into_iter().zip(["LDA, right on new points", "QDA, right on new points"])
    {
        let log_odds = |points: &[Point]| {
            model.scores(&Matrix::Dense(rows(points))).iter_rows().map(|row| row[1] - row[0]).collect::<Vec<_>>()
        };
        data.push(json!({
            "type": "contour", "name": name, "showlegend": true, "showscale": false, "hoverinfo": "skip",
            "x": side, "y": side, "z": log_odds(&grid(&side)).chunks(side.len()).collect::<Vec<_>>(),
            "contours": {"start": 0, "end": 0, "size": 1, "coloring": "none"},
            "line": {"color": colour, "width": 3, "dash": dash},
        }));
        let right =
            log_odds(&fresh).iter().zip(&fresh).filter(|&(&odds, point)| (odds > 0.0) == (point.2 == 1)).count();
        readouts.push((readout, percent(right as f64 / fresh.len() as f64)));
    }
    Ok(Panel::new(square(data, 5.0), readouts))
}
