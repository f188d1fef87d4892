//! The same evaluation, calibration and decision rules for another tool's scores.

use crate::notice::NoticeKind;
use serde::Serialize;
use sortal_core::flags::UNFAMILIAR_RATE;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Error, Result};

use super::{Basis, Delivery, Evaluation, Evaluator, Ruled, Source};
use crate::calibrate::{Calibration, Calibrator};
use crate::data::classes::find_class;
use crate::data::frame::Frame;
use crate::data::table::{Table, Use};
use crate::data::{Data, Inputs, cell};
use crate::decide::{Decisions, Evidence, Policy, Rules};
use crate::metrics::{Metrics, Reliability};
use crate::predict::{Labeller, Prediction};
use crate::split::HeldOut;
use crate::split::{RowCounts, labelling};
use crate::stats::softmax;
use crate::words::{names, quoted};

/// Another tool's scores as given, and what calibration and decision rules make of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// As given; of the decision options, only the costs and the threshold apply.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// Each row calibrated and decided by rules that were fitted without it.
    pub recalibrated: Metrics,
    pub recalibrated_decisions: Delivery,
    pub recalibrated_reliability: Reliability,
    /// For each head: one, or one per label.
    pub calibration: Vec<Calibration>,
    /// The recalibrated prediction of each row that has a label.
    #[serde(skip)]
    pub predictions: Vec<Prediction>,
}

/// The score columns of a table.
struct Given {
    classes: Vec<String>,
    /// For each class; none for the one of two whose score is implied.
    columns: Vec<Option<Vec<f64>>>,
    are_logits: bool,
}

/// Audits a table with labels and a column `p_<class>` or `logit_<class>` for each class.
pub fn audit(data: Data, calibration: Calibration, decisions: &Decisions, context: &Context) -> Result<Audit> {
    let Inputs::Table(table) = &data.inputs else {
        return Err(Error::input("this is not a table of scores")
            .at(&data.path)
            .help("give a CSV with a column p_<class> for each class"));
    };
    let is_multi_label = data.layout.tagging.is_some();
    let mut notices = data.notices.clone();
    let given = Given::find(table, &data).map_err(|error| error.at(&data.path))?;
    decisions.check(&given.classes, is_multi_label, false)?;
    if decisions.unfamiliar_rate.is_some() {
        return Err(
            Error::input(format!("{UNFAMILIAR_RATE} needs the inputs, and these are only scores")).help("leave it out")
        );
    }
    let frame = Frame::without_columns(table.rows());
    let parts = labelling::gather(vec![(&data, frame)], &given.classes, is_multi_label, context, &mut notices)?;
    let rows = parts[0].all_for_validation();
    let origin = rows.origin();
    let scores = rows.scored(given.scores(table, origin.rows().1, is_multi_label)?);
    let converted = |head: &HeldOut, convert: fn(&Dense<f64>) -> Dense<f64>, does: bool| {
        if does { head.with_values(convert(&head.values)) } else { head.clone() }
    };
    let as_given: Vec<HeldOut> = scores.iter().map(|head| converted(head, probabilities, given.are_logits)).collect();

    let totals: Vec<_> = scores.iter().map(|head| head.targets.class_totals(head.classes())).collect();
    let rules = Rules::new(decisions, &totals, &given.classes, is_multi_label, false)?;
    let mut evidence = Vec::new();
    let mut methods = Vec::new();
    for head in &scores {
        let (calibrator, probabilities) =
            Calibrator::choose(calibration, &converted(head, logarithms, !given.are_logits));
        methods.push(calibrator.method());
        evidence.push(Evidence { probabilities, is_familiar: vec![true; rows.count()] });
    }
    let fitted: Vec<Policy> =
        rules.policies.iter().zip(&evidence).map(|(policy, evidence)| rules.fit(policy, evidence, None)).collect();
    notices.extend(fitted[0].unmade_promises());
    let untouched: Vec<Policy> =
        rules.policies.iter().map(|policy| Policy { priors: None, ..policy.clone() }).collect();

    let counts = RowCounts { test: rows.count(), skipped: table.rows() - rows.count(), ..RowCounts::default() };
    let source = Source { origin: origin.clone(), basis: Basis::Given, counts };
    let evaluator = |policies| Evaluator {
        labeller: Labeller { classes: &given.classes, policies, is_multi_label },
        columns: table.names().collect(),
    };
    let before = evaluator(untouched.iter().collect());
    let after = evaluator(fitted.iter().collect());
    let ranks = scores.iter().filter(|_| given.are_logits).map(|head| log_odds(&head.values)).collect();
    let mut evaluation = before.evaluate(
        &Ruled { ranks, ..Ruled::new(&before.labeller.policies, as_given, vec![true; rows.count()]) },
        &source,
        notices,
        context,
    );
    let ruled = Ruled::cross_fitted(&rules, &evidence);
    let Evaluation { metrics, decisions, notices, reliability, .. } =
        after.evaluate(&ruled, &source, Vec::new(), context);
    evaluation.notices.extend(notices.into_iter().filter(|notice| notice.kind == NoticeKind::OtherShares));
    let predict = |(index, &row): (usize, &usize)| {
        after.labeller.prediction(
            table.id(row),
            ruled
                .probabilities
                .iter()
                .zip(&ruled.rulings)
                .map(|(own, rulings)| (own.row(index), rulings[index].clone())),
            None,
        )
    };
    let predictions = origin.rows().1.iter().enumerate().map(predict).collect();
    Ok(Audit {
        evaluation,
        recalibrated: metrics,
        recalibrated_decisions: decisions,
        recalibrated_reliability: reliability,
        calibration: methods,
        predictions,
    })
}

