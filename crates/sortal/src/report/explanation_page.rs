//! Explanations in words, and as a page.

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use serde_json::{Value, json};
use sortal_core::Result;

use super::Fact;
use super::html::{Room, data_url, name, render};
use crate::exhibit::Exhibit;
use crate::explain::neighbours::Neighbour;
use crate::explain::{Contribution, Explanation, HeatMap, MarkedText, Method, Reason};
use crate::features::PixelWeights;
use crate::model::Model;
use crate::predict::Status;
use crate::words::{count, grouped, percent, quoted, rounded, shortened};

/// A page shows at most this many inputs.
pub const MAX_REPORTED: usize = 100;
const LISTED: usize = 8;
const MAX_RUNS: usize = 3000;
const ROOM: usize = 5_000_000;

impl Explanation {
    /// All of it in lines of text.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![("Input", self.prediction.id.clone()), ("Label", self.headline())];
        let under =
            |topic: &'static str| move |(place, text): (usize, String)| (if place == 0 { topic } else { "" }, text);
        for reason in &self.reasons {
            facts.push(("Why", reason.question()));
            facts.extend(
                reason.lines().iter().map(|(what, value, factor)| ("", format!("{value:+6.2}  {what}: odds {factor}"))),
            );
            facts.extend(
                reason
                    .heat_maps
                    .iter()
                    .map(|map| ("Where", format!("Most of all the {} of the picture.", map.strongest()))),
            );
            facts.extend(reason.path.iter().cloned().enumerate().map(under("Path")));
        }
        let nearest = self.nearest.iter().take(3).map(|it| format!("{}: {}", it.place, quoted(&it.label)));
        facts.extend(nearest.enumerate().map(under("Nearest")));
        facts.into_iter().map(|(topic, text)| Fact::new(topic, text)).collect()
    }

    /// The decision, in one sentence.
    fn headline(&self) -> String {
        let prediction = &self.prediction;
        let (Some(label), Some(confidence)) = (&prediction.label, prediction.confidence) else {
            return format!(
                "Unreadable: {}",
                prediction
                    .problem
                    .as_ref()
                    .map(|problem| problem.clone().without_place().to_string())
                    .unwrap_or_default()
            );
        };
        let caveat = match prediction.status {
            Status::Unfamiliar => " It is unlike the training data, so treat this with care.",
            Status::Unsure => " The model is unsure.",
            _ if self.reasons.iter().any(|reason| reason.score < 0.0) => {
                " The decision rules prefer it to a likelier answer."
            }
            _ => "",
        };
        let cause = prediction.reason.as_ref().map(|reason| format!(" The cause: {reason}.")).unwrap_or_default();
        format!(
            "{}, with a confidence of {}.{caveat}{cause}",
            if label.is_empty() { "No label".into() } else { quoted(label) },
            percent(confidence)
        )
    }
}

impl Reason {
    /// What is explained, and how.
    fn question(&self) -> String {
        let how = match self.method {
            Method::Exact => "The contributions are exact.",
            Method::Approximate => "The contributions are approximate (sampled Shapley values).",
        };
        let odds = if self.score < 0.0 {
            format!("1 to {}", times((-self.score).exp()))
        } else {
            format!("{} to 1", times(self.score.exp()))
        };
        format!("The odds of {} against {} are {odds}. {how}", quoted(&self.class), quoted(&self.against))
    }

    /// The largest contributions, the others together, and the start: what, log odds, and the factor on the odds.
    fn lines(&self) -> Vec<(String, f64, String)> {
        let line = |it: &Contribution| {
            let is_word = self.texts.iter().any(|text| text.column == it.column);
            let what = match (&it.value, is_word) {
                (Some(word), true) if self.contributions.iter().all(|other| other.column == it.column) => quoted(word),
                (Some(word), true) => format!("{}: {}", name(&it.column), quoted(word)),
                (Some(cell), false) => format!(
                    "{} = {}",
                    name(&it.column),
                    if cell.is_empty() { "(missing)".into() } else { shortened(cell, 60) }
                ),
                (None, true) => format!("{}: the words that it lacks", name(&it.column)),
                (None, false) => name(&it.column),
            };
            let interval =
                it.interval.map(|[low, high]| format!(" ({} to {})", times(low), times(high))).unwrap_or_default();
            (what, it.contribution, format!("×{}{interval}", times(it.odds_ratio)))
        };
        let (listed, others) = self.contributions.split_at(if self.contributions.len() > LISTED + 1 {
            LISTED
        } else {
            self.contributions.len()
        });
        let summed = |what: String, sum: f64| (what, sum, format!("×{}", times(sum.exp())));
        let rest = (!others.is_empty())
            .then(|| summed(count(others.len(), "other"), others.iter().map(|it| it.contribution).sum()));
        listed.iter().map(line).chain(rest).chain([summed("Starting point".into(), self.base)]).collect()
    }
}

