//! The page about a shift, and the command that corrects for one.

use serde_json::{Value, json};
use sortal_core::Result;

use super::chart::{COLOURS, Chart, GREY, figure, labelled_axis, with};
use super::html::{Room, name, render};
use crate::model::Model;
use crate::monitor::{Change, Shift};
use crate::words::{percent, shell_path, shell_word};

const BARS_SHOWN: usize = 12;

/// Each bin's name, its share now and its expected share; of many, those that moved most.
fn shares_figure(mut bins: Vec<(String, f64, f64)>) -> Value {
    if bins.len() > BARS_SHOWN {
        bins.sort_by(|a, b| (b.1 - b.2).abs().total_cmp(&(a.1 - a.2).abs()));
        bins.truncate(BARS_SHOWN);
    }
    let bars = |name: &str, shares: Vec<f64>, colour: &str| json!({"type": "bar", "orientation": "h", "name": name, "x": shares, "marker": {"color": colour}, "hovertemplate": "%{x:.1%}<extra></extra>"});
    let (now, expected) = bins.iter().map(|bin| (bin.1, bin.2)).unzip();
    let names = with(
        labelled_axis("", bins.iter().map(|bin| &bin.0)),
        json!({"autorange": "reversed", "ticklabelstandoff": 6}),
    );
    let mut figure = figure(
        vec![bars("expected", expected, GREY), bars("now", now, COLOURS[0])],
        json!({"tickformat": ".0%"}),
        names,
    );
    figure["layout"]["height"] = (90 + 30 * bins.len()).into();
    figure
}

impl Model {
    /// The command that moves the model in `file` to the batch's class shares, if they moved.
    pub fn correction(&self, shift: &Shift, file: &str) -> Option<String> {
        let label = Some(&shift.label)
            .filter(|label| label.detected && label.new_class_share == 0.0 && !self.is_multi_label())?;
        // A class that one batch lacks is rare, not impossible.
        let least = 0.005 / label.priors.len() as f64;
        let digits = (2.0 - least.log10()).ceil() as usize - 1;
        let priors: Vec<String> =
            label.priors.iter().map(|(class, share)| format!("{class}={:.digits$}", least + share * 0.995)).collect();
        Some(format!(
            "sortal policy {} --priors {} -o adjusted.sortal",
            shell_path(file),
            shell_word(&priors.join(","))
        ))
    }

    /// An HTML page about a shift. The command that it shows names the model's file.
    pub fn shift_report(&self, shift: &Shift, file_name: &str) -> Result<String> {
        let facts = shift.facts();
        let changes = &shift.covariate.changes;
        let of_change = |(place, change): (usize, &Change)| {
            Chart::new(
                &format!("change-{place}"),
                &name(&change.what),
                format!("Now {}.", change.how),
                shares_figure(change.bins.clone()),
            )
        };
        let shares =
            shift.label.priors.iter().map(|(class, &now)| (class.clone(), now, shift.label.expected[class])).collect();
        let source = if shift.accuracy.is_some() {
            "Counted from the labels, if every row has one."
        } else {
            "Estimated, since the batch has no labels."
        };
        let page = json!({
            "title": self.record.summary.data,
            "verdict": facts[0].text,
            // The lines without a topic have sections of their own, which name no folders of this machine.
            "facts": facts[1..].iter().filter(|fact| !fact.topic.is_empty()).collect::<Vec<_>>(),
            "notices": shift.notices,
            // New priors would count a change of the inputs twice.
            "command": self.correction(shift, file_name).filter(|_| !shift.covariate.detected),
            "changes": changes.iter().take(50).map(|it| [name(&it.what), percent(it.effect), it.how.clone()]).collect::<Vec<_>>(),
            "charts": changes.iter().filter(|change| !change.bins.is_empty()).take(6).enumerate().map(of_change).collect::<Vec<_>>(),
            "shares": Chart::new("shares", "Share of each class", source, shares_figure(shares)),
            "unfamiliar_share": percent(shift.covariate.unfamiliar_share),
            "unfamiliar": Room(1_000_000).cards(&shift.covariate.exhibits),
        });
        render("shift.html", page, true)
    }
}
