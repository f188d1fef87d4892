//! Has new data moved from the training data, how, and what does that cost?

use sortal_core::matrix::Dense;
use sortal_core::{Context, Result};

use super::profile::Aspect;
use super::{CONCEPT_RISK, INPUTS_RISK, SHARES_RISK, Worth, concept, inputs, shares};
use super::{Change, ConceptShift, CovariateShift, LabelShift, Monitoring, Shift};
use crate::data::Data;
use crate::exhibit::{LARGE, Showcase};
use crate::notice::{Notice, NoticeKind};
use crate::predict::Predictor;
use crate::split::{HeldOut, Rows, Targets, Test, labelling};
use crate::stats::class_totals;
use crate::words::{count, percent};

/// However certain, a change of fewer rows than this is not worth an alarm.
const LEAST_EFFECT: f64 = 0.05;
const LEAST_SHARE_EFFECT: f64 = 0.02;
const LEAST_SURPRISE: f64 = 0.03;

/// New rows as the model sees them.
pub(super) struct Batch<'a> {
    pub rows: Rows<'a, Test>,
    /// For each head, at the training shares.
    pub probabilities: Vec<Dense<f64>>,
    novelty: Vec<f64>,
    pub worth: Worth,
}

/// What one head says of the batch's class shares.
pub(super) struct Shares {
    pub shares: Vec<f64>,
    expected: Vec<f64>,
    is_tested: bool,
    /// What takes the probabilities to those shares.
    pub ratios: Vec<f64>,
    p_value: f64,
    effect: f64,
}

pub struct Monitor<'a> {
    pub predictor: &'a Predictor,
    pub monitoring: &'a Monitoring,
    /// The columns to show of a row.
    pub columns: Vec<&'a str>,
}

