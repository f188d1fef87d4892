//! Label noise: training rows whose label is probably wrong.

use foldhash::HashSet;

use crate::data::view::Origin;
use crate::evaluate::Evaluator;
use crate::exhibit::{Exhibit, LARGE, Showcase};
use crate::model::Suspect;
use crate::notice::{Notice, NoticeKind};
use crate::split::{HeldOut, in_order};
use crate::stats::argmax;
use crate::words::{count, grouped, list, quoted};

/// Another label must be at least this likely, both as the classes occur and if they were equally common.
const LIKELY: f64 = 0.85;
const KEPT: usize = 100;
const SHOWN: usize = 6;

/// The rows that look like typical rows of another class, each with the probability of its label. A class
/// yields them only if it has more than its probabilities expect, or if it is otherwise clear-cut.
fn doubted(head: &HeldOut) -> Vec<(f64, usize)> {
    const MIN_ROWS: usize = 10;
    let classes = head.classes();
    let rows = Vec::from_iter(0..head.rows());
    let units = head.targets.units();
    let label = |row: usize| head.targets.labels[row] as usize;
    let totals = head.targets.class_totals(classes);
    let mut own = vec![Vec::new(); classes];
    rows.iter().for_each(|&row| own[label(row)].push(head.values.row(row)[label(row)]));
    // The lower quartile of what a class's rows get for it, unless that is all but certainty.
    let typical = |own: &Vec<f64>| in_order(own).get(own.len() / 4).map_or(1.0, |&at| own[at]).min(0.95);
    let typical: Vec<f64> = own.iter().map(typical).collect();

    let mut found = vec![Vec::new(); classes];
    let mut expected = vec![0.0; classes];
    let mut mistaken = vec![0; classes];
    for &row in &rows {
        let probabilities = head.values.row(row);
        let best = argmax(probabilities);
        let lift = |class: usize| probabilities[class] / totals[class].max(f64::MIN_POSITIVE);
        mistaken[label(row)] += usize::from(best != label(row) && lift(best) > lift(label(row)));
        if probabilities[best] < LIKELY.max(typical[best]) {
            continue;
        }
        for class in (0..classes).filter(|&class| class != best && LIKELY * lift(class) < (1.0 - LIKELY) * lift(best)) {
            expected[class] += probabilities[class];
            found[class].extend((class == label(row)).then_some((probabilities[class], row)));
        }
    }
    let stands_out = |&class: &usize| {
        let count = found[class].len();
        // Copies, and the rows of one subject or period, go wrong together.
        let apart = found[class].iter().map(|&(_, row)| units[row]).collect::<HashSet<_>>().len();
        let noise = (expected[class] * count as f64 / apart.max(1) as f64).sqrt();
        let is_learned = own[class].len() >= MIN_ROWS && 3 * mistaken[class] <= own[class].len();
        is_learned && (count as f64 > 1.5 * expected[class] + 3.0 * noise || 5 * count >= 2 * mistaken[class])
    };
    (0..classes).filter(stands_out).flat_map(|class| found[class].clone()).collect()
}

/// The least believable first, and what the first of them hold.
pub fn find(
    evaluator: &Evaluator,
    origin: &Origin,
    heads: &[HeldOut],
    notices: &mut Vec<Notice>,
) -> (Vec<Suspect>, Vec<Exhibit>) {
    let mut doubted: Vec<(f64, usize)> = heads.iter().flat_map(doubted).collect();
    doubted.sort_by(|a, b| a.1.cmp(&b.1).then(a.0.total_cmp(&b.0)));
    doubted.dedup_by_key(|&mut (_, index)| index);
    doubted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut shown = HashSet::default();
    doubted.retain(|&(_, index)| shown.insert((heads[0].targets.groups[index], heads[0].targets.labels[index])));
    let describe = |&(probability, index): &(f64, usize)| Suspect {
        place: origin.locate(index),
        position: Some(origin.position(index)),
        label: evaluator.labeller.label(heads.iter().map(|head| head.targets.labels[index] as usize)),
        suggested: evaluator.labeller.label(heads.iter().map(|head| argmax(head.values.row(index)))),
        probability,
    };
    let suspects: Vec<Suspect> = doubted.iter().take(KEPT).map(describe).collect();
    if !suspects.is_empty() {
        let amount = count(doubted.len(), "label");
        let first = list(
            suspects.iter().take(3).map(|it| {
                format!("{} (labelled {}, looks like {})", it.place, quoted(&it.label), quoted(&it.suggested))
            }),
            3,
        );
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
