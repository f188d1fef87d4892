//! Networks that learn features from pictures. Such a network is fitted once, so the training rows
//! are divided three ways: rows to fit on, rows that say when to stop, and rows to calibrate on.

use sortal_core::Result;
use sortal_nn::training::{Checkpoints, History};
use sortal_nn::{Activation, Network};
use xxhash_rust::xxh3::xxh3_64;

use super::featurise::Featurised;
use super::run::Run;
use crate::features::{Encoder, Extractor};
use crate::models::family::Family;
use crate::models::heads::Heads;
use crate::models::learner::Budget;
use crate::models::network::{Criterion, ImageDataset, NetworkKind, NetworkRun, Recipe};
use crate::notice::{Notice, NoticeKind};
use crate::select::{self, Member, Pipeline, Request, Weighting};
use crate::split::{Fold, Rows, Split, SplitPlan};
use crate::words::epochs;

/// What became of a network that learns from pictures.
#[derive(Default)]
pub struct Learned {
    /// Its linear head. Absent if the features were kept as they came.
    pub member: Option<Member>,
    pub run: Option<NetworkRun>,
}

/// The rows that a network may learn from, and those that calibrate it.
pub fn calibration_fold<'a>(run: &Run, split: &Split<'a>) -> Result<Fold<'a>> {
    split.given_fold().map_or_else(|| split.training.single_fold(run.context), Ok)
}

