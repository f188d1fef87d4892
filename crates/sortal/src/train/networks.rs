//! Networks that learn features from pictures or text. Such a network is fitted once, so the training rows are
//! divided three ways: rows to fit on, rows that say when to stop, and rows to calibrate on.

use sortal_core::{Result, parallel};
use sortal_nn::training::{Checkpoints, Dataset, History};
use sortal_nn::{Activation, Network};
use xxhash_rust::xxh3::xxh3_64;

use super::featurise::Featurised;
use super::finetuning::{self, Pretrained};
use super::run::Run;
use crate::data::view::Origin;
use crate::features::{Encoder, Extractor};
use crate::metrics::{lead, summed_losses};
use crate::models::heads::Heads;
use crate::models::learner::Budget;
use crate::models::network::{Criterion, ImageDataset, NetworkKind, NetworkRun, Recipe, TextDataset};
use crate::notice::{Notice, NoticeKind};
use crate::select::{self, Ensemble, Member, Pipeline, Weighting, rescaled};
use crate::split::{Fold, HeldOut, Rows, Split, SplitPlan, Validation};
use crate::words::epochs;

/// What became of a network that learns its own features.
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

/// Trains the network, if the model is such a one or `auto` tries one. Its body becomes the featuriser.
pub fn learn_features(run: &mut Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<Learned> {
    /// Fewer held-out rows cannot tell two models apart.
    const MIN_JUDGES: usize = 5;
    let is_trial = run.feature_network.is_none();
    let split = plan.apply(&featurised.parts);
    // Without test rows the figures are the calibration rows', which must then choose nothing.
    let can_judge = split.test.is_some() || !run.needs_figures || run.is_refit;
    let trial = || if can_judge { finetuning::trial(run, featurised, split.training.count()) } else { Ok(None) };
    let Some(mut recipe) = run.feature_network.clone().map_or_else(trial, |named| Ok(Some(named)))? else {
        return Ok(Learned::default());
    };
    recipe.reads_text = !featurised.extractor.reads_pictures();
    let data = featurised.parts.main.data;
    let noun = data.inputs.noun();
    let calibration = calibration_fold(run, &split)?;
    let is_frugal = can_judge && recipe.spares_stopping_rows(calibration.training.count());
    let fold = calibration.training.stopping_fold(if is_frugal { 0 } else { recipe.stopping_rows() }, run.context);
    let judges = if is_frugal { calibration.validation.count() } else { fold.validation.count() };
    if recipe.kind == NetworkKind::Finetune && recipe.stops_early() && judges < MIN_JUDGES {
        keep_frozen(run, &format!("There are too few {noun}s to tell whether fine-tuning helps"))?;
        return Ok(Learned::default());
    }

    let mut start = None;
    if recipe.kind == NetworkKind::Finetune {
        start =
            Some((Pretrained::load(run, &featurised.extractor, data)?, finetuning::frozen_head(run, &fold.training)?));
    }
    // What the network must beat on the calibration rows, and by how many standard errors.
    let (request, margin) =
        if is_trial { (finetuning::rival_request(run), 1.0) } else { (finetuning::frozen_request(run)?, 0.05) };
    let search = || select::select(&calibration.training, None, &request, run.context, &mut Vec::new());
    let rival = (is_trial || is_frugal)
        .then(search)
        .transpose()?
        .map(|rival| held_out(&rival.ensemble, &calibration.validation));
    let (mut heads, log_class_weights) = train(run, &recipe, &featurised.extractor, start.as_ref(), &fold, is_trial)?;
    let (body, log) = heads.hidden.take().zip(heads.log.take()).expect("training gives a body and a log");
    let rows = [fold.training.count(), fold.validation.count(), calibration.validation.count()];
    let mut network_run = describe(run, &log.history, rows);

    if log.history.kept.is_some() {
        let name = recipe.kind.name();
        let extractor = adopted(run, featurised, start.as_ref().map(|(pretrained, _)| pretrained), name, body)?;
        let encoder =
            Encoder::frozen(&extractor.empty_frame()?.all()).expect("a network's features are vectors").into();
        let models = vec![Pipeline { encoder, heads, log_class_weights }];
        let member = Member { id: name.into(), family: name.into(), settings: log.settings.clone(), models };
        let is_beaten = |rival: &[HeldOut]| -> Result<bool> {
            let judges = &calibration.validation;
            let described = judges.with_frame(extractor.extract_among(&judges.origin(), run.context)?);
            let own = held_out(&Ensemble::of(member.clone()), &described.all_for_validation());
            Ok(lead(&summed_losses(&own), &summed_losses(rival), &own[0].targets) > margin)
        };
        if rival.as_deref().map_or(Ok(true), is_beaten)? {
            for part in featurised.parts.iter_mut() {
                part.frame.columns = extractor.extract_columns(part.data, run.context)?;
            }
            featurised.extractor = extractor;
            run.feature_network = Some(recipe);
            return Ok(Learned { member: Some(member), run: Some(network_run) });
        }
        network_run.history.kept = None;
    }
    if is_trial {
        let message = format!("Fine-tuning was tried, and did not clearly help on held-out {noun}s.");
        run.notices.push(Notice::new(NoticeKind::KeptFrozen, message));
        return Ok(Learned::default());
    }
    keep_frozen(run, &format!("Fine-tuning did not help on held-out {noun}s"))?;
    Ok(Learned { member: None, run: Some(network_run) })
}

fn held_out(ensemble: &Ensemble, validation: &Rows<Validation>) -> Vec<HeldOut> {
    validation.scored(ensemble.scores(&validation.view())).iter().map(rescaled).collect()
}

/// The extractor with a trained `body` in place of its features.
fn adopted(
    run: &Run,
    featurised: &Featurised,
    pretrained: Option<&Pretrained>,
    name: &str,
    body: Network,
) -> Result<Extractor> {
    let Some(pretrained) = pretrained else {
        let mut extractor = featurised.extractor.clone();
        extractor.picture_maps_mut().expect("the data was checked to be pictures").adopt(name, body);
        return Ok(extractor);
    };
    let mut extractor = pretrained.tuned(&featurised.extractor, body);
    extractor.round(run.options.features.dtype, featurised.parts.main.data, run.context)?;
    Ok(extractor)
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
    run.request = finetuning::frozen_request(run)?;
    run.feature_network = None;
    Ok(())
}

/// Returns the network, and the logarithms of each head's class weights. Fine-tuning has a `start`: the network and
/// its linear head. A trial leaves a part of the time limit for the search that may follow.
fn train(
    run: &Run,
    recipe: &Recipe,
    extractor: &Extractor,
    start: Option<&(Pretrained, Ensemble)>,
    fold: &Fold,
    is_trial: bool,
) -> Result<(Heads, Vec<Vec<f64>>)> {
    const TRIAL_SHARE: f64 = 0.35;
    let weighting = Weighting { factor: 1.0, balances_classes: run.request.balances_classes };
    let classes = fold.training.classes();
    let mut heads = [fold.training.heads(), fold.validation.heads()];
    let [log_class_weights, _] = heads.each_mut().map(|heads| weighting.apply(heads, classes));
    let [criterion, stopping_criterion] = heads.map(|heads| Criterion::new(heads, classes, recipe.loss()));
    let device = start.map_or(run.context.device(), |(pretrained, _)| pretrained.device(run));
    let budget = Budget {
        context: &run.context.clone().with_device(device),
        deadline: if is_trial { run.after_share(TRIAL_SHARE) } else { run.request.deadline },
        checkpoints: run.request.checkpoints.as_deref(),
    };
    let fit = |entrance: Network, datasets: [(&dyn Dataset, &Criterion); 2]| {
        let criterion = datasets[0].1;
        let (body, described) = recipe.body(entrance, run.context)?;
        let network = match start {
            Some((_, frozen)) => {
                let [weight, bias] = criterion.layer(|head, class| frozen.members[0].first().contrast(head, class));
                body.then_dense(weight, bias, Activation::Identity)
            }
            None => body.then_scores(criterion.outputs())?,
        };
        recipe.train((network, described), datasets, fingerprint(run, fold), &budget)
    };

    let origins = [fold.training.origin(), fold.validation.origin()];
    let pretrained = start.map(|(pretrained, _)| pretrained.network());
    let heads = if let Some((Pretrained::Text(map), _)) = start {
        let table = origins[0].data().table().expect("texts are a column of a table");
        let place = extractor.inputs_in(table)?[0].1;
        let texts = |origin: &Origin| parallel::map(0..origin.count(), |row| map.windows(&origin.cell(row, place)));
        let training = TextDataset { texts: texts(&origins[0]), criterion };
        let stopping = TextDataset { texts: texts(&origins[1]), criterion: stopping_criterion };
        fit(map.encoder.network().clone(), [(&training, &training.criterion), (&stopping, &stopping.criterion)])?
    } else {
        let [images, stopping_images] =
            origins.each_ref().map(|origin| extractor.images(origin).expect("the data was checked to be pictures"));
        let shape = pretrained.as_ref().map_or_else(|| images.usual_shape(recipe.side()), Network::input);
        let changes = run.options.augmentations();
        let training = ImageDataset::new(images, shape, &changes, criterion);
        let stopping = ImageDataset::new(stopping_images, shape, &[], stopping_criterion);
        let entrance = pretrained.map_or_else(|| training.entrance(), Ok)?;
        fit(entrance, [(&training, &training.criterion), (&stopping, &stopping.criterion)])?
    };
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
