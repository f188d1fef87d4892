//! The report of a model or of another tool's scores.

use foldhash::HashMap;
use serde_json::{Value, json};
use sortal_core::Result;

use super::chart::with;
use super::evaluation_charts::charts;
use super::explanation_page::{heat_map, weights_picture};
use super::figures::{decimals, range};
use super::html::{Room, name, render};
use super::insight_charts::MAX_COLOURED;
use crate::evaluate::{Audit, Confusion, Evaluation, Operating, Thresholds};
use crate::model::{Model, Suspect};
use crate::stats::Estimate;
use crate::words::{grouped, percent, shell_path, shell_word, shortened};

/// Beyond this many classes the confusion matrix gives way to its largest cells.
const MAX_MATRIX_CLASSES: usize = 100;
/// Beyond this many, the table of classes keeps the weakest.
const MAX_LISTED_CLASSES: usize = 300;
/// With Plotly and the largest matrix, this keeps a page under 8 MB.
const ROOM: usize = 2_000_000;

impl Model {
    /// For a model of two classes.
    fn thresholds(&self) -> Option<Thresholds> {
        if self.is_multi_label() {
            return None;
        }
        Thresholds::new(&self.predictor.heads[0].policy, &self.monitoring.held_out_scores[0].restore())
    }

    /// An HTML page about the model and its figures in `evaluation`.
    pub fn report(&self, evaluation: &Evaluation) -> Result<String> {
        self.report_as(evaluation, "model.sortal")
    }

    /// The same, where the commands that it shows name the model's file.
    pub fn report_as(&self, evaluation: &Evaluation, file_name: &str) -> Result<String> {
        let suspect =
            |it: &Suspect| [shortened(&it.place, 200), name(&it.label), percent(it.probability), name(&it.suggested)];
        let insight = self.record.summary.insight.as_ref();
        let learning = insight.and_then(|insight| insight.curves.as_ref()?.learning.as_ref());
        let words =
            insight.into_iter().flat_map(|insight| &insight.telling_words).filter(|(_, words)| !words.is_empty());
        let weights = |(class, label): (usize, &String)| {
            let weights = if self.is_multi_label() {
                self.explainer().pixel_weights(class, 1, None)
            } else {
                self.explainer().pixel_weights(0, class, None)
            };
            Some(json!({"class": name(label), "picture": weights_picture(&weights?)}))
        };
        let heat_maps = evaluation.exhibits.reasons.iter().flat_map(|reason| {
            reason.heat_maps.iter().map(|map| with(heat_map(map), json!({"class": name(&reason.class)})))
        });
        let own = json!({
            "title": self.record.summary.data,
            "facts": self.facts(),
            "more_data": learning.map(|learning| self.more_data_text(learning)),
            "leaderboard": self.leaderboard_table(),
            "suspects": self.record.summary.suspects.iter().map(suspect).collect::<Vec<_>>(),
            "charts": charts(evaluation, evaluation.raw_reliability.as_ref(), &evaluation.reliability),
            "slider": self.thresholds().map(|thresholds| self.slider(&thresholds, file_name)),
            "map": insight.map(|insight| self.map_chart(insight)),
            "map_classes": self.predictor.classes.iter().filter(|_| self.predictor.classes.len() > MAX_COLOURED).map(|class| shortened(class, 40)).collect::<Value>(),
            "loss_charts": self.training_charts().into_iter().chain(insight.into_iter().flat_map(|insight| self.loss_charts(insight))).collect::<Vec<_>>(),
            "reliance": insight.and_then(|insight| self.reliance_chart(insight)),
            "words": words.take(MAX_MATRIX_CLASSES).map(|(class, words)| json!([name(class), words.iter().map(|word| name(word)).collect::<Value>()])).collect::<Value>(),
            "weights": self.predictor.classes.iter().take(12).enumerate().filter_map(weights).collect::<Value>(),
            "heat_maps": heat_maps.collect::<Value>(),
            "explain": format!("sortal explain {} {}", shell_path(file_name), self.example_input()),
        });
        render("report.html", with(shared(evaluation), own), true)
    }

