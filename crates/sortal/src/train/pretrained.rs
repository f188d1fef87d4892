//! Which pretrained networks a run uses where the user named none, and in what form.

use sortal_core::flags::{EFFORT, FEATURES, TIME_LIMIT};
use sortal_core::matrix::Design;
use sortal_core::{Error, ErrorKind, Result};
use sortal_nn::Source;

use super::featurise::Featurised;
use super::run::Run;
use crate::data::Data;
use crate::data::frame::Column;
use crate::data::schema::Kind;
use crate::data::view::Origin;
use crate::features::{Extractor, TextMap, is_english};
use crate::metrics::{lead, summed_losses};
use crate::models::learner::Params;
use crate::notice::{Notice, NoticeKind};
use crate::select::{self, Effort, Preset, Request, rescaled};
use crate::split::{HeldOut, Parts, Rows, SplitPlan, Training};
use crate::stats::neighbours::spread;

/// So many rows show the language and length of the texts, and whether an encoder helps.
const SAMPLE_ROWS: usize = 1000;

/// The texts of an even sample of some rows.
fn some_texts(extractor: &Extractor, origin: &Origin) -> Result<Vec<String>> {
    let Some(table) = origin.data().table() else { return Ok(Vec::new()) };
    let rows = spread(&Vec::from_iter(0..origin.count()), SAMPLE_ROWS);
    let places = extractor.inputs_in(table)?.into_iter().filter(|(input, _)| input.field.kind == Kind::Text);
    Ok(places.flat_map(|(_, place)| rows.iter().map(move |&row| origin.cell(row, place).into())).collect())
}

/// The network that the user named, or else the usual one for the data.
pub fn source(run: &Run, extractor: &Extractor, data: &Data) -> Result<Source> {
    if let Some(named) = run.options.features.choices().iter().find_map(|choice| choice.source()) {
        return Ok(named.clone());
    }
    if extractor.reads_pictures() {
        return Ok(Source::default());
    }
    Ok(Source::for_text(is_english(some_texts(extractor, &data.all())?.iter().map(String::as_str))))
}

fn go_on_without(run: &mut Run, source: &Source, why: impl std::fmt::Display) {
    run.notices.push(Notice::new(NoticeKind::NoEncoder, format!("Went on without {}, {why}", source.name())));
}

/// What was `loaded`, unless it could not be had. Nobody asked for it, so that is only a notice.
fn if_at_hand<T>(run: &mut Run, source: &Source, loaded: Result<T>) -> Result<Option<T>> {
    let is_out_of_reach = |error: &Error| matches!(error.kind(), ErrorKind::Download | ErrorKind::Io(_));
    match loaded {
        Err(error) if is_out_of_reach(&error) => {
            go_on_without(
                run,
                source,
                "which could not be downloaded. With a connection, the model may be more accurate.",
            );
            Ok(None)
        }
        loaded => loaded.map(Some),
    }
}

/// Whether vectors of all layers keep a fit within a gigabyte, or were asked for.
fn has_room(run: &Run, data: &Data, width: usize) -> bool {
    run.request.preset.is_some() || data.rows() * width <= 100_000_000
}

/// Completes an extractor that has just been chosen.
pub fn prepare(run: &mut Run, extractor: &mut Extractor, data: &Data) -> Result<()> {
    /// Of an ordinary core, for one picture.
    const SECOND_OPINION_SECONDS: f64 = 0.2;
    let names_none = run.options.features.choices().is_empty();
    if run.feature_network.is_some() && names_none && !extractor.reads_pictures() {
        *extractor = extractor.with_text_encoder(TextMap::load(&source(run, extractor, data)?, run.context)?, true);
    }
    let is_best =
        names_none && extractor.takes_pictures() && run.chooses_networks() && run.options.effort == Effort::Best;
    if let Some(maps) = extractor.picture_maps_mut().filter(|_| is_best) {
        let source = Source::second_opinion();
        let pictures: usize = data.parts().iter().map(|part| part.rows()).sum();
        if !run.has_time_for(SECOND_OPINION_SECONDS * pictures as f64) {
            go_on_without(run, &source, format!("which would take too much of the {TIME_LIMIT}."));
        } else if let Some(network) = if_at_hand(run, &source, source.load(run.context))? {
            maps.add_backbone(source.name(), network);
        }
    }
    extractor.round(run.options.features.dtype, data, run.context)?;
    if run.chooses_networks() {
        let layered = extractor.with_middle_layers();
        let width = |column: &Column| if let Column::Vectors(vectors) = column { vectors.values.cols() } else { 0 };
        if has_room(run, data, layered.empty_frame()?.columns.iter().map(width).sum()) {
            *extractor = layered;
        }
    }
    extractor.check_rounded(run.options.features.dtype)
}

