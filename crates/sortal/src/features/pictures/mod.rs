//! Feature maps of pictures. Pictures are decoded in parallel, and each is dropped once described.

mod colour;
mod describer;
mod edges;
mod geometry;
mod gradients;
mod hog;
mod lbp;
mod map;
mod sift;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::{Context, Device, Error, Result, Task};
use sortal_nn::{Backbone, Network, Session, Shape, Source};

use super::{Dtype, FeatureChoice};
use crate::data::frame::{Column, Frame};
use crate::data::miniature::{Miniature, Miniatures};
use crate::data::picture::{Blank, Picture, PictureSource, ValueRange};
use describer::{Describer, Draft};
use geometry::{Geometry, TINY_SIDE};
use map::Map;

/// The root of each count's share. Distances between such vectors suit histograms (Hellinger's).
fn root_shares(counts: Vec<f32>) -> impl Iterator<Item = f32> {
    let total = counts.iter().sum::<f32>().max(1e-12);
    counts.into_iter().map(move |count| (count.max(0.0) / total).sqrt())
}

/// A linear model's weight for each pixel, summed over its colours, row by row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PixelWeights {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PictureMaps {
    maps: Vec<Map>,
    /// What black and white were in training pictures whose type does not say.
    range: Option<ValueRange>,
    /// What white was in training files that used only some of their sixteen bits.
    white: Option<f32>,
    /// For each map that has weights. They go to a GPU once, when it is first asked for.
    #[serde(skip)]
    gpu_sessions: Arc<OnceLock<Result<Vec<Option<Session>>>>>,
}

impl PictureMaps {
    pub fn choose(source: &dyn PictureSource, choices: &[FeatureChoice], context: &Context) -> Result<Self> {
        let usual = [FeatureChoice::Backbone(Source::default())];
        let choices = if choices.is_empty() { &usual } else { choices };
        let geometry = OnceCell::new();
        let map =
            |choice: &FeatureChoice| Map::new(choice, || *geometry.get_or_init(|| Geometry::usual(source)), context);
        Ok(Self {
            maps: choices.iter().map(map).collect::<Result<_>>()?,
            range: source.value_range(),
            white: source.white(),
            gpu_sessions: Arc::default(),
        })
    }

    /// Shape, brightness and colour, if the pictures are tiny.
    pub fn for_tiny(source: &dyn PictureSource) -> Option<Self> {
        let geometry = Some(Geometry::usual(source)).filter(|geometry| geometry.is_tiny())?;
        let mut maps = vec![
            Map::Hog(geometry.for_gradients()),
            Map::Pixels(geometry.at_most(if geometry.grey { 32 } else { 16 })),
        ];
        maps.extend((!geometry.grey).then_some(Map::Color(geometry)));
        Some(Self { maps, range: source.value_range(), white: source.white(), gpu_sessions: Arc::default() })
    }

    /// The same reading of pictures, with no features.
    pub fn without_maps(&self) -> Self {
        Self { maps: Vec::new(), range: self.range, white: self.white, gpu_sessions: Arc::default() }
    }

    pub fn keep_first(&mut self) {
        self.maps.truncate(1);
    }

    pub fn names(&self) -> Vec<String> {
        self.maps.iter().map(Map::name).collect()
    }

    pub fn backbones(&self) -> impl Iterator<Item = &Backbone> {
        self.maps.iter().filter_map(|map| if let Map::Backbone { network, .. } = map { Some(network) } else { None })
    }

    pub fn has_backbone(&self) -> bool {
        self.backbones().next().is_some()
    }

    pub fn add_backbone(&mut self, name: String, network: Backbone) {
        self.maps.push(Map::Backbone { name, network });
        self.gpu_sessions = Arc::default();
    }

    fn with_backbones(&self, change: impl Fn(&Backbone) -> Backbone) -> Self {
        let changed = |map: &Map| match map {
            Map::Backbone { name, network } => Map::Backbone { name: name.clone(), network: change(network) },
            other => other.clone(),
        };
        Self { maps: self.maps.iter().map(changed).collect(), ..self.without_maps() }
    }

