//! Whether the options of a network suit each other and the data.

use sortal_core::{Error, Result};

use super::Trainer;
use crate::data::Data;
use crate::data::schema::Kind;
use crate::features::{Extractor, FeatureChoice};
use crate::models::Multiclass;
use crate::models::network::NetworkKind::{Cnn, Finetune, Mlp, Vit};
use crate::models::network::Recipe;

fn refuse<T>(message: impl std::fmt::Display, remedy: impl std::fmt::Display) -> Result<T> {
    Err(Error::input(message).help(remedy))
}

impl Trainer {
    /// The network to train, if the model is one.
    pub(super) fn recipe(&self) -> Result<Option<Recipe>> {
        let first_given =
            |options: &[(&'static str, bool)]| options.iter().find(|(_, is_given)| *is_given).map(|&(name, _)| name);
        let Some(kind) = self.network_kind() else {
            return match first_given(&[
                ("--epochs", self.epochs.is_some()),
                ("--adversarial", self.adversarial.is_some()),
                ("--checkpoint", self.checkpoints.is_some()),
            ]) {
                Some(option) => {
                    refuse(format!("{option} is for networks"), "choose mlp, cnn, vit or finetune with --model")
                }
                None => Ok(None),
            };
        };
        let name = kind.name();
        let meaningless = [
            ("--multiclass", self.multiclass != Multiclass::Native),
            ("--pca or --lda", self.reduce.is_some() && kind != Mlp),
        ];
        if let Some(option) = first_given(&meaningless) {
            return refuse(format!("{name} does not take {option}"), "leave it out");
        }
        match (kind, &self.features[..], self.adversarial) {
            (.., Some(epsilon)) if !(epsilon > 0.0 && epsilon < 1e6) => {
                refuse(format!("--adversarial {epsilon} is not a size"), "give a number above 0, such as 0.03")
            }
            (.., Some(_)) if self.reduce.is_some() => {
                refuse("--adversarial does not go with --pca or --lda", "leave one out")
            }
            (Cnn | Vit, [] | [FeatureChoice::Pixels], _)
            | (Finetune, [] | [FeatureChoice::Backbone(_)], _)
            | (Mlp, ..) => {
                let mut settings = self.settings.clone();
                if self.epochs.is_some() && ["epochs", "max_iter"].iter().any(|&key| settings.contains_key(key)) {
                    return refuse("--epochs and --set both give the epochs", "leave one out");
                }
                settings.extend(self.epochs.map(|epochs| ("epochs".into(), epochs.into())));
                Recipe::new(kind, &settings, self.adversarial).map(Some)
            }
            (Finetune, ..) => {
                refuse("finetune starts from one pretrained network", "name one with --features, such as resnet18")
            }
            _ => refuse(
                format!("{name} learns its own features from the pixels"),
                "leave out --features, or use --model mlp, which takes any",
            ),
        }
    }

    /// What rows are described by before any network is trained. Pixels serve to find copies.
    pub(super) fn first_features(&self, data: &Data) -> Vec<FeatureChoice> {
        let has_pictures = data.has_pictures() || data.layout.pictures.is_some();
        match self.network_kind().filter(|_| self.features.is_empty() && has_pictures) {
            Some(Finetune) => vec![FeatureChoice::Backbone(Default::default())],
            Some(Cnn | Vit) => vec![FeatureChoice::Pixels],
            Some(Mlp) if self.adversarial.is_some() => vec![FeatureChoice::Pixels],
            _ => self.features.clone(),
        }
    }

    /// Fails before any picture is read if the inputs are not what the options need.
    pub(super) fn check_inputs(&self, extractor: &Extractor) -> Result<()> {
        let (reads_pictures, maps) = (extractor.reads_pictures(), extractor.column_maps());
        if !self.augmentations.is_empty() && !reads_pictures {
            return refuse("--augment changes pictures, and this data has none", "leave out --augment");
        }
        let has_numbers = extractor.fields().iter().any(|field| field.kind == Kind::Number);
        match (self.network_kind(), self.adversarial) {
            (Some(kind @ (Cnn | Vit | Finetune)), _) if !reads_pictures => refuse(
                format!("{} takes pictures, and this data has none", kind.name()),
                "use --model mlp, or save an array with the shape (pictures, height, width)",
            ),
            (Some(kind @ (Cnn | Vit | Finetune)), _) if maps.len() > 1 => refuse(
                format!("{} takes pictures alone, and this table has other columns", kind.name()),
                "leave them out with --ignore, or use --model mlp",
            ),
            (_, Some(epsilon)) if reads_pictures && epsilon >= 0.5 => refuse(
                format!("--adversarial {epsilon} could turn any picture into plain grey, since pixels go from 0 to 1"),
                "for 8 levels of 255, give 0.031",
            ),
            (Some(Mlp), Some(_)) if if reads_pictures { maps != ["pixels"] } else { !has_numbers } => refuse(
                "--adversarial needs pixels or columns of numbers to move",
                "for pictures, use --features pixels or --model cnn; otherwise leave it out",
            ),
            _ => Ok(()),
        }
    }
}
