//! From data as read to featurised examples.

use rand::RngExt;
use sortal_core::{Result, Unit, memory};

use super::run::Run;
use super::{compatibility, pretrained};
use crate::data::augmentation::{row_rng, variant};
use crate::data::schema::Kind;
use crate::data::{Data, Inputs, Layout};
use crate::features::{Extractor, FeatureChoice};
use crate::models::network::NetworkKind;
use crate::select::Perturbed;
use crate::split::{Parts, SplitPlan, labelling};

/// Data whose costly features have been computed. Any number of predictors can be fitted on it.
pub struct Featurised<'d> {
    pub extractor: Extractor,
    /// A backbone that may yet replace the designed features of tiny pictures.
    pub rival: Option<Extractor>,
    pub classes: Vec<String>,
    pub parts: Parts<'d>,
    /// The data's, with any columns of subjects and of times that were found.
    pub layout: Layout,
}

/// What rows are described by before any network is trained. Pixels serve to find copies.
fn first_choices(run: &Run, data: &Data) -> Vec<FeatureChoice> {
    let choices = run.options.features.choices();
    if !choices.is_empty() || !(data.has_pictures() || data.layout.pictures.is_some()) {
        return choices;
    }
    match run.feature_network.as_ref().map(|recipe| recipe.kind) {
        Some(NetworkKind::Finetune) => vec![FeatureChoice::Backbone(Default::default())],
        Some(_) => vec![FeatureChoice::Pixels],
        None if run.options.adversarial.is_some() => vec![FeatureChoice::Pixels],
        None => choices,
    }
}

/// A large table's columns of numbers then forget their spelling.
pub fn choose_extractor(run: &mut Run, data: &mut Data) -> Result<Extractor> {
    let choices = first_choices(run, data);
    let mut extractor = Extractor::choose(data, &choices, run.context, &mut run.notices)?;
    compatibility::with_inputs(run, &extractor).map_err(|error| error.at(&data.path))?;
    if choices.is_empty() && run.request.family.is_some_and(|family| family.counts_words) {
        extractor.count_words();
    }
    pretrained::prepare(run, &mut extractor, data)?;
    if run.options.adversarial.is_some() && run.feature_network.is_none() {
        run.request.perturbed = Some(if extractor.reads_pictures() { Perturbed::Pixels } else { Perturbed::Numbers });
    }
    if let Inputs::Table(table) = &mut data.inputs {
        let numbers = extractor.fields().filter(|field| field.kind == Kind::Number).map(|field| field.name.as_str());
        table.settle(&Vec::from_iter(numbers)).map_err(|error| error.at(&data.path))?;
    }
    Ok(extractor)
}

/// Tiny pictures get designed features first, unless the user chose.
pub fn extract<'d>(run: &mut Run, data: &'d Data, chosen: Extractor) -> Result<Featurised<'d>> {
    let designed = if first_choices(run, data).is_empty() { Extractor::for_tiny_pictures(data) } else { None };
    let (extractor, rival) = match designed {
        Some(designed) => (designed, Some(chosen)),
        None => (chosen, None),
    };
    // The least that a table's features take, as numbers and then for a learner.
    memory::check((data.rows() * extractor.fields().len() * 2 * size_of::<f32>()) as u64)
        .map_err(|error| error.at(&data.path))?;
    let mut frames = vec![(data, extractor.extract_training(data, run.context)?)];
    for &other in &data.parts()[1..] {
        frames.push((other, extractor.extract(other, run.context)?));
    }
    let main = &frames[0].1;
    let classes =
        data.classes(labelling::usable(data, main)).map_err(|error| match main.unreadable.first_key_value() {
            Some((&row, problem)) => problem.clone().at(data.inputs.place(row)),
            None => error,
        })?;
    let is_multi_label = data.layout.tagging.is_some();
    let mut gathered = labelling::gather(frames, &classes, is_multi_label, run.context, &mut run.notices)?;
    let test = data.test.as_ref().and_then(|_| gathered.pop());
    let validation = data.validation.as_ref().and_then(|_| gathered.pop());
    let parts = Parts { main: gathered.swap_remove(0), validation, test };
    if extractor.reads_pictures() || extractor.text_maps().next().is_some() {
        run.restart_clock();
    }
    Ok(Featurised { extractor, rival, classes, parts, layout: data.layout.clone() })
}

/// For a model that is fitted on features, variants of each training picture become rows of their
/// own, which only fitting sees, and only together with their source. A network draws its own.
pub fn augment(run: &mut Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<()> {
    let changes = run.options.augmentations();
    if changes.is_empty() || run.feature_network.is_some() {
        return Ok(());
    }
    let training = plan.apply(&featurised.parts).training;
    // Few pictures gain most, and cost least.
    let each = (8000 / training.count()).clamp(1, 4);
    let sources = training.select(&Vec::from_iter((0..each * training.count()).map(|index| index / each)));
    let Some(images) = featurised.extractor.images(&sources.origin()) else { return Ok(()) };
    let seed = run.context.rng("variants").random();
    let task = run.context.task("Augmenting pictures", sources.count() as u64, Unit::Items);
    let picture = |index: usize| Ok(variant(images.raster(index)?, &changes, &mut row_rng(seed, index)).into_picture());
    let columns = run.off_the_clock(|run| images.replaced(&sources.view(), picture, &task, run.context))?;
    let variants = sources.variants(columns);
    featurised.parts.main.add_variants(variants);
    Ok(())
}
