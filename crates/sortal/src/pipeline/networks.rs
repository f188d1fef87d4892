//! Training a network. It is fitted once, so the training rows are divided three ways: rows to fit
//! on, rows that say when to stop, and rows to calibrate on.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use sortal_core::{Error, Result};
use sortal_nn::training::{Dataset, History};
use sortal_nn::{Activation, Network};
use xxhash_rust::xxh3::xxh3_64;

use super::Trainer;
use crate::data::split::{Examples, Fold, Rows, Training, Validation};
use crate::data::{Data, copies};
use crate::features::{Encoder, Extractor, Plan, Style};
use crate::models::family::Family;
use crate::models::network::{Criterion, ImageDataset, NetworkKind, Recipe, RowDataset};
use crate::notice::Notice;
use crate::select::member::{Member, Weighting};
use crate::select::{self, Request};
use crate::words::epochs;

/// Fewer rows than this cannot tell one epoch from another.
const MIN_STOPPING_ROWS: usize = 5;
/// A perceptron's first layer has a weight for each term and unit.
const MAX_TERMS: usize = 4000;

/// How a network was trained.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NetworkRun {
    pub fitting_rows: usize,
    pub stopping_rows: usize,
    pub calibration_rows: usize,
    /// The size of the attack that it trained against.
    pub adversarial: Option<f64>,
    #[serde(flatten)]
    pub history: History,
}

/// The rows of each use.
struct Division<'a> {
    fitting: Rows<'a, Training>,
    stopping: Rows<'a, Validation>,
    calibration_rows: usize,
}

/// A trained network, cut before its head.
struct Taught {
    body: Network,
    /// With an encoder that is still to be replaced, if the body becomes a map of pictures.
    member: Member,
    run: NetworkRun,
}

/// A tenth of the rows, but more of few and fewer of very many.
fn set_aside<'a>(rows: &Rows<'a, Training>, enough: f64, rng: &mut sortal_core::Rng) -> Fold<'a> {
    let count = rows.count() as f64;
    rows.set_aside((60.0 / count).clamp(0.1, 0.2).min(enough / count), rng)
}

