//! A stress test in words, as a table, and as a page.

use serde_json::{Value, json};
use sortal_core::Result;

use super::Fact;
use super::chart::{COLOURS, Chart, GREY, axis, figure, marked_line, share_axis};
use super::html::{Room, render};
use crate::model::Model;
use crate::robustness::{Performance, Stress, StressTest};
use crate::words::{count, grouped, list, percent, rounded};

fn flagged_share(tests: &[&StressTest]) -> Option<f64> {
    let mistakes: usize = tests.iter().map(|test| test.new_mistakes).sum();
    (mistakes > 0)
        .then(|| tests.iter().map(|test| test.unsure + test.unfamiliar).sum::<usize>() as f64 / mistakes as f64)
}

impl Stress {
    /// The findings in sentences.
    pub fn facts(&self) -> Vec<Fact> {
        let clean = format!(
            "On {} with nothing changed, the model is right {} of the time.",
            count(self.rows, self.inputs),
            percent(self.clean.accuracy)
        );
        let of_kind = |(topic, is_attack): (&'static str, bool)| {
            let tests: Vec<&StressTest> = self.tests.iter().filter(|test| test.is_attack == is_attack).collect();
            let worst = tests.iter().min_by(|a, b| a.performance.accuracy.total_cmp(&b.performance.accuracy))?;
            let text = flagged_share(&tests).map_or("No test of this kind caused a new mistake.".into(), |share| {
                format!(
                    "It suffers most from {} at {} ({}), where it is right {} of the time. Of all new mistakes, it marked {} unsure or unfamiliar.",
                    worst.name,
                    rounded(worst.strength),
                    worst.unit,
                    percent(worst.performance.accuracy),
                    percent(share)
                )
            });
            Some(Fact::new(topic, text))
        };
        let not_run = self.not_run.chunk_by(|a, b| a.reason == b.reason).map(|same| {
            let names = list(same.iter().map(|it| it.name.into()), 9);
            let verb = if same.len() > 1 { "s were" } else { " was" };
            Fact::new(
                "Not run",
                format!("The attack{verb} not run ({names}): {}. That does not make the model safe.", same[0].reason),
            )
        });
        let kinds = [("Damage", false), ("Attack", true)].into_iter().filter_map(of_kind);
        [Fact::new("Clean", clean)].into_iter().chain(kinds).chain(not_run).collect()
    }

    /// A row of headings, and then one for the clean inputs and one for each test.
    pub fn table(&self) -> Vec<[String; 7]> {
        let row = |[name, strength]: [String; 2], it: &Performance, [mistakes, unsure, unfamiliar]: [String; 3]| {
            [
                name,
                strength,
                percent(it.accuracy),
                format!("{:.1} points", 100.0 * it.ece),
                mistakes,
                unsure,
                unfamiliar,
            ]
        };
        let of_test = |test: &StressTest| {
            row(
                [test.name.into(), rounded(test.strength)],
                &test.performance,
                [test.new_mistakes, test.unsure, test.unfamiliar].map(grouped),
            )
        };
        let headings =
            ["Test", "Strength", "Accuracy", "Confidence off by", "New mistakes", "marked unsure", "unfamiliar"];
        let clean = row(["clean".into(), String::new()], &self.clean, Default::default());
        [headings.map(String::from), clean].into_iter().chain(self.tests.iter().map(of_test)).collect()
    }

    fn chart(&self, tests: &[StressTest]) -> Chart {
        let strengths: Vec<f64> = [0.0].into_iter().chain(tests.iter().map(|test| test.strength)).collect();
        let trace = |name: &str, pick: fn(&Performance) -> f64, colour: &str, symbol: &str| {
            let values: Vec<f64> =
                [&self.clean].into_iter().chain(tests.iter().map(|test| &test.performance)).map(pick).collect();
            marked_line(name, &strengths, values, colour, symbol, ".1%")
        };
        let data = vec![
            trace("right", |it| it.accuracy, COLOURS[0], "circle"),
            trace("confidence off by", |it| it.ece, COLOURS[1], "diamond-open"),
            trace("marked", |it| it.flagged, GREY, "square-open"),
        ];
        let caption = flagged_share(&Vec::from_iter(tests)).map_or("No new mistakes.".into(), |share| {
            format!("{} of the new mistakes were marked unsure or unfamiliar.", percent(share))
        });
        let mut figure = figure(data, axis(&format!("Strength ({})", tests[0].unit)), share_axis(""));
        figure["layout"]["height"] = 280.into();
        Chart::new(&format!("stress-{}", tests[0].name), tests[0].name, caption, figure)
    }
}

impl Model {
    /// An HTML page about a stress test.
    pub fn stress_report(&self, stress: &Stress) -> Result<String> {
        let mut room = Room(2_500_000);
        let facts = stress.facts();
        let kinds = || stress.tests.chunk_by(|a, b| a.name == b.name);
        let mut examples = |tests: &[StressTest]| {
            // The mildest change that misleads says most.
            let test = tests.iter().find(|test| test.new_mistakes > 0).or(tests.last())?;
            let pairs: Vec<Vec<Value>> =
                test.exhibits.iter().map(|pair| room.cards(pair)).filter(|pair| pair.len() == 2).collect();
            (!pairs.is_empty()).then(
                || json!({"name": test.name, "strength": rounded(test.strength), "unit": test.unit, "pairs": pairs}),
            )
        };
        let page = json!({
            "title": self.record.summary.data,
            "verdict": facts[0].text,
            "facts": facts[1..],
            "notices": stress.notices,
            "table": stress.table(),
            "charts": kinds().map(|tests| stress.chart(tests)).collect::<Vec<_>>(),
            "examples": kinds().filter_map(&mut examples).collect::<Vec<_>>(),
        });
        render("stress.html", page, true)
    }
}
