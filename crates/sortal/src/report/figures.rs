//! An evaluation in plain words.

use crate::notice::NoticeKind;
use serde::Serialize;

use crate::evaluate::{Basis, Evaluation};
use crate::metrics::Metrics;
use crate::stats::Estimate;
use crate::words::{count, percent, quoted, rounded};

/// One metric, ready to show.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figure {
    pub name: &'static str,
    pub meaning: &'static str,
    pub value: String,
    pub range: String,
    /// The same metric for always guessing the commonest class.
    pub baseline: String,
    /// Whether it belongs on a short summary.
    pub is_headline: bool,
}

pub fn decimals(value: f64) -> String {
    if value.is_nan() { "n/a".into() } else { format!("{:.3}", value + 0.0).replace("-0.000", "0.000") }
}

pub(super) fn range(estimate: Estimate, show: fn(f64) -> String) -> String {
    if estimate.value.is_nan() { String::new() } else { format!("{} to {}", show(estimate.low), show(estimate.high)) }
}

impl Evaluation {
    /// The metrics beside the baseline's.
    pub fn figures(&self) -> Vec<Figure> {
        self.figures_for(&self.metrics)
    }

    /// Other `metrics` of the same rows, beside the baseline's.
    pub fn figures_for(&self, metrics: &Metrics) -> Vec<Figure> {
        let figure = |name, meaning, pick: fn(&Metrics) -> Estimate, show: fn(f64) -> String, is_headline| Figure {
            name,
            meaning,
            value: show(pick(metrics).value),
            range: range(pick(metrics), show),
            baseline: show(pick(&self.baseline.metrics).value),
            is_headline,
        };
        let first = match self.hamming_loss {
            None => vec![
                figure("Accuracy", "share of answers that are right", |m| m.accuracy, percent, true),
                figure(
                    "Balanced accuracy",
                    "the same, if every class were equally common",
                    |m| m.balanced_accuracy,
                    percent,
                    true,
                ),
            ],
            Some(_) => vec![
                figure("Exact match", "share of rows with every label right", |m| m.accuracy, percent, true),
                figure(
                    "Hamming loss",
                    "share of yes-or-no answers that are wrong",
                    |m| m.hamming_loss.unwrap_or(Estimate::UNDEFINED),
                    percent,
                    true,
                ),
                figure(
                    "Micro F1",
                    "misses and false alarms over all labels; 1 is best",
                    |m| m.micro_f1,
                    decimals,
                    true,
                ),
            ],
        };
        let rest = [
            figure("Macro F1", "misses and false alarms together; 1 is best", |m| m.macro_f1, decimals, true),
            figure("MCC", "agreement beyond chance; 1 is best, 0 is guessing", |m| m.mcc, decimals, false),
            figure("ROC AUC", "how well it ranks; 1 is best, 0.5 is guessing", |m| m.roc_auc, decimals, false),
            figure(
                "Average precision",
                "how clean the top of the ranking is; 1 is best",
                |m| m.average_precision,
                decimals,
                false,
            ),
            figure("Log loss", "error of the probabilities; 0 is best", |m| m.log_loss, decimals, true),
            figure("Brier score", "squared error of the probabilities; 0 is best", |m| m.brier, decimals, false),
            figure("Calibration error", "gap between stated confidence and results", |m| m.ece, percent, false),
            figure("Cost", "mean cost per decision; lower is better", |m| m.cost, decimals, self.has_costs),
        ];
        first.into_iter().chain(rest).collect()
    }

    /// How good the model is, in a few sentences.
    pub fn verdict(&self) -> Vec<String> {
        let accuracy = self.accuracy;
        let baseline = &self.baseline;
        let rows = match self.basis {
            Basis::Test if self.is_refitted => {
                format!("On the latest {}, after learning from earlier ones only", count(self.rows.test, &self.inputs))
            }
            Basis::Test => {
                format!("On {} that it never learned from", count(self.rows.test, &format!("test {}", self.inputs)))
            }
            Basis::Given => format!("On these {}", count(self.rows.test, &self.inputs)),
            Basis::CrossValidated if self.is_refitted => {
                format!("On {}s that were later than all it had learned from", self.inputs)
            }
            Basis::CrossValidated if self.notices.iter().any(|notice| notice.kind == NoticeKind::RowsNotScored) => {
                format!("On the training {}s that could be held out", self.inputs)
            }
            Basis::CrossValidated => format!("Cross-validated on the training {}s", self.inputs),
        };
        let right = percent(accuracy.value);
        let likely = range(accuracy, percent);
        let guessed = percent(baseline.metrics.accuracy.value);
        let first = if self.hamming_loss.is_some() {
            format!(
                "{rows}, the model finds {} of the labels, and {} of those that it gives are right. It gets a row wholly right {right} of the time (likely {likely}), against {guessed} for guessing.",
                percent(self.micro_recall.value),
                percent(self.micro_precision.value),
            )
        } else {
            format!(
                "{rows}, the model is right {right} of the time (likely {likely}). Always guessing {} is right {guessed} of the time.",
                quoted(&baseline.class)
            )
        };
        let mut sentences = vec![first];
        if self.is_refitted {
            sentences.push(format!(
                "The saved model has learned from those {}s too, so these are the figures of the same recipe one step earlier.",
                self.inputs
            ));
        }
        sentences.extend(self.known_subjects.map(|known| {
            format!(
                "That is for new subjects. On further rows of those that it learned from, it is right {} of the time (likely {}).",
                percent(known.value),
                range(known, percent)
            )
        }));
        sentences.extend(self.unknown_classes.map(|unknown| {
            format!(
                "Of {} in classes that it lacks, it marks {} unfamiliar, as all should be (likely {}), against {} of the others.",
                count(unknown.rows, &self.inputs),
                percent(unknown.unfamiliar.value),
                range(unknown.unfamiliar, percent),
                percent(unknown.false_alarms)
            )
        }));
        if self.has_costs && self.hamming_loss.is_none() {
            let cost = rounded(self.cost.value);
            let cheapest = rounded(baseline.cheapest_cost);
            sentences.push(format!(
                "It aims at low cost, not at accuracy: its decisions cost {cost} each, against {cheapest} for always deciding {}.",
                quoted(&baseline.cheapest_class),
            ));
        }
        sentences.extend(self.robustness.map(|it| {
            format!(
                "Its clean accuracy on {} is {}, and its robust accuracy, under a PGD attack of size {}, is {}.",
                count(it.rows, &self.inputs),
                percent(it.clean_accuracy),
                it.epsilon,
                percent(it.robust_accuracy)
            )
        }));
        let tested = self.per_class.iter().filter(|(_, class)| class.support > 0);
        if let Some((name, class)) = tested
            .min_by(|a, b| a.1.recall.value.total_cmp(&b.1.recall.value))
            .filter(|(_, class)| class.recall.value < 1.0)
        {
            sentences.push(format!(
                "It is weakest on {}, of which it finds {}.",
                quoted(name),
                percent(class.recall.value)
            ));
        }
        let gap = self.ece.value;
        let noise = self.reliability.ece_if_calibrated;
        sentences.push(format!(
            "Its stated confidence is off by {:.1} points on average, where chance alone would give {:.1}.",
            100.0 * gap,
            100.0 * noise,
        ));
        sentences
    }
}
