use serde::{Deserialize, Serialize};
use sortal_core::{Context, Error, Result};
use sortal_nn::{Backbone, Network, Shape};

use super::geometry::{Geometry, MIN_GRADIENT_SIDE};
use super::gradients::Gradients;
use super::{colour, edges, hog, lbp, sift};
use crate::data::frame::{Column, Descriptors};
use crate::data::picture::Picture;
use crate::data::raster::Raster;
use crate::data::vectors::Vectors;
use crate::features::FeatureChoice;

/// One way to describe a picture.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Map {
    Pixels(Geometry),
    Color(Geometry),
    Hog(Geometry),
    Edges(Geometry),
    Lbp(Geometry),
    SiftWords(Geometry),
    Backbone {
        name: String,
        network: Backbone,
    },
    /// A network that was trained from scratch, without its head.
    Learned {
        name: String,
        network: Network,
    },
}

impl Map {
    /// `usual` gives the usual size of the pictures.
    pub fn new(choice: &FeatureChoice, usual: impl Fn() -> Geometry, context: &Context) -> Result<Self> {
        Ok(match choice {
            FeatureChoice::Pixels => Self::Pixels(usual().or_square(32)),
            FeatureChoice::Color => Self::Color(usual().or_square(64)),
            FeatureChoice::Hog => Self::Hog(usual().for_gradients()),
            FeatureChoice::Edges => Self::Edges(usual().for_gradients()),
            FeatureChoice::Lbp => Self::Lbp(usual().for_gradients()),
            FeatureChoice::SiftWords => Self::SiftWords(usual().for_gradients()),
            FeatureChoice::Backbone(weights) => {
                Self::Backbone { name: weights.name(), network: weights.load(context)? }
            }
            _ => return Err(Error::input(format!("{} does not describe pictures", choice.name()))),
        })
    }

    pub fn name(&self) -> String {
        match self {
            Self::Pixels(_) => FeatureChoice::Pixels.name(),
            Self::Color(_) => FeatureChoice::Color.name(),
            Self::Hog(_) => FeatureChoice::Hog.name(),
            Self::Edges(_) => FeatureChoice::Edges.name(),
            Self::Lbp(_) => FeatureChoice::Lbp.name(),
            Self::SiftWords(_) => FeatureChoice::SiftWords.name(),
            Self::Backbone { name, .. } | Self::Learned { name, .. } => name.clone(),
        }
    }

    /// The size at which it sees a picture.
    pub fn view(&self) -> Shape {
        match self {
            Self::Pixels(it)
            | Self::Color(it)
            | Self::Hog(it)
            | Self::Edges(it)
            | Self::Lbp(it)
            | Self::SiftWords(it) => it.shape(),
            Self::Backbone { network, .. } => Shape { height: network.side(), width: network.side(), channels: 3 },
            Self::Learned { network, .. } => network.input(),
        }
    }

    /// From pixels to its features, if those have a gradient.
    pub fn network(&self) -> Option<Network> {
        match self {
            Self::Pixels(geometry) => Some(Network::identity(geometry.shape()).flattened()),
            Self::Backbone { network, .. } => Some(network.network()),
            Self::Learned { network, .. } => Some(network.clone()),
            _ => None,
        }
    }

    /// A column of zeros for its descriptions. Fails if the map itself is not sound.
    pub fn empty_column(&self, rows: usize) -> Result<Column> {
        let width = match self {
            Self::Pixels(geometry) => geometry.check(1).map(|()| geometry.values()),
            Self::Color(geometry) => geometry.check(1).map(|()| colour::LEN),
            Self::Hog(geometry) => {
                geometry.check(MIN_GRADIENT_SIDE).map(|()| hog::len(geometry.width, geometry.height))
            }
            Self::Edges(geometry) => geometry.check(MIN_GRADIENT_SIDE).map(|()| edges::LEN),
            Self::Lbp(geometry) => geometry.check(MIN_GRADIENT_SIDE).map(|()| lbp::LEN),
            Self::SiftWords(geometry) => {
                return geometry
                    .check(MIN_GRADIENT_SIDE)
                    .map(|()| Column::Descriptors(Descriptors::zeros(rows, sift::PER_PICTURE)));
            }
            Self::Backbone { network, .. } => network.outputs(),
            Self::Learned { network, .. } => {
                let Shape { width, height, channels } = network.input();
                Error::unless_sound([1, 3].contains(&channels), "the network and the colours")?;
                Geometry { width, height, grey: channels == 1 }.check(1).and_then(|()| network.check())
            }
        };
        let layers = if let Self::Backbone { network, .. } = self { network.readouts() } else { 1 };
        Ok(Column::Vectors(Vectors::zeros(rows, width?, layers)))
    }

    pub fn describe(&self, picture: &Picture, shares: usize) -> Vec<f32> {
        let grey = |geometry: &Geometry| Geometry { grey: true, ..*geometry }.pixels(picture);
        let gradients = |geometry: &Geometry| Gradients::new(&grey(geometry), geometry.width, geometry.height);
        match self {
            Self::Pixels(geometry) => geometry.pixels(picture),
            Self::Color(geometry) => colour::describe(&picture.resized(geometry.width, geometry.height)),
            Self::Hog(geometry) => hog::describe(&gradients(geometry)),
            Self::Edges(geometry) => edges::describe(&gradients(geometry)),
            Self::Lbp(geometry) => lbp::describe(&grey(geometry), geometry.width, geometry.height),
            Self::SiftWords(geometry) => sift::describe(&gradients(geometry)),
            Self::Backbone { network, .. } => network.embed(picture.resized(network.side(), network.side()), shares),
            Self::Learned { network, .. } => network.apply(Raster::new(picture, network.input()).values),
        }
    }
}
