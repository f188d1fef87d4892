//! Feature maps of pictures. Pictures are decoded in parallel, and each is dropped once described.

mod geometry;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sortal_core::matrix::Dense;
use sortal_core::{Context, Error, Result, Task};
use sortal_nn::{Network, Source};

use super::FeatureChoice;
use crate::data::copies::MINIATURE_SIDE;
use crate::data::frame::{Column, Frame};
use crate::data::picture::{Picture, PictureSource, ValueRange};
use geometry::Geometry;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Map {
    Pixels(Geometry),
    Backbone { name: String, network: Network },
}

impl Map {
    fn name(&self) -> String {
        match self {
            Self::Pixels(_) => FeatureChoice::Pixels.name(),
            Self::Backbone { name, .. } => name.clone(),
        }
    }

    fn width(&self) -> Result<usize> {
        match self {
            Self::Pixels(geometry) => Ok(geometry.checked()?.values()),
            Self::Backbone { network, .. } => network.outputs(),
        }
    }

    fn describe(&self, picture: &Picture, shares: usize) -> Vec<f32> {
        match self {
            Self::Pixels(geometry) => geometry.pixels(picture),
            Self::Backbone { network, .. } => network.embed(picture.resized(network.side(), network.side()), shares),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PictureMaps {
    maps: Vec<Map>,
    /// What black and white were in a training array that did not hold bytes.
    range: Option<ValueRange>,
}

impl PictureMaps {
    pub fn choose(source: &dyn PictureSource, choices: &[FeatureChoice], context: &Context) -> Result<Self> {
        let usual = [FeatureChoice::Backbone(Source::default())];
        let choices = if choices.is_empty() { &usual } else { choices };
        let map = |choice: &FeatureChoice| match choice {
            FeatureChoice::Backbone(weights) => {
                Ok(Map::Backbone { name: weights.name(), network: weights.load(context)? })
            }
            _ => Ok(Map::Pixels(Geometry::usual(source).or_square(32))),
        };
        Ok(Self { maps: choices.iter().map(map).collect::<Result<_>>()?, range: source.value_range() })
    }

    pub fn names(&self) -> Vec<String> {
        self.maps.iter().map(Map::name).collect()
    }

    pub fn empty_columns(&self, rows: usize) -> Result<Vec<Column>> {
        self.maps.iter().map(|map| Ok(Column::Vectors(Dense::zeros(rows, map.width()?)))).collect()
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
        const BLOCK: usize = 512;
        if let (Some(trained), Some(own)) = (self.range, source.value_range())
            && own[1] - own[0] > 8.0 * (trained[1] - trained[0])
        {
            let message =
                format!("the values reach {}, and those of the training pictures only {}", own[1], trained[1]);
            return Err(Error::input(message).help("scale them as the training array was scaled"));
        }
        // With fewer pictures than threads, the threads share each picture.
        let shares = rayon::current_num_threads() / pictures.len().max(1);
        let describe = |&index: &usize| -> Result<(Vec<Vec<f32>>, Vec<u8>)> {
            context.check()?;
            let described = source.load(index, self.range).map(|picture| {
                let miniature = if finds_copies { picture.miniature(MINIATURE_SIDE) } else { Vec::new() };
                (self.maps.iter().map(|map| map.describe(&picture, shares)).collect(), miniature)
            });
            task.advance(1);
            described
        };
        let (mut columns, mut unreadable) = (self.empty_columns(pictures.len())?, BTreeMap::new());
        let mut miniatures = vec![Vec::new(); pictures.len()];
        for (block, indices) in pictures.chunks(BLOCK).enumerate() {
            let described: Vec<_> = indices.par_iter().with_max_len(1).map(describe).collect();
            context.check()?;
            for (row, result) in (block * BLOCK..).zip(described) {
                match result {
                    Ok((vectors, miniature)) => {
                        miniatures[row] = miniature;
                        for (column, vector) in columns.iter_mut().zip(vectors) {
                            if let Column::Vectors(column) = column {
                                column.row_mut(row).copy_from_slice(&vector);
                            }
                        }
                    }
                    Err(error) => drop(unreadable.insert(row, error)),
                }
            }
        }
        Ok(Frame { rows: pictures.len(), columns, miniatures: finds_copies.then_some(miniatures), unreadable })
    }
}
