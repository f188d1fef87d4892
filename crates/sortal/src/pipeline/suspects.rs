//! Training rows whose label is probably wrong.

use serde::{Deserialize, Serialize};

use super::Exhibit;
use super::evaluator::Evaluator;
use super::exhibits::{LARGE, Showcase};
use crate::data::Data;
use crate::data::scores::HeldOut;
use crate::notice::Notice;
use crate::stats::argmax;
use crate::words::{count, grouped, list, quoted};

/// Another label must be at least this likely.
const LIKELY: f64 = 0.85;
const KEPT: usize = 100;
const SHOWN: usize = 6;

/// A row whose label a model that never saw the row finds hard to believe.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspect {
    pub place: String,
    pub label: String,
    pub suggested: String,
    /// The probability of the label that it has.
    pub probability: f64,
}

/// The least believable first, and what the first of them hold.
pub fn find(
    evaluator: &Evaluator,
    data: &Data,
    rows: &[usize],
    heads: &[HeldOut],
    notices: &mut Vec<Notice>,
) -> (Vec<Suspect>, Vec<Exhibit>) {
    let doubt = |index: usize| {
        let doubted = heads.iter().map(|head| (head.values.row(index), head.targets.labels[index] as usize));
        let doubted = doubted.filter(|&(row, label)| argmax(row) != label && row[argmax(row)] >= LIKELY);
        doubted.map(|(row, label)| (row[label], index)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut doubted: Vec<(f64, usize)> = (0..rows.len()).filter_map(doubt).collect();
    doubted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let describe = |&(probability, index): &(f64, usize)| Suspect {
        place: data.inputs.locate(rows[index]),
        label: evaluator.label(heads.iter().map(|head| head.targets.labels[index] as usize)),
        suggested: evaluator.label(heads.iter().map(|head| argmax(head.values.row(index)))),
        probability,
    };
    let suspects: Vec<Suspect> = doubted.iter().take(KEPT).map(describe).collect();
    if !suspects.is_empty() {
        let (amount, first) = (
            count(doubted.len(), "label"),
            list(suspects.iter().take(3).map(|it| format!("{} ({}?)", it.place, quoted(&it.suggested))), 3),
        );
        let message = format!(
            "{amount} of the {} checked may be wrong, or only hard. Look first at {first}; the report has more.",
            grouped(rows.len())
        );
        notices.push(Notice::new("wrong-labels", message));
    }
    let showcase = Showcase::new(evaluator, data);
    let show = |(it, &(_, index)): (&Suspect, &(f64, usize))| {
        let least_sure =
            heads.iter().map(|head| head.values.row(index)).map(|row| row[argmax(row)]).fold(1.0, f64::min);
        Exhibit {
            truth: Some(it.label.clone()),
            decision: Some((it.suggested.clone(), least_sure)),
            ..showcase.exhibit(rows[index], LARGE)
        }
    };
    let exhibits = suspects.iter().zip(&doubted).take(SHOWN).map(show).collect();
    (suspects, exhibits)
}