impl Trainer {
    /// The rows that a network may learn from, and those that calibrate it.
    pub(super) fn calibration_fold<'a>(
        &self,
        training: &Rows<'a, Training>,
        validation: Option<Rows<'a, Validation>>,
    ) -> Result<Fold<'a>> {
        let rng = &mut self.context.rng("calibration rows");
        let given = validation.map(|validation| Fold { training: training.clone(), validation });
        let usual = Some(set_aside(training, 5000.0, rng)).filter(|fold| fold.validation.count() > 0);
        given.or(usual).or_else(|| training.folds(2, rng).pop()).ok_or_else(select::too_few_rows)
    }

    fn divide<'a>(
        &self,
        recipe: &Recipe,
        data: &Data,
        parts: &'a [Examples],
        classes: &[String],
    ) -> Result<Division<'a>> {
        let split = self.split(data, parts, classes, true)?;
        let Fold { training, validation } = self.calibration_fold(&split.training, split.validation)?;
        let enough = if recipe.epsilon.is_some() { 1000.0 } else { 3000.0 };
        let Fold { training: fitting, validation: stopping } =
            set_aside(&training, enough, &mut self.context.rng("stopping rows"));
        Ok(match recipe.stops_early() && stopping.count() >= MIN_STOPPING_ROWS {
            true => Division { fitting, stopping, calibration_rows: validation.count() },
            false => {
                Division { fitting: training, stopping: stopping.among(&[]), calibration_rows: validation.count() }
            }
        })
    }

    /// Trains the network. One that takes pictures becomes the extractor's map, and `parts` get its
    /// features. There is no member if fine-tuning did not help.
    pub(super) fn train_network(
        &self,
        (recipe, request): (&Recipe, &Request),
        (data, classes): (&Data, &[String]),
        extractor: &mut Extractor,
        parts: &mut [Examples],
        notices: &mut Vec<Notice>,
    ) -> Result<(Option<Member>, Option<NetworkRun>)> {
        let division = self.divide(recipe, data, parts, classes)?;
        if recipe.kind == NetworkKind::Finetune && recipe.stops_early() && division.stopping.count() == 0 {
            notices.push(self.kept_frozen("There are too few pictures to tell whether fine-tuning helps"));
            return Ok((None, None));
        }
        let Taught { body, mut member, run } = match recipe.kind {
            NetworkKind::Mlp => self.teach_rows(recipe, request, &division)?,
            _ => self.teach_pictures(recipe, request, &division, extractor, data)?,
        };
        notices.extend(run.notices());
        notices.extend(self.checkpoints.as_ref().and_then(|it| it.spared()).map(|name| {
            let message = format!(
                "{name} is from a run with other data or options, and was left alone. Repeat that run to finish it, or delete the file."
            );
            Notice::new("other-checkpoint", message)
        }));
        if run.history.kept.is_none() {
            notices.push(self.kept_frozen("Fine-tuning did not help on held-out pictures"));
            return Ok((None, Some(run)));
        }
        if recipe.kind == NetworkKind::Mlp {
            return Ok((Some(Member { hidden: Some(body), ..member }), Some(run)));
        }
        extractor.adopt(recipe.kind.name(), body);
        for (part, data) in parts.iter_mut().zip(data.parts()) {
            part.frame.columns = extractor.complete(data, None, &self.context)?;
        }
        member.encoder = Encoder::frozen(&parts[0].frame).expect("a network's features are vectors").into();
        Ok((Some(member), Some(run)))
    }

    fn kept_frozen(&self, cause: &str) -> Notice {
        let warning = if self.adversarial.is_some() { " It has not been trained against attacks." } else { "" };
        Notice::new(
            "kept-frozen",
            format!("{cause}, so the network was kept as it came, with a linear model on its features.{warning}"),
        )
    }

    /// For the linear model that fine-tuning starts from, and falls back on.
    pub(super) fn frozen_request(&self, request: &Request) -> Result<Request> {
        const TIME_SHARE: f64 = 0.15;
        let fixed = request.fixed.clone().into_iter().filter(|(key, _)| key == "loss" || key == "gamma").collect();
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit.mul_f64(TIME_SHARE)));
        Ok(Request { family: Some(Family::named("logistic")?), fixed, deadline, ..request.clone() })
    }

    fn teach_rows(&self, recipe: &Recipe, request: &Request, division: &Division) -> Result<Taught> {
        let (fitting, stopping) = (division.fitting.with_variants(), &division.stopping);
        let plan = Plan { style: Style::Scaled, max_terms: MAX_TERMS, reduce: request.reduce };
        let (encoder, x) = Encoder::fit(&fitting, plan, &self.context)?;
        let (bounds, ([own, held], log_class_weights)) =
            (encoder.bounds(), criterion(recipe, request, &fitting, stopping));
        let dataset = RowDataset { x: &x, criterion: own, bounds: &bounds };
        let held =
            RowDataset { x: &encoder.encode(stopping.frame(), stopping.rows()), criterion: held, bounds: &bounds };
        let (body, described) = recipe.body(dataset.entrance()?, &self.context)?;
        let network = body.then_scores(dataset.criterion.outputs())?;
        let member = Member::without_heads(recipe.kind.name(), encoder, log_class_weights);
        self.teach(
            recipe,
            request.deadline,
            division,
            (network, described),
            [(&dataset, &dataset.criterion), (&held, &held.criterion)],
            member,
        )
    }

    fn teach_pictures(
        &self,
        recipe: &Recipe,
        request: &Request,
        division: &Division,
        extractor: &Extractor,
        data: &Data,
    ) -> Result<Taught> {
        let (Division { fitting, stopping, .. }, context) = (division, &self.context);
        let images = extractor.images(data).expect("the data was checked to be pictures");
        let backbone = images.maps.sole_network().filter(|_| recipe.kind == NetworkKind::Finetune);
        let shape =
            backbone.as_ref().map_or_else(|| images.maps.usual_shape(images.source(), recipe.side()), Network::input);
        let ([own, held], log_class_weights) = criterion(recipe, request, fitting, stopping);
        let dataset = ImageDataset::new(&images, fitting.rows(), shape, &self.augmentations, own);
        let held = ImageDataset::new(&images, stopping.rows(), shape, &[], held);
        let (body, described) = recipe.body(backbone.map_or_else(|| dataset.entrance(), Ok)?, context)?;
        let network = match recipe.kind {
            NetworkKind::Finetune => {
                let frozen = &select::select(fitting, None, &self.frozen_request(request)?, context, &mut Vec::new())?
                    .ensemble
                    .members[0];
                let [weight, bias] = dataset.criterion.layer(|head, class| frozen.contrast(head, class));
                body.then_dense(weight, bias, Activation::Identity)
            }
            _ => body.then_scores(dataset.criterion.outputs())?,
        };
        let encoder = Encoder::frozen(fitting.frame()).expect("pixels and a backbone's features are vectors");
        let member = Member::without_heads(recipe.kind.name(), encoder, log_class_weights);
        self.teach(
            recipe,
            request.deadline,
            division,
            (network, described),
            [(&dataset, &dataset.criterion), (&held, &held.criterion)],
            member,
        )
    }

    fn teach(
        &self,
        recipe: &Recipe,
        deadline: Option<Instant>,
        division: &Division,
        (network, described): (Network, serde_json::Value),
        [(dataset, criterion), (held, held_criterion)]: [(&dyn Dataset, &Criterion); 2],
        member: Member,
    ) -> Result<Taught> {
        let mut training_loop = recipe.training_loop(dataset.count(), criterion, self.fingerprint(division));
        training_loop.deadline = deadline;
        let (validate, checkpoints) = (|outputs: &[f32]| held_criterion.verdict(outputs), self.checkpoints.as_deref());
        let (mut body, history) =
            training_loop.run(recipe.descent(network), [dataset, held], &validate, checkpoints, &self.context)?;
        let heads = criterion.classifiers(body.take_head().ok_or_else(|| Error::model("the network has no head"))?);
        let run = NetworkRun {
            fitting_rows: division.fitting.count(),
            stopping_rows: division.stopping.count(),
            calibration_rows: division.calibration_rows,
            adversarial: self.adversarial,
            history,
        };
        Ok(Taught {
            body,
            member: Member { heads, settings: recipe.described(described, &training_loop), ..member },
            run,
        })
    }

    /// Of all that a run depends on besides its settings and its starting weights.
    fn fingerprint(&self, division: &Division) -> u64 {
        fn words<Role>(rows: &Rows<Role>) -> Vec<u64> {
            let mut words: Vec<u64> = rows.rows().iter().map(|&row| copies::row_hash(rows.frame(), row)).collect();
            words.extend(rows.heads().iter().flat_map(|targets| &targets.labels).map(|&label| u64::from(label)));
            words.into_iter().chain(rows.targets().weights.iter().map(|weight| weight.to_bits())).collect()
        }
        let options = format!("{:?}", (&self.augmentations, self.balances_classes, self.reduce, self.time_limit));
        xxh3_64(bytemuck::cast_slice(
            &[words(&division.fitting), words(&division.stopping), vec![xxh3_64(options.as_bytes())]].concat(),
        ))
    }
}

