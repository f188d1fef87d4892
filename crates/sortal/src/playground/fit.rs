//! The reader's own points, through the same pipeline as any table.

use std::f64::consts::PI;

use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};
use sortal_core::{Context, Error, Result};

use super::plane::{CLASSES, Point, blobs, class_dots, grid, normal, rings, square};
use super::{Panel, steps};
use crate::models::Fitted;
use crate::read::{Annotations, ArrayBytes, Labels, Memory, Reader};
use crate::report::chart::COLOURS;
use crate::stats::argmax;
use crate::words::percent;
use crate::{Data, Model, Trainer};

const REACH: f64 = 3.0;
const MAX_ADDED: usize = 500;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Pattern {
    Blobs,
    Moons,
    Circles,
    Xor,
    Empty,
}

#[derive(Deserialize)]
pub struct Drawing {
    pattern: Pattern,
    model: String,
    /// How many of the pattern's last points are gone.
    removed: usize,
    added: Vec<Point>,
}

impl Pattern {
    fn points(self, context: &Context) -> Vec<Point> {
        let rng = &mut context.rng("pattern");
        let mut point = |index: u32| {
            let class = index % 2;
            let turn = PI * rng.random_range(0.0..1.0);
            let side = if class == 0 { 1.0 } else { -1.0 };
            let ([x, y], noise) = match self {
                Self::Moons => ([side * (1.5 * turn.cos() - 0.75), side * (1.5 * turn.sin() - 0.35)], 0.25),
                Self::Circles => {
                    (<[f64; 2]>::from((2.0 * turn).sin_cos()).map(|along| along * (1.5 + 0.65 * side)), 0.22)
                }
                _ => ([1.3, 1.3 * side].map(|along| if index % 4 < 2 { along } else { -along }), 0.55),
            };
            (x + noise * normal(rng), y + noise * normal(rng), class)
        };
        match self {
            Self::Empty => Vec::new(),
            Self::Blobs => {
                blobs(&[[-1.3, -0.8, 0.6], [1.3, -0.8, 0.6], [0.0, 1.3, 0.6]], 40, &mut context.rng("pattern"))
            }
            _ => (0..120).map(&mut point).collect(),
        }
    }
}

fn table(points: &[Point], reader: &Reader) -> Result<Data> {
    let bytes: Vec<u8> = points.iter().flat_map(|&(x, y, _)| [x, y]).flat_map(f64::to_le_bytes).collect();
    let rows = Memory::Array(ArrayBytes { bytes: Box::new(bytes), dtype: "<f8".into(), shape: vec![points.len(), 2] });
    let labels = Labels::One(points.iter().map(|point| CLASSES[point.2 as usize].into()).collect());
    reader.read_memory("the points", rows, Annotations { labels: Some(labels), ..Annotations::default() })
}

/// The likeliest class and its probability, for each point.
fn likeliest(model: &Model, points: &[Point], context: &Context) -> Result<Vec<(usize, f64)>> {
    let number =
        |class: usize| CLASSES.iter().position(|name| *name == model.predictor.classes[class]).unwrap_or_default();
    let predictions = model.predict(&table(points, &model.reader())?, context)?;
    Ok(predictions.iter().map(|it| (number(argmax(&it.probabilities)), it.confidence.unwrap_or_default())).collect())
}

/// One shade for each class, the deeper the likelier. The reader adds points by clicking on it.
fn regions(side: &[f64], cells: &[(usize, f64)], classes: usize) -> Value {
    let depth = |probability: f64| ((probability * classes as f64 - 1.0) / (classes - 1) as f64).clamp(0.0, 1.0);
    let shades: Vec<f64> =
        cells.iter().map(|&(class, probability)| (class as f64 + 0.01 + 0.98 * depth(probability)) / 3.0).collect();
    let texts: Vec<String> = cells
        .iter()
        .map(|&(class, p)| if p > 0.0 { format!("{}: {}", CLASSES[class], percent(p)) } else { "Add a point".into() })
        .collect();
    let scale = (0..3).flat_map(|class| {
        [(class, "00"), (class + 1, "70")]
            .map(|(at, alpha)| json!([at as f64 / 3.0, format!("{}{alpha}", COLOURS[class])]))
    });
    json!({
        "type": "heatmap", "x": side, "y": side, "zmin": 0, "zmax": 1, "showscale": false, "hoverinfo": "text",
        "z": shades.chunks(side.len()).collect::<Vec<_>>(),
        "text": texts.chunks(side.len()).collect::<Vec<_>>(),
        "colorscale": scale.collect::<Value>(),
    })
}