    fn slider(&self, Thresholds { positive, steps, current }: &Thresholds, file_name: &str) -> Value {
        let command = format!(
            "sortal policy {} --positive={}",
            shell_path(file_name),
            shell_word(&self.predictor.classes[*positive])
        );
        let step =
            |Operating { threshold, rows, rates: [precision, recall, specificity, f1], accuracy, cost }: &Operating| {
                json!({
                    "threshold": threshold.to_string(),
                    "hits": grouped(rows[0][0]),
                    "misses": grouped(rows[0][1]),
                    "alarms": grouped(rows[1][0]),
                    "left": grouped(rows[1][1]),
                    "precision": if rows[0][0] + rows[1][0] == 0 { "n/a".into() } else { percent(*precision) },
                    "recall": percent(*recall),
                    "specificity": percent(*specificity),
                    "f1": decimals(*f1),
                    "accuracy": percent(*accuracy),
                    "cost": decimals(*cost),
                })
            };
        json!({
            "positive": name(&self.predictor.classes[*positive]),
            "negative": name(&self.predictor.classes[1 - positive]),
            "rows": grouped(steps[0].rows.as_flattened().iter().sum()),
            "has_costs": self.predictor.heads[0].policy.costs.is_some(),
            "has_promises": !self.promises().is_empty(),
            "command": command,
            "steps": steps.iter().map(step).collect::<Value>(),
            "current": current,
        })
    }
}

impl Audit {
    /// An HTML page about the scores as given, and what calibration makes of them.
    pub fn report(&self, title: &str) -> Result<String> {
        let own = json!({
            "title": title,
            "recalibrated": self.evaluation.figures_for(&self.recalibrated),
            "decisions": self.recalibrated_decisions.sentences(),
            "charts": charts(&self.evaluation, Some(&self.evaluation.reliability), &self.recalibrated_reliability),
        });
        render("report.html", with(shared(&self.evaluation), own), true)
    }
}

