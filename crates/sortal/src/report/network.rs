//! How a network was trained, in words and as curves.

use serde_json::json;

use super::chart::{COLOURS, Chart, axis, figure, mark_at, marked_line, with};
use crate::model::Model;
use crate::models::network::NetworkRun;
use crate::words::{count, epochs, grouped, list, rounded};

impl Model {
    pub(super) fn training_text(&self) -> Option<String> {
        let changes = &self.record.summary.augmentations;
        let augmented = (!changes.is_empty())
            .then(|| format!("augmented by {}", list(changes.iter().map(|it| it.name().into()), 9)));
        let Some(run @ NetworkRun { history, .. }) = &self.record.summary.network else { return augmented };
        let stopping = match history.kept.and_then(|kept| history.epochs.get(kept)) {
            _ if run.stopping_rows == 0 => None,
            Some(kept) => {
                Some(format!("kept epoch {}, the best on {} others", rounded(kept.epoch), grouped(run.stopping_rows)))
            }
            None => {
                Some(format!("none beat the frozen network on {} others, so that was kept", grouped(run.stopping_rows)))
            }
        };
        let parts = [
            Some(format!("{} on {}", epochs(run.passes()), count(run.fitting_rows, self.noun()))),
            augmented,
            run.adversarial.map(|epsilon| format!("against attacks of size {epsilon}")),
            stopping,
            history.kept.map(|_| format!("calibrated on {} more", grouped(run.calibration_rows))),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }

    pub(super) fn training_charts(&self) -> Vec<Chart> {
        let Some(NetworkRun { history, adversarial, .. }) = &self.record.summary.network else { return Vec::new() };
        let judged = history.epochs.iter().filter_map(|epoch| Some((epoch.epoch, epoch.held_out?)));
        let (at, verdicts): (Vec<f64>, Vec<_>) =
            history.start.map(|start| (0.0, start)).into_iter().chain(judged).unzip();
        let kept = history.kept.and_then(|kept| history.epochs.get(kept)).map_or(0.0, |kept| kept.epoch);
        let chart = |id: &str, title: &str, caption: &str, data, y| {
            let mut figure = figure(data, with(axis("Epoch"), json!({"rangemode": "tozero"})), y);
            figure["layout"]["shapes"] = json!([mark_at(kept)]);
            let attacked = if adversarial.is_some() { " All are under attack." } else { "" };
            Chart::new(id, title, format!("{caption}{attacked} The dotted line marks the weights in use."), figure)
        };
        let (epochs, losses): (Vec<f64>, Vec<f64>) =
            history.epochs.iter().map(|epoch| (epoch.epoch, epoch.training)).unzip();
        let mut lines = vec![marked_line("training", &epochs, losses, COLOURS[1], "diamond-open", ".3f")];
        lines.extend((!at.is_empty()).then(|| {
            marked_line("held out", &at, verdicts.iter().map(|it| it.loss).collect(), COLOURS[0], "circle", ".3f")
        }));
        let caption = format!(
            "Where the training loss falls and the held-out loss does not, the network is learning {}s by heart.",
            self.noun()
        );
        let losses = chart(
            "epoch-loss",
            "Loss during training",
            &caption,
            lines,
            with(axis("Loss"), json!({"rangemode": "tozero"})),
        );
        let accuracy =
            marked_line("held out", &at, verdicts.iter().map(|it| it.accuracy).collect(), COLOURS[0], "circle", ".1%");
        let caption = format!("On the {}s that said when to stop.", self.noun());
        let y = with(axis("Accuracy"), json!({"tickformat": ".1~%"}));
        [losses]
            .into_iter()
            .chain(
                (!at.is_empty())
                    .then(|| chart("epoch-accuracy", "Accuracy during training", &caption, vec![accuracy], y)),
            )
            .collect()
    }
}
