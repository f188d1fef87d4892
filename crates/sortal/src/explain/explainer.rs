//! Why this label, for each input.

use indexmap::IndexMap;
use rayon::prelude::*;
use sortal_core::matrix::Dense;
use sortal_core::{Context, Error, Result, Unit, parallel};

use super::exact::exact;
use super::neighbours::{Fingerprints, Neighbour};
use super::shapley::shapley;
use super::{Attribution, Contribution, Explanation, HeatMap, MarkedText, Method, Question, Reason, Shares};
use crate::data::classes::find_class;
use crate::data::frame::Frame;
use crate::data::{Data, cell};
use crate::exhibit::{Exhibit, LARGE, SMALL, Showcase, thumbnail};
use crate::features::{BaselineValue, Content, Instance, Piece, PixelWeights};
use crate::models::Fitted;
use crate::models::learner::Names;
use crate::novelty::Novelty;
use crate::predict::Predictor;
use crate::select::Pipeline;
use crate::stats::{Z_95, argmax};
use crate::words::quoted;

const NEIGHBOURS: usize = 5;
/// Of a row with several labels, this many are explained.
const MAX_REASONS: usize = 3;

/// Looks the nearest examples up in the training data. Of a table it shows the first few of `columns`.
pub fn show_nearest(
    predictor: &Predictor,
    columns: &[&str],
    explanations: &mut [Explanation],
    training: &Data,
) -> Result<()> {
    let rows: foldhash::HashMap<String, usize> =
        (0..training.rows()).map(|row| (training.inputs.locate(row), row)).collect();
    let labels = training.labels()?;
    let showcase = Showcase::new(columns, training.all());
    let classes = &predictor.classes;
    let show = |Neighbour { place, label }: &Neighbour| {
        let has_label = |&&row: &&usize| {
            predictor.is_multi_label()
                || find_class(classes, labels.name(row)).is_some_and(|class| classes[class] == *label)
        };
        let Some(&row) = rows.get(place).filter(has_label) else {
            return Err(Error::input(format!("this is not the training data, which had {} at {place}", quoted(label)))
                .at(&training.path)
                .help("name the same file or folder as in sortal train, unchanged and under the same name"));
        };
        Ok(Exhibit { truth: Some(label.clone()), ..showcase.exhibit(row, SMALL) })
    };
    explanations.par_iter_mut().try_for_each(|explanation| {
        explanation.nearest_shown = explanation.nearest.iter().map(show).collect::<Result<_>>()?;
        Ok(())
    })
}

pub struct Explainer<'a> {
    pub predictor: &'a Predictor,
    /// For each column of the frame.
    pub baselines: &'a [BaselineValue],
}