fn probabilities(logits: &Dense<f64>) -> Dense<f64> {
    let mut probabilities = logits.clone();
    probabilities.iter_rows_mut().for_each(|row| _ = softmax(row));
    probabilities
}

/// Each class against the rest. They rank rows as the probabilities do, and never round to 1.
fn log_odds(logits: &Dense<f64>) -> Dense<f64> {
    let mut odds = logits.clone();
    for row in odds.iter_rows_mut() {
        let top = crate::stats::argmax(row);
        let against = softmax(&mut [&row[..top], &row[top + 1..]].concat());
        let top_odds = row[top] - against;
        crate::stats::log_softmax(row);
        row.iter_mut().for_each(|log| *log -= (-log.exp()).ln_1p());
        row[top] = top_odds;
    }
    odds
}

/// A probability of 0 stands for a little less than the smallest that the tool could write.
fn logarithms(probabilities: &Dense<f64>) -> Dense<f64> {
    let smallest = probabilities.values().iter().copied().filter(|&p| p > 0.0).fold(0.01, f64::min);
    let mut logs = probabilities.clone();
    logs.values_mut().iter_mut().for_each(|p| *p = p.max(smallest / 4.0).max(1e-300).ln());
    logs
}

impl Given {
    fn find(table: &Table, data: &Data) -> Result<Self> {
        let with_prefix = |prefix: &str| -> Vec<(String, usize)> {
            let offered = table
                .columns
                .iter()
                .zip(0..)
                .filter(|(column, _)| column.usage != Use::Never && cell::folded(&column.name).starts_with(prefix));
            offered.filter_map(|(column, place)| Some((column.name.get(prefix.len()..)?.to_owned(), place))).collect()
        };
        let (mut scored, are_logits) = Some((with_prefix("logit_"), true))
            .filter(|(found, _)| !found.is_empty())
            .unwrap_or_else(|| (with_prefix("p_"), false));
        let labels = data.classes(0..table.rows())?;
        // A column such as p_value names no label, and the probabilities add up better without it.
        let is_label = |(class, _): &(String, usize)| find_class(&labels, class).is_some();
        let gap = |columns: Vec<&(String, usize)>| -> Result<f64> {
            let sum = |&(_, place): &(String, usize)| {
                Ok(table.numbers(&table.columns[place])?.0.iter().filter(|p| !p.is_nan()).sum::<f64>())
            };
            Ok((columns.into_iter().map(sum).sum::<Result<f64>>()? - table.rows() as f64).abs())
        };
        if data.layout.tagging.is_some()
            || (!are_logits
                && gap(scored.iter().filter(|column| is_label(column)).collect())? < gap(scored.iter().collect())?)
        {
            scored.retain(is_label);
        }
        let mut classes: Vec<String> = scored
            .iter()
            .map(|(class, _)| find_class(&labels, class).map_or(class, |label| &labels[label]).clone())
            .collect();
        let unscored: Vec<&String> = labels.iter().filter(|label| !classes.contains(label)).collect();
        match (&unscored[..], classes.len(), &data.layout.tagging) {
            ([], 1.., _) => {}
            ([other], 1, None) => classes.insert(0, (*other).clone()),
            _ => {
                let error = Error::input(format!("there is no column of scores for {}", names(unscored)));
                return Err(error
                    .help(format!("name them p_<class> or logit_<class>; the columns are {}", names(table.names()))));
            }
        }
        let mut columns = vec![None; classes.len() - scored.len()];
        for &(_, place) in &scored {
            let column = &table.columns[place];
            let (numbers, _) = table.numbers(&table.columns[place])?;
            if let Some(row) = numbers
                .iter()
                .position(|number| number.is_nan() || !(are_logits || (-1e-9..=1.0 + 1e-6).contains(number)))
            {
                let what = if are_logits { "a number" } else { "a probability" };
                let error = Error::input(format!(
                    "{} in column {} is not {what}",
                    quoted(column.text(row)),
                    quoted(&column.name)
                ));
                return Err(error
                    .at(table.place(row))
                    .help("give probabilities from 0 to 1 as p_<class>, and other scores as logit_<class>"));
            }
            columns.push(Some(std::sync::Arc::unwrap_or_clone(numbers)));
        }
        let mut sorted: Vec<_> = classes.into_iter().zip(columns).collect();
        sorted.sort_by_key(|(class, _)| labels.iter().position(|label| label == class).unwrap_or(usize::MAX));
        let (classes, columns) = sorted.into_iter().unzip();
        Ok(Self { classes, columns, are_logits })
    }