/// Gives texts an encoder beside their terms, if that is worth its time.
pub fn add_text_encoder(run: &mut Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<()> {
    /// Of an ordinary core, for a token in the English encoder; the other takes twice that.
    const TOKEN_SECONDS: f64 = 1e-4;
    const MAX_TOKENS: usize = 1024;
    let Featurised { extractor, parts, .. } = featurised;
    let data = parts.main.data;
    let names_none =
        run.options.features.choices().iter().all(|choice| !choice.describes_text() && choice.source().is_none());
    let texts = some_texts(extractor, &data.all())?;
    if !names_none || !run.chooses_networks() || texts.is_empty() {
        return Ok(());
    }
    let is_english = is_english(texts.iter().map(String::as_str));
    let source = Source::for_text(is_english);
    let rows: usize = data.parts().iter().map(|part| part.rows()).sum();
    let tokens: usize = texts.iter().map(|text| (2 + text.len() / 4).min(MAX_TOKENS)).sum();
    let per_row = tokens as f64 / data.rows().min(SAMPLE_ROWS) as f64;
    let seconds = per_row * rows as f64 * TOKEN_SECONDS * if is_english { 1.0 } else { 2.0 };
    let is_table = select::is_table(&parts.main.all_for_training());
    let is_asked_for = run.request.preset.is_some();
    let is_affordable = 2.0 * seconds <= run.options.effort.seconds(rows, is_table) && run.has_time_for(seconds);
    if !is_affordable && !is_asked_for {
        let name = source.name();
        let remedy = format!("To use it, raise {EFFORT} or any {TIME_LIMIT}, or pass {FEATURES} tfidf,{name}.");
        go_on_without(run, &source, format!("which would take too long on so much text. {remedy}"));
        return Ok(());
    }
    let loaded = run.off_the_clock(|run| TextMap::load(&source, run.context));
    let loaded = if is_asked_for { Some(loaded?) } else { if_at_hand(run, &source, loaded)? };
    let Some(mut map) = loaded else { return Ok(()) };
    map.round(run.options.features.dtype, texts.len(), |place| texts[place].as_str().into(), run.context);
    let layered = map.encoder.with_middle_layers();
    let columns = extractor.fields().filter(|field| field.kind == Kind::Text).count();
    if has_room(run, data, columns * layered.outputs()?) {
        map.encoder = layered;
    }
    let extended = extractor.with_text_encoder(map, false);

    // On English text alone it always serves to tell what is unfamiliar. Elsewhere it must earn its place.
    if (is_table || !is_english) && !is_asked_for {
        let rows = sample(run, plan, parts).origin().rows().1.to_vec();
        extended.insert_embeddings(&mut parts.main.frame, &data.all().select(&rows), run.context)?;
        let presets = [Preset::plain("logistic"), Preset::LAST_LAYER];
        let [without, with] = [1, 2].map(|len| held_out(run, &sample(run, plan, parts), &presets[..len]));
        let is_useful = advantage(&with?, &without?) > 1.0;
        parts.main.frame.columns.retain(|column| !column.embeds_texts());
        if !is_useful {
            return Ok(());
        }
    }
    for part in parts.iter_mut() {
        extended.insert_embeddings(&mut part.frame, &part.data.all(), run.context)?;
    }
    *extractor = extended;
    Ok(())
}

/// Takes the second backbone out again, unless a linear model does better with it.
pub fn weigh_second_opinion(run: &Run, featurised: &mut Featurised, plan: &SplitPlan) -> Result<()> {
    let Featurised { extractor, parts, .. } = featurised;
    let was_added = extractor.takes_pictures() && run.options.features.choices().is_empty();
    let Some(maps) = extractor.picture_maps_mut().filter(|maps| was_added && maps.backbones().count() == 2) else {
        return Ok(());
    };
    let scores = |parts: &Parts| held_out(run, &sample(run, plan, parts), &[Preset::plain("logistic")]);
    let with = scores(parts)?;
    let second = parts.main.frame.columns.pop();
    if advantage(&with, &scores(parts)?) > 0.0 {
        parts.main.frame.columns.extend(second);
    } else {
        parts.iter_mut().for_each(|part| part.frame.columns.truncate(1));
        maps.keep_first();
    }
    Ok(())
}

fn sample<'a>(run: &Run, plan: &SplitPlan, parts: &'a Parts) -> Rows<'a, Training> {
    plan.apply(parts).training.sample(SAMPLE_ROWS, &mut run.context.rng("encoder contest"))
}

/// The scores of the best of some linear models, or of their blend.
fn held_out(run: &Run, rows: &Rows<Training>, presets: &[Preset]) -> Result<Vec<HeldOut>> {
    let recipe = presets.iter().map(|&preset| (preset, Params::new())).collect();
    let request = Request { recipe, calibrates: true, ..Request::default() };
    Ok(select::select(rows, None, &request, run.context, &mut Vec::new())?.held_out.iter().map(rescaled).collect())
}

/// In standard errors.
fn advantage(with: &[HeldOut], without: &[HeldOut]) -> f64 {
    lead(&summed_losses(with), &summed_losses(without), &with[0].targets)
}
