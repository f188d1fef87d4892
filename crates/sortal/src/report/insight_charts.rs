//! Charts of the training rows: their map, the losses, and the columns that matter.

use serde_json::{Value, json};

use super::chart::{COLOURS, Chart, GREY, axis, dots, figure, labelled_axis, mark_at, marked_line, plain, with};
use crate::model::{Insight, Model};
use crate::select::{Learning, Losses, Regularisation};
use crate::words::{count, grouped, percent, rounded};

/// With more classes, the reader picks the one to mark.
pub const MAX_COLOURED: usize = 10;
const COLUMNS_SHOWN: usize = 12;

impl Model {
    pub(super) fn map_chart(&self, Insight { map, .. }: &Insight) -> Chart {
        let of_class = |class: usize| {
            map.points
                .iter()
                .filter(move |point| point[2] == class as i32)
                .map(|point| [point[0].into(), point[1].into()])
        };
        let unlabelled = self.is_multi_label().then_some("(no label)");
        let names = self.predictor.classes.iter().map(String::as_str).chain(unlabelled).enumerate();
        let trace = |(class, name): (usize, &str)| {
            let mut trace = with(
                dots(&plain(name), class, of_class(class)),
                json!({"opacity": 0.75, "hoverinfo": "name", "meta": class}),
            );
            trace["marker"]["size"] = 6.into();
            trace
        };
        let data = if self.predictor.classes.len() <= MAX_COLOURED {
            names.filter(|&(class, _)| of_class(class).next().is_some()).map(trace).collect()
        } else {
            let all = dots("all classes", 0, map.points.iter().map(|point| [point[0].into(), point[1].into()]));
            let classes: Vec<i32> = map.points.iter().map(|point| point[2]).collect();
            let marked = json!({"marker": {"color": COLOURS[1], "symbol": "diamond", "size": 9}});
            vec![
                with(all, json!({"customdata": classes, "opacity": 0.5, "marker": {"color": GREY, "size": 5}})),
                with(dots("the chosen class", 1, of_class(0)), marked),
            ]
        };
        let separation = self.separation_text().map_or_else(String::new, |text| {
            format!(" Class separation, the spread between classes over that within them, is {text}.")
        });
        let caption = format!(
            "{} along the two directions in which they differ most, which hold {} of their variation; classes that overlap here may still part in others.{separation}{}",
            count(map.points.len(), &format!("training {}", self.noun())),
            percent(map.variance_shown),
            if self.is_multi_label() { " Each is marked by its rarest label." } else { "" }
        );
        let bare = || json!({"showticklabels": false, "showgrid": false, "showline": true, "mirror": true});
        Chart::new("map", "Map of the features", caption, figure(data, bare(), bare()))
    }

    pub(super) fn loss_charts(&self, insight: &Insight) -> Vec<Chart> {
        let Some(curves) = &insight.curves else { return Vec::new() };
        let losses = |losses: &[Losses], x: Vec<f64>| {
            let side = |name: &str, pick: fn(&Losses) -> f64, colour: &str, symbol: &str| {
                marked_line(name, &x, losses.iter().map(pick).collect(), colour, symbol, ".3f")
            };
            vec![
                side("held out", |it| it.held_out, COLOURS[0], "circle"),
                side("training", |it| it.training, COLOURS[1], "diamond-open"),
            ]
        };
        let loss_axis = || with(axis("Log loss"), json!({"rangemode": "tozero"}));
        let regularisation = |it: &Regularisation| {
            let data = losses(&it.losses, (0..it.losses.len()).map(|place| place as f64).collect());
            let x = labelled_axis(
                &format!("{}, from strict to free", it.setting),
                it.losses.iter().map(|point| rounded(point.at)),
            );
            let mut figure = figure(data, x, loss_axis());
            let chosen = it.losses.iter().position(|point| Some(point.at) == it.chosen);
            figure["layout"]["shapes"] = chosen.map(|place| mark_at(place as f64)).into_iter().collect();
            let caption = format!(
                "Where the training loss falls and the held-out loss does not, {} is learning {}s by heart. Each fit had {}.{}",
                curves.model,
                self.noun(),
                count(it.rows, self.noun()),
                if chosen.is_some() { " The dotted line is the setting in use." } else { "" }
            );
            Chart::new("regularisation", "Too strict or too free?", caption, figure)
        };
        let learning = |it: &Learning| {
            let sizes: Vec<f64> = it.losses.iter().map(|point| point.at).collect();
            let labels: Vec<String> = sizes.iter().map(|&size| grouped(size as usize)).collect();
            let x = with(
                axis(&format!("Training {}s", self.noun())),
                json!({"type": "log", "tickvals": sizes, "ticktext": labels}),
            );
            let caption = format!("{} The curve is that of {}.", self.more_data_text(it), curves.model);
            Chart::new("learning", "Would more data help?", caption, figure(losses(&it.losses, sizes), x, loss_axis()))
        };
        curves.regularisation.iter().map(regularisation).chain(curves.learning.iter().map(learning)).collect()
    }

    pub(super) fn more_data_text(&self, learning: &Learning) -> String {
        let noun = self.noun();
        if learning.wants_more_rows {
            format!(
                "More {noun}s would probably help: the last doubling cut the held-out loss by {:.0}%.",
                100.0 * learning.gain
            )
        } else {
            format!("There is no clear sign that more {noun}s of the same kind would help much.")
        }
    }

    pub(super) fn reliance_chart(&self, Insight { reliance, .. }: &Insight) -> Option<Chart> {
        let shown = Some(&reliance[..reliance.len().min(COLUMNS_SHOWN)]).filter(|shown| !shown.is_empty())?;
        let bars = json!({
            "type": "bar",
            "orientation": "h",
            "x": shown.iter().map(|(_, moved)| 100.0 * moved).collect::<Value>(),
            "marker": {"color": COLOURS[0]},
            "hovertemplate": "%{x:.1f} points<extra></extra>",
        });
        let names = with(
            labelled_axis("", shown.iter().map(|(name, _)| name)),
            json!({"autorange": "reversed", "ticklabelstandoff": 6}),
        );
        let mut figure = figure(vec![bars], axis("Points"), names);
        figure["layout"]["height"] = (80 + 26 * shown.len()).into();
        let caption = format!(
            "How many points the probabilities move when this alone is shuffled among {}s. It shows what the model uses, not what causes what.",
            self.noun()
        );
        Some(Chart::new("reliance", if self.takes_pictures() { "Features" } else { "Columns" }, caption, figure))
    }
}
