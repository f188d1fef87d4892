//! From data as read to rows in their roles, and the rules that they will be decided by.

use sortal_core::Result;

use super::evaluator::Rules;
use super::{RowCounts, Trainer, examples, feature_selection};
use crate::data::schema::Kind;
use crate::data::split::{Examples, Fold, Rows, Test, Training, Validation};
use crate::data::{Data, Inputs};
use crate::decide::{Goal, Policy};
use crate::features::Extractor;
use crate::notice::Notice;
use crate::select::Request;

pub struct Split<'a> {
    pub training: Rows<'a, Training>,
    pub validation: Option<Rows<'a, Validation>>,
    /// Training rows that fit and choose nothing but the cut-offs of promises.
    pub reserved: Option<Rows<'a, Validation>>,
    pub test: Option<Rows<'a, Test>>,
}

impl Split<'_> {
    pub fn counts(&self, read: usize) -> RowCounts {
        let [validation, reserved] =
            [&self.validation, &self.reserved].map(|rows| rows.as_ref().map_or(0, Rows::count));
        let (train, test) = (self.training.count() + reserved, self.test.as_ref().map_or(0, Rows::count));
        RowCounts { train, reserved, validation, test, skipped: read - train - validation - test }
    }
}

impl Trainer {
    /// The extractor, the classes, and the examples of each part of the data.
    pub(super) fn prepare(
        &self,
        data: &mut Data,
        request: &Request,
        notices: &mut Vec<Notice>,
    ) -> Result<(Extractor, Vec<String>, Vec<Examples>)> {
        let context = &self.context;
        let features = self.first_features(data);
        notices.extend(data.parts().iter().flat_map(|part| part.notices.clone()));
        let mut chosen = Extractor::choose(data, &features, context, notices)?;
        self.check_inputs(&chosen).map_err(|error| error.at(&data.path))?;
        if features.is_empty() && request.family.is_some_and(|family| family.counts_words) {
            chosen.count_words();
        }
        if let Inputs::Table(table) = &mut data.inputs {
            let numbers = chosen.fields().iter().filter(|field| field.kind == Kind::Number);
            table
                .settle(&numbers.map(|field| field.name.as_str()).collect::<Vec<_>>())
                .map_err(|error| error.at(&data.path))?;
        }
        let (data, datas) = (&*data, data.parts());
        let designed = features.is_empty().then(|| Extractor::for_tiny_pictures(data)).flatten();

        let extractor = designed.as_ref().unwrap_or(&chosen);
        let mut frames = vec![(data, extractor.extract_training(data, context)?)];
        for &other in &datas[1..] {
            frames.push((other, extractor.extract(other, context)?));
        }
        let classes = data.classes(examples::usable(data, &frames[0].1)).map_err(|error| {
            match frames[0].1.unreadable.first_key_value() {
                Some((&row, problem)) => problem.clone().at(data.inputs.place(row)),
                None => error,
            }
        })?;
        let mut parts = examples::gather(frames, &classes, data.layout.tagging.is_some(), context, notices)?;
        let Some(designed) = designed else { return Ok((chosen, classes, parts)) };

        let mut sample = feature_selection::backbone_wins(
            &chosen,
            data,
            &self.split(data, &parts, &classes, true)?.training,
            context,
        )
        .map_err(|error| error.at(&data.path))?;
        if sample.is_none() {
            return Ok((designed, classes, parts));
        }
        for (part, data) in parts.iter_mut().zip(datas) {
            part.frame.columns = chosen.complete(data, sample.take(), context)?;
        }
        Ok((chosen, classes, parts))
    }

    /// With too few rows to spare any, there is no test part.
    pub(super) fn split<'a>(
        &self,
        data: &Data,
        parts: &'a [Examples],
        classes: &[String],
        may_reserve: bool,
    ) -> Result<Split<'a>> {
        let rng = |purpose: &str| self.context.rng(purpose);
        let (training, test) = match (&data.test, self.test_size.unwrap_or(0.2)) {
            (Some(_), _) => (parts[0].all_for_training(), Some(parts[parts.len() - 1].all_for_testing())),
            (None, 0.0) => (parts[0].all_for_training(), None),
            (None, share) => match parts[0].hold_out(share, &mut rng("test rows")) {
                (training, test) if test.count() > 0 && !training.folds(2, &mut rng("folds")).is_empty() => {
                    (training, Some(test))
                }
                _ => (parts[0].all_for_training(), None),
            },
        };
        let validation = data.validation.as_ref().map(|_| parts[1].all_for_validation());
        let rules = self.rules(&training, classes)?;
        Ok(
            match test
                .as_ref()
                .filter(|_| may_reserve)
                .and_then(|_| reserve(&training, &rules, &mut rng("reserved rows")))
            {
                Some(fold) => Split { training: fold.training, validation, reserved: Some(fold.validation), test },
                None => Split { training, validation, reserved: None, test },
            },
        )
    }

    pub(super) fn rules(&self, training: &Rows<Training>, classes: &[String]) -> Result<Rules> {
        let totals = training.heads().iter().map(|targets| targets.class_totals(training.classes())).collect();
        self.rules_for(totals, training.is_multi_label(), classes)
    }

    /// From the weight of each class, for each head.
    pub(super) fn rules_for(&self, totals: Vec<Vec<f64>>, is_multi_label: bool, classes: &[String]) -> Result<Rules> {
        let mut rules =
            Rules { policies: Vec::new(), goals: Vec::new(), aims_at_f1: is_multi_label && !self.balances_classes };
        for totals in totals {
            let mut policy = Policy::new(&totals);
            policy.positive = if is_multi_label { Some(1) } else { policy.positive };
            if self.balances_classes && !self.decisions.choose_labels() {
                policy.balance();
            }
            rules.goals = self.decisions.apply(&mut policy, classes)?;
            rules.policies.push(policy);
        }
        Ok(rules)
    }
}

/// Sets rows aside for the promises, if there are promises and enough rows to keep them all.
fn reserve<'a>(training: &Rows<'a, Training>, rules: &Rules, rng: &mut sortal_core::Rng) -> Option<Fold<'a>> {
    const MIN_ROWS: f64 = 200.0;
    /// More rows would narrow the margins little, unless a promise is very strict.
    const ENOUGH_ROWS: f64 = 10_000.0;
    let policy = &rules.policies[0];
    let needed = |&(goal, asked): &(Goal, f64)| {
        let relevant = policy.positive.filter(|_| matches!(goal, Goal::MinRecall | Goal::MinPrecision));
        2.0 * goal.fewest_cases(asked) / relevant.map_or(1.0, |positive| policy.shares[positive])
    };
    let needed = rules.goals.iter().map(needed).reduce(f64::max)?;
    let rows = (training.count() as f64 / 4.0).min(ENOUGH_ROWS.max(5.0 * needed));
    (rows >= needed.max(MIN_ROWS))
        .then(|| training.set_aside(rows / training.count() as f64, rng))
        .filter(|fold| fold.validation.count() > 0)
}