/// For the rows to fit on and those to stop on, and the logarithms of each head's class weights.
fn criterion(
    recipe: &Recipe,
    request: &Request,
    fitting: &Rows<Training>,
    stopping: &Rows<Validation>,
) -> ([Criterion; 2], Vec<Vec<f64>>) {
    let weighting = Weighting { factor: 1.0, balances_classes: request.balances_classes };
    let ([mut own, mut held], classes) = ([fitting.heads(), stopping.heads()], fitting.classes());
    let log_class_weights = weighting.apply(&mut own, classes);
    weighting.apply(&mut held, classes);
    ([own, held].map(|heads| Criterion::new(heads, classes, recipe.loss())), log_class_weights)
}

impl NetworkRun {
    /// The passes over the rows that it made.
    pub(crate) fn passes(&self) -> f64 {
        self.history.epochs.last().map_or(0.0, |last| last.epoch)
    }

    fn notices(&self) -> impl Iterator<Item = Notice> {
        let resumed = |at: f64| Notice::new("resumed", format!("Went on from a checkpoint after {}.", epochs(at)));
        let hurried = format!(
            "The time limit shortened training to {}. More time may give a better model.",
            epochs(self.passes())
        );
        self.history
            .resumed_at
            .map(resumed)
            .into_iter()
            .chain(self.history.was_hurried.then(|| Notice::new("time-limit", hurried)))
    }
}
