//! Scores a predictor on rows that it never saw.

use sortal_core::{Context, Result};

use super::{Basis, Evaluation, Evaluator, Ruled, Source, TrainingRows, UnknownClasses};
use crate::calibrate::{Calibration, Calibrator};
use crate::data::Data;
use crate::explain::{Explainer, Reason};
use crate::features::Instance;
use crate::metrics::Reliability;
use crate::notice::Notice;
use crate::novelty::Novelty;
use crate::predict::{Head, Predictor, Reasons};
use crate::split::{RowCounts, Rows, Scores, Test, labelling};

/// The report shows heat maps of this many pictures.
const EXPLAINED: usize = 6;

pub struct Tester<'a> {
    pub predictor: &'a Predictor,
    pub novelty: &'a Novelty,
    pub evaluator: Evaluator<'a>,
    pub explainer: Explainer<'a>,
}

impl Tester<'_> {
    /// On data that is given after training.
    pub fn evaluate(&self, data: Data, training: &TrainingRows, context: &Context) -> Result<Evaluation> {
        let Predictor { extractor, classes, .. } = self.predictor;
        let data = data.into_test_part();
        data.labels()?;
        let mut notices = data.notices.clone();
        let frame = extractor.extract(&data, context)?;
        let mut reasons = Reasons::default();
        self.predictor.unknowns(&self.novelty.limits, &data, &frame).iter().for_each(|row| reasons.add_row(row));
        notices.extend(reasons.notices());
        let parts =
            labelling::gather(vec![(&data, frame)], classes, self.predictor.is_multi_label(), context, &mut notices)?;
        let test = parts[0].all_for_testing();
        notices.extend(training.notice(&test));
        let counts = RowCounts { test: test.count(), skipped: data.rows() - test.count(), ..training.counts };
        Ok(self.test(&test, Basis::Given, counts, notices, context))
    }

    pub fn test(
        &self,
        test: &Rows<Test>,
        basis: Basis,
        counts: RowCounts,
        notices: Vec<Notice>,
        context: &Context,
    ) -> Evaluation {
        let scores = self.predictor.ensemble.scores(&test.view());
        let raw_reliability = self.raw_reliability(&test.scored(scores.clone()));
        let probabilities = self.predictor.calibrated(scores);
        let novelties = self.novelty.of(&test.view(), &probabilities);
        let is_familiar = novelties.iter().map(|&novelty| novelty <= 1.0).collect();
        let ruled = Ruled::new(&self.evaluator.labeller.policies, test.scored(probabilities), is_familiar);
        let source = Source { origin: test.origin(), basis, counts };
        let mut evaluation = self.evaluator.evaluate(&ruled, &source, notices, context);
        evaluation.raw_reliability = raw_reliability;
        let strangers = test.of_unknown_classes();
        if strangers.count() > 0 {
            let own = self.novelty.of(&strangers, &self.predictor.probabilities(&strangers));
            evaluation.unknown_classes = Some(UnknownClasses::new(&own, novelties));
        }
        if self.predictor.extractor.takes_pictures() && self.explainer.explains_quickly() {
            evaluation.exhibits.reasons = self.heat_maps(test, &ruled, context);
        }
        evaluation
    }

    /// Of the first picture of each class that is labelled rightly.
    fn heat_maps(&self, test: &Rows<Test>, ruled: &Ruled, context: &Context) -> Vec<Reason> {
        let origin = test.origin();
        let view = test.view();
        let extractor = &self.predictor.extractor;
        let images = extractor.images(&origin);
        let labels = &ruled.head_targets[0].labels;
        let mut seen = foldhash::HashSet::default();
        let is_first_right =
            |&index: &usize| ruled.rulings[0][index].decision == labels[index] as usize && seen.insert(labels[index]);
        let explain = |index: usize| {
            let instance = Instance::new(extractor, &origin, &view, images.as_ref(), index).ok()?;
            self.explainer.reasons(&instance, context).ok()?.into_iter().next()
        };
        (0..labels.len()).filter(is_first_right).take(EXPLAINED).filter_map(explain).collect()
    }

    /// From each head's scores, unless calibration leaves them as they are.
    pub fn raw_reliability<Role>(&self, scores: &[Scores<Role>]) -> Option<Reliability> {
        let heads = &self.predictor.heads;
        if heads.iter().all(|head| head.calibrator.method() == Calibration::None) {
            return None;
        }
        let raw = |(own, head): (&Scores<Role>, &Head)| {
            head.policy.at_priors(Calibrator::None.probabilities(own.values.clone()))
        };
        let raw: Vec<_> = scores.iter().zip(heads).map(raw).collect();
        Some(Reliability::of(scores.iter().map(|head| &head.targets).zip(&raw)))
    }
}