impl Explainer<'_> {
    /// Explains the first `limit` rows of `data`.
    pub fn explain(
        &self,
        novelty: &Novelty,
        fingerprints: Option<&Fingerprints>,
        data: &Data,
        limit: usize,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        const BLOCK_ROWS: usize = 64;
        let extractor = &self.predictor.extractor;
        let wanted = limit.min(data.rows());
        let task = context.task("Explaining", wanted as u64, Unit::Items);
        let frame = extractor.extract_first(data, wanted, context)?;
        let origin = data.all();
        let view = frame.all();
        let images = extractor.images(&origin);
        let mut predictions = self.predictor.predict(novelty, data, 0, &frame).into_iter();
        let mut explanations = Vec::new();
        for rows in Vec::from_iter(0..wanted).chunks(BLOCK_ROWS) {
            let mut nearest = fingerprints
                .iter()
                .flat_map(|all| all.nearest(&novelty.detector.space, &view.select(rows), NEIGHBOURS));
            let explain = |&row: &usize| {
                task.advance(1);
                if !view.is_readable(row) {
                    return Ok(Vec::new());
                }
                self.reasons(&Instance::new(extractor, &origin, &view, images.as_ref(), row)?, context)
            };
            let reasons = parallel::try_map(rows.iter(), explain)?;
            for ((reasons, &row), prediction) in reasons.into_iter().zip(rows).zip(&mut predictions) {
                let nearest = nearest.next().filter(|_| !reasons.is_empty()).unwrap_or_default();
                explanations.push(Explanation {
                    prediction,
                    place: origin.locate(row),
                    reasons,
                    nearest,
                    nearest_shown: Vec::new(),
                });
            }
        }
        Ok(explanations)
    }

    pub fn reasons(&self, instance: &Instance, context: &Context) -> Result<Vec<Reason>> {
        let heads = self.predictor.probabilities_at_priors(&instance.view);
        let question = |(head, own): (usize, &Dense<f64>)| {
            let class = self.predictor.heads[head].policy.decide(own.row(0));
            let mut others = own.row(0).to_vec();
            others[class] = -1.0;
            Question { head, class, rival: argmax(&others) }
        };
        let mut questions: Vec<Question> = heads.iter().enumerate().map(question).collect();
        questions
            .sort_by(|a, b| b.class.cmp(&a.class).then(heads[b.head].row(0)[1].total_cmp(&heads[a.head].row(0)[1])));
        questions.truncate(questions.iter().filter(|question| question.class == 1).count().clamp(1, MAX_REASONS));
        questions.into_iter().map(|question| self.reason(instance, question, context)).collect()
    }

    /// Whether a picture's heat map costs no more than a few predictions.
    pub fn explains_quickly(&self) -> bool {
        let is_linear = self.predictor.ensemble.single().is_some_and(|Pipeline { heads, .. }| {
            heads.hidden.is_none()
                && matches!(heads.classifiers.iter().find_map(|it| it.fitted()), Some(Fitted::Linear(_)))
        });
        self.predictor
            .extractor
            .picture_maps()
            .is_none_or(|maps| !maps.has_backbone() || (is_linear && maps.has_places()))
    }

    /// In calibrated log odds, as far as calibration is a factor and a shift.
    fn exact_attribution(&self, instance: &Instance, question: Question) -> Option<Attribution> {
        let pipeline = self.predictor.ensemble.single()?;
        let head = &self.predictor.heads[question.head];
        let Attribution { base, pieces } = exact(pipeline, instance, question)?;
        let (factor, shifts) = head.calibrator.linear_part(head.policy.shares.len());
        let shifts = head.policy.at_priors(shifts);
        let scaled = |shares: Shares| Shares {
            parts: shares.parts.iter().map(|part| factor * part).collect(),
            rest: factor * shares.rest,
            error: shares.error.map(|error| factor * error),
            ..shares
        };
        Some(Attribution {
            base: factor * base + question.log_odds(shifts.row(0)),
            pieces: pieces.into_iter().map(scaled).collect(),
        })
    }

    fn reason(&self, instance: &Instance, question: Question, context: &Context) -> Result<Reason> {
        let sampled = || {
            let score = |frame: &Frame| {
                let heads = self.predictor.probabilities_at_priors(&frame.all());
                heads[question.head].iter_rows().map(|row| question.log_odds(row)).collect()
            };
            shapley(instance, self.baselines, score, context)
        };
        let (method, Attribution { base, pieces }) = match self.exact_attribution(instance, question) {
            Some(attribution) => (Method::Exact, attribution),
            None => (Method::Approximate, sampled()?),
        };
        let classes = self.predictor.head_classes(question.head);
        let mut reason = Reason {
            class: classes[question.class].clone(),
            against: classes[question.rival].clone(),
            method,
            score: base + pieces.iter().map(|shares| shares.rest + shares.parts.iter().sum::<f64>()).sum::<f64>(),
            base,
            contributions: instance
                .pieces
                .iter()
                .zip(&pieces)
                .flat_map(|(piece, shares)| contributions(piece, shares))
                .collect(),
            texts: Vec::new(),
            heat_maps: Vec::new(),
            path: self.path(instance, question.head).unwrap_or_default(),
            weights: self.pixel_weights(question.head, question.class, Some(question.rival)),
        };
        if method == Method::Exact && !self.predictor.heads[question.head].calibrator.is_linear() {
            let score = question.log_odds(self.predictor.probabilities_at_priors(&instance.view)[question.head].row(0));
            let bend = score - std::mem::replace(&mut reason.score, score);
            reason.contributions.push(Contribution {
                column: "(calibration)".into(),
                value: None,
                contribution: bend,
                odds_ratio: odds(bend),
                interval: None,
            });
        }
        reason.contributions.sort_by(|a, b| b.contribution.abs().total_cmp(&a.contribution.abs()));
        for (index, (Piece { name, content, .. }, shares)) in instance.pieces.iter().zip(pieces).enumerate() {
            match content {
                Content::Text(text, words, _) => {
                    let mut runs = Vec::new();
                    let mut from = 0;
                    for (word, &share) in words.iter().zip(&shares.parts) {
                        let between = &text[std::mem::replace(&mut from, word.end)..word.start];
                        runs.extend([(between.into(), 0.0), (text[word.clone()].into(), share)]);
                    }
                    runs.retain(|(run, _): &(String, f64)| !run.is_empty());
                    reason.texts.push(MarkedText { column: name.to_string(), runs });
                }
                Content::Picture(picture, ..) => {
                    let (method, Shares { parts, grid: [width, height], .. }) = if shares.parts.is_empty() {
                        (Method::Approximate, sampled()?.pieces.swap_remove(index))
                    } else {
                        (method, shares)
                    };
                    let picture = thumbnail(picture, LARGE).unwrap_or_default();
                    reason.heat_maps.push(HeatMap {
                        column: name.to_string(),
                        method,
                        width,
                        height,
                        values: parts,
                        picture,
                    });
                }
                Content::Cell(_) | Content::Sparse(_) => {}
            }
        }
        Ok(reason)
    }

    fn path(&self, instance: &Instance, head: usize) -> Option<Vec<String>> {
        let pipeline = self.predictor.ensemble.single()?;
        let Fitted::Trees(trees) = pipeline.heads.classifiers[head]
            .fitted()
            .filter(|_| self.predictor.ensemble.members[0].family == "tree")?
        else {
            return None;
        };
        let encoder = &pipeline.encoder;
        let classes = pipeline.heads.classifiers[head].present_names(&self.predictor.head_classes(head));
        let names = Names {
            features: encoder.names(&self.predictor.extractor.column_names()),
            levels: encoder.levels(),
            classes,
        };
        Some(trees.path(encoder.transform(&instance.view).dense_rows(0..1).values(), &names))
    }

    /// Of a linear model of pixels: the weights for `class` against `rival`, or against the mean of all classes.
    pub fn pixel_weights(&self, head: usize, class: usize, rival: Option<usize>) -> Option<PixelWeights> {
        let pipeline = self.predictor.ensemble.single()?;
        let column = self
            .predictor
            .extractor
            .column_maps()
            .iter()
            .position(|map| map == "pixels" && pipeline.heads.hidden.is_none())?;
        let against = |rival: usize| {
            let (Fitted::Linear(linear), pair) = pipeline.heads.classifiers[head].among_present([class, rival])? else {
                return None;
            };
            Some(
                pipeline.encoder.pulled_back(linear.contrast(pair)).weights[pipeline.encoder.spans()[column].clone()]
                    .to_vec(),
            )
        };
        let rivals = rival.map_or(0..self.predictor.heads[head].policy.shares.len(), |rival| rival..rival + 1);
        let summed =
            rivals.filter_map(against).reduce(|sum, more| sum.iter().zip(more).map(|(a, b)| a + b).collect())?;
        self.predictor.extractor.picture_maps()?.pixel_weights(&summed)
    }
}