/// The points that a support vector machine rests on: of a linear one, those within its margin.
fn support(model: &Model, points: &[Point], context: &Context) -> Result<Option<Vec<usize>>> {
    let [member] = &model.predictor.ensemble.members[..] else { return Ok(None) };
    Ok(match member.first().heads.classifiers[0].fitted() {
        Some(Fitted::Svm(svm)) => Some(svm.support().iter().map(|&row| row as usize).collect()),
        Some(linear) if member.family == "linear-svm" => {
            let frame = model.predictor.extractor.extract(&table(points, &model.reader())?, context)?;
            let scores = linear.scores(&member.first().encoder.transform(&frame.all()));
            let is_within = |&row: &usize| {
                let margin = |class: usize| {
                    scores.row(row)[class]
                        * if model.predictor.classes[class] == CLASSES[points[row].2 as usize] { 1.0 } else { -1.0 }
                };
                (usize::from(model.predictor.classes.len() == 2)..model.predictor.classes.len())
                    .any(|class| margin(class) <= 1.001)
            };
            Some((0..points.len()).filter(is_within).collect())
        }
        _ => None,
    })
}

pub fn fit(Drawing { pattern, model, removed, added }: Drawing, context: &Context) -> Result<Panel> {
    if added.len() > MAX_ADDED
        || added.iter().any(|&(x, y, class)| x.abs().max(y.abs()) > REACH || class as usize >= CLASSES.len())
    {
        return Err(Error::input(format!(
            "add at most {MAX_ADDED} points, within ±{REACH}, of the classes 0, 1 and 2"
        )));
    }
    let mut points = pattern.points(context);
    let side = steps(REACH, 81);
    points.truncate(points.len().saturating_sub(removed));
    points.extend(added);
    let mut readouts = vec![("Points", points.len().to_string())];
    let fitted = table(&points, &Reader::default().keep("1").keep("2"))
        .and_then(|data| Trainer::default().model(&model).context(context.clone()).fit(data));
    let Ok((fitted, _)) = fitted else {
        crate::models::family::Family::named(if model == "auto" { "svm" } else { &model })?;
        let data =
            [regions(&side, &vec![(0, 0.0); side.len().pow(2)], 2)].into_iter().chain(class_dots(&points)).collect();
        return Ok(Panel {
            error: Some("Add at least two different points for each of two classes.".into()),
            ..Panel::new(square(data, REACH), readouts)
        });
    };
    let mut data = vec![regions(&side, &likeliest(&fitted, &grid(&side), context)?, fitted.classes().len())];
    data.extend(class_dots(&points));
    let right = likeliest(&fitted, &points, context)?
        .iter()
        .zip(&points)
        .filter(|((class, _), point)| *class == point.2 as usize)
        .count();
    readouts.push(("Right on these", percent(right as f64 / points.len() as f64)));
    readouts.extend(
        fitted
            .summary()
            .leaderboard
            .iter()
            .find(|it| it.share == 1.0)
            .map(|it| ("Right when held out", percent(it.accuracy))),
    );
    if let Some(support) = support(&fitted, &points, context)? {
        readouts.push(("Support vectors", support.len().to_string()));
        data.push(rings("support vectors", support.iter().map(|&row| &points[row])));
    }
    Ok(Panel::new(square(data, REACH), readouts))
}
