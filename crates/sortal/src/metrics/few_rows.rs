//! Widens intervals where few rows cannot show their own spread. A bootstrap only reweighs the outcomes
//! that occurred, so each interval is made to hold Wilson's for a share of as many independent rows.

use super::{Metrics, Outcomes};
use crate::stats::{Estimate, balanced_size};

/// What the intervals are to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// The scored model's figures on rows like these.
    SameModel,
    /// Those of a model of all rows, from folds that share their training rows (Bates et al., 2024).
    CrossValidated,
    /// Those of a later period, which may differ from this one as this does from the long run.
    NextPeriod,
}

impl Claim {
    /// What this many rows count for. With many, Wilson's interval gives way to the bootstrap's.
    fn worth(self, rows: f64) -> f64 {
        match self {
            Self::SameModel => rows * (1.0 + (rows / 100.0).powi(2)),
            Self::CrossValidated => 0.45 * rows * (1.0 + (rows / 500.0).powi(2)),
            Self::NextPeriod => 0.45 * rows,
        }
    }
}

fn holding(estimate: Estimate, other: Estimate) -> Estimate {
    Estimate::new(estimate.value, estimate.low.min(other.low), estimate.high.max(other.high))
}

impl Metrics {
    pub fn allowing_for_few_rows(self, heads: &[Outcomes], claim: Claim) -> Self {
        let sizes_of =
            |head: &Outcomes| head.targets.independent_sizes(head.classes()).into_iter().filter(|&size| size > 0.0);
        let sizes: Vec<f64> = heads.iter().flat_map(sizes_of).collect();
        let independent = sizes.iter().sum::<f64>() / heads.len() as f64;
        // Rows in long runs have been counted down for their period already.
        let allowance =
            if claim == Claim::NextPeriod { (heads[0].decisions.len() as f64 / independent).min(2.0) } else { 1.0 };
        // A few heavy groups, as of an oversampled class, decide a mean over the rows. In time, the runs show that.
        let targets = heads[0].targets;
        let groups = if targets.times.is_empty() { targets.effective_groups() } else { independent };
        let [rows, balanced] =
            [independent.min(groups), balanced_size(&sizes)].map(|rows| claim.worth(allowance * rows));

        let share =
            |estimate: Estimate, rows: f64| holding(estimate, Estimate::wilson(estimate.value.clamp(0.0, 1.0), rows));
        let plain = |estimate: Estimate| if claim == Claim::SameModel { estimate } else { share(estimate, rows) };
        // A mean of losses may lack the rare large one, and so reaches further up than down.
        let loss = |estimate: Estimate, scale: f64, most: f64| {
            let half = scale / rows.sqrt();
            holding(
                estimate,
                Estimate::new(
                    estimate.value,
                    (estimate.value - half).max(0.0),
                    (estimate.value + 1.5 * half).min(most),
                ),
            )
        };
        let [accuracy, micro_precision, micro_recall, micro_specificity, micro_f1] =
            [self.accuracy, self.micro_precision, self.micro_recall, self.micro_specificity, self.micro_f1].map(plain);
        let [balanced_accuracy, macro_recall, macro_specificity, macro_f1] =
            [self.balanced_accuracy, self.macro_recall, self.macro_specificity, self.macro_f1]
                .map(|estimate| share(estimate, balanced));
        // The folds' scores are on slightly different scales, so together they rank worse than one model's do.
        let pooled = if claim == Claim::CrossValidated { 0.35 } else { 0.7 };
        let classes = heads[0].classes();
        let mistakes = (0..classes * classes).map(|cell| (heads[0].cost)(cell / classes, cell % classes));
        let [cheapest, dearest] = [f64::min, f64::max].map(|further| mistakes.clone().reduce(further).unwrap_or(0.0));
        let within = |estimate: Estimate, low: f64, high: f64, rows: f64| {
            let span = (high - low).max(1e-12);
            let wilson = Estimate::wilson(((estimate.value - low) / span).clamp(0.0, 1.0), rows);
            holding(estimate, wilson.map(|end| low + span * end))
        };
        Self {
            accuracy,
            balanced_accuracy,
            macro_precision: share(self.macro_precision, 0.6 * balanced),
            macro_recall,
            macro_specificity,
            macro_f1,
            micro_precision,
            micro_recall,
            micro_specificity,
            micro_f1,
            mcc: within(self.mcc, -1.0, 1.0, balanced),
            roc_auc: Estimate {
                high: share(self.roc_auc, pooled * balanced).high,
                ..share(self.roc_auc, 0.7 * balanced)
            },
            average_precision: share(self.average_precision, 0.6 * balanced),
            log_loss: loss(self.log_loss, 0.8, f64::MAX),
            brier: loss(self.brier, 0.35, 2.0),
            ece: loss(self.ece, 0.7, 1.0),
            cost: within(self.cost, cheapest, dearest, rows),
            exact_match: self.exact_match.map(plain),
            ..self
        }
    }
}
