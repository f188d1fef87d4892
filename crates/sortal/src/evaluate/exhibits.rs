//! The rows that the report of an evaluation shows.

use sortal_core::parallel;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Evaluator;
use crate::data::view::Origin;
use crate::exhibit::{Exhibit, LARGE, SMALL, Showcase};
use crate::explain::Reason;
use crate::metrics::Outcomes;

const MISTAKES: usize = 12;
/// The cells of the confusion matrix share about this many examples; the largest get one at least.
const CELL_EXAMPLES: usize = 400;
const MAX_PER_CELL: usize = 6;
const MAX_FILLED_CELLS: usize = 1500;

/// A cell of the confusion matrix: the head, the true class and the decision.
pub type Cell = [usize; 3];

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exhibits {
    /// The most confident first.
    pub mistakes: Vec<Exhibit>,
    /// Some rows of each cell, the largest cell first.
    pub cells: Vec<(Cell, Vec<Exhibit>)>,
    /// The first training rows whose label may be wrong. Their decision is the likeliest label.
    pub suspects: Vec<Exhibit>,
    /// A few pictures that were labelled rightly, and why.
    pub reasons: Vec<Reason>,
}

impl Exhibits {
    pub(super) fn new(evaluator: &Evaluator, origin: &Origin, heads: &[Outcomes]) -> Self {
        let showcase = Showcase::new(&evaluator.columns, origin.clone());
        let confidence = |head: &Outcomes, index: usize| head.probabilities.row(index)[head.decisions[index]];
        let show = |&(confidence, index): &(f64, usize), side: usize| Exhibit {
            truth: Some(evaluator.labeller.label(heads.iter().map(|head| head.targets.labels[index] as usize))),
            decision: Some((evaluator.labeller.label(heads.iter().map(|head| head.decisions[index])), confidence)),
            ..showcase.exhibit(index, side)
        };
        // With several labels, a row is as bad as its most confident wrong answer.
        let worst = |index: usize| {
            let wrong = heads.iter().filter(|head| head.decisions[index] != head.targets.labels[index] as usize);
            wrong.map(|head| (confidence(head, index), index)).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let mut wrong: Vec<(f64, usize)> = (0..origin.count()).filter_map(worst).collect();
        wrong.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut cells: BTreeMap<Cell, (usize, Vec<(f64, usize)>)> = BTreeMap::new();
        for (place, head) in heads.iter().enumerate() {
            for index in 0..origin.count() {
                let (size, first) =
                    cells.entry([place, head.targets.labels[index] as usize, head.decisions[index]]).or_default();
                *size += 1;
                first.extend((*size <= MAX_PER_CELL).then(|| (confidence(head, index), index)));
            }
        }
        let mut cells: Vec<_> = cells.into_iter().collect();
        cells.sort_by_key(|(_, (size, _))| Reverse(*size));
        cells.truncate(MAX_FILLED_CELLS);
        let needed = |each: usize| cells.iter().map(|(_, (size, _))| each.min(*size)).sum::<usize>();
        let each = (1..=MAX_PER_CELL).rfind(|&each| needed(each) <= CELL_EXAMPLES).unwrap_or(1).max(2);
        Self {
            mistakes: parallel::map(wrong.iter().take(MISTAKES), |row| show(row, LARGE)),
            cells: parallel::map(cells.iter(), |(cell, (_, first))| {
                (*cell, first.iter().take(each).map(|row| show(row, SMALL)).collect())
            }),
            ..Self::default()
        }
    }
}