impl Monitor<'_> {
    /// Compares `data`, with or without labels, to the training data.
    pub fn shift(&self, data: Data, context: &Context) -> Result<Shift> {
        let data = data.into_test_part();
        let mut notices = data.notices.clone();
        let frame = self.predictor.extractor.extract(&data, context)?;
        let (examples, labelled) = labelling::with_optional_labels(
            &data,
            frame,
            &self.predictor.classes,
            self.predictor.is_multi_label(),
            context,
            &mut notices,
        )?;
        let held_out = self.monitoring.held_out();
        let rows = examples.all_for_testing();
        let probabilities = self.predictor.probabilities(&rows.view());
        let batch = Batch {
            worth: Worth { batch: rows.targets().worth(), reference: held_out[0].targets.worth() },
            novelty: self.monitoring.novelty.of(&rows.view(), &probabilities),
            probabilities,
            rows: rows.clone(),
        };

        let known = labelled.as_ref().filter(|(places, _)| places.len() == rows.count());
        let by_head: Vec<Shares> = (0..held_out.len())
            .map(|head| {
                self.class_shares(
                    head,
                    &batch,
                    &held_out[head],
                    known.map(|(_, head_targets)| &head_targets[head]),
                    context,
                )
            })
            .collect();
        let has_label = |&&row: &&usize| data.labels.as_ref().is_some_and(|labels| !labels.name(row).is_empty());
        let strangers = labelled.as_ref().map_or(0, |(places, _)| {
            rows.origin().rows().1.iter().filter(has_label).count().saturating_sub(places.len())
        });
        let label = self.label_shift(&by_head, strangers as f64 / rows.count() as f64);
        if by_head.iter().any(|head| !head.is_tested) {
            notices.push(Notice::new(
                NoticeKind::TooManyClasses,
                "The model keeps too few held-out rows of each class to test whether the class shares moved.",
            ));
        }
        let covariate = self.covariate_shift(
            &batch,
            if self.predictor.is_multi_label() { &[1.0] } else { &by_head[0].shares },
            &held_out[0].targets,
        );
        let concept =
            labelled.as_ref().map(|(places, head_targets)| concept_shift(&batch, places, head_targets, &held_out));

        let is_too_far = covariate.unfamiliar_share > 0.15f64.max(3.0 * self.monitoring.novelty.threshold.rate)
            && covariate.detected;
        if is_too_far {
            let message = format!(
                "{} of the inputs are unfamiliar, too many for the probabilities to say how accurate the model is. Label some, and use sortal evaluate.",
                percent(covariate.unfamiliar_share)
            );
            notices.push(Notice::new(NoticeKind::TooFar, message));
        }
        if rows.count() < 100 {
            notices.push(Notice::new(
                NoticeKind::SmallBatch,
                format!(
                    "With only {}, nothing but a large change can be seen.",
                    count(rows.count(), data.inputs.noun())
                ),
            ));
        }
        // Where the inputs moved too, the shares say little, and the probabilities are trusted as they are.
        let ratios = (label.detected && !covariate.detected).then_some(&by_head[..]);
        let estimate = (!is_too_far).then(|| self.estimate(&batch, ratios, &held_out, &covariate));
        Ok(Shift {
            shifted: covariate.detected || label.detected || concept.as_ref().is_some_and(|concept| concept.detected),
            rows: rows.count(),
            accuracy: labelled
                .map(|(places, head_targets)| self.measured_accuracy(&batch, &places, &head_targets, strangers)),
            estimated_accuracy: estimate.map(|(accuracy, _)| accuracy),
            estimated_cost: estimate.map(|(_, cost)| cost),
            covariate,
            label,
            concept,
            notices,
        })
    }

    fn class_shares(
        &self,
        head: usize,
        batch: &Batch,
        held_out: &HeldOut,
        targets: Option<&Targets>,
        context: &Context,
    ) -> Shares {
        let expected = self.row_shares(head, held_out);
        let probabilities = &batch.probabilities[head];
        let sizes = class_totals(&held_out.targets.labels, &vec![1.0; held_out.rows()], expected.len());
        let is_tested = expected.iter().zip(sizes).filter(|&(_, size)| size < 2.0).map(|(share, _)| share).sum::<f64>()
            < LEAST_SHARE_EFFECT;
        let test = |new: &Dense<f64>, old: &HeldOut| {
            if !is_tested {
                1.0
            } else if self.predictor.is_multi_label() {
                (shares::label_p_value(new, old, batch.worth) * self.predictor.heads.len() as f64).min(1.0)
            } else {
                shares::p_value(new, old, &expected, batch.worth, context)
            }
        };
        let (mut shares, ratios) = shares::estimate(probabilities, held_out);
        let p_value = match targets {
            None => test(probabilities, held_out),
            Some(targets) => {
                // A label is a probability that is certain.
                let certain = |labels: &[u32]| {
                    let one_hot =
                        |&label: &u32| (0..expected.len()).map(move |class| f64::from(class == label as usize));
                    Dense::new(labels.len(), expected.len(), labels.iter().flat_map(one_hot).collect())
                };
                shares = targets
                    .class_totals(expected.len())
                    .iter()
                    .map(|total| total / targets.labels.len() as f64)
                    .collect();
                test(&certain(&targets.labels), &held_out.with_values(certain(&held_out.targets.labels)))
            }
        };
        let effect = shares.iter().zip(&expected).map(|(now, before)| (now - before).abs()).sum::<f64>() / 2.0;
        Shares { shares, expected, is_tested, ratios, p_value, effect }
    }

    /// The share of rows that each class is expected to have. A batch is counted, not weighed.
    pub(super) fn row_shares(&self, head: usize, held_out: &HeldOut) -> Vec<f64> {
        let policy = &self.predictor.heads[head].policy;
        let Targets { labels, weights, .. } = &held_out.targets;
        if policy.priors.is_some() || weights.iter().all(|&weight| weight == weights[0]) {
            return policy.expected_shares().to_vec();
        }
        class_totals(labels, &vec![(labels.len() as f64).recip(); labels.len()], policy.shares.len())
    }

    fn label_shift(&self, by_head: &[Shares], new_class_share: f64) -> LabelShift {
        let named = |pick: fn(&Shares) -> &[f64]| {
            self.predictor
                .classes
                .iter()
                .cloned()
                .zip(by_head.iter().flat_map(|head| &pick(head)[self.predictor.is_multi_label().into()..]).copied())
                .collect()
        };
        let has_moved = |head: &Shares| head.p_value < SHARES_RISK && head.effect >= LEAST_SHARE_EFFECT;
        LabelShift {
            detected: by_head.iter().any(has_moved) || new_class_share >= LEAST_SHARE_EFFECT,
            p_value: by_head.iter().map(|head| head.p_value).fold(1.0, f64::min),
            priors: named(|head| &head.shares),
            expected: named(|head| &head.expected),
            new_class_share,
        }
    }

    fn covariate_shift(&self, batch: &Batch, shares: &[f64], held_out: &Targets) -> CovariateShift {
        let profile = &self.monitoring.profile;
        let names = self.predictor.extractor.column_names();
        let rows = batch.rows.count() as f64;
        let reference = inputs::mixture_size(shares, profile.sizes.iter().copied());
        let noun = batch.rows.origin().data().inputs.noun();
        let mut changes = Vec::new();
        for (aspect, histograms) in profile.aspects.iter().zip(profile.compare(
            &self.monitoring.novelty.detector.space,
            &batch.rows.view(),
            shares,
        )) {
            let inputs::Difference { p_value, effect } =
                inputs::histogram(aspect, &histograms, batch.worth.batch * rows, batch.worth.reference * reference);
            let (what, how) = match aspect {
                Aspect::Number { column, .. } | Aspect::Category { column, .. } => {
                    (names[*column].clone(), inputs::describe(aspect, &histograms))
                }
                Aspect::Direction { .. } => {
                    ("content".into(), format!("at least {} of the {noun}s differ in kind", percent(effect)))
                }
            };
            // Two thirds of the risk are shared among the aspects, and one goes to the distance.
            changes.push(Change {
                what,
                how,
                effect,
                bins: inputs::bins(aspect, &histograms),
                p_value: (1.5 * p_value * profile.aspects.len() as f64).min(1.0),
            });
        }
        let usual: Vec<f64> = self
            .monitoring
            .held_out_distances
            .iter()
            .map(|&distance| self.monitoring.novelty.threshold.novelty(distance))
            .collect();
        let (inputs::Difference { p_value, effect }, [seen, expected]) =
            inputs::distances(&batch.novelty, &usual, held_out, shares, batch.worth);
        let how = format!("{} of the {noun}s are far out, where {} was expected", percent(seen), percent(expected));
        changes.push(Change {
            what: "distance from the training data".into(),
            how,
            effect,
            bins: Vec::new(),
            p_value: (3.0 * p_value).min(1.0),
        });

        let p_value = changes.iter().map(|change| change.p_value).fold(1.0, f64::min);
        changes.retain(|change| change.p_value < INPUTS_RISK && change.effect >= LEAST_EFFECT);
        changes.sort_by(|a, b| b.effect.total_cmp(&a.effect));
        let mut said = foldhash::HashSet::default();
        changes.retain(|change| said.insert(change.what.clone()));
        let mut unfamiliar: Vec<(usize, f64)> =
            batch.novelty.iter().copied().enumerate().filter(|&(_, novelty)| novelty > 1.0).collect();
        unfamiliar.sort_by(|a, b| b.1.total_cmp(&a.1));
        let origin = batch.rows.origin();
        let showcase = Showcase::new(&self.columns, origin.clone());
        CovariateShift {
            detected: !changes.is_empty(),
            p_value,
            changes,
            unfamiliar_share: unfamiliar.len() as f64 / rows,
            exhibits: unfamiliar.iter().take(12).map(|&(row, _)| showcase.exhibit(row, LARGE)).collect(),
            most_unfamiliar: unfamiliar.iter().take(20).map(|&(row, novelty)| (origin.id(row), novelty)).collect(),
        }
    }
}

fn concept_shift(batch: &Batch, places: &[usize], head_targets: &[Targets], held_out: &[HeldOut]) -> ConceptShift {
    let summed = |by_head: Vec<Vec<f64>>| {
        (0..by_head[0].len()).map(|row| by_head.iter().map(|head| head[row]).sum()).collect::<Vec<f64>>()
    };
    let new = summed(
        batch
            .probabilities
            .iter()
            .zip(head_targets)
            .map(|(own, targets)| concept::surprises(&own.select(places), &targets.labels))
            .collect(),
    );
    let old = summed(held_out.iter().map(|head| concept::surprises(&head.values, &head.targets.labels)).collect());
    let (excess_log_loss, p_value) = concept::excess(&new, &old, batch.worth);
    ConceptShift { detected: p_value < CONCEPT_RISK && excess_log_loss >= LEAST_SURPRISE, p_value, excess_log_loss }
}