fn odds(log_odds: f64) -> f64 {
    log_odds.clamp(-700.0, 700.0).exp()
}

fn contributions(Piece { name, content, .. }: &Piece, shares: &Shares) -> Vec<Contribution> {
    /// Less is rounding.
    const LEAST: f64 = 1e-9;
    let one = |(value, contribution): (Option<String>, f64)| Contribution {
        column: name.to_string(),
        value,
        contribution,
        odds_ratio: odds(contribution),
        interval: shares.error.map(|error| [-Z_95, Z_95].map(|z| odds(contribution + z * error))),
    };
    let parts = shares.parts.iter().copied();
    let mut rest = shares.rest;
    let named: Vec<(String, f64)> = match content {
        Content::Cell(text) => vec![(text.clone(), shares.parts[0])],
        Content::Sparse(entries) => {
            entries.iter().map(|(index, value)| format!("{index}:{value}")).zip(parts).collect()
        }
        Content::Text(text, words, _) => {
            let mut by_word: IndexMap<String, (String, f64)> = IndexMap::new();
            for (word, share) in words.iter().map(|word| &text[word.clone()]).zip(parts) {
                by_word.entry(cell::folded(word)).or_insert((word.into(), 0.0)).1 += share;
            }
            by_word.into_values().collect()
        }
        Content::Picture(..) => {
            rest += parts.sum::<f64>();
            Vec::new()
        }
    };
    let rest = (rest.abs() > LEAST).then_some((None, rest));
    named.into_iter().map(|(value, share)| (Some(value), share)).chain(rest).map(one).collect()
}