    /// With its transformers in int8, where `dtype` asks for that with so many pictures.
    pub(super) fn rounded(
        &self,
        dtype: Dtype,
        count: usize,
        picture: impl Fn(usize) -> Result<Picture> + Sync,
        context: &Context,
    ) -> Self {
        self.with_backbones(|exact| {
            let is_close = |rounded: &Backbone| {
                let vectors = |index: usize| {
                    let pixels = picture(index).ok()?.resized(exact.side(), exact.side());
                    Some([exact, rounded].map(|network| network.embed(pixels.clone(), 1)))
                };
                dtype.rounds(count, vectors, context)
            };
            (dtype != Dtype::F32).then(|| exact.quantised()).flatten().filter(is_close).unwrap_or_else(|| exact.clone())
        })
    }

    pub(super) fn read_middle_layers(&mut self) {
        *self = self.with_backbones(Backbone::with_middle_layers);
    }

    /// Whether a linear score of its features can be shared out among places by one pass.
    pub fn has_places(&self) -> bool {
        matches!(&self.maps[..], [Map::Backbone { network, .. }] if network.has_places())
    }

    /// From pixels to features, if there is one map and it has a gradient.
    pub fn sole_network(&self) -> Option<Network> {
        if let [map] = &self.maps[..] { map.network() } else { None }
    }

    /// About how many multiplications its networks take for one picture.
    pub fn work(&self) -> usize {
        self.maps.iter().filter_map(Map::network).map(|network| network.work()).sum()
    }

    pub fn largest_view(&self) -> Shape {
        self.maps.iter().map(Map::view).max_by_key(|view| view.positions()).unwrap_or(Shape::sequence(1, 1))
    }

    /// The input of a network from scratch: a square of this `side`, or else the pictures' own size if they are tiny.
    pub fn usual_shape(&self, source: &dyn PictureSource, side: Option<usize>) -> Shape {
        let usual = Geometry::usual(source);
        side.map_or(usual.or_square(TINY_SIDE), |side| Geometry { width: side, height: side, ..usual }).shape()
    }

    /// Replaces its maps by a network that was trained from scratch.
    pub fn adopt(&mut self, name: &str, network: Network) {
        *self = Self { maps: vec![Map::Learned { name: name.into(), network }], ..self.without_maps() };
    }

    /// One picture, scaled as the training pictures were.
    pub fn load(&self, source: &dyn PictureSource, index: usize) -> Result<Picture> {
        self.load_for(0, source, index)
    }

    /// The same, with enough pixels for a network of this `side` that is not yet among the maps.
    pub fn load_for(&self, side: usize, source: &dyn PictureSource, index: usize) -> Result<Picture> {
        let view = self.largest_view();
        source.load_scaled(index, self.range, self.white, view.width.max(view.height).max(side))
    }

    /// One vector for each map.
    pub fn describe(&self, picture: &Picture, shares: usize) -> Vec<Vec<f32>> {
        self.maps.iter().map(|map| map.describe(picture, shares)).collect()
    }

    /// From one number for each feature of the pixels.
    pub fn pixel_weights(&self, weights: &[f64]) -> Option<PixelWeights> {
        let geometry =
            self.maps.iter().find_map(|map| if let Map::Pixels(geometry) = map { Some(geometry) } else { None })?;
        let values = weights.chunks(if geometry.grey { 1 } else { 3 }).map(|colours| colours.iter().sum()).collect();
        Some(PixelWeights { width: geometry.width, height: geometry.height, values })
    }

    /// A grid, and what each of its places adds to a score, if every feature has a place. `terms` is
    /// what each feature adds, and `weights` are those of a linear score.
    pub fn placed(
        &self,
        picture: &Picture,
        terms: &[f64],
        weights: Option<&[Vec<f64>; 2]>,
    ) -> Option<([usize; 2], Vec<f64>)> {
        match &self.maps[..] {
            [Map::Pixels(_)] => self.pixel_weights(terms).map(|summed| ([summed.width, summed.height], summed.values)),
            [Map::Backbone { network, .. }] => {
                let [weights, offsets] = weights?;
                let values = network.weigh_places(picture.resized(network.side(), network.side()), weights, offsets)?;
                Some(([values.len().isqrt(); 2], values))
            }
            _ => None,
        }
    }

    pub fn empty_columns(&self, rows: usize) -> Result<Vec<Column>> {
        let is_sound =
            self.white.is_none_or(|white| white > 1e-3) && self.range.is_none_or(|[black, white]| black < white);
        Error::unless_sound(is_sound, "black and white")?;
        self.maps.iter().map(|map| map.empty_column(rows)).collect()
    }