    /// For each head: logits, or probabilities that add up to 1.
    fn scores(&self, table: &Table, rows: &[usize], is_multi_label: bool) -> Result<Vec<Dense<f64>>> {
        let of_head = |columns: Vec<Option<&Vec<f64>>>| {
            let mut values = Dense::zeros(rows.len(), columns.len());
            for (out, &row) in values.iter_rows_mut().zip(rows) {
                let given: f64 = columns.iter().flatten().map(|column| column[row]).sum();
                let implied = if self.are_logits { 0.0 } else { 1.0 - given };
                out.iter_mut()
                    .zip(&columns)
                    .for_each(|(out, column)| *out = column.map_or(implied, |column| column[row]));
                if self.are_logits {
                    continue;
                }
                let total: f64 = out.iter().sum();
                if (total - 1.0).abs() > 0.02f64.max(0.003 * out.len() as f64) {
                    let error = Error::input(format!("the probabilities add up to {total:.3}")).at(table.place(row));
                    return Err(error.help("give a column for every class, or name other scores logit_<class>"));
                }
                out.iter_mut().for_each(|p| *p = (*p / total).clamp(0.0, 1.0));
            }
            Ok(values)
        };
        let all = self.columns.iter().map(Option::as_ref);
        if is_multi_label {
            all.map(|column| of_head(vec![None, column])).collect()
        } else {
            Ok(vec![of_head(all.collect())?])
        }
    }
}
