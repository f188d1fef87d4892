//! The panels that need no data: losses, softmax, and a threshold between two normal distributions.

use serde::Deserialize;
use serde_json::json;
use statrs::distribution::{Continuous, Normal};

use super::{Panel, steps};
use crate::decide::Policy;
use crate::metrics::Counts;
use crate::models::Loss;
use crate::report::chart::{COLOURS, GREY, axis, figure, guide, labelled_axis, line, share_axis, with};
use crate::report::decimals;
use crate::stats::softmax;
use crate::stats::tails::normal_above;
use crate::words::percent;

#[derive(Deserialize)]
pub struct Losses {
    margin: f64,
    gamma: f64,
}

pub fn losses(Losses { margin, gamma }: Losses) -> Panel {
    let of = |loss: Loss, margin: f64| loss.gradients(&mut [margin], 1);
    type OfMargin<'a> = &'a dyn Fn(f64) -> f64;
    let losses: [(&str, OfMargin, &str, &str); 4] = [
        ("0-1", &|margin| f64::from(margin <= 0.0), GREY, "solid"),
        ("Logistic", &|margin| of(Loss::Log, margin), COLOURS[0], "solid"),
        ("Hinge", &|margin| of(Loss::SquaredHinge, margin).sqrt(), COLOURS[1], "dash"),
        ("Focal", &|margin| of(Loss::Focal(gamma), margin), COLOURS[2], "dashdot"),
    ];
    let margins = steps(3.0, 301);
    let mut data = Vec::new();
    for (name, loss, colour, dash) in losses {
        let curve = line(name, &margins, margins.iter().map(|&margin| loss(margin)).collect::<Vec<_>>(), colour);
        data.push(with(curve, json!({"line": {"color": colour, "dash": dash}})));
        data.push(json!({"x": [margin], "y": [loss(margin)], "mode": "markers", "marker": {"color": colour, "size": 10}, "hoverinfo": "skip", "showlegend": false}));
    }
    let x = with(axis("Margin: wrong below 0, right above"), json!({"range": [-3.1, 3.1]}));
    Panel::new(
        figure(data, x, axis("Loss")),
        losses.iter().map(|(name, loss, ..)| (*name, decimals(loss(margin)))).collect(),
    )
}

#[derive(Deserialize)]
pub struct Logits {
    a: f64,
    b: f64,
    c: f64,
    temperature: f64,
}

pub fn probabilities(Logits { a, b, c, temperature }: Logits) -> Panel {
    let mut shares = [a, b, c].map(|logit| logit / temperature);
    softmax(&mut shares);
    let entropy = -shares.iter().filter(|&&p| p > 0.0).map(|p| p * p.log2()).sum::<f64>();
    let bars = json!({"type": "bar", "y": shares, "marker": {"color": COLOURS[..3]}, "hoverinfo": "skip"});
    let mut readouts: Vec<_> = ["A", "B", "C"].into_iter().zip(shares.map(percent)).collect();
    readouts.push(("Entropy, bits", decimals(entropy)));
    Panel::new(figure(vec![bars], labelled_axis("", ["A", "B", "C"].iter()), share_axis("Probability")), readouts)
}

#[derive(Deserialize)]
pub struct Cut {
    threshold: f64,
    gap: f64,
    share: f64,
    miss: f64,
    alarm: f64,
}

/// The scores of each class are normal with variance 1, and their means lie `gap` apart around 0.
pub fn threshold(Cut { threshold, gap, share, miss, alarm }: Cut) -> Panel {
    let flagged = |threshold: f64| {
        [share * normal_above(threshold - gap / 2.0), (1.0 - share) * normal_above(threshold + gap / 2.0)]
    };
    let cost = |[hits, alarms]: [f64; 2]| miss * (share - hits) + alarm * alarms;
    let policy = Policy {
        costs: Some(vec![vec![0.0, alarm], vec![miss, 0.0]]),
        positive: Some(1),
        ..Policy::new(&[1.0 - share, share])
    };
    // The log odds of a positive are `gap` times the score, plus those of its share.
    let logit = |p: f64| (p / (1.0 - p)).ln();
    let best = (logit(policy.cost_threshold().unwrap_or(0.5)) - logit(share)) / gap;
    let [hits, alarms] = flagged(threshold);
    let [precision, recall, specificity, f1] = Counts { actual: share, called: hits + alarms, hits }.rates(1.0);

    let scores = steps(5.0, 201);
    let density = |name: &str, mean: f64, share: f64, colour: &str| {
        let heights: Vec<f64> = scores.iter().map(|score| share * Normal::standard().pdf(score - mean)).collect();
        with(
            line(name, &scores, heights, colour),
            json!({"fill": "tozeroy", "fillcolor": format!("{colour}44"), "hoverinfo": "skip"}),
        )
    };
    let top = 0.43 * share.max(1.0 - share);
    let data = vec![
        density("negatives", -gap / 2.0, 1.0 - share, COLOURS[0]),
        density("positives", gap / 2.0, share, COLOURS[1]),
        with(line("threshold", [threshold; 2], [0.0, top], COLOURS[2]), json!({"hoverinfo": "skip"})),
        guide("best", [best; 2], [0.0, top]),
    ];
    let per_thousand = |share: f64| format!("{:.0}", 1000.0 * share);
    let readouts = vec![
        ("Positives found, per 1,000 rows", per_thousand(hits)),
        ("Positives missed", per_thousand(share - hits)),
        ("Negatives flagged", per_thousand(alarms)),
        ("Negatives left alone", per_thousand(1.0 - share - alarms)),
        ("Precision", percent(precision)),
        ("Recall", percent(recall)),
        ("Specificity", percent(specificity)),
        ("F1", decimals(f1)),
        ("Mean cost", decimals(cost([hits, alarms]))),
        ("Best threshold", decimals(best)),
        ("Cost there", decimals(cost(flagged(best)))),
    ];
    let x = with(axis("Score"), json!({"range": [-5, 5]}));
    Panel::new(figure(data, x, json!({"showticklabels": false, "showgrid": false, "range": [0, top]})), readouts)
}
