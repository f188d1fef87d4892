//! What fine-tuning starts from, and what it must beat.

use sortal_core::{Device, Result};
use sortal_nn::{Backbone, Network};

use super::featurise::Featurised;
use super::pretrained;
use super::run::Run;
use crate::data::Data;
use crate::data::frame::{Column, Frame};
use crate::data::schema::Kind;
use crate::features::{Extractor, TextMap};
use crate::models::Multiclass;
use crate::models::family::Family;
use crate::models::learner::Params;
use crate::models::network::{NetworkKind, Recipe};
use crate::select::{self, Effort, Ensemble, Request};
use crate::split::{Rows, Training};

/// A pretrained network in f32, read at its last layer.
pub enum Pretrained {
    Pictures { name: String, backbone: Backbone },
    Text(TextMap),
}

impl Pretrained {
    pub fn load(run: &Run, extractor: &Extractor, data: &Data) -> Result<Self> {
        let source = pretrained::source(run, extractor, data)?;
        Ok(if extractor.reads_pictures() {
            Self::Pictures { name: source.name(), backbone: source.load(run.context)? }
        } else {
            Self::Text(TextMap::load(&source, run.context)?)
        })
    }

    pub fn network(&self) -> Network {
        match self {
            Self::Pictures { backbone, .. } => backbone.network(),
            Self::Text(map) => map.encoder.network().clone(),
        }
    }

    /// Where it trains. A GPU takes no sequences of unlike lengths.
    pub fn device(&self, run: &Run) -> Device {
        if let Self::Text(_) = self { Device::Cpu } else { run.context.device() }
    }

    /// An `extractor` that has only this network, with the weights of `body`.
    pub fn tuned(&self, extractor: &Extractor, body: Network) -> Extractor {
        let tuned = |name: &str| format!("{name} (fine-tuned)");
        match self {
            Self::Text(TextMap { name, encoder }) => {
                extractor.with_text_encoder(TextMap { name: tuned(name), encoder: encoder.tuned(body) }, true)
            }
            Self::Pictures { name, backbone } => {
                let mut extractor = extractor.clone();
                if let Some(maps) = extractor.picture_maps_mut() {
                    *maps = maps.without_maps();
                    maps.add_backbone(tuned(name), backbone.tuned(&body));
                }
                extractor
            }
        }
    }
}

/// The recipe that `auto` tries at its best effort, if the rows are one network's inputs and enough to judge it by.
pub fn trial(run: &Run, Featurised { extractor, .. }: &Featurised, rows: usize) -> Result<Option<Recipe>> {
    const MIN_ROWS: usize = 500;
    let is_auto = run.request.family.is_none()
        && run.request.recipe.is_empty()
        && run.chooses_networks()
        && run.request.multiclass == Multiclass::Native;
    let is_one_input =
        extractor.fields().len() <= 1 && extractor.fields().all(|it| [Kind::Text, Kind::Picture].contains(&it.kind));
    let suits = is_one_input && extractor.dtype().is_some() && run.options.features.choices().len() <= 1;
    let is_tried = run.options.effort == Effort::Best && is_auto && suits && rows >= MIN_ROWS;
    is_tried.then(|| Recipe::new(NetworkKind::Finetune, &Params::new(), None)).transpose()
}

/// For the linear model that fine-tuning starts from, and falls back on.
pub fn frozen_request(run: &Run) -> Result<Request> {
    let mut request = rival_request(run);
    request.family = Some(Family::named("logistic")?);
    request.fixed.retain(|key, _| key == "loss" || key == "gamma");
    Ok(request)
}

/// For a search that must leave most of the time to fine-tuning.
pub fn rival_request(run: &Run) -> Request {
    const TIME_SHARE: f64 = 0.12;
    Request { deadline: run.after_share(TIME_SHARE), ..run.request.clone() }
}

/// A linear model on the last layer of the first network that describes the rows.
pub fn frozen_head(run: &Run, rows: &Rows<Training>) -> Result<Ensemble> {
    let view = rows.view();
    let vectors =
        view.columns().find_map(|it| if let Column::Vectors(vectors) = it.column { Some(vectors) } else { None });
    let columns = Vec::from_iter(vectors.map(|vectors| Column::Vectors(vectors.of_last_layer())));
    let alone = rows.with_frame(Frame { columns, ..Frame::without_columns(rows.origin().data().rows()) });
    Ok(select::select(&alone.all_for_training(), None, &frozen_request(run)?, run.context, &mut Vec::new())?.ensemble)
}
