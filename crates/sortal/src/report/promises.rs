//! Decision rules, promises and shifts in plain words.

use super::figures::{decimals, range};
use crate::decide::{Footing, Goal, Promise};
use crate::evaluate::{Delivered, Delivery};
use crate::model::PolicyChange;
use crate::monitor::Shift;
use crate::stats::Estimate;
use crate::words::{count, list, percent, quoted};

use super::Fact;

impl Promise {
    /// What is promised and on what footing.
    pub fn text(&self) -> String {
        let asked = format!("{}%", (1e8 * self.asked).round() / 1e6);
        let what = match self.goal {
            Goal::MinRecall => format!("At least {asked} of the positive class is found"),
            Goal::MinPrecision => format!("At least {asked} of positive decisions are right"),
            Goal::MaxError => format!("At most {asked} of the ok rows are wrong"),
            Goal::Coverage => format!("The set holds the true class {asked} of the time on average"),
        };
        let sureness = if self.goal == Goal::Coverage { "" } else { " at 95% confidence" };
        match self.footing {
            Footing::Guaranteed => format!(
                "{what}: guaranteed{sureness} by {}, for data like the training data",
                count(self.rows, "reserved row")
            ),
            Footing::Estimated => format!("{what}: estimated{sureness} from {}", count(self.rows, "held-out row")),
            Footing::TooFewRows | Footing::OutOfReach => format!("{what}: this cannot be promised"),
        }
    }
}

impl Delivery {
    /// What the rules delivered, in a few sentences; none if there is nothing to say.
    pub fn sentences(&self) -> Vec<String> {
        let kept = |Delivered { promise, delivered }: &Delivered| {
            if delivered.value.is_nan() {
                format!("{}.", promise.text())
            } else {
                format!(
                    "{}. These rows gave {} (likely {}).",
                    promise.text(),
                    percent(delivered.value),
                    range(*delivered, percent)
                )
            }
        };
        let mut sentences: Vec<String> = self.promises.iter().map(kept).collect();
        if let Some(sets) = &self.sets {
            let tested = sets.coverage_per_class.iter().filter(|(_, coverage)| !coverage.value.is_nan());
            let lowest = tested.min_by(|a, b| a.1.value.total_cmp(&b.1.value));
            let lowest = lowest.map(|(class, coverage)| {
                format!(" Coverage is lowest for {}, at {}.", quoted(class), percent(coverage.value))
            });
            sentences.push(format!(
                "A set holds {:.1} classes on average.{}",
                sets.mean_size,
                lowest.unwrap_or_default()
            ));
        }
        if self.unsure.value > 0.0 || self.unfamiliar.value > 0.0 {
            let shares = [(self.ok, "ok"), (self.unsure, "unsure"), (self.unfamiliar, "unfamiliar")];
            let shares = shares
                .iter()
                .filter(|(share, _)| share.value > 0.0)
                .map(|(share, status)| format!("{} {status}", percent(share.value)));
            let wrong = Some(self.error_when_ok.value)
                .filter(|error| !error.is_nan())
                .map(|error| format!("; of the ok rows, {} are wrong", percent(error)));
            sentences.push(format!("The rows are {}{}.", list(shares, 3), wrong.unwrap_or_default()));
        }
        sentences
    }
}

impl PolicyChange {
    /// Each figure before and after, under a row of headings.
    pub fn table(&self) -> Vec<[String; 3]> {
        let share = |estimate: Estimate| Some(percent(estimate.value));
        let figures = |rules: &Delivery| {
            [
                ("Accuracy", share(rules.accuracy)),
                ("Cost", Some(decimals(rules.cost))),
                ("Recall", rules.recall.and_then(share)),
                ("Precision", rules.precision.and_then(share)),
                ("Rows ok", share(rules.ok)),
                ("Rows unsure", share(rules.unsure)),
                ("Rows unfamiliar", share(rules.unfamiliar)),
                ("Error when ok", share(rules.error_when_ok)),
                ("Coverage", rules.sets.as_ref().and_then(|sets| share(sets.coverage))),
                ("Classes per set", rules.sets.as_ref().map(|sets| format!("{:.2}", sets.mean_size))),
            ]
        };
        let rows = figures(&self.before)
            .into_iter()
            .zip(figures(&self.after))
            .filter(|(before, after)| before.1.is_some() || after.1.is_some());
        let rows = rows.map(|((name, before), (_, after))| {
            [name.into(), before.unwrap_or("-".into()), after.unwrap_or("-".into())]
        });
        [["", "Before", "After"].map(String::from)].into_iter().chain(rows).collect()
    }
}

impl Shift {
    /// What moved and what did not.
    pub fn facts(&self) -> Vec<Fact> {
        let verdict = if self.shifted { "The data has moved" } else { "No sign that the data has moved" };
        let mut facts = vec![("Verdict", format!("{verdict}, in a batch of {}.", crate::words::grouped(self.rows)))];

        let covariate = &self.covariate;
        facts.push((
            "Inputs",
            if covariate.detected { "Moved, beyond what the class shares explain." } else { "As before." }.into(),
        ));
        facts.extend(covariate.changes.iter().take(8).map(|change| ("", format!("• {}: {}", change.what, change.how))));
        if covariate.detected && !covariate.most_unfamiliar.is_empty() {
            let furthest = list(
                covariate.most_unfamiliar.iter().take(3).map(|(id, novelty)| format!("{id} (novelty {novelty:.2})")),
                3,
            );
            facts
                .push(("", format!("{} are unfamiliar, most of all {furthest}.", percent(covariate.unfamiliar_share))));
        }

        let mut shares: Vec<(&String, f64, f64)> =
            self.label.priors.iter().map(|(class, &now)| (class, now, self.label.expected[class])).collect();
        shares.sort_by(|a, b| (b.1 - b.2).abs().total_cmp(&(a.1 - a.2).abs()));
        let largest = list(
            shares
                .iter()
                .take(4)
                .map(|&(class, now, before)| format!("{} from {} to {}", quoted(class), percent(before), percent(now))),
            4,
        );
        let caveat = if covariate.detected && self.accuracy.is_none() {
            " Since the inputs moved too, these shares are rough."
        } else {
            ""
        };
        let new = percent(self.label.new_class_share);
        facts.push((
            "Classes",
            if self.label.detected && self.label.new_class_share > 0.0 {
                format!("{new} of the rows have a class that the model lacks. Train again with them.")
            } else if self.label.detected {
                format!("The shares moved: {largest}.{caveat}")
            } else {
                "The shares are as before.".into()
            },
        ));

        let concept = match &self.concept {
            None => "Without labels, a change in what the inputs mean cannot be seen.",
            Some(concept) if concept.detected => {
                "They no longer follow from the inputs as they did. Train again on recent rows."
            }
            Some(_) => "They follow from the inputs as before.",
        };
        facts.push(("Labels", concept.into()));

        let show = |what: &str, estimate: Estimate| {
            format!("{what} {} (likely {}).", percent(estimate.value), range(estimate, percent))
        };
        let estimated =
            self.estimated_accuracy.map_or("Too far from the training data to estimate.".into(), |estimate| {
                show("Estimated without labels:", estimate)
            });
        let mut accuracy = estimated;
        if let Some(measured) = self.accuracy {
            accuracy = format!("{accuracy} {}", show("Measured:", measured));
        }
        facts.push(("Accuracy", accuracy));
        facts.into_iter().map(|(topic, text)| Fact::new(topic, text)).collect()
    }
}
