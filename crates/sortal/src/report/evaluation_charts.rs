//! Charts of an evaluation's probabilities and ranking.

use serde_json::{Value, json};

use super::chart::{COLOURS, Chart, GREY, axis, figure, guide, line, plain, share_axis, with};
use crate::evaluate::Evaluation;
use crate::metrics::{Answered, Curves, Reliability, ReliabilityBin};

/// Takes one curve from a class's curves: its x, its y and its area.
type Pick = fn(&Curves) -> (&[f32], &[f32], f64);

/// `before` is absent if calibration changed nothing.
pub fn charts(evaluation: &Evaluation, before: Option<&Reliability>, after: &Reliability) -> Vec<Chart> {
    let mut ranked: Vec<(&String, &Curves)> = evaluation.curves.iter().collect();
    let mut which = String::new();
    if ranked.len() > COLOURS.len() {
        ranked.sort_by(|a, b| a.1.average_precision.total_cmp(&b.1.average_precision));
        ranked.truncate(COLOURS.len());
        which = format!(" The {} hardest classes are shown.", COLOURS.len());
    }
    let lines = |pick: Pick| -> Vec<Value> {
        let of_class = |(&(class, curves), colour): (&(&String, &Curves), &str)| {
            let (x, y, area) = pick(curves);
            line(&format!("{} ({area:.3})", plain(class)), x, y, colour)
        };
        ranked.iter().zip(COLOURS).map(of_class).collect()
    };
    let mut roc = lines(|curves| (&curves.false_positive_rate, &curves.recall, curves.roc_auc));
    roc.push(guide("guessing", [0.0, 1.0], [0.0, 1.0]));
    let precision = lines(|curves| (&curves.recall, &curves.precision, curves.average_precision));
    let mut charts = vec![reliability(before, after)];
    charts.extend(
        (!evaluation.answered.is_empty()).then(|| answered(&evaluation.answered, evaluation.hamming_loss.is_some())),
    );
    charts.extend([
        Chart::new(
            "roc",
            "ROC curve",
            format!("Finding more of a class brings more false alarms. Nearer the top left is better; the area is in brackets.{which}"),
            figure(roc, share_axis("Others wrongly flagged"), share_axis("Share of the class found")),
        ),
        Chart::new(
            "precision-recall",
            "Precision and recall",
            format!("How often a flag is right as more of the class is found. Nearer the top right is better.{which}"),
            figure(precision, share_axis("Share of the class found"), share_axis("Flags that are right")),
        ),
    ]);
    charts
}

fn reliability(before: Option<&Reliability>, after: &Reliability) -> Chart {
    let trace = |name: &str, Reliability { bins, .. }: &Reliability, colour: &str, symbol: &str| {
        let each = |pick: &dyn Fn(&ReliabilityBin) -> f64| bins.iter().map(pick).collect::<Vec<f64>>();
        let most = each(&|bin| bin.rows as f64).into_iter().fold(1.0, f64::max);
        json!({
            "x": each(&|bin| bin.confidence),
            "y": each(&|bin| bin.accuracy.value),
            "customdata": each(&|bin| bin.rows as f64),
            "name": name,
            "mode": "markers",
            "marker": {"color": colour, "symbol": symbol, "opacity": 1, "line": {"width": 1.5, "color": colour}, "size": each(&|bin| 5.0 + 10.0 * (bin.rows as f64 / most).sqrt())},
            "hovertemplate": "said %{x:.1%}, right %{y:.1%} of %{customdata}<extra></extra>",
        })
    };
    let reach = |pick: fn(&ReliabilityBin) -> f64| after.bins.iter().map(pick).collect::<Vec<f64>>();
    let ranges = json!({"error_y": {
        "array": reach(|bin| bin.accuracy.high - bin.accuracy.value),
        "arrayminus": reach(|bin| bin.accuracy.value - bin.accuracy.low),
        "color": COLOURS[5],
        "thickness": 1,
        "width": 0,
    }});
    let mut data = Vec::from_iter(before.map(|before| trace("before calibration", before, COLOURS[1], "diamond-open")));
    let name = if before.is_some() { "after" } else { "before and after calibration" };
    data.extend([with(trace(name, after, COLOURS[0], "circle"), ranges), guide("perfect", [0.0, 1.0], [0.0, 1.0])]);
    let caption = format!(
        "Confidence can be trusted where a dot's line crosses the diagonal. Larger dots hold more rows.{}",
        if before.is_some() { "" } else { " Calibration left the probabilities as they were." }
    );
    Chart::new(
        "reliability",
        "Reliability",
        caption,
        figure(data, share_axis("Stated confidence"), share_axis("Share that was right")),
    )
}

fn answered(points: &[Answered], is_multi_label: bool) -> Chart {
    let each = |pick: fn(&Answered) -> f64| points.iter().map(pick).collect::<Vec<f64>>();
    let errors = each(|point| point.error);
    let overall = points[points.len() - 1].error;
    let top = 1.15 * errors.iter().copied().fold(0.01, f64::max);
    let hover = json!({
        "mode": if points.len() < 10 { "lines+markers" } else { "lines" },
        "customdata": each(|point| point.confidence),
        "hovertemplate": "from %{customdata:.1%} confidence:<br>%{x:.0%} answered, %{y:.1%} wrong<extra></extra>",
    });
    let data = vec![
        with(line("surest first", each(|point| point.share), errors, COLOURS[0]), hover),
        with(guide("picked at random", [0.0, 1.0], [overall; 2]), json!({"marker": {"color": GREY}})),
    ];
    Chart::new(
        "answered",
        "Leaving the hard ones to a person",
        format!(
            "The error when the model answers only the inputs that it is surest of.{}",
            if is_multi_label { "" } else { " The option --max-error picks a point on such a curve." }
        ),
        figure(
            data,
            share_axis("Share answered"),
            with(axis("Answers that are wrong"), json!({"range": [-0.02 * top, top], "tickformat": ".1~%"})),
        ),
    )
}
