//! One map at work on many pictures, with the cache and the GPU where those help.

use sortal_core::{Context, Result};
use sortal_nn::Session;

use super::map::Map;
use crate::data::picture::Picture;
use crate::data::raster::Raster;
use crate::features::cache::Cache;

pub struct Describer<'a> {
    map: &'a Map,
    /// With the length of a vector.
    cache: Option<(Cache, usize)>,
    gpu: Option<&'a Session>,
}

/// What one thread makes of one picture.
pub enum Draft {
    Vector(Vec<f32>),
    /// For the GPU, which takes many at once.
    Pixels(Vec<f32>),
}

impl<'a> Describer<'a> {
    pub fn new(map: &'a Map, gpu: Option<&'a Session>, context: &Context) -> Result<Self> {
        let cache = match map {
            Map::Backbone { network, .. } => Cache::open(network, context).zip(Some(network.outputs()?)),
            _ => None,
        };
        Ok(Self { map, cache, gpu })
    }

    pub fn draft(&self, picture: &Picture, shares: usize) -> Draft {
        if self.cache.is_none() && self.gpu.is_none() {
            return Draft::Vector(self.map.describe(picture, shares));
        }
        let pixels = Raster::new(picture, self.map.view()).values;
        let cache = self.cache.as_ref().map(|(cache, len)| (cache, cache.key(&pixels), *len));
        match (cache.and_then(|(cache, key, len)| cache.get(key, len)), self.map) {
            (Some(vector), _) => Draft::Vector(vector),
            (None, Map::Backbone { network, .. }) if self.gpu.is_none() => {
                let vector = network.embed(pixels, shares);
                if let Some((cache, key, _)) = cache {
                    cache.put(key, &vector);
                }
                Draft::Vector(vector)
            }
            (None, _) => Draft::Pixels(pixels),
        }
    }

    pub fn finish(&self, drafts: Vec<Draft>) -> Result<Vec<Vec<f32>>> {
        let waiting =
            drafts.iter().filter_map(|draft| if let Draft::Pixels(pixels) = draft { Some(&pixels[..]) } else { None });
        let waiting: Vec<&[f32]> = waiting.collect();
        let outputs = self.gpu.map(|gpu| gpu.outputs(&waiting.concat())).transpose()?.unwrap_or_default();
        let mut outputs = outputs.chunks((outputs.len() / waiting.len().max(1)).max(1));
        let finish = |draft: Draft| match draft {
            Draft::Vector(vector) => vector,
            Draft::Pixels(pixels) => {
                let vector = outputs.next().expect("the GPU gives a vector for each picture");
                if let Some((cache, _)) = &self.cache {
                    cache.put(cache.key(&pixels), vector);
                }
                vector.to_vec()
            }
        };
        Ok(drafts.into_iter().map(finish).collect())
    }
}