/// The parts that come from the evaluation alone.
fn shared(evaluation: &Evaluation) -> Value {
    let mut room = Room(ROOM);
    let [mistakes, suspects] =
        [&evaluation.exhibits.mistakes, &evaluation.exhibits.suspects].map(|rows| room.cards(rows));
    let cells = &evaluation.exhibits.cells;
    let classes = evaluation.classes.len();
    let mix_ups = mix_ups(evaluation);
    let is_shown = |&&([head, truth, decision], _): &&([usize; 3], _)| {
        (classes <= MAX_MATRIX_CLASSES || mix_ups.iter().any(|&(_, a, b)| [a, b] == [truth, decision]))
            && head < MAX_MATRIX_CLASSES
    };
    // Every cell gets one example before any gets a second.
    let mut examples: Vec<([usize; 3], Vec<Value>)> =
        cells.iter().filter(is_shown).map(|(cell, rows)| (*cell, room.cards(&rows[..1]))).collect();
    examples
        .iter_mut()
        .zip(cells.iter().filter(is_shown))
        .for_each(|((_, cards), (_, rows))| cards.extend(room.cards(&rows[1..])));
    examples.retain(|(_, cards)| !cards.is_empty());
    let places: HashMap<[usize; 3], usize> = examples.iter().map(|(cell, _)| *cell).zip(0..).collect();
    let cell = |at: [usize; 3], rows: usize, total: usize| {
        let shade = (55.0 * (rows as f64 / total.max(1) as f64).sqrt()).round();
        json!({"rows": grouped(rows), "shade": shade as u8, "kind": if at[1] == at[2] { "right" } else { "wrong" }, "examples": places.get(&at)})
    };
    let cells_of = |head: usize, truth: usize, counts: &[usize]| {
        counts
            .iter()
            .enumerate()
            .map(|(decision, &rows)| cell([head, truth, decision], rows, counts.iter().sum()))
            .collect::<Vec<_>>()
    };
    let names = evaluation.classes.iter().map(|class| name(class)).enumerate();
    let matrix: Vec<Value> = match &evaluation.confusion {
        Confusion::Classes(_) if classes > MAX_MATRIX_CLASSES => Vec::new(),
        Confusion::Classes(counts) => {
            names.map(|(truth, name)| json!({"name": name, "cells": cells_of(0, truth, &counts[truth])})).collect()
        }
        Confusion::Labels(counts) => {
            let of_label = |(head, name): (usize, String)| {
                let [no, yes] = [0, 1].map(|truth| cells_of(head, truth, &counts[head][truth]));
                json!({"name": name, "cells": [yes[1], yes[0], no[1], no[0]]})
            };
            names.take(MAX_MATRIX_CLASSES).map(of_label).collect()
        }
    };
    let mix_up = |&(rows, truth, decision): &(usize, usize, usize)| json!({"rows": rows, "truth": name(&evaluation.classes[truth]), "decision": name(&evaluation.classes[decision]), "examples": places.get(&[0, truth, decision])});
    json!({
        "inputs": evaluation.inputs,
        "verdict": evaluation.verdict(),
        "decisions": evaluation.decisions.sentences(),
        "notices": evaluation.notices,
        "figures": evaluation.figures(),
        "has_sets": evaluation.decisions.sets.is_some(),
        "is_multi_label": matches!(evaluation.confusion, Confusion::Labels(_)),
        "classes": class_rows(evaluation),
        "class_count": classes,
        "matrix": matrix,
        "mix_ups": mix_ups.iter().map(mix_up).collect::<Value>(),
        "examples": examples.into_iter().map(|(_, cards)| cards).collect::<Value>(),
        "mistakes": mistakes,
        "shown_suspects": suspects,
        "is_flawless": evaluation.accuracy.value == 1.0,
    })
}

/// Many classes are sorted, the weakest first.
fn class_rows(evaluation: &Evaluation) -> Vec<Value> {
    let mut classes: Vec<_> = evaluation.per_class.iter().collect();
    if classes.len() > MAX_COLOURED {
        classes.sort_by(|a, b| a.1.f1.value.total_cmp(&b.1.f1.value));
    }
    let cell = |(estimate, show): (Estimate, fn(f64) -> String)| json!({"value": show(estimate.value), "range": range(estimate, show)});
    let row = |(class, figures): (&String, &crate::metrics::ClassMetrics)| {
        let coverage = evaluation.decisions.sets.as_ref().and_then(|sets| sets.coverage_per_class.get(class));
        let mut cells: Vec<Value> =
            [figures.recall, figures.precision, figures.specificity].map(|share| cell((share, percent))).into();
        cells.push(cell((figures.f1, decimals)));
        cells.extend(coverage.map(|&coverage| cell((coverage, percent))));
        json!({"name": name(class), "support": grouped(figures.support), "cells": cells})
    };
    classes.into_iter().take(MAX_LISTED_CLASSES).map(row).collect()
}

/// The largest cells off the diagonal of a matrix that is too large to take in: their rows, truth and decision.
fn mix_ups(evaluation: &Evaluation) -> Vec<(usize, usize, usize)> {
    let Confusion::Classes(counts) = &evaluation.confusion else { return Vec::new() };
    let cells = counts
        .iter()
        .enumerate()
        .flat_map(|(truth, row)| row.iter().enumerate().map(move |(decision, &rows)| (rows, truth, decision)));
    let mut wrong: Vec<_> =
        cells.filter(|&(rows, truth, decision)| rows > 0 && truth != decision && counts.len() > MAX_COLOURED).collect();
    wrong.sort_by_key(|&(rows, ..)| std::cmp::Reverse(rows));
    wrong.truncate(10);
    wrong
}
