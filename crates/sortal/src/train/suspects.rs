//! Label noise: training rows whose label is probably wrong.

use crate::data::view::Origin;
use crate::evaluate::Evaluator;
use crate::exhibit::{Exhibit, LARGE, Showcase};
use crate::model::Suspect;
use crate::notice::{Notice, NoticeKind};
use crate::split::HeldOut;
use crate::stats::argmax;
use crate::words::{count, grouped, list, quoted};

/// Another label must be at least this likely.
const LIKELY: f64 = 0.85;
const KEPT: usize = 100;
const SHOWN: usize = 6;

/// The least believable first, and what the first of them hold.
pub fn find(
    evaluator: &Evaluator,
    origin: &Origin,
    heads: &[HeldOut],
    notices: &mut Vec<Notice>,
) -> (Vec<Suspect>, Vec<Exhibit>) {
    let doubt = |index: usize| {
        let doubted = heads.iter().map(|head| (head.values.row(index), head.targets.labels[index] as usize));
        let doubted = doubted.filter(|&(row, label)| argmax(row) != label && row[argmax(row)] >= LIKELY);
        doubted.map(|(row, label)| (row[label], index)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut doubted: Vec<(f64, usize)> = (0..origin.count()).filter_map(doubt).collect();
    doubted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let describe = |&(probability, index): &(f64, usize)| Suspect {
        place: origin.locate(index),
        label: evaluator.labeller.label(heads.iter().map(|head| head.targets.labels[index] as usize)),
        suggested: evaluator.labeller.label(heads.iter().map(|head| argmax(head.values.row(index)))),
        probability,
    };
    let suspects: Vec<Suspect> = doubted.iter().take(KEPT).map(describe).collect();
    if !suspects.is_empty() {
        let amount = count(doubted.len(), "label");
        let first = list(suspects.iter().take(3).map(|it| format!("{} ({}?)", it.place, quoted(&it.suggested))), 3);
        let message = format!(
            "{amount} of the {} checked may be wrong, or only hard. Look first at {first}; the report has more.",
            grouped(origin.count())
        );
        notices.push(Notice::new(NoticeKind::WrongLabels, message));
    }
    let showcase = Showcase::new(&evaluator.columns, origin.clone());
    let show = |(it, &(_, index)): (&Suspect, &(f64, usize))| {
        let least_sure =
            heads.iter().map(|head| head.values.row(index)).map(|row| row[argmax(row)]).fold(1.0, f64::min);
        Exhibit {
            truth: Some(it.label.clone()),
            decision: Some((it.suggested.clone(), least_sure)),
            ..showcase.exhibit(index, LARGE)
        }
    };
    let exhibits = suspects.iter().zip(&doubted).take(SHOWN).map(show).collect();
    (suspects, exhibits)
}