impl HeatMap {
    /// Where the picture speaks most for the class.
    fn strongest(&self) -> &'static str {
        const NINTHS: [&str; 9] =
            ["top left", "top", "top right", "left", "centre", "right", "bottom left", "bottom", "bottom right"];
        let mut sums = [0.0; 9];
        let mut sizes = [1e-9; 9];
        for (place, value) in self.values.iter().enumerate() {
            let third = |at: usize, of: usize| 3 * (2 * at + 1) / (2 * of);
            let ninth = 3 * third(place / self.width, self.height) + third(place % self.width, self.width);
            (sums[ninth], sizes[ninth]) = (sums[ninth] + value, sizes[ninth] + 1.0);
        }
        NINTHS[crate::stats::argmax(&std::array::from_fn::<f64, 9, _>(|ninth| sums[ninth] / sizes[ninth]))]
    }
}

/// A factor, short however large or small it is.
fn times(factor: f64) -> String {
    match factor {
        1e6.. | ..1e-4 => format!("{factor:.0e}"),
        1e3.. => grouped(rounded(factor).parse().unwrap_or_default()),
        _ => rounded(factor),
    }
}

/// Blue for positive values and orange for negative ones, the more opaque the larger.
fn tinted(values: &[f64], width: usize, height: usize, strongest: f64) -> String {
    let mut sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    // A few extremes must not wash out the rest.
    let top = sizes.get(sizes.len() * 49 / 50).copied().unwrap_or_default().max(1e-12);
    let pixel = |&value: &f64| {
        let [red, green, blue] = if value >= 0.0 { [0, 114, 178] } else { [213, 94, 0] };
        [red, green, blue, (255.0 * strongest * (value.abs() / top).min(1.0)) as u8]
    };
    let pixels: Vec<u8> = values.iter().flat_map(pixel).collect();
    let mut png = Vec::new();
    PngEncoder::new(&mut png)
        .write_image(&pixels, width as u32, height as u32, ExtendedColorType::Rgba8)
        .map_or(String::new(), |()| data_url("png", &png))
}

pub(super) fn weights_picture(weights: &PixelWeights) -> String {
    tinted(&weights.values, weights.width, weights.height, 1.0)
}

pub(super) fn heat_map(map: &HeatMap) -> Value {
    json!({
        "picture": data_url("jpeg", &map.picture),
        "heat": tinted(&map.values, map.width, map.height, 0.9),
        "is_exact": map.method == Method::Exact,
        "strongest": map.strongest(),
    })
}

fn reason(reason: &Reason) -> Value {
    let lines = reason.lines();
    let largest = lines.iter().map(|line| line.1.abs()).fold(1e-9, f64::max);
    let side = |value: f64| if value < 0.0 { "against" } else { "for" };
    let line = |(what, value, factor): &(String, f64, String)| json!({"what": what, "value": format!("{value:+.2}"), "factor": factor, "side": side(*value), "length": (50.0 * value.abs() / largest).round()});
    let text = |MarkedText { column, runs }: &MarkedText| {
        let top = runs.iter().map(|run| run.1.abs()).fold(1e-9, f64::max);
        let run = |(text, value): &(String, f64)| match (60.0 * value.abs() / top).round() as u8 {
            0..3 => json!([shortened(text, 200)]),
            shade => json!([shortened(text, 200), side(*value), shade, format!("{value:+.2}")]),
        };
        json!({"column": name(column), "runs": runs.iter().take(MAX_RUNS).map(run).collect::<Value>(), "is_cut": runs.len() > MAX_RUNS})
    };
    json!({
        "question": reason.question(),
        "class": name(&reason.class),
        "against": name(&reason.against),
        "lines": lines.iter().map(line).collect::<Value>(),
        "score": format!("{:+.2}", reason.score),
        "texts": reason.texts.iter().map(text).collect::<Value>(),
        "heat_maps": reason.heat_maps.iter().map(heat_map).collect::<Value>(),
        "weights": reason.weights.as_ref().map(weights_picture),
        "path": reason.path,
    })
}

impl Model {
    /// An HTML page of the first [`MAX_REPORTED`] explanations.
    pub fn explanation_report(&self, explanations: &[Explanation]) -> Result<String> {
        let mut room = Room(ROOM);
        let input = |it: &Explanation| {
            let named = |Neighbour { place, label }: &Neighbour| Exhibit {
                place: place.clone(),
                truth: Some(label.clone()),
                ..Exhibit::default()
            };
            let nearest = if it.nearest_shown.is_empty() {
                it.nearest.iter().map(named).collect()
            } else {
                it.nearest_shown.clone()
            };
            json!({
                "place": shortened(&it.place, 200),
                "headline": it.headline(),
                "reasons": it.reasons.iter().map(reason).collect::<Value>(),
                "nearest": Room(ROOM).cards(&nearest),
            })
        };
        let inputs: Vec<Value> =
            explanations.iter().take(MAX_REPORTED).map(input).take_while(|input| room.takes(input)).collect();
        let page = json!({
            "title": self.record.summary.data,
            "left_out": explanations.len() - inputs.len(),
            "inputs": inputs,
            "hides_nearest": explanations.iter().any(|it| it.nearest.len() > it.nearest_shown.len()),
        });
        render("explain.html", page, false)
    }
}
