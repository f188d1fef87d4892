//! Whether the options suit each other and the data.

use std::fmt::Display;

use sortal_core::flags::{
    ADVERSARIAL, AUGMENT, CALIBRATION, CHECKPOINT, EPOCHS, FEATURES, Flag, IGNORE, LDA, LOSS, MODEL, MULTICLASS, PCA,
    SET, SPLIT, TEST_SIZE, TIME,
};
use sortal_core::{Error, Result};

use super::Trainer;
use super::run::Run;
use crate::calibrate::{Calibration, MAX_MATRIX_CLASSES};
use crate::data::Data;
use crate::data::options::Splitting;
use crate::data::schema::Kind;
use crate::features::{Extractor, FeatureChoice};
use crate::models::Multiclass;
use crate::models::network::NetworkKind::{Cnn, Finetune, Mlp, Vit};
use crate::models::network::Recipe;

fn refuse<T>(message: impl Display, remedy: impl Display) -> Result<T> {
    Err(Error::input(message).help(remedy))
}

fn first_given(options: &[(Flag, bool)]) -> Option<Flag> {
    options.iter().find(|(_, is_given)| *is_given).map(|&(flag, _)| flag)
}

/// The network to train, if the model is one.
pub fn recipe(trainer: &Trainer) -> Result<Option<Recipe>> {
    let options = &trainer.options;
    let Some(kind) = trainer.network_kind() else {
        if let Some(name) = options.named_model().filter(|&name| options.loss.is_some() && name != "logistic") {
            return refuse(
                format!("{name} cannot use the focal loss"),
                format!("use {MODEL} logistic or a network, or leave out {LOSS}"),
            );
        }
        let for_networks = [
            (EPOCHS, options.epochs.is_some()),
            (ADVERSARIAL, options.adversarial.is_some()),
            (CHECKPOINT, trainer.checkpoints.is_some()),
        ];
        return match first_given(&for_networks) {
            Some(option) => {
                refuse(format!("{option} is for networks"), format!("choose mlp, cnn, vit or finetune with {MODEL}"))
            }
            None => Ok(None),
        };
    };
    let name = kind.name();
    let meaningless = [
        (MULTICLASS, options.multiclass != Multiclass::Native),
        (PCA, options.pca.is_some() && kind != Mlp),
        (LDA, options.lda.is_some() && kind != Mlp),
    ];
    if let Some(option) = first_given(&meaningless) {
        return refuse(format!("{name} does not take {option}"), "leave it out");
    }
    if let Some(epsilon) = options.adversarial {
        if !(epsilon > 0.0 && epsilon < 1e6) {
            return refuse(format!("{ADVERSARIAL} {epsilon} is not a size"), "give a number above 0, such as 0.03");
        }
        if options.pca.or(options.lda).is_some() {
            return refuse(format!("{ADVERSARIAL} does not go with {PCA} or {LDA}"), "leave one out");
        }
    }
    match (kind, &options.features.choices()[..]) {
        (Cnn | Vit, [] | [FeatureChoice::Pixels])
        | (Finetune, [] | [FeatureChoice::Backbone(_) | FeatureChoice::TextEncoder(_)])
        | (Mlp, _) => {}
        (Finetune, _) => {
            return refuse(
                "finetune starts from one pretrained network",
                format!("name one with {FEATURES}, such as resnet18"),
            );
        }
        (Cnn | Vit, _) => {
            return refuse(
                format!("{name} learns its own features from the pixels"),
                format!("leave out {FEATURES}, or use {MODEL} mlp, which takes any"),
            );
        }
    }
    let mut settings = options.settings();
    if let Some(epochs) = options.epochs {
        if ["epochs", "max_iter"].iter().any(|&key| settings.contains_key(key)) {
            return refuse(format!("{EPOCHS} and {SET} both give the epochs"), "leave one out");
        }
        settings.insert("epochs".into(), epochs.into());
    }
    Recipe::new(kind, &settings, options.adversarial).map(Some)
}

pub fn with_data(Trainer { options, decisions, .. }: &Trainer, data: &Data) -> Result<()> {
    if let Some(share) = options.test_size {
        if !(0.0..1.0).contains(&share) {
            return refuse(
                format!("{TEST_SIZE} {share} is not a share of the rows"),
                "give a number from 0 to below 1, such as 0.2",
            );
        }
        if data.test.is_some() {
            let error =
                Error::input(format!("{TEST_SIZE} does not apply, since the test rows are given")).at(&data.path);
            return Err(error.help(format!("leave out {TEST_SIZE}, or name only the folder to train on")));
        }
    }
    if data.times.is_some() && data.options.order.split == Splitting::Random {
        return refuse(format!("{TIME} does not go with {SPLIT} random"), "leave one out");
    }
    let classes = data.classes(0..data.rows())?;
    let is_multi_label = data.layout.tagging.is_some();
    let for_one_label = [(LDA, options.lda.is_some()), (MULTICLASS, options.multiclass != Multiclass::Native)];
    if let Some(option) = first_given(&for_one_label).filter(|_| is_multi_label) {
        return refuse(
            format!("{option} has no meaning when a row may have several labels"),
            format!("leave out {option}"),
        );
    }
    if options.calibrating.calibration == Calibration::Matrix && classes.len() > MAX_MATRIX_CLASSES && !is_multi_label {
        return refuse(
            format!("matrix scaling takes at most {MAX_MATRIX_CLASSES} classes"),
            format!("use {CALIBRATION} vector"),
        );
    }
    decisions.check(&classes, is_multi_label, false)?;
    if let Some(test) = &data.test {
        test.labels()?;
    }
    Ok(())
}

/// Fails before any picture is read if the inputs are not what the options need.
pub fn with_inputs(run: &Run, extractor: &Extractor) -> Result<()> {
    let reads_pictures = extractor.reads_pictures();
    let maps = extractor.column_maps();
    if !run.options.augment.is_empty() && !reads_pictures {
        return refuse(format!("{AUGMENT} changes pictures, and this data has none"), format!("leave out {AUGMENT}"));
    }
    if let Some(kind) = run.feature_network.as_ref().map(|recipe| recipe.kind) {
        let name = kind.name();
        let reads_text = kind == Finetune && extractor.fields().any(|field| field.kind == Kind::Text);
        if !reads_pictures && !reads_text {
            return refuse(
                format!(
                    "{name} takes pictures{}, and this data has none",
                    if kind == Finetune { " or text" } else { "" }
                ),
                format!("use {MODEL} mlp, or save an array with the shape (pictures, height, width)"),
            );
        }
        if extractor.fields().len() > 1 {
            let taken = if reads_pictures { "pictures" } else { "one column of text" };
            return refuse(
                format!("{name} takes {taken} alone, and this table has other columns"),
                format!("leave them out with {IGNORE}, or use {MODEL} mlp"),
            );
        }
    }
    let Some(epsilon) = run.options.adversarial else { return Ok(()) };
    if reads_pictures && epsilon >= 0.5 {
        return refuse(
            format!("{ADVERSARIAL} {epsilon} could turn any picture into plain grey, since pixels go from 0 to 1"),
            "for 8 levels of 255, give 0.031",
        );
    }
    let can_move =
        if reads_pictures { maps == ["pixels"] } else { extractor.fields().any(|field| field.kind == Kind::Number) };
    if !can_move && (run.feature_network.is_none() || !reads_pictures) {
        return refuse(
            format!("{ADVERSARIAL} needs pixels or columns of numbers to move"),
            format!("for pictures, use {FEATURES} pixels or {MODEL} cnn; otherwise leave it out"),
        );
    }
    Ok(())
}