/// Trains the network, if the model is such a one. Its body becomes the featuriser of the pictures.
pub fn learn_features(run: &mut Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<Learned> {
    let Some(recipe) = run.picture_network.clone() else { return Ok(Learned::default()) };
    let calibration = calibration_fold(run, &plan.apply(&featurised.parts))?;
    let fold = calibration.training.stopping_fold(recipe.stopping_rows(), run.context);
    if recipe.kind == NetworkKind::Finetune && recipe.stops_early() && fold.validation.count() == 0 {
        keep_frozen(run, "There are too few pictures to tell whether fine-tuning helps")?;
        return Ok(Learned::default());
    }
    let (mut heads, log_class_weights) = train(run, &recipe, &featurised.extractor, &fold)?;
    let (body, log) = heads.hidden.take().zip(heads.log.take()).expect("training gives a body and a log");
    let rows = [fold.training.count(), fold.validation.count(), calibration.validation.count()];
    let network_run = Some(describe(run, &log.history, rows));
    if log.history.kept.is_none() {
        keep_frozen(run, "Fine-tuning did not help on held-out pictures")?;
        return Ok(Learned { member: None, run: network_run });
    }

    let name = recipe.kind.name();
    featurised.extractor.adopt(name, &body);
    for part in featurised.parts.iter_mut() {
        part.frame.columns = featurised.extractor.extract_columns(part.data, run.context)?;
    }
    let encoder = Encoder::frozen(&featurised.parts.main.frame.all()).expect("a network's features are vectors").into();
    let models = vec![Pipeline { encoder, heads, log_class_weights }];
    let member = Member { id: name.into(), family: name.into(), settings: log.settings.clone(), models };
    Ok(Learned { member: Some(member), run: network_run })
}

/// The record of any network's training, whose notices go to the run. `rows` are those to fit, stop and calibrate on.
pub fn describe(run: &mut Run, history: &History, rows: [usize; 3]) -> NetworkRun {
    let [fitting_rows, stopping_rows, calibration_rows] = rows;
    let adversarial = run.options.adversarial;
    let described = NetworkRun { fitting_rows, stopping_rows, calibration_rows, adversarial, history: history.clone() };
    if let Some(at) = history.resumed_at {
        run.notices.push(Notice::new(NoticeKind::Resumed, format!("Went on from a checkpoint after {}.", epochs(at))));
    }
    if history.was_hurried {
        let passes = epochs(described.passes());
        let message = format!("The time limit shortened training to {passes}. More time may give a better model.");
        run.notices.push(Notice::new(NoticeKind::TimeLimit, message));
    }
    if let Some(name) = run.request.checkpoints.as_deref().and_then(Checkpoints::spared) {
        let message = format!(
            "{name} is from a run with other data or options, and was left alone. Repeat that run to finish it, or delete the file."
        );
        run.notices.push(Notice::new(NoticeKind::OtherCheckpoint, message));
    }
    described
}

/// Makes the rest of the run that of a linear model on the pretrained features.
fn keep_frozen(run: &mut Run, cause: &str) -> Result<()> {
    let warning = if run.options.adversarial.is_some() { " It has not been trained against attacks." } else { "" };
    let message = format!("{cause}, so the network was kept as it came, with a linear model on its features.{warning}");
    run.notices.push(Notice::new(NoticeKind::KeptFrozen, message));
    run.request = frozen_request(run)?;
    run.picture_network = None;
    Ok(())
}

/// For the linear model that fine-tuning starts from, and falls back on.
fn frozen_request(run: &Run) -> Result<Request> {
    const TIME_SHARE: f64 = 0.15;
    let mut request = run.request.clone();
    request.family = Some(Family::named("logistic")?);
    request.fixed.retain(|key, _| key == "loss" || key == "gamma");
    request.deadline = run.after_share(TIME_SHARE);
    Ok(request)
}

/// Returns the network, and the logarithms of each head's class weights.
fn train(run: &Run, recipe: &Recipe, extractor: &Extractor, fold: &Fold) -> Result<(Heads, Vec<Vec<f64>>)> {
    let [images, stopping_images] = [fold.training.origin(), fold.validation.origin()]
        .map(|origin| extractor.images(&origin).expect("the data was checked to be pictures"));
    let backbone = images.maps.sole_network().filter(|_| recipe.kind == NetworkKind::Finetune);
    let shape = backbone.as_ref().map_or_else(|| images.usual_shape(recipe.side()), Network::input);

    let weighting = Weighting { factor: 1.0, balances_classes: run.request.balances_classes };
    let classes = fold.training.classes();
    let mut heads = [fold.training.heads(), fold.validation.heads()];
    let [log_class_weights, _] = heads.each_mut().map(|heads| weighting.apply(heads, classes));
    let [criterion, stopping_criterion] = heads.map(|heads| Criterion::new(heads, classes, recipe.loss()));
    let changes = run.options.augmentations();
    let training = ImageDataset::new(images, shape, &changes, criterion);
    let stopping = ImageDataset::new(stopping_images, shape, &[], stopping_criterion);

    let (body, described) = recipe.body(backbone.map_or_else(|| training.entrance(), Ok)?, run.context)?;
    let network = if recipe.kind == NetworkKind::Finetune {
        let frozen =
            select::select(&fold.training, None, &frozen_request(run)?, run.context, &mut Vec::new())?.ensemble;
        let [weight, bias] = training.criterion.layer(|head, class| frozen.members[0].first().contrast(head, class));
        body.then_dense(weight, bias, Activation::Identity)
    } else {
        body.then_scores(training.criterion.outputs())?
    };
    let budget = Budget {
        context: run.context,
        deadline: run.request.deadline,
        checkpoints: run.request.checkpoints.as_deref(),
    };
    let heads = recipe.train(
        (network, described),
        [(&training, &training.criterion), (&stopping, &stopping.criterion)],
        fingerprint(run, fold),
        &budget,
    )?;
    Ok((heads, log_class_weights))
}

/// Of all that a run depends on besides its settings and its starting weights.
fn fingerprint(run: &Run, fold: &Fold) -> u64 {
    fn words<Role>(rows: &Rows<Role>) -> Vec<u64> {
        let mut words = rows.view().hashes();
        words.extend(rows.heads().iter().flat_map(|targets| &targets.labels).map(|&label| u64::from(label)));
        words.extend(rows.targets().weights.iter().map(|weight| weight.to_bits()));
        words
    }
    let options = format!("{:?}", (run.options.augmentations(), run.options.class_weight, run.options.time_limit));
    xxh3_64(bytemuck::cast_slice(
        &[words(&fold.training), words(&fold.validation), vec![xxh3_64(options.as_bytes())]].concat(),
    ))
}