    /// A frame with one row for each of `pictures`.
    pub fn extract(
        &self,
        source: &dyn PictureSource,
        pictures: &[usize],
        finds_copies: bool,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        self.range.map_or(Ok(()), |trained| source.check_range(trained))?;
        self.describe_all(pictures.len(), |row| self.load(source, pictures[row]), finds_copies, task, context)
    }

    /// A frame of `all` rows, from a `part` that has only some. The others hold zeros.
    pub fn spread(&self, part: Frame, rows: &[usize], all: usize) -> Result<Frame> {
        if rows.len() == all {
            return Ok(part);
        }
        let mut columns = self.empty_columns(all)?;
        columns.iter_mut().zip(&part.columns).for_each(|(column, part)| column.set_rows(rows, part));
        let unreadable = part.unreadable.into_iter().map(|(index, error)| (rows[index], error)).collect();
        let blanks = part.blanks.into_iter().map(|(index, blank)| (rows[index], blank)).collect();
        let miniatures = part.miniatures.map(|Miniatures { rows: own, are_embedded }| {
            let mut spread = vec![None; all];
            rows.iter().zip(own).for_each(|(&row, miniature)| spread[row] = miniature);
            Miniatures { rows: spread, are_embedded }
        });
        Ok(Frame { rows: all, columns, miniatures, blanks, unreadable })
    }

    fn describers(&self, context: &Context) -> Result<Vec<Describer<'_>>> {
        if context.device() == Device::Cpu {
            return self.maps.iter().map(|map| Describer::new(map, None, context)).collect();
        }
        let open = |map: &Map| {
            let network = map.network().filter(|network| network.size() > 0);
            network.map(|network| Session::new(&network, Device::Gpu)).transpose()
        };
        let sessions = self.gpu_sessions.get_or_init(|| self.maps.iter().map(open).collect());
        let sessions = sessions.as_ref().map_err(Error::clone)?;
        self.maps.iter().zip(sessions).map(|(map, session)| Describer::new(map, session.as_ref(), context)).collect()
    }

    /// A frame with one row for each of the pictures that `load` gives.
    pub fn describe_all(
        &self,
        rows: usize,
        load: impl Fn(usize) -> Result<Picture> + Sync,
        finds_copies: bool,
        task: &Task,
        context: &Context,
    ) -> Result<Frame> {
        /// Enough to keep the threads busy, and few enough for their pixels to wait for a GPU.
        const BLOCK: usize = 256;
        let describers = self.describers(context)?;
        // With fewer pictures than threads, the threads share each picture.
        let shares = rayon::current_num_threads() / rows.max(1);
        let describe = |row: usize| -> Result<(Vec<Draft>, Option<Miniature>, Option<Blank>)> {
            context.check()?;
            let described = load(row).map(|picture| {
                let miniature = finds_copies.then(|| Miniature::new(&picture));
                (
                    describers.iter().map(|describer| describer.draft(&picture, shares)).collect(),
                    miniature,
                    picture.blank(),
                )
            });
            task.advance(1);
            described
        };
        let mut columns = self.empty_columns(rows)?;
        let mut unreadable = BTreeMap::new();
        let mut miniatures = Vec::new();
        let mut blanks = BTreeMap::new();
        for first in (0..rows).step_by(BLOCK) {
            let described: Vec<_> =
                (first..rows.min(first + BLOCK)).into_par_iter().with_max_len(1).map(describe).collect();
            context.check()?;
            let mut readable = Vec::new();
            let mut by_map = Vec::from_iter(describers.iter().map(|_| Vec::new()));
            for (row, result) in (first..).zip(described) {
                match result {
                    Ok((drafts, miniature, blank)) => {
                        miniatures.push(miniature);
                        blanks.extend(blank.map(|blank| (row, blank)));
                        readable.push(row);
                        by_map.iter_mut().zip(drafts).for_each(|(all, draft)| all.push(draft));
                    }
                    Err(error) => {
                        miniatures.push(None);
                        unreadable.insert(row, error);
                    }
                }
            }
            for ((column, describer), drafts) in columns.iter_mut().zip(&describers).zip(by_map) {
                readable.iter().zip(describer.finish(drafts)?).for_each(|(&row, vector)| column.set_row(row, &vector));
            }
        }
        let are_embedded = matches!(self.maps.first(), Some(Map::Backbone { .. }));
        let miniatures = finds_copies.then_some(Miniatures { rows: miniatures, are_embedded });
        Ok(Frame { rows, columns, miniatures, blanks, unreadable })
    }
}
