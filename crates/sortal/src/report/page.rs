//! The report: one HTML file that needs no network.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use sortal_core::{Error, Result};

use super::charts::charts;
use super::figures::{decimals, range};
use crate::pipeline::{Audit, Confusion, Evaluation, Mistake, Model, Suspect};
use crate::stats::Estimate;
use crate::words::percent;

/// Beyond this many classes the confusion matrix gives way to its largest cells.
const MAX_MATRIX_CLASSES: usize = 100;

/// Whether a file that begins with `head` is a page that Sortal wrote.
pub fn is_report(head: &[u8]) -> bool {
    String::from_utf8_lossy(head).contains(r#"<meta name="generator" content="Sortal">"#)
}

impl Model {
    /// An HTML page about the model and its figures in `evaluation`.
    pub fn report(&self, evaluation: &Evaluation) -> Result<String> {
        let suspect =
            |it: &Suspect| [it.place.clone(), it.label.clone(), percent(it.probability), it.suggested.clone()];
        let suspects: Vec<_> = self.summary.suspects.iter().map(suspect).collect();
        render(
            evaluation,
            json!({"title": self.summary.data, "facts": self.facts(), "leaderboard": self.leaderboard_table(), "suspects": suspects}),
        )
    }
}

impl Audit {
    /// An HTML page about the scores as given, and what calibration makes of them.
    pub fn report(&self, title: &str) -> Result<String> {
        let (recalibrated, decisions) =
            (self.evaluation.figures_for(&self.recalibrated), self.recalibrated_decisions.sentences());
        render(&self.evaluation, json!({"title": title, "recalibrated": recalibrated, "decisions": decisions}))
    }
}

/// `own` has the parts of the page that do not come from the evaluation, or that replace some.
fn render(evaluation: &Evaluation, own: Value) -> Result<String> {
    // The library bundles MathJax after Plotly; labels are never to be read as formulas.
    let scripts = plotly::Plot::offline_js_sources();
    let coverage = |class: &String| {
        evaluation.decisions.sets.as_ref().and_then(|sets| sets.coverage_per_class.get(class).copied())
    };
    let mut page = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "verdict": evaluation.verdict(),
        "decisions": evaluation.decisions.sentences(),
        "notices": evaluation.notices,
        "figures": evaluation.figures(),
        "has_sets": evaluation.decisions.sets.is_some(),
        "classes": evaluation.per_class.iter().map(|(name, class)| class_row(name, class, coverage(name))).collect::<Value>(),
        "confusion": confusion(evaluation),
        "mix_ups": mix_ups(evaluation),
        "charts": charts(evaluation),
        "mistakes": evaluation.mistakes.iter().map(mistake).collect::<Value>(),
        "style": include_str!("page.css"),
        "script": include_str!("page.js"),
        "plotly": scripts.split_inclusive("</script>").next(),
    });
    own.as_object().into_iter().flatten().for_each(|(key, value)| page[key] = value.clone());
    // The name's extension turns HTML escaping on.
    let rendered = Environment::new().render_named_str("page.html", include_str!("page.html"), Serde(&page));
    rendered.map_err(|cause| Error::model(format!("the report cannot be made: {cause}")))
}

fn class_row(name: &str, class: &crate::metrics::ClassMetrics, coverage: Option<Estimate>) -> Value {
    let cell = |estimate: Estimate, show: fn(f64) -> String| json!({"value": show(estimate.value), "range": range(estimate, show)});
    let cells = [
        cell(class.recall, percent),
        cell(class.precision, percent),
        cell(class.specificity, percent),
        cell(class.f1, decimals),
    ];
    json!({"name": name, "support": class.support, "cells": cells.into_iter().chain(coverage.map(|coverage| cell(coverage, percent))).collect::<Value>()})
}

/// With several labels per row, the table of classes says all that a matrix would.
fn counts(evaluation: &Evaluation) -> &[Vec<usize>] {
    if let Confusion::Classes(counts) = &evaluation.confusion { counts } else { &[] }
}

fn confusion(evaluation: &Evaluation) -> Value {
    let row = |(name, counts): (&String, &Vec<usize>)| {
        let total = counts.iter().sum::<usize>().max(1) as f64;
        let cell = |&rows: &usize| json!({"rows": rows, "shade": (55.0 * (rows as f64 / total).sqrt()).round()});
        json!({"name": name, "cells": counts.iter().map(cell).collect::<Value>()})
    };
    let rows = evaluation.classes.iter().zip(counts(evaluation));
    rows.filter(|_| evaluation.classes.len() <= MAX_MATRIX_CLASSES).map(row).collect()
}

/// The largest cells off the diagonal.
fn mix_ups(evaluation: &Evaluation) -> Value {
    let cells = counts(evaluation)
        .iter()
        .enumerate()
        .flat_map(|(truth, row)| row.iter().enumerate().map(move |(decision, &rows)| (rows, truth, decision)));
    let mut wrong: Vec<_> = cells.filter(|&(rows, truth, decision)| rows > 0 && truth != decision).collect();
    wrong.sort_by_key(|&(rows, ..)| std::cmp::Reverse(rows));
    let name = |class: usize| &evaluation.classes[class];
    wrong
        .iter()
        .take(10)
        .map(|&(rows, truth, decision)| json!({"rows": rows, "truth": name(truth), "decision": name(decision)}))
        .collect()
}

fn mistake(mistake: &Mistake) -> Value {
    json!({
        "place": mistake.place,
        "truth": mistake.truth,
        "decision": mistake.decision,
        "confidence": percent(mistake.confidence),
        "cells": mistake.cells,
        "thumbnail": mistake.thumbnail.as_ref().map(|jpeg| BASE64_STANDARD.encode(jpeg)),
    })
}
