//! The page's charts, as Plotly figures.

use serde::Serialize;
use serde_json::{Value, json};

use crate::metrics::Curves;
use crate::pipeline::Evaluation;
use crate::words::shortened;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [&str; 6] = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];

#[derive(Serialize)]
pub struct Chart {
    id: &'static str,
    title: &'static str,
    caption: String,
    figure: Value,
}

/// Takes one curve from a class's curves: its x, its y and its area.
type Pick = fn(&Curves) -> (&[f32], &[f32], f64);

/// Plotly reads tags and entities in its labels.
fn plain(text: &str) -> String {
    shortened(text, 28).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn figure(data: Vec<Value>, x: &str, y: &str) -> Value {
    let axis =
        |title: &str| json!({"title": {"text": title}, "range": [-0.02, 1.02], "tickformat": ".0%", "zeroline": false});
    json!({"data": data, "layout": {"xaxis": axis(x), "yaxis": axis(y)}})
}

fn guide(name: &str, from: f64, to: f64) -> Value {
    json!({"x": [0, 1], "y": [from, to], "name": name, "mode": "lines", "hoverinfo": "skip", "line": {"color": "#888", "dash": "dot", "width": 1}})
}

pub fn charts(evaluation: &Evaluation) -> Vec<Chart> {
    let mut ranked: Vec<(&String, &Curves)> = evaluation.curves.iter().collect();
    let mut which = String::new();
    if ranked.len() > COLOURS.len() {
        ranked.sort_by(|a, b| a.1.average_precision.total_cmp(&b.1.average_precision));
        ranked.truncate(COLOURS.len());
        which = format!(" The {} hardest classes are shown.", COLOURS.len());
    }
    let lines = |pick: Pick| -> Vec<Value> {
        let line = |(&(class, curves), colour): (&(&String, &Curves), &str)| {
            let (x, y, area) = pick(curves);
            json!({"x": x, "y": y, "name": format!("{} ({area:.3})", plain(class)), "mode": "lines", "line": {"color": colour}})
        };
        ranked.iter().zip(COLOURS).map(line).collect()
    };
    let roc = [
        lines(|curves| (&curves.false_positive_rate, &curves.recall, curves.roc_auc)),
        vec![guide("guessing", 0.0, 1.0)],
    ]
    .concat();
    let precision = lines(|curves| (&curves.recall, &curves.precision, curves.average_precision));
    vec![
        reliability(evaluation),
        Chart {
            id: "roc",
            title: "ROC curve",
            caption: format!(
                "Finding more of a class brings more false alarms. Nearer the top left is better; the area is in brackets.{which}"
            ),
            figure: figure(roc, "Other rows wrongly flagged", "Share of the class found"),
        },
        Chart {
            id: "precision-recall",
            title: "Precision and recall",
            caption: format!(
                "How often a flag is right as more of the class is found. Nearer the top right is better.{which}"
            ),
            figure: figure(precision, "Share of the class found (recall)", "Flags that are right (precision)"),
        },
    ]
}

fn reliability(evaluation: &Evaluation) -> Chart {
    let bins = &evaluation.reliability.bins;
    let each = |pick: &dyn Fn(&crate::metrics::ReliabilityBin) -> f64| bins.iter().map(pick).collect::<Vec<f64>>();
    let most = each(&|bin| bin.rows as f64).into_iter().fold(1.0, f64::max);
    let points = json!({
        "x": each(&|bin| bin.confidence),
        "y": each(&|bin| bin.accuracy.value),
        "customdata": each(&|bin| bin.rows as f64),
        "name": "this model",
        "mode": "markers",
        "marker": {"color": COLOURS[0], "size": each(&|bin| 6.0 + 12.0 * (bin.rows as f64 / most).sqrt())},
        "error_y": {
            "array": each(&|bin| bin.accuracy.high - bin.accuracy.value),
            "arrayminus": each(&|bin| bin.accuracy.value - bin.accuracy.low),
            "color": COLOURS[5],
            "thickness": 1,
            "width": 0,
        },
        "hovertemplate": "said %{x:.1%}, right %{y:.1%} of %{customdata}<extra></extra>",
    });
    Chart {
        id: "reliability",
        title: "Reliability",
        caption: "Confidence can be trusted where a dot's line crosses the diagonal. Larger dots hold more rows."
            .into(),
        figure: figure(vec![points, guide("perfect", 0.0, 1.0)], "Stated confidence", "Share that was right"),
    }
}
